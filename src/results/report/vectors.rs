//! One panel for each long vector, and for each parameter that has a value for every group.

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREY, Panel, PlotMark};
use super::posterior::{MOST_PANELS, drawn, is_long};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Band, Interval};
use crate::problem::{Domain, Levels, Variable};
use crate::results::analysis::Results;

const MOST_DRAWS: usize = 2000;
/// More groups than this are numbered, since their labels would not fit.
const MOST_LABELLED: usize = 20;
/// A prior that spans more than this many times what the posteriors do would flatten them.
const WIDEST_PRIOR: f64 = 5.0;

pub fn figure(results: &Results) -> Option<Figure> {
    let is_shown = |variable: &&Variable| {
        is_long(variable) && !results.quantities[variable.columns.start].domain.is_fixed()
    };
    let panels = results
        .joint
        .variables
        .iter()
        .filter(is_shown)
        .take(MOST_PANELS)
        .map(|variable| panel(results, variable));
    Figure::grid(panels.collect(), 2, &[(BLUE, "posterior"), (GREY, "prior")])
}

fn panel(results: &Results, variable: &Variable) -> Panel {
    let Results { joint, quantities, draws, prior, .. } = results;
    let bands = |table: &Matrix| -> Vec<(f64, Band)> {
        let band = |column: usize| {
            let values =
                table.rows().step_by(table.height().div_ceil(MOST_DRAWS)).map(|row| row[column]).collect();
            Some((
                (column - variable.columns.start + 1) as f64,
                stats::band(drawn(&quantities[column].domain, values))?,
            ))
        };
        variable.columns.clone().filter_map(band).collect()
    };
    let (posterior, domain) = (bands(draws), &quantities[variable.columns.start].domain);
    let (mut marks, mut heights) =
        (Vec::new(), posterior.iter().flat_map(|(_, band)| *band).collect::<Vec<_>>());
    if !matches!(domain, Domain::Periodic(_)) {
        let prior = bands(prior);
        let ends: Vec<f64> = prior.iter().flat_map(|(_, band)| [band[0], band[4]]).collect();
        if Interval::spanning(&ends).width() < WIDEST_PRIOR * Interval::spanning(&heights).width() {
            heights.extend(ends);
        }
        let edge = |which: usize| {
            prior.iter().flat_map(move |(x, band)| [(x - 0.5, band[which]), (x + 0.5, band[which])])
        };
        marks.push(PlotMark::Area(GREY, 0.2, edge(0).chain(edge(4).rev()).collect()));
    }
    for (x, band) in &posterior {
        let bar = |low: usize, high: usize, opacity: f64| {
            PlotMark::Area(
                BLUE,
                opacity,
                vec![
                    (x - 0.3, band[low]),
                    (x - 0.3, band[high]),
                    (x + 0.3, band[high]),
                    (x + 0.3, band[low]),
                ],
            )
        };
        marks.extend([bar(0, 4, 0.3), bar(1, 3, 0.5)]);
    }
    marks.push(PlotMark::Dots(BLUE, posterior.iter().map(|(x, band)| (*x, band[2])).collect()));
    let (count, groupings) =
        (variable.columns.len(), variable.groupings.iter().map(|one| &*joint.groups().groupings[*one].name));
    let across = |name: &str| Axis::between(name, 0.4, count as f64 + 0.6);
    let x = match groupings.collect::<Vec<_>>().join(", ") {
        name if name.is_empty() || variable.length > 1 => across("position").of(&Domain::Whole),
        name if count > MOST_LABELLED => across(&format!("{name}, in order")).of(&Domain::Whole),
        name => across(&name).of(&Domain::Levels(Levels::words(joint.labels(variable)))),
    };
    let y = Axis::spanning(&variable.name, &heights, [None; 2]);
    Panel { x, y: y.of(domain), has_scale: true, marks }
}
