//! Draws the θ of a round.

use rand::seq::IndexedRandom;

use super::context::RunContext;
use super::design::Round;
use super::design::acquisition::{self, Aim};
use super::design::proposal::{self, Particles};
use super::ledger::ProposedBatch;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::likelihood::{Emulation, Profile};
use crate::posterior::Posterior;
use crate::store::Origin;

/// Runs are picked among this many draws. A batch of more than half as many is filled with plain draws.
const CANDIDATES: usize = 512;

/// Draws from the prior, for a round that no model precedes.
pub fn from_prior(
    RunContext { plan, seed, .. }: RunContext,
    round: &Round,
    profile: Profile,
) -> ProposedBatch {
    let prior = &plan.problem.prior;
    let thetas = match profile.picks_its_runs {
        true => proposal::spread_over_prior(prior, round.ids.len(), seed.child("hypercube", round.number)),
        false => proposal::from_prior(prior, round.ids.clone(), seed),
    };
    ProposedBatch { thetas, origin: Origin::Prior }
}

/// `particles` are on their way to `posterior`, which is that of the latest model.
pub fn from_posterior(
    context: RunContext,
    round: &Round,
    budget: usize,
    posterior: Posterior,
    mut particles: Particles,
) -> Result<ProposedBatch> {
    let (count, stop) = (round.ids.len(), context.stop);
    let thetas = match (posterior.surrogate.likelihood.emulation(), acquisition::aim(round, budget)) {
        (None, _) => particles.propose(&posterior, count, stop)?,
        (Some(_), Aim::Test) => particles.posterior.propose(&posterior, count, stop)?,
        (Some(emulation), aim) => most_informative(context, round, aim, emulation, posterior, particles)?,
    };
    Ok(ProposedBatch { thetas, origin: Origin::Posterior })
}

/// The inputs at which runs would most reduce the emulator's variance.
fn most_informative<'a>(
    RunContext { seed, stop, .. }: RunContext,
    round: &Round,
    aim: Aim,
    emulation: &'a dyn Emulation,
    mut target: Posterior<'a>,
    mut particles: Particles,
) -> Result<Vec<Vec<f64>>> {
    if aim == Aim::Explore
        && acquisition::seeks_modes(target.prior, target.observation)
        && let Some(uncertain) = emulation.bind_uncertain(&target.cells[0].trials)
    {
        target.cells[0].likelihood = uncertain;
        let count = target.surrogate.likelihood.profile().particles;
        particles = Particles::new(&target, count, seed.child("exploration", round.number), stop)?;
    }
    let picked = round.ids.len().min(CANDIDATES / 2);
    let plain = round.ids.len() - picked;
    let mut candidates = particles.propose(&target, CANDIDATES + plain, stop)?;
    let mut rng = seed.child("candidates", round.number).rng();
    for theta in candidates.iter_mut().filter(|theta| theta.len() == target.prior.width()) {
        theta.extend(target.observation.conditions.choose(&mut rng).into_iter().flatten());
    }
    // Half of the draws are from a wider density, and come first.
    let rest: Vec<Vec<f64>> = candidates.drain(CANDIDATES / 2..CANDIDATES / 2 + plain).collect();
    let covariance = emulation.covariance(&Matrix::from_rows(candidates[0].len(), &candidates));
    let picks = acquisition::most_informative(covariance, picked);
    Ok(picks.into_iter().map(|pick| candidates[pick].clone()).chain(rest).collect())
}
