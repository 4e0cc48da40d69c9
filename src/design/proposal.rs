//! The θ of a round: from the prior at first, then from the posterior and a little beyond it.

use std::ops::Range;

use rand::RngExt;
use rand::distr::Open01;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::error::Result;
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::mcmc::Population;
use crate::posterior::Posterior;
use crate::problem::{Observation, Prior};
use crate::seed::{Seed, stratified};

/// Half of the proposals come from the prior times this power of one trial's likelihood.
const WIDE_POWER: f64 = 0.5;
const MOST_GUIDING_TRIALS: usize = 32;

pub fn from_prior(prior: &Prior, ids: Range<usize>, seed: Seed) -> Vec<Vec<f64>> {
    ids.into_par_iter().map(|id| prior.draw(&mut seed.child("prior draw", id).rng())).collect()
}

/// A Latin hypercube: each parameter has one value in each of `count` equally likely parts of its prior.
pub fn spread_over_prior(prior: &Prior, count: usize, seed: Seed) -> Vec<Vec<f64>> {
    let mut rng = seed.rng();
    let column = |_| {
        let mut probabilities: Vec<f64> =
            (0..count).map(|part| (part as f64 + rng.sample::<f64, _>(Open01)) / count as f64).collect();
        probabilities.shuffle(&mut rng);
        probabilities
    };
    let columns = Matrix::from_rows(count, (0..prior.dimension()).map(column));
    (0..count).map(|run| prior.quantiles(&columns.column(run))).collect()
}

/// The trials that guide the rounds. More would cost time, and narrow the proposals to no purpose.
pub fn guiding_trials(observation: &Observation) -> Observation {
    observation.select(stratified(observation.trials.height(), MOST_GUIDING_TRIALS))
}

/// The power of the likelihood from which wide proposals come. A flow learns how x depends on θ only from θ far
/// enough apart to change one trial.
pub fn wide_power(observation: &Observation) -> f64 {
    WIDE_POWER / observation.trials.height() as f64
}

/// SMC particles on their way to the posterior, and the same ones there.
pub struct Particles {
    wide: Population,
    pub posterior: Population,
}

impl Particles {
    pub fn new(target: &Posterior, count: usize, seed: Seed, stop: &Stop) -> Result<Self> {
        let mut wide = Population::from_prior(target, count.max(32 * target.prior.dimension()), seed);
        wide.temper(target, wide_power(target.observation), stop)?;
        let mut posterior = wide.clone();
        posterior.temper(target, 1.0, stop)?;
        Ok(Self { wide, posterior })
    }

    pub fn propose(mut self, target: &Posterior, count: usize, stop: &Stop) -> Result<Vec<Vec<f64>>> {
        let mut points = self.wide.draw(target, count / 2, stop)?;
        points.extend(self.posterior.draw(target, count - count / 2, stop)?);
        Ok(points.iter().map(|point| target.prior.constrain(point)).collect())
    }
}
