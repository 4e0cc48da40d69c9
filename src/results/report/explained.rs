//! The reports of `simfer sensitivity` and `simfer worth`.

use std::path::Path;

use serde_json::json;

use super::figure::{BLUE, Figure, ORANGE};
use super::page;
use super::shares::{self, Shares};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::Problem;
use crate::results::sensitivity::{Sensitivity, SeriesIndices};
use crate::results::worth::{ValueWorth, Worth};

const MOST_SERIES: usize = 12;
const MOST_BARS: usize = 10;
/// The parameters that are followed along each list.
const MOST_FOLLOWED: usize = 3;
const MOST_RANKED: usize = 15;

pub fn of_sensitivity(folder: &Path, sensitivity: &Sensitivity) -> Result<()> {
    let (mut bars, mut along, mut maps, mut rows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let both = |first: Vec<f64>, total: Vec<f64>| {
        [Shares { colour: BLUE, values: first }, Shares { colour: ORANGE, values: total }]
    };
    for series in sensitivity.series.iter().filter(|series| !series.ranking().is_empty()).take(MOST_SERIES) {
        let ranking: Vec<usize> = series.ranking().into_iter().take(MOST_BARS).collect();
        let names: Vec<String> = ranking.iter().map(|input| sensitivity.parameters[*input].clone()).collect();
        let averaged = |indices: &Matrix| SeriesIndices::averaged(&indices.select(ranking.iter().copied()));
        bars.push(shares::bars(
            &series.name,
            &names,
            &both(averaged(&series.first), averaged(&series.total)),
        ));
        for (input, name) in ranking.iter().zip(&names).take(MOST_FOLLOWED).filter(|_| series.noise.len() > 1)
        {
            let (first, total) = (series.first.row(*input), series.total.row(*input));
            maps.extend(shares::map([&series.name, name], &series.coordinates, total));
            along.extend(shares::along(
                [&series.name, name],
                &series.coordinates,
                &both(first.to_vec(), total.to_vec()),
            ));
        }
        let noise = SeriesIndices::averaged(&Matrix::of_row(&series.noise))[0];
        rows.push(json!({"name": series.name, "length": series.noise.len(), "noise": noise, "error": stats::range(&averaged(&series.error)).1}));
    }
    let legend = [(BLUE, "first order"), (ORANGE, "total")];
    let figures = vec![
        ("indices", Figure::grid(bars, 3, &legend)),
        ("along", Figure::grid(along, 3, &legend)),
        ("maps", shares::figure_of_maps(maps)),
    ];
    let context = json!({"over": sensitivity.over, "notes": sensitivity.notes, "series": rows, "most_series": MOST_SERIES});
    page::write(folder, "sensitivity.html", "", context, sensitivity.warnings.clone(), figures)
}

/// The share of the variance that these remove, in two colours.
fn removed<'a>(rows: impl Iterator<Item = Option<&'a ValueWorth>> + Clone) -> [Shares; 2] {
    [(true, BLUE), (false, ORANGE)].map(|(observed, colour)| {
        let share = |row: Option<&ValueWorth>| {
            row.filter(|row| row.observed == observed).map_or(f64::NAN, |row| 1.0 - row.variance_ratio)
        };
        Shares { colour, values: rows.clone().map(share).collect() }
    })
}

pub fn of_worth(folder: &Path, worth: &Worth, problem: &Problem) -> Result<()> {
    let (mut along, mut maps, mut bars) = (Vec::new(), Vec::new(), Vec::new());
    let outputs: indexmap::IndexSet<&str> = worth.values.iter().map(|row| row.output.as_str()).collect();
    for output in outputs.into_iter().take(MOST_SERIES) {
        let own = || worth.values.iter().filter(|row| row.output == output);
        let mut rows = vec![None; own().map(|row| row.length).max().unwrap_or(0)];
        own().for_each(|row| rows[row.position] = Some(row));
        let (coordinates, shares) =
            (problem.coordinates_of(output, rows.len()), removed(rows.iter().copied()));
        for (remark, own) in ["observed", "candidates"]
            .iter()
            .zip(&shares)
            .filter(|(_, own)| own.values.iter().any(|share| !share.is_nan()))
        {
            maps.extend(shares::map([output, remark], &coordinates, &own.values));
        }
        along.extend(
            shares::along([output, ""], &coordinates, &shares).into_iter().filter(|_| rows.len() > 1),
        );
    }
    for (observed, title) in [(true, "share removed"), (false, "expected share removed")] {
        let best = worth.best(observed, MOST_RANKED);
        let names: Vec<String> = best
            .iter()
            .map(|row| if row.label.is_empty() { row.name.clone() } else { row.label.clone() })
            .collect();
        let own = removed(best.iter().copied().map(Some));
        bars.extend(
            (!best.is_empty()).then(|| shares::bars(title, &names, &own[usize::from(!observed)..][..1])),
        );
    }
    let legend = [(BLUE, "observed"), (ORANGE, "candidate")];
    let figures = vec![
        ("ranking", Figure::grid(bars, 3, &legend)),
        ("along", Figure::grid(along, 2, &legend)),
        ("maps", shares::figure_of_maps(maps)),
    ];
    let context = json!({"target": worth.target, "sd": worth.variance.sqrt(), "next": worth.next, "outputs": worth.outputs, "notes": worth.notes, "most_series": MOST_SERIES});
    page::write(folder, "worth.html", "", context, worth.warnings.clone(), figures)
}
