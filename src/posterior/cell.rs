//! The likelihood of trials that share all of their parameters.

use super::outliers::Contamination;
use crate::base::error::{Error, Result};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::{BoundLikelihood, Success, Surrogate};
use crate::problem::Trial;

/// Each θ here is that of one trial.
pub struct Cell<'a> {
    /// The distinct ones.
    pub trials: Vec<Trial<'a>>,
    /// The likelihood of the trials, given that each succeeded.
    pub likelihood: Box<dyn BoundLikelihood + 'a>,
    success: Option<&'a Success>,
    /// The number of trials in all cells.
    all_trials: f64,
}

impl<'a> Cell<'a> {
    pub fn new(
        surrogate: &'a Surrogate,
        trials: Vec<Trial<'a>>,
        all_trials: usize,
        outliers: Option<&Contamination<'a>>,
    ) -> Result<Self> {
        let cause = "it lacks a value that others depend on in this model; `simfer run` with it trains again from the same simulations";
        let plain =
            surrogate.likelihood.bind(&trials).ok_or_else(|| Error::input("the observation", cause))?;
        let likelihood = match outliers {
            Some(outliers) => outliers.around(plain, &trials)?,
            None => plain,
        };
        Ok(Self { trials, likelihood, success: surrogate.success.as_ref(), all_trials: all_trials as f64 })
    }

    pub fn with_success(self, success: &'a Success) -> Self {
        Self { success: Some(success), ..self }
    }

    /// If failures are modelled, calls `visit` for each set of conditions, with the inputs and the number of its trials.
    fn by_conditions(&self, thetas: &Matrix, mut visit: impl FnMut(&Success, &Matrix, f64)) {
        let Some(success) = self.success else { return };
        for alike in self.trials.chunk_by(|a, b| a.conditions == b.conditions) {
            visit(success, &thetas.beside(alike[0].conditions), alike.iter().map(|trial| trial.count).sum());
        }
    }

    /// The log probability, for each row of θ, that every trial succeeds.
    pub fn log_success(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        self.by_conditions(thetas, |success, inputs, count| {
            stats::add_scaled(&mut totals, count, &success.log_probability(inputs, self.all_trials))
        });
        totals
    }

    pub fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = self.likelihood.log_likelihood(thetas);
        stats::add_scaled(&mut totals, 1.0, &self.log_success(thetas));
        totals
    }

    pub fn gradients(&self, thetas: &Matrix) -> Evaluations {
        let mut total = self.likelihood.gradients(thetas);
        self.by_conditions(thetas, |success, inputs, count| {
            total.add(count, &success.gradients(inputs, self.all_trials))
        });
        total
    }
}
