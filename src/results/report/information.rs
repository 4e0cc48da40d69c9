//! How much the data say of each parameter, and which outputs say it.

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREY, Panel, PlotMark};
use crate::base::dates;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::problem::{Domain, Levels};
use crate::results::analysis::Results;
use crate::results::checks::NormalScores;

const DRAWS: usize = 1000;
const MOST_INTERVALS: usize = 40;
/// The most parameters in the table.
const MOST_PARAMETERS: usize = 12;
const MOST_ROWS: usize = 24;
/// Few series are cut into stretches, to make about this many rows.
const USUAL_ROWS: usize = 8;
const PAIRS: usize = 6;
const MOST_VALUES: usize = 300;

/// The prior's probability below each of some draws of a parameter, in increasing order.
fn prior_ranks(results: &Results, column: usize) -> Vec<f64> {
    let Some(prior) = results.quantities[column].source.map(|source| results.problem.prior.marginal(source))
    else {
        return Vec::new();
    };
    let rows = stratified(results.draws.height(), DRAWS);
    // A discrete value's draws are spread over its probability.
    let rank = |(at, row): (usize, usize)| {
        let value = results.draws.row(row)[column];
        prior.cdf(value) - prior.probability(value) * (at as f64 * 0.618_034).fract()
    };
    stats::sorted(&rows.enumerate().map(rank).collect::<Vec<_>>())
}

/// These parameters, by how far the posterior has moved from the prior: its relative entropy, from spacings.
pub fn by_information(results: &Results, mut columns: Vec<usize>) -> Vec<usize> {
    let spread = |column: &usize| {
        let ranks = prior_ranks(results, *column);
        let gap = ranks.len().isqrt().max(1);
        let logs: Vec<f64> =
            ranks.iter().zip(ranks.iter().skip(gap)).map(|(low, high)| (high - low).max(1e-9).ln()).collect();
        (stats::mean(&logs), *column)
    };
    let mut spreads: Vec<(f64, usize)> = columns.par_drain(..).map(|column| spread(&column)).collect();
    spreads.sort_by(|a, b| a.0.total_cmp(&b.0));
    spreads.into_iter().map(|(_, column)| column).collect()
}

/// The first of these parameters, each on the scale of its own prior.
pub fn intervals(results: &Results, columns: &[usize]) -> Option<Figure> {
    let shown: Vec<usize> = columns.iter().copied().take(MOST_INTERVALS).rev().collect();
    let top = shown.len() as f64 + 0.6;
    let mut marks = vec![PlotMark::Area(GREY, 0.2, vec![(0.05, 0.4), (0.05, top), (0.95, top), (0.95, 0.4)])];
    for (at, column) in (1..).map(f64::from).zip(&shown) {
        let band = stats::band(prior_ranks(results, *column))?;
        let bar = |low: f64, high: f64, opacity| {
            PlotMark::Area(
                BLUE,
                opacity,
                vec![(low, at - 0.3), (low, at + 0.3), (high, at + 0.3), (high, at - 0.3)],
            )
        };
        marks.extend([
            bar(band[0], band[4], 0.3),
            bar(band[1], band[3], 0.5),
            PlotMark::Dots(BLUE, vec![(band[2], at)]),
        ]);
    }
    let names = Levels::words(shown.iter().map(|column| results.quantities[*column].name.clone()).collect());
    let y = Axis::between("", 0.4, top).of(&Domain::Levels(names));
    let panel = Panel { x: Axis::between("quantile of the prior", 0.0, 1.0), y, has_scale: true, marks };
    let figure = Figure::grid(vec![panel], 3, &[(BLUE, "posterior"), (GREY, "the prior's 90%")])?;
    Some(Figure { size: (280, 16 * shown.len() as u32 + 8), ..figure })
}

#[derive(Serialize)]
pub struct Informants {
    parameters: Vec<String>,
    rows: Vec<Informant>,
}

#[derive(Serialize)]
struct Informant {
    name: String,
    /// The share of each parameter's information, in per cent. Absent if no output depends on it.
    shares: Vec<Option<f64>>,
}

/// Named sets of the columns of x.
fn stretches(results: &Results) -> Vec<(String, Vec<usize>)> {
    let series: usize = results
        .observables()
        .map(|(name, columns)| results.coordinates(name, columns.len()).timeline.width())
        .sum();
    let mut all = Vec::new();
    for (name, columns) in results.observables() {
        let coordinates = results.coordinates(name, columns.len());
        let timeline = &coordinates.timeline;
        let text = |row: usize| {
            if coordinates.is_drawn_by_label() {
                coordinates.row_label(row)
            } else if timeline.is_date {
                dates::text(timeline.times[row].floor())
            } else {
                ((timeline.times[row] * 1e4).round() / 1e4).to_string()
            }
        };
        let rows: Vec<usize> = (0..timeline.times.len()).collect();
        for column in 0..timeline.width() {
            let name = super::series::column_name(name, timeline, column);
            for part in rows.chunks(rows.len().div_ceil((USUAL_ROWS / series).max(1))) {
                let name = match part {
                    _ if part.len() == rows.len() => name.clone(),
                    [only] => format!("{name} at {}", text(*only)),
                    _ => format!("{name}, {} to {}", text(part[0]), text(part[part.len() - 1])),
                };
                all.push((
                    name,
                    part.iter().map(|row| columns.start + row * timeline.width() + column).collect(),
                ));
            }
        }
    }
    all
}

/// Which outputs inform the first of these parameters: as one alone moves from draw to draw, where the normal scores
/// change. For a shift, that is each output's share of the Fisher information. `None` if there is one output of one value.
pub fn sources(results: &Results, columns: &[usize]) -> Result<Option<Informants>> {
    let Results { joint, draws, quantities, likelihood, .. } = results;
    // A grouped parameter moves in all of its groups at once.
    let of_trial = columns
        .iter()
        .filter_map(|column| quantities[*column].source)
        .filter(|source| !joint.prior().has_default(*source));
    let mut shown: Vec<usize> =
        of_trial.collect::<IndexSet<usize>>().into_iter().take(MOST_PARAMETERS).collect();
    shown.sort_unstable();
    let stretches = stretches(results);
    let is_told = stretches.len() > 1 && !shown.is_empty() && likelihood.layout().summaries.is_empty();
    let Some(scores) = is_told.then(|| NormalScores::new(*likelihood, joint, MOST_VALUES)).flatten() else {
        return Ok(None);
    };
    let picked: Vec<usize> = stratified(draws.height(), 2 * PAIRS).collect();
    let mut thetas = Matrix::with_width(draws.width());
    for pair in picked.chunks_exact(2) {
        thetas.push(draws.row(pair[0]));
        for source in &shown {
            let mut moved = draws.row(pair[0]).to_vec();
            let own = (0..quantities.len()).filter(|column| quantities[*column].source == Some(*source));
            own.for_each(|column| moved[column] = draws.row(pair[1])[column]);
            thetas.push(&moved);
        }
    }
    let mut effects = Matrix::filled(stretches.len(), shown.len(), 0.0);
    for tables in scores.at(&thetas)?.chunks_exact(shown.len() + 1) {
        for ((_, columns), effects) in stretches.iter().zip(effects.rows_mut()) {
            for (effect, moved) in effects.iter_mut().zip(&tables[1..]) {
                let changes = moved
                    .rows()
                    .zip(tables[0].rows())
                    .flat_map(|(a, b)| columns.iter().map(move |column| (a[*column] - b[*column]).powi(2)));
                *effect += changes.filter(|change| change.is_finite()).sum::<f64>();
            }
        }
    }
    let totals: Vec<f64> = (0..shown.len()).map(|parameter| effects.column(parameter).iter().sum()).collect();
    let source = |((name, _), effects): ((String, Vec<usize>), &[f64])| Informant {
        name,
        shares: effects
            .iter()
            .zip(&totals)
            .map(|(effect, total)| (*total > 1e-3).then(|| (100.0 * effect / total).round()))
            .collect(),
    };
    let mut rows: Vec<Informant> = stretches.into_iter().zip(effects.rows()).map(source).collect();
    if rows.len() > MOST_ROWS {
        rows.sort_by_key(|row| {
            std::cmp::Reverse(row.shares.iter().flatten().map(|share| *share as usize).max())
        });
        rows.truncate(MOST_ROWS);
    }
    Ok(Some(Informants {
        parameters: shown.iter().map(|source| joint.problem.parameters[*source].clone()).collect(),
        rows,
    }))
}
