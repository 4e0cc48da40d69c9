//! The evidence, ∫ prior × likelihood, by importance sampling from a mixture fitted to the posterior.

use rayon::prelude::*;

use super::mixture::Mixture;
use super::moves::{GROUP, walkers_at};
use super::{Population, Target};
use crate::seed::Seed;
use crate::stats;

/// The log evidence and its standard error, from twice as many draws as the population has.
pub fn log_evidence(target: &impl Target, population: &Population, seed: Seed) -> (f64, f64) {
    let points = population.points();
    let mixture = Mixture::fit(&points, &mut seed.rng());
    let group = |index: usize| {
        let (mut rng, mut draws) = (seed.child("group", index).rng(), points.select(0..GROUP));
        (0..GROUP).for_each(|row| mixture.step(points.row(0), 0.0, &mut rng, draws.row_mut(row)));
        let walkers = walkers_at(target, &draws);
        walkers
            .into_iter()
            .map(|walker| walker.log_prior + walker.log_likelihood - mixture.log_density(&walker.point))
    };
    let log_weights: Vec<f64> =
        (0..2 * points.height() / GROUP).into_par_iter().flat_map_iter(group).collect();
    let count = log_weights.len() as f64;
    let log_mean = stats::log_sum_exp(&log_weights) - count.ln();
    let relative: Vec<f64> = log_weights.iter().map(|log| (log - log_mean).exp()).collect();
    (log_mean + mixture.log_normaliser(), stats::sd(&relative) / count.sqrt())
}
