//! How much the data say of each parameter.

use rayon::prelude::*;

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREY, Panel, PlotMark};
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::problem::{Domain, Levels};
use crate::results::analysis::Results;

const DRAWS: usize = 1000;
const MOST_INTERVALS: usize = 40;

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
