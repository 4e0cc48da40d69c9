//! Prior × learnt likelihood, as a density that the samplers can explore.

mod quantiles;

use rayon::prelude::*;

pub use quantiles::RoundPosterior;

use crate::error::{Error, Result};
use crate::likelihood::{BoundLikelihood, Surrogate};
use crate::matrix::Matrix;
use crate::mcmc::Target;
use crate::problem::{Observation, Prior, Trial};
use crate::seed::Rng;

/// Rows of θ that one thread evaluates at a time.
const CHUNK: usize = 256;
/// Of a likelihood's cost. Between the two, the samplers have fewer particles; past the second, fewer steps too.
const CHEAP: usize = 48;
const DEAR: usize = 300;
const FEWEST_PARTICLES: usize = 256;

pub struct Posterior<'a> {
    pub prior: &'a Prior,
    pub surrogate: &'a Surrogate,
    pub observation: &'a Observation,
    /// The observation's distinct trials.
    pub trials: Vec<Trial<'a>>,
    /// Of the trials, given that each succeeded.
    pub likelihood: Box<dyn BoundLikelihood + 'a>,
}

impl<'a> Posterior<'a> {
    pub fn new(prior: &'a Prior, surrogate: &'a Surrogate, observation: &'a Observation) -> Result<Self> {
        let trials = observation.distinct_trials();
        let cause = "it lacks a value that others depend on in this model; `simfer run` with it trains again from the same simulations";
        let likelihood =
            surrogate.likelihood.bind(&trials).ok_or_else(|| Error::input("the observation", cause))?;
        Ok(Self { prior, surrogate, observation, trials, likelihood })
    }

    /// How many particles to use where `usual` would be right for a cheap likelihood.
    pub fn particles(&self, usual: usize) -> usize {
        let affordable = usual * CHEAP / self.likelihood.cost().clamp(CHEAP, 4 * CHEAP);
        affordable.max(32 * self.prior.dimension()).max(FEWEST_PARTICLES)
    }

    pub fn is_cheap(&self) -> bool {
        self.likelihood.cost() <= CHEAP
    }

    /// The log probability, for each row of θ, that every trial succeeds.
    pub fn log_success(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        let Some(success) = &self.surrogate.success else { return totals };
        for alike in self.trials.chunk_by(|a, b| a.conditions == b.conditions) {
            let count: f64 = alike.iter().map(|trial| trial.count).sum();
            let terms = success.log_probability(&thetas.beside(alike[0].conditions));
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += count * term);
        }
        totals
    }

    fn log_likelihood_of(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = self.likelihood.log_likelihood(thetas);
        totals.iter_mut().zip(self.log_success(thetas)).for_each(|(total, term)| *total += term);
        totals
    }

    /// The log likelihood at the θ that each row begins with, on all threads.
    pub fn log_likelihood_at(&self, inputs: &Matrix) -> Vec<f64> {
        let (width, size) = (inputs.width(), self.prior.dimension());
        let thetas = |chunk: &[f64]| Matrix::from_rows(size, chunk.chunks(width).map(|row| &row[..size]));
        let chunks = inputs.values().par_chunks(CHUNK * width);
        chunks.flat_map_iter(|chunk| self.log_likelihood_of(&thetas(chunk))).collect()
    }
}

impl Target for Posterior<'_> {
    fn dimension(&self) -> usize {
        self.prior.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.prior.draw_unconstrained(rng)
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        self.prior.unconstrained_log_density(point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.log_likelihood_of(&self.prior.constrain_rows(points))
    }

    fn is_dear(&self) -> bool {
        self.likelihood.cost() > DEAR
    }
}
