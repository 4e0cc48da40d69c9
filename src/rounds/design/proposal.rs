//! The θ of a round: from the prior at first, then from the posterior and a little beyond it.

use std::ops::Range;

use rand::RngExt;
use rand::distr::Open01;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::{Tempering, TrialLimit};
use crate::posterior::{NEAR_TRIALS, Posterior, Sample};
use crate::problem::{Observation, Prior};

/// The particles from which a round proposes.
pub const PROPOSAL_PARTICLES: usize = 512;
/// The wide proposals of a poor emulator differ by about this share of its squared error.
const SHARE_OF_ERROR: f64 = 0.3;

pub fn from_prior(prior: &Prior, ids: Range<usize>, seed: Seed) -> Vec<Vec<f64>> {
    ids.into_par_iter().map(|id| prior.draw(&mut seed.child("prior draw", id).rng())).collect()
}

/// A Latin hypercube: each parameter has one value in each of `count` equally likely parts of its prior. A θ that
/// breaks a constraint gives way to a plain draw.
pub fn spread_over_prior(prior: &Prior, count: usize, seed: Seed) -> Vec<Vec<f64>> {
    let mut rng = seed.rng();
    let column = |_| {
        let mut probabilities: Vec<f64> =
            (0..count).map(|part| (part as f64 + rng.sample::<f64, _>(Open01)) / count as f64).collect();
        probabilities.shuffle(&mut rng);
        probabilities
    };
    let columns = Matrix::from_rows(count, (0..prior.width()).map(column));
    (0..count)
        .map(|run| prior.quantiles(&columns.column(run)).unwrap_or_else(|| prior.draw(&mut rng)))
        .collect()
}

/// The trials that a proposal round's posterior is given.
pub fn proposal_trials(observation: &Observation, limit: TrialLimit) -> Observation {
    let most = limit.in_all.max(limit.for_each_group * observation.groups.count());
    let trials = observation.in_own_order();
    observation.select(stratified(trials.len(), most).map(|place| trials[place]))
}

/// The powers of the likelihood from which the two halves of the proposals come.
#[derive(Clone, Copy)]
pub struct Powers {
    pub wide: f64,
    pub near: f64,
}

impl Powers {
    /// Networks learn how x depends on θ only from θ far enough apart to change one simulation, and are accurate only
    /// where those are dense. So proposals are centred by every trial, and as wide as a few trials would leave them.
    pub fn of(posterior: &Posterior) -> Self {
        let (trials, likelihood) =
            (posterior.observation.trials.height() as f64, &posterior.surrogate.likelihood);
        // In a hierarchy, some parameters are informed by every trial, and others by those of one group.
        let in_group = (trials / posterior.observation.groups.count() as f64).max(1.0);
        let Tempering { wide, near, most_values } = likelihood.profile().tempering;
        if let Some(emulation) = likelihood.emulation() {
            // Runs that differ by less than the emulator's error would teach it no slope.
            let errors = (SHARE_OF_ERROR * emulation.typical_error().powi(2)
                / posterior.prior.dimension() as f64)
                .clamp(1.0, 1e30);
            return Self { wide: wide / in_group / errors, near };
        }
        let by_values = (most_values as f64 / likelihood.layout().modelled.len() as f64).min(1.0);
        let share = (trials * in_group).sqrt().powf(NEAR_TRIALS - 1.0) * by_values;
        Self { wide: wide * share, near: near * share }
    }
}

/// Draws at two stages on their way to the posterior, and the same ones there.
pub struct Particles {
    wide: Sample,
    pub near: Sample,
    pub posterior: Sample,
}

impl Particles {
    /// `usual` is their number if the likelihood is cheap.
    pub fn new(target: &Posterior, usual: usize, seed: Seed, stop: &Stop) -> Result<Self> {
        Self::at(target, Powers::of(target), usual, seed, stop)
    }

    pub fn at(target: &Posterior, powers: Powers, usual: usize, seed: Seed, stop: &Stop) -> Result<Self> {
        let mut sample = Sample::from_prior(target, usual, seed);
        let mut at = |power: f64| sample.temper(target, power, stop).map(|()| sample.clone());
        Ok(Self { wide: at(powers.wide)?, near: at(powers.near)?, posterior: at(1.0)? })
    }

    pub fn propose(&mut self, target: &Posterior, count: usize, stop: &Stop) -> Result<Vec<Vec<f64>>> {
        Ok([self.wide.propose(target, count / 2, stop)?, self.near.propose(target, count - count / 2, stop)?]
            .concat())
    }
}
