//! Draws on their way from the prior to the posterior, by whichever sampler suits it.

use super::hierarchy::GibbsChains;
use super::{Posterior, strays};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::posterior::sampler::{self, Chains, LogEvidence, Population};
use crate::problem::Prior;

/// The limits on an error in the log likelihood were set on problems whose data inform about this many directions.
const FEW_DIRECTIONS: f64 = 4.0;

#[derive(Clone)]
pub enum Sample {
    Smc(Population),
    Gibbs(GibbsChains),
}

impl Sample {
    /// `usual` is the number of particles if the likelihood is cheap.
    pub fn from_prior(posterior: &Posterior, usual: usize, seed: Seed) -> Self {
        match posterior.joint.is_hierarchy() {
            true => Self::Gibbs(GibbsChains::from_prior(posterior, seed)),
            false => Self::Smc(Population::from_prior(posterior, posterior.particles(usual), seed)),
        }
    }

    /// Raises the likelihood's power to `goal`.
    pub fn temper(&mut self, posterior: &Posterior, goal: f64, stop: &Stop) -> Result<()> {
        match self {
            Self::Smc(population) => population.temper(posterior, goal, stop),
            Self::Gibbs(chains) => chains.temper(posterior, goal, stop),
        }
    }

    /// Rows of the joint θ, of which any first few are a fair sample.
    pub fn thetas(&self, prior: &Prior) -> Matrix {
        match self {
            Self::Smc(population) => prior.constrain_rows(&population.points()),
            Self::Gibbs(chains) => chains.recent.clone(),
        }
    }

    pub fn log_likelihoods(&self) -> Vec<f64> {
        match self {
            Self::Smc(population) => population.log_likelihoods(),
            Self::Gibbs(chains) => chains.log_likelihoods(),
        }
    }

    /// θ to simulate at. In a hierarchy each is that of some trial, whose conditions follow it.
    pub fn propose(&mut self, posterior: &Posterior, count: usize, stop: &Stop) -> Result<Vec<Vec<f64>>> {
        let points = match self {
            Self::Gibbs(chains) => return Ok(chains.propose(posterior, count)),
            Self::Smc(population) if posterior.is_cheap() => population.draw(posterior, count, stop)?,
            Self::Smc(population) => population.draw_alike(posterior, count),
        };
        Ok(points.iter().map(|point| posterior.prior.constrain(point)).collect())
    }

    /// The final chains, as rows of the joint θ. `progress` is told steps done and planned.
    pub fn chains(
        &mut self,
        posterior: &Posterior,
        draws: usize,
        seed: Seed,
        stop: &Stop,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Chains> {
        match self {
            Self::Smc(population) => {
                let mut chains = sampler::sample(posterior, population, draws, seed, stop, progress)?;
                chains.points = posterior.prior.constrain_rows(&chains.points);
                strays::reject(posterior, &mut chains);
                Ok(chains)
            }
            Self::Gibbs(chains) => chains.sample(posterior, draws, seed, stop, progress),
        }
    }

    /// With the error of the prior's own normaliser.
    pub fn log_evidence(&self, posterior: &Posterior, seed: Seed) -> LogEvidence {
        let normaliser = posterior.joint.normaliser();
        let LogEvidence { value, standard_error } = match self {
            Self::Smc(population) => population.log_evidence(posterior, seed),
            Self::Gibbs(chains) => {
                let uncut = chains.log_evidence(posterior, seed);
                LogEvidence { value: uncut.value - normaliser.log, ..uncut }
            }
        };
        let value = value + posterior.stand_in.map_or(0.0, |stand_in| stand_in.offset);
        LogEvidence { value, standard_error: standard_error.hypot(normaliser.standard_error) }
    }

    /// The factor by which an error in the log likelihood may be larger, since it is spread over many directions. Those
    /// that the data inform number twice the variance of the log likelihood (Gelman's p_V).
    pub fn error_allowance(&self, prior: &Prior) -> f64 {
        match self {
            Self::Smc(population) if sampler::has_many_dimensions(prior.dimension()) => {
                let informed =
                    (2.0 * stats::variance(&population.log_likelihoods())).min(prior.dimension() as f64);
                (informed / FEW_DIRECTIONS).max(1.0).sqrt()
            }
            _ => 1.0,
        }
    }

    pub fn hit_stage_limit(&self) -> bool {
        matches!(self, Self::Smc(population) if population.hit_stage_limit)
    }
}
