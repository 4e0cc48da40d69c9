//! Draws for a fraction of the cost of tempering and chains, where a good proposal is at hand.
//!
//! Its draws are weighed by the exact target and resampled, in stages if the weights are poor, and then take Metropolis
//! steps. The descendants of one draw stay side by side, so what they still share shows in R-hat and ESS as in a chain.

use rand::RngExt;

use super::Target;
use super::bridge::{Bridge, Proposal, Proposed};
use super::chains::{Chains, Demand, chain_count};
use super::evidence::{self, LogEvidence};
use super::moves::{GROUP, Moves, Particle, particles_at, points_of};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};

const BATCH: usize = 8 * GROUP;
/// The share of the draws that the weighted ones should be worth, and the least that they may in one stage.
const WANTED: f64 = 0.7;
const LEAST: f64 = 0.3;
/// Fewer than this would say too little of the weights' spread.
const FEWEST_WANTED: f64 = 500.0;
/// Proposals for each draw that they should be worth.
const MOST_TRIES: f64 = 8.0;
/// The share of the particles that stays effective in a later stage.
const KEPT_IN_STAGE: f64 = 0.6;
const MOST_STAGES: usize = 12;
const STEPS_IN_STAGE: usize = 8;
/// After this many final steps less is asked of the draws. After the second they stand as they are, since chains from
/// tempering would have the same moves.
const STEPS_OF_FULL_DEMAND: usize = 8;
const MOST_STEPS: usize = 63;

pub struct Resampled {
    pub chains: Chains,
    pub evidence: LogEvidence,
}

/// Nothing if the proposal is too far off.
pub fn resample_and_move(
    target: &impl Target,
    proposal: &impl Proposal,
    draws: usize,
    seed: Seed,
    stop: &Stop,
) -> Result<Option<Resampled>> {
    let (wanted, mut rng) = ((WANTED * draws as f64).max(FEWEST_WANTED), seed.rng());
    let (mut particles, mut log_ratios) = (Vec::new(), Vec::new());
    let mut worth = 0.0;
    while worth < wanted && (particles.len() as f64) < MOST_TRIES * wanted {
        stop.check()?;
        // Batches grow, so that the weights are seldom summed again.
        let Proposed { points: more, log_densities } =
            proposal.draw(BATCH * (1 + particles.len() / (4 * BATCH)), &mut rng);
        for (particle, log_density) in particles_at(target, &more).into_iter().zip(log_densities) {
            // NaN counts as impossible.
            log_ratios
                .push((particle.log_prior + particle.log_likelihood - log_density).max(f64::NEG_INFINITY));
            particles.push(particle);
        }
        worth = stats::effective_size(&weights(&log_ratios, 1.0));
    }
    let (first_evidence, count) = (LogEvidence::of_weights(&log_ratios), chain_count(draws));
    let (size, mut power, mut least) = (draws.next_multiple_of(count), 0.0, LEAST / WANTED * wanted);
    for stage in 0..MOST_STAGES {
        stop.check()?;
        let Some(rise) = largest_rise(&log_ratios, 1.0 - power, least) else { break };
        let weights = weights(&log_ratios, rise);
        let survivors = stats::systematic(&weights, size, rng.random());
        particles = survivors.map(|source| particles[source].clone()).collect();
        if rise == 1.0 - power {
            if stage > 0 {
                // Their densities are still those of the last bridge.
                particles = particles_at(target, &points_of(&particles));
            }
            let chains = move_apart(target, particles, count, &mut rng, stop)?;
            let evidence = match stage {
                0 => first_evidence,
                _ => evidence::by_importance(target, &chains.points, seed.child("evidence", 0)),
            };
            return Ok(Some(Resampled { chains, evidence }));
        }
        (power, least) = (power + rise, KEPT_IN_STAGE * size as f64);
        let bridge = Bridge { target, proposal, power };
        let mut halves = Halves::new(particles_at(&bridge, &points_of(&particles)), &mut rng);
        halves.advance(&bridge, STEPS_IN_STAGE, &mut rng);
        (log_ratios, particles) = (bridge.log_ratios(&halves.particles), halves.particles);
    }
    Ok(None)
}

fn weights(log_ratios: &[f64], power: f64) -> Vec<f64> {
    let largest = stats::range(log_ratios).1;
    log_ratios.iter().map(|log| (power * (log - largest)).exp()).collect()
}

/// Up to `most`, whose weights are still worth `least` draws.
fn largest_rise(log_ratios: &[f64], most: f64, least: f64) -> Option<f64> {
    let mut rises = (0..60).map(|cuts| most * 0.8_f64.powi(cuts));
    rises.find(|rise| stats::effective_size(&weights(log_ratios, *rise)) >= least)
}

/// Each half of the particles is moved by a kernel that is fitted to the other, as in tempering.
struct Halves {
    particles: Vec<Particle>,
    middle: usize,
    kernels: [Moves; 2],
    steps: usize,
}

impl Halves {
    fn new(particles: Vec<Particle>, rng: &mut Rng) -> Self {
        let middle = (particles.len() / 2).next_multiple_of(GROUP).min(3 * particles.len() / 4);
        let kernels =
            [&particles[middle..], &particles[..middle]].map(|half| Moves::new(points_of(half), 1.0, rng));
        Self { particles, middle, kernels, steps: 0 }
    }

    fn advance(&mut self, target: &impl Target, steps: usize, rng: &mut Rng) {
        let halves: [&mut [Particle]; 2] = self.particles.split_at_mut(self.middle).into();
        for (moves, half) in self.kernels.iter_mut().zip(halves) {
            let acceptance = moves.advance(target, half, self.steps..self.steps + steps, rng);
            moves.adapt(acceptance);
        }
        self.steps += steps;
    }
}

fn move_apart(
    target: &impl Target,
    particles: Vec<Particle>,
    count: usize,
    rng: &mut Rng,
    stop: &Stop,
) -> Result<Chains> {
    let mut halves = Halves::new(particles, rng);
    loop {
        stop.check()?;
        halves.advance(target, (halves.steps / 4).max(2), rng);
        let (points, is_late) = (points_of(&halves.particles), halves.steps >= STEPS_OF_FULL_DEMAND);
        let is_mixed =
            if is_late { Demand::ResampledAtLength } else { Demand::Resampled }.is_met(&points, count);
        if is_mixed || halves.steps >= MOST_STEPS {
            return Ok(Chains { points, count, thinning: halves.steps, is_mixed });
        } else if is_late {
            halves = Halves { steps: halves.steps, ..Halves::new(halves.particles, rng) };
        }
    }
}
