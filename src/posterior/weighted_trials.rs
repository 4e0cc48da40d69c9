//! A few hundred weighted trials that stand for very many, so that the cost of sampling does not grow with their number.
//!
//! Across a narrow posterior every trial's log likelihood is nearly quadratic. So weights that give the exact sum at a few
//! of its draws give it at the others too, and that is then tested on fresh ones.

use rayon::prelude::*;

use super::{Posterior, Sample};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::posterior::sampler::{self, GROUP};
use crate::problem::Trial;

const KEPT: usize = 384;
/// With fewer distinct trials, or a lower cost, the search for weights would not be repaid.
const FEWEST_TRIALS: usize = 4 * KEPT;
const LEAST_COST: usize = 4000;
const PARTICLES: usize = 256;
const MOST_ATTEMPTS: usize = 4;
/// The sd of the error in the log likelihood, across the posterior, that is accepted.
const MOST_ERROR: f64 = 0.1;
/// Trials that one thread sums at a time.
const CHUNK: usize = 256;
const NEWTON_STEPS: usize = 12;
/// In nats, a mismatch that weighs as much as a change of one weight by a factor of e.
const SLACK: f64 = 0.01;

/// How well weighted trials stand for all.
#[derive(Clone, Copy)]
pub struct StandIn {
    pub trials: usize,
    /// The sd, across the posterior, of the exact log likelihood less theirs.
    pub error: f64,
    /// The mean of that difference.
    pub offset: f64,
}

/// Draws at one power of the likelihood, with the log likelihoods there, less their means and times that power.
struct Probe {
    /// The log likelihood of all the trials.
    exact: Vec<f64>,
    /// A column for each trial that is kept.
    terms: Matrix,
}

impl<'a> Posterior<'a> {
    pub fn has_very_many_trials(&self) -> bool {
        !self.joint.is_hierarchy()
            && !sampler::has_many_dimensions(self.prior.dimension())
            && self.cells[0].trials.len() >= FEWEST_TRIALS
            && self.cost() >= LEAST_COST
    }

    /// Puts weighted trials in the place of very many, and returns draws at the posterior. If no weights are good enough,
    /// it keeps them all.
    pub fn weigh_trials(&mut self, seed: Seed, stop: &Stop) -> Result<Sample> {
        let all = self.cells[0].trials.clone();
        let mut kept: Vec<Trial> = stratified(all.len(), KEPT).map(|index| all[index]).collect();
        let share = kept.len() as f64 / all.len() as f64;
        kept.iter_mut().for_each(|trial| trial.count /= share);
        let (first_weights, mut probes) = (Vec::from_iter(kept.iter().map(|one| one.count)), Vec::new());
        let size = self.prior.dimension();
        // Three for each term of a quadratic.
        let count = (3 * size * (size + 3) / 2).next_multiple_of(GROUP).min(PARTICLES / 2);
        for attempt in 0..=MOST_ATTEMPTS {
            // The first weights leave the posterior as uncertain as the kept trials alone would.
            let power = if attempt == 0 { share } else { 1.0 };
            self.cells[0] = self.cell(kept.clone())?;
            let mut sample = Sample::from_prior(self, PARTICLES, seed.child("attempt", attempt));
            sample.temper(self, power, stop)?;
            let thetas = sample.thetas(self.prior).select(0..count);
            let exact = self.summed_over(&all, &thetas, stop)?;
            let gaps = stats::difference(&exact, &self.cells[0].log_likelihood(&thetas));
            if attempt > 0 && stats::sd(&gaps) <= MOST_ERROR {
                self.stand_in =
                    Some(StandIn { trials: KEPT, error: stats::sd(&gaps), offset: stats::mean(&gaps) });
                return Ok(sample);
            }
            probes.push(self.probe(&kept, &thetas, &exact, power)?);
            let Some(weights) = matching(&first_weights, &probes) else { break };
            kept.iter_mut().zip(&weights).for_each(|(trial, weight)| trial.count = *weight);
        }
        self.cells[0] = self.cell(all)?;
        let mut sample = Sample::from_prior(self, PARTICLES, seed);
        sample.temper(self, 1.0, stop).map(|()| sample)
    }

    fn summed_over(&self, trials: &[Trial<'a>], thetas: &Matrix, stop: &Stop) -> Result<Vec<f64>> {
        let of_chunk = |chunk: &[Trial<'a>]| {
            stop.check()?;
            Ok(self.cell(chunk.to_vec())?.log_likelihood(thetas))
        };
        let parts: Vec<Vec<f64>> = trials.par_chunks(CHUNK).map(of_chunk).collect::<Result<_>>()?;
        Ok((0..thetas.height()).map(|row| parts.iter().map(|part| part[row]).sum()).collect())
    }

    fn probe(&self, kept: &[Trial<'a>], thetas: &Matrix, exact: &[f64], power: f64) -> Result<Probe> {
        let centred = |logs: &[f64]| {
            let mean = stats::mean(logs);
            logs.iter().map(|log| power * (log - mean)).collect::<Vec<f64>>()
        };
        let term = |trial: &Trial<'a>| {
            Ok(centred(&self.cell(vec![Trial { count: 1.0, ..*trial }])?.log_likelihood(thetas)))
        };
        let terms: Vec<Vec<f64>> = kept.par_iter().map(term).collect::<Result<_>>()?;
        Ok(Probe { exact: centred(exact), terms: linalg::transposed(&Matrix::from_rows(exact.len(), terms)) })
    }
}

/// Positive weights, near the first in their logarithms, that give each probe's exact sums (raking, by Newton's method).
fn matching(first: &[f64], probes: &[Probe]) -> Option<Vec<f64>> {
    let exact: Vec<f64> = probes.iter().flat_map(|probe| &probe.exact).copied().collect();
    let terms = Matrix::from_rows(first.len(), probes.iter().flat_map(|probe| probe.terms.rows()));
    let mut weights = first.to_vec();
    for _ in 0..NEWTON_STEPS {
        let jacobian =
            Matrix::from_fn(exact.len(), first.len(), |row, trial| terms.row(row)[trial] * weights[trial]);
        let products = linalg::row_products(&jacobian, &jacobian).plus_diagonal(|_| SLACK * SLACK);
        let misses = stats::difference(&exact, &linalg::times(&terms, &weights));
        let step =
            linalg::times(&linalg::transposed(&jacobian), &Cholesky::of(&products)?.solve_vector(misses));
        let longest = step.iter().fold(1.0, |longest: f64, part| longest.max(part.abs()));
        weights.iter_mut().zip(step).for_each(|(weight, part)| *weight *= (part / longest).exp());
    }
    weights.iter().all(|weight| weight.is_finite()).then_some(weights)
}
