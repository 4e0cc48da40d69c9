//! Prior × learnt likelihood, as a density that the samplers can explore.

mod likelihood;

use rayon::prelude::*;

pub use likelihood::{Likelihood, Region};

use crate::flow::Encoded;
use crate::matrix::Matrix;
use crate::mcmc::Target;
use crate::prior::Prior;
use crate::seed::Rng;

pub struct Posterior<'a> {
    prior: &'a Prior,
    likelihood: &'a Likelihood,
    /// Each distinct trial, and how often it was observed.
    trials: Vec<(Encoded, f64)>,
}

impl<'a> Posterior<'a> {
    /// `observation` is trials × outputs.
    pub fn new(prior: &'a Prior, likelihood: &'a Likelihood, observation: &Matrix) -> Self {
        let mut rows: Vec<&[f64]> = observation.rows().collect();
        rows.sort_by_cached_key(|row| row.iter().map(|value| value.to_bits()).collect::<Vec<_>>());
        let trials = rows
            .chunk_by(|a, b| a == b)
            .map(|same| (likelihood.flow.encode(same[0]), same.len() as f64))
            .collect();
        Self { prior, likelihood, trials }
    }

    /// From the samplers' free coordinates to the flow's standard units.
    pub fn contexts(&self, points: &Matrix) -> Matrix {
        Matrix::from_rows(
            points.width(),
            points.rows().map(|free| self.prior.to_standard(&self.prior.to_own(free))),
        )
    }

    /// The log likelihood at θ in standard units.
    fn log_likelihood_at(&self, contexts: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; contexts.height()];
        let mut add = |terms: Vec<f64>, times: f64| {
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += times * term)
        };
        for (trial, count) in &self.trials {
            add(self.likelihood.flow.log_density(contexts, |_| trial), *count);
        }
        // Every trial was a success.
        if let Some(flow) = &self.likelihood.success {
            let success = flow.encode(&[1.0]);
            add(flow.log_density(contexts, |_| &success), self.trials.iter().map(|(_, count)| count).sum());
        }
        totals
    }

    pub fn log_likelihood_in_parallel(&self, contexts: &Matrix) -> Vec<f64> {
        let width = contexts.width();
        let chunks = contexts.values().par_chunks(256 * width);
        chunks
            .flat_map_iter(|chunk| self.log_likelihood_at(&Matrix::from_rows(width, chunk.chunks(width))))
            .collect()
    }
}

impl Target for Posterior<'_> {
    fn dimension(&self) -> usize {
        self.prior.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.prior.draw_free(rng)
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        self.prior.free_log_density(point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.log_likelihood_at(&self.contexts(points))
    }
}
