//! The final draws of a posterior, by whichever sampler, with what its checks need.

use rand::seq::SliceRandom;

use super::{Posterior, Sample};
use crate::base::error::Result;
use crate::base::event::{Event, Stop};
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::posterior::sampler::{self, Chains, Defended, LogEvidence, Proposal, Resampled, Search};

pub struct Drawn {
    /// Chains of the joint θ.
    pub chains: Chains,
    pub evidence: LogEvidence,
    /// Rows of the joint θ, of which any first few are a fair sample.
    pub thetas: Matrix,
    /// The rows of `thetas`, unconstrained. A hierarchy has none.
    pub points: Option<Matrix>,
    /// How hard to look for the highest point.
    pub search: Search,
    /// The factor that [`Sample::error_allowance`] gives.
    pub error_allowance: f64,
    pub hit_stage_limit: bool,
}

impl Drawn {
    /// `sample` is at the posterior.
    pub fn by_chains(
        posterior: &Posterior,
        mut sample: Sample,
        draws: usize,
        seed: Seed,
        stop: &Stop,
    ) -> Result<Self> {
        let (prior, progress) =
            (posterior.prior, |done, total| (posterior.notify)(Event::Sampled { done, total }));
        progress(0, 1);
        let chains = sample.chains(posterior, draws, seed.child("chains", 0), stop, &progress)?;
        let is_cheap = posterior.is_cheap() && !sampler::has_many_dimensions(prior.dimension());
        Ok(Self {
            chains,
            evidence: sample.log_evidence(posterior, seed.child("evidence", 0)),
            thetas: sample.thetas(prior),
            points: match &sample {
                Sample::Smc(population) => Some(population.points()),
                Sample::Gibbs(_) => None,
            },
            search: if is_cheap { Search::Thorough } else { Search::Brief },
            error_allowance: sample.error_allowance(prior),
            hit_stage_limit: sample.hit_stage_limit(),
        })
    }

    /// `None` if the proposal is too poor.
    pub fn by_importance(
        posterior: &Posterior,
        proposal: &impl Proposal,
        draws: usize,
        seed: Seed,
        stop: &Stop,
    ) -> Result<Option<Self>> {
        let proposal = &Defended { target: posterior, proposal };
        let resampled =
            sampler::resample_and_move(posterior, proposal, draws, seed.child("importance", 0), stop)?;
        let Some(Resampled { chains, mut evidence }) = resampled else { return Ok(None) };
        evidence.standard_error = evidence.standard_error.hypot(posterior.joint.normaliser().standard_error);
        let mut order: Vec<usize> = (0..chains.points.height()).collect();
        order.shuffle(&mut seed.child("order", 0).rng());
        let points = chains.points.select(order);
        Ok(Some(Self {
            chains: Chains { points: posterior.prior.constrain_rows(&chains.points), ..chains },
            evidence,
            thetas: posterior.prior.constrain_rows(&points),
            points: Some(points),
            search: Search::Rough,
            error_allowance: 1.0,
            hit_stage_limit: false,
        }))
    }
}
