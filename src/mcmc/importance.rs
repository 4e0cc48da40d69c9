//! Draws for a fraction of the cost of tempering and chains, where a good proposal is at hand.
//!
//! Its draws are weighed by the exact target and resampled, and each then takes a few Metropolis steps. The copies of one
//! draw stay side by side, so what they still share shows in R-hat and ESS as it would in a chain.

use rand::RngExt;

use super::Target;
use super::chains::{Chains, Demand, chain_count};
use super::evidence::LogEvidence;
use super::moves::{GROUP, Moves, Particle, particles_at, points_of};
use crate::error::Result;
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::{Rng, Seed};
use crate::stats;

const BATCH: usize = 8 * GROUP;
/// The share of the draws that the weighted ones should be worth, and the least that they may.
const WANTED: f64 = 0.7;
const LEAST: f64 = 0.15;
/// Fewer than this would say too little of the weights' spread.
const FEWEST_WANTED: f64 = 500.0;
/// Proposals for each draw that they should be worth.
const MOST_TRIES: f64 = 30.0;
const STEPS_IN_SWEEP: usize = 2;
const MOST_STEPS: usize = 24;

/// Independent points, and the log of the normalised density that each was drawn from.
pub struct Proposed {
    pub points: Matrix,
    pub log_densities: Vec<f64>,
}

pub struct Resampled {
    pub chains: Chains,
    pub evidence: LogEvidence,
}

/// `propose` is asked for a number of points. Nothing if the weights or the moves are poor.
pub fn resample_and_move(
    target: &impl Target,
    propose: impl Fn(usize, &mut Rng) -> Proposed,
    draws: usize,
    seed: Seed,
    stop: &Stop,
) -> Result<Option<Resampled>> {
    let (wanted, mut rng) = ((WANTED * draws as f64).max(FEWEST_WANTED), seed.rng());
    let (mut pool, mut log_weights): (Vec<Particle>, Vec<f64>) = (Vec::new(), Vec::new());
    let weights = loop {
        stop.check()?;
        // Batches grow, so that the weights are seldom summed again.
        let Proposed { points, log_densities } = propose(BATCH * (1 + pool.len() / (4 * BATCH)), &mut rng);
        for (particle, log_density) in particles_at(target, &points).into_iter().zip(log_densities) {
            // NaN counts as impossible.
            log_weights
                .push((particle.log_prior + particle.log_likelihood - log_density).max(f64::NEG_INFINITY));
            pool.push(particle);
        }
        let largest = stats::range(&log_weights).1;
        let weights: Vec<f64> = log_weights.iter().map(|log| (log - largest).exp()).collect();
        let (worth, is_last) = (stats::effective_size(&weights), pool.len() as f64 >= MOST_TRIES * wanted);
        if worth >= wanted || is_last && worth >= LEAST / WANTED * wanted {
            break weights;
        } else if is_last || worth.is_nan() {
            return Ok(None);
        }
    };
    let chosen = stats::systematic(&weights, draws.next_multiple_of(chain_count(draws)), rng.random());
    let particles = chosen.map(|index| pool[index].clone()).collect();
    let chains = move_apart(target, particles, chain_count(draws), &mut rng, stop)?;
    Ok(chains.map(|chains| Resampled { chains, evidence: LogEvidence::of_weights(&log_weights) }))
}

/// Each half is moved by a kernel that is fitted to the other, as in tempering.
fn move_apart(
    target: &impl Target,
    mut particles: Vec<Particle>,
    count: usize,
    rng: &mut Rng,
    stop: &Stop,
) -> Result<Option<Chains>> {
    let middle = (particles.len() / 2).next_multiple_of(GROUP).min(3 * particles.len() / 4);
    let mut kernels =
        [&particles[middle..], &particles[..middle]].map(|half| Moves::new(points_of(half), 1.0, rng));
    for first in (0..MOST_STEPS).step_by(STEPS_IN_SWEEP) {
        stop.check()?;
        let halves: [&mut [Particle]; 2] = particles.split_at_mut(middle).into();
        for (moves, half) in kernels.iter_mut().zip(halves) {
            let acceptance = moves.advance(target, half, first..first + STEPS_IN_SWEEP, rng);
            moves.adapt(acceptance);
        }
        let points = points_of(&particles);
        if Demand::Resampled.is_met(&points, count) {
            return Ok(Some(Chains { points, count, thinning: first + STEPS_IN_SWEEP, is_mixed: true }));
        }
    }
    Ok(None)
}
