//! Draws the θ of a round.

use std::ops::Range;

use rand::seq::IndexedRandom;

use super::context::RunContext;
use super::design::acquisition::{self, Aim};
use super::design::proposal::{self, Particles};
use super::design::{Round, split};
use super::ledger::ProposedBatch;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;
use crate::likelihood::{Emulation, Profile};
use crate::posterior::Posterior;
use crate::store::Origin;

/// Runs are picked among this many draws. A batch of more than half as many is filled with plain draws.
const CANDIDATES: usize = 512;
/// An emulator whose error is this many sd of the noise has not yet found the posterior.
const SEARCHING: f64 = 4.0;

/// Draws from the prior, for ids that no model precedes. Those before each of the `cuts` are spread over it by themselves.
pub fn from_prior(
    RunContext { plan, seed, .. }: RunContext,
    ids: Range<usize>,
    cuts: &[usize],
    profile: Profile,
) -> ProposedBatch {
    let prior = &plan.problem.prior;
    let spread =
        |own: Range<usize>| proposal::spread_over_prior(prior, own.len(), seed.child("hypercube", own.start));
    let thetas = match profile.picks_its_runs {
        true => split(ids, cuts).into_iter().flat_map(spread).collect(),
        false => proposal::from_prior(prior, ids, seed),
    };
    ProposedBatch { thetas, origin: Origin::Prior }
}

/// `particles` are on their way to `posterior`, which is that of the latest model. `under_way` are the inputs of the runs
/// that it has not seen.
pub fn from_posterior(
    context: RunContext,
    round: &Round,
    budget: usize,
    posterior: Posterior,
    mut particles: Particles,
    under_way: &[&[f64]],
) -> Result<ProposedBatch> {
    let (count, stop) = (round.ids.len(), context.stop);
    let thetas = match posterior.surrogate.likelihood.emulation() {
        None => particles.propose(&posterior, count, stop)?,
        Some(emulation) => {
            match acquisition::aim(round, budget, emulation.typical_error(), &context.plan.problem) {
                Aim::Test => particles.posterior.propose(&posterior, count, stop)?,
                aim => most_informative(context, round, aim, emulation, posterior, particles, under_way)?,
            }
        }
    };
    Ok(ProposedBatch { thetas, origin: Origin::Posterior })
}

/// The inputs at which runs would most reduce the emulator's variance.
fn most_informative<'a>(
    RunContext { seed, stop, .. }: RunContext,
    round: &Round,
    aim: Aim,
    mut emulation: &'a dyn Emulation,
    mut target: Posterior<'a>,
    mut particles: Particles,
    under_way: &[&[f64]],
) -> Result<Vec<Vec<f64>>> {
    if aim == Aim::Explore
        && acquisition::seeks_modes(target.prior, target.observation)
        && let Some(uncertain) = emulation.overall().bind_uncertain(&target.cells[0].trials)
    {
        let powers = acquisition::exploring_powers(emulation.typical_error());
        (target.cells[0].likelihood, emulation) = (uncertain, emulation.overall());
        let count = proposal::PROPOSAL_PARTICLES;
        particles = Particles::at(&target, powers, count, seed.child("exploration", round.number), stop)?;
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
    let mut made: Vec<Vec<f64>> =
        stratified(under_way.len(), CANDIDATES / 2).map(|run| under_way[run].to_vec()).collect();
    let first_new = made.len();
    // Where the wider draws are far wider, their variance would leave no run for the best guesses.
    let near =
        if aim == Aim::Explore || emulation.typical_error() > SEARCHING { picked.div_ceil(3) } else { 0 };
    for (among, count) in [(&candidates[CANDIDATES / 2..], near), (&candidates[..], picked - near)]
        .into_iter()
        .filter(|part| part.1 > 0)
    {
        let covariance = emulation.covariance(&Matrix::from_rows(among[0].len(), among.iter().chain(&made)));
        let picks = acquisition::most_informative(covariance, made.len(), count);
        made.extend(picks.into_iter().map(|pick| among[pick].clone()));
    }
    Ok(made.drain(first_new..).chain(rest).collect())
}
