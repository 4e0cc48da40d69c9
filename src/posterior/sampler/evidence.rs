//! The evidence, ∫ prior × likelihood, by importance sampling or from the stages of SMC.

use rayon::prelude::*;

use super::Target;
use super::mixture::StudentMixture;
use super::moves::GROUP;
use super::particle::particles_at;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;

#[derive(Clone, Copy, Debug, Default)]
pub struct LogEvidence {
    pub value: f64,
    pub standard_error: f64,
}

impl LogEvidence {
    pub fn of_weights(log_weights: &[f64]) -> Self {
        let count = log_weights.len() as f64;
        let value = stats::log_sum_exp(log_weights) - count.ln();
        let relative: Vec<f64> = log_weights.iter().map(|log| (log - value).exp()).collect();
        Self { value, standard_error: stats::sd(&relative) / count.sqrt() }
    }

    /// The stage's weights are e^`offset` times these. Its variance is doubled, since the particles are not independent.
    pub(super) fn add_stage(&mut self, offset: f64, weights: &[f64]) {
        let variance = stats::effective_size(weights).recip() - (weights.len() as f64).recip();
        self.value += offset + stats::mean(weights).ln();
        self.standard_error = self.standard_error.hypot((2.0 * variance.max(0.0)).sqrt());
    }
}

/// From a mixture that is fitted to `points`, which are from the posterior, and twice as many draws of it.
pub(super) fn by_importance(target: &impl Target, points: &Matrix, seed: Seed) -> LogEvidence {
    let mixture = StudentMixture::fit(points, &mut seed.rng());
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
    let sampled = LogEvidence::of_weights(&log_weights);
    LogEvidence { value: sampled.value + mixture.log_normaliser(), ..sampled }
}
