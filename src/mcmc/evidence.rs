//! The evidence, ∫ prior × likelihood, by importance sampling from a mixture fitted to the posterior.

use rayon::prelude::*;

use super::Target;
use super::mixture::StudentMixture;
use super::moves::{GROUP, particles_at};
use super::smc::Population;
use crate::seed::Seed;
use crate::stats;

#[derive(Clone, Copy, Debug)]
pub struct LogEvidence {
    pub value: f64,
    pub standard_error: f64,
}

/// From twice as many draws as the population has.
pub fn log_evidence(target: &impl Target, population: &Population, seed: Seed) -> LogEvidence {
    let points = population.points();
    let mixture = StudentMixture::fit(&points, &mut seed.rng());
    let group = |index: usize| {
        let (mut rng, mut draws) = (seed.child("group", index).rng(), points.select(0..GROUP));
        (0..GROUP).for_each(|row| mixture.step(points.row(0), 0.0, &mut rng, draws.row_mut(row)));
        let particles = particles_at(target, &draws);
        particles.into_iter().map(|particle| {
            particle.log_prior + particle.log_likelihood - mixture.log_density(&particle.point)
        })
    };
    let log_weights: Vec<f64> =
        (0..2 * points.height() / GROUP).into_par_iter().flat_map_iter(group).collect();
    let count = log_weights.len() as f64;
    let log_mean = stats::log_sum_exp(&log_weights) - count.ln();
    let relative: Vec<f64> = log_weights.iter().map(|log| (log - log_mean).exp()).collect();
    LogEvidence {
        value: log_mean + mixture.log_normaliser(),
        standard_error: stats::sd(&relative) / count.sqrt(),
    }
}
