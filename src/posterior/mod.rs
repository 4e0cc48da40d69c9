//! Prior × learnt likelihood, as a density that the samplers can explore.

mod likelihood;
mod region;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use likelihood::Likelihood;
pub use region::Region;

use crate::error::{Error, Result};
use crate::flow::{Encoded, Flow};
use crate::matrix::Matrix;
use crate::mcmc::Target;
use crate::prior::Prior;
use crate::seed::Rng;
use crate::stats::bits;

pub struct Posterior<'a> {
    pub prior: &'a Prior,
    /// The prior whose standard units the likelihood was trained in.
    pub units: &'a Prior,
    pub likelihood: &'a Likelihood,
    /// By their conditions.
    groups: Vec<(&'a [f64], Vec<Trial<'a>>)>,
}

/// A distinct trial.
pub struct Trial<'a> {
    pub flow: &'a Flow,
    pub x: &'a [f64],
    pub encoded: Encoded,
    /// How often it was observed.
    pub count: f64,
}

impl<'a> Posterior<'a> {
    /// `observed` is trials × outputs, and `conditions` has a row for each trial.
    pub fn new(
        prior: &'a Prior,
        likelihood: &'a Likelihood,
        observed: &'a Matrix,
        conditions: &'a [Vec<f64>],
    ) -> Result<Self> {
        let mut groups = BTreeMap::new();
        for (x, conditions) in
            observed.rows().zip(conditions).filter(|(x, _)| !x.iter().all(|value| value.is_nan()))
        {
            let cause = "it lacks a value that others depend on in this model; `simfer run` with it trains again from the same simulations";
            let flow = likelihood.flow_for(x).ok_or_else(|| Error::input("the observation", cause))?;
            let group = groups.entry(bits(conditions)).or_insert((&conditions[..], BTreeMap::new()));
            group
                .1
                .entry(bits(x))
                .or_insert_with(|| Trial { flow, x, encoded: flow.encode(x), count: 0.0 })
                .count += 1.0;
        }
        let groups = groups
            .into_values()
            .map(|(conditions, trials)| (conditions, trials.into_values().collect()))
            .collect();
        Ok(Self { prior, units: prior, likelihood, groups })
    }

    /// Each distinct trial, with its conditions.
    pub fn trials(&self) -> impl Iterator<Item = (&[f64], &Trial<'a>)> {
        self.groups.iter().flat_map(|(conditions, trials)| trials.iter().map(|trial| (*conditions, trial)))
    }

    /// From the samplers' free coordinates to the flow's standard units.
    pub fn standard(&self, points: &Matrix) -> Matrix {
        Matrix::from_rows(
            points.width(),
            points.rows().map(|free| self.units.to_standard(&self.prior.to_own(free))),
        )
    }

    /// The log likelihood at θ in standard units.
    fn log_likelihood_at(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        let mut add = |terms: Vec<f64>, times: f64| {
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += times * term)
        };
        for (conditions, trials) in &self.groups {
            let contexts = thetas.beside(conditions);
            for trial in trials {
                add(trial.flow.log_density(&contexts, |_| &trial.encoded), trial.count);
            }
            // Every trial was a success.
            add(
                self.likelihood.log_success(&contexts).unwrap_or_default(),
                trials.iter().map(|trial| trial.count).sum(),
            );
        }
        totals
    }

    /// The log likelihood at the θ of each context, whatever that one's own conditions.
    pub fn log_likelihood_in_parallel(&self, contexts: &Matrix) -> Vec<f64> {
        let (width, size) = (contexts.width(), self.prior.dimension());
        let thetas =
            |chunk: &[f64]| Matrix::from_rows(size, chunk.chunks(width).map(|context| &context[..size]));
        contexts
            .values()
            .par_chunks(256 * width)
            .flat_map_iter(|chunk| self.log_likelihood_at(&thetas(chunk)))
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
        self.log_likelihood_at(&self.standard(points))
    }
}
