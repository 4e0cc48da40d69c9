//! Draws for a fraction of the cost of tempering and chains, where a good proposal is at hand.
//!
//! Its draws are weighed by the exact target and resampled, or tempered if the weights are poor, and then take Metropolis
//! steps. The descendants of one draw stay side by side, so what they still share shows in R-hat and ESS as in a chain.

use rand::RngExt;

use super::Target;
use super::bridge::{Bridge, Proposal, Proposed};
use super::chains::{Chains, Demand, chain_count};
use super::evidence::{self, LogEvidence};
use super::halves::Halves;
use super::moves::GROUP;
use super::particle::{Particle, particles_at, points_of};
use super::smc::{Population, Provenance};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};

const BATCH: usize = 8 * GROUP;
/// The share of the draws that the weighted ones should be worth, and the least with which they need no tempering.
const WANTED: f64 = 0.7;
const LEAST: f64 = 0.3;
/// Fewer than this would say too little of the weights' spread.
const FEWEST_WANTED: f64 = 500.0;
/// Proposals for each draw that they should be worth.
const MOST_TRIES: f64 = 8.0;
/// After this many final steps less is asked of the draws. After the second they stand as they are, since chains from
/// tempering would have the same moves.
const STEPS_OF_FULL_DEMAND: usize = 8;
const MOST_STEPS: usize = 63;

pub struct Resampled {
    pub chains: Chains,
    pub evidence: LogEvidence,
}

/// `None` if the proposal is too far off.
pub fn resample_and_move(
    target: &impl Target,
    proposal: &impl Proposal,
    draws: usize,
    seed: Seed,
    stop: &Stop,
) -> Result<Option<Resampled>> {
    let (wanted, mut rng) = ((WANTED * draws as f64).max(FEWEST_WANTED), seed.rng());
    let (mut particles, mut log_proposed, mut log_ratios) = (Vec::new(), Vec::new(), Vec::new());
    let mut worth = 0.0;
    while worth < wanted && (particles.len() as f64) < MOST_TRIES * wanted {
        stop.check()?;
        // Batches grow, so that the weights are seldom summed again.
        let Proposed { points, log_densities } =
            proposal.draw(BATCH * (1 + particles.len() / (4 * BATCH)), &mut rng);
        for (particle, log_density) in particles_at(target, &points).into_iter().zip(log_densities) {
            // NaN counts as impossible.
            log_ratios
                .push((particle.log_prior + particle.log_likelihood - log_density).max(f64::NEG_INFINITY));
            log_proposed.push(log_density);
            particles.push(particle);
        }
        worth = stats::effective_size(&weights(&log_ratios));
    }
    let count = chain_count(draws);
    let (draws, size) = (draws.next_multiple_of(count), draws.next_multiple_of(count).max(2 * GROUP));
    if worth.is_nan() {
        return Ok(None);
    } else if worth >= LEAST / WANTED * wanted {
        let weights = weights(&log_ratios);
        let survivors = stats::systematic(&weights, size, rng.random());
        let particles = survivors.map(|source| particles[source].clone()).collect();
        let chains = move_apart(target, particles, draws, count, seed, stop)?;
        return Ok(Some(Resampled { chains, evidence: LogEvidence::of_weights(&log_ratios) }));
    }

    for (row, particle) in particles.iter_mut().enumerate() {
        (particle.log_prior, particle.log_likelihood) = (log_proposed[row], log_ratios[row]);
    }
    let mut population = Population::new(particles, size, Provenance::Proposal, seed);
    population.temper(&Bridge { target, proposal }, 1.0, stop)?;
    if population.hit_stage_limit {
        return Ok(None);
    }
    let chains = move_apart(target, particles_at(target, &population.points()), draws, count, seed, stop)?;
    let evidence = evidence::by_importance(target, &chains.points, seed.child("evidence", 0));
    Ok(Some(Resampled { chains, evidence }))
}

fn weights(log_ratios: &[f64]) -> Vec<f64> {
    let largest = stats::range(log_ratios).1;
    log_ratios.iter().map(|log| (log - largest).exp()).collect()
}

/// Moves the particles until `draws` of them, as `count` chains, are well mixed.
fn move_apart(
    target: &impl Target,
    mut particles: Vec<Particle>,
    draws: usize,
    count: usize,
    seed: Seed,
    stop: &Stop,
) -> Result<Chains> {
    let (mut halves, mut steps) = (Halves::fit(&particles, 1.0, seed), 0);
    loop {
        let (end, seed) = (steps + (steps / 4).max(2), seed.child("from step", steps));
        halves.advance(target, &mut particles, steps..end, seed, stop)?;
        steps = end;
        let points = points_of(&particles).select(stratified(particles.len(), draws));
        let is_late = steps >= STEPS_OF_FULL_DEMAND;
        let is_mixed =
            if is_late { Demand::ResampledAtLength } else { Demand::Resampled }.is_met(&points, count);
        if is_mixed || steps >= MOST_STEPS {
            return Ok(Chains { points, count, thinning: steps, is_mixed });
        } else if is_late {
            halves = Halves::fit(&particles, 1.0, seed);
        }
    }
}
