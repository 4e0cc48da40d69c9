//! Tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006) with differential-evolution moves
//! (ter Braak 2006), where the prior is a standard normal.

use rand::rngs::ChaCha8Rng as Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::Fallible;

/// As a share of the particles whose likelihood is not zero.
const TARGET_ESS: f64 = 0.6;
const MOVES_PER_STAGE: usize = 25;
/// Between the generations that are kept.
const THINNING: usize = 40;

pub struct Target<'a> {
    pub dimension: usize,
    pub log_likelihood: &'a (dyn Fn(&[f64]) -> f64 + Sync),
}

#[derive(Clone)]
struct Particle {
    z: Vec<f64>,
    log_likelihood: f64,
}

pub fn sample(target: &Target, particles: usize, draws: usize, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
    let mut population: Vec<Particle> = (0..particles)
        .map(|_| Particle::at(rng.sample_iter(StandardNormal).take(target.dimension).collect(), target))
        .collect();
    population.retain(|particle| particle.log_likelihood.is_finite());
    if population.is_empty() {
        return Err("the exact likelihood is zero at every draw from the prior".into());
    }
    let mut remaining = 1.0;
    while remaining > 0.0 {
        let step = temperature_step(&population, remaining);
        remaining -= step;
        let ancestors = resample(&weights(&population, step), particles, rng);
        population = ancestors.into_iter().map(|ancestor| population[ancestor].clone()).collect();
        population = mutate(&population, target, 1.0 - remaining, MOVES_PER_STAGE, rng);
    }
    let mut rows = Vec::new();
    while rows.len() < draws {
        population = mutate(&population, target, 1.0, THINNING, rng);
        rows.extend(population.iter().map(|particle| particle.z.clone()));
    }
    Ok(rows)
}

/// Systematic resampling: the index of each new particle's ancestor.
pub fn resample(weights: &[f64], count: usize, rng: &mut Rng) -> Vec<usize> {
    let spacing = weights.iter().sum::<f64>() / count as f64;
    let offset: f64 = rng.random();
    let (mut index, mut cumulative) = (0, weights[0]);
    let ancestor = |position: usize| {
        while cumulative < (position as f64 + offset) * spacing && index + 1 < weights.len() {
            index += 1;
            cumulative += weights[index];
        }
        index
    };
    (0..count).map(ancestor).collect()
}

fn weights(population: &[Particle], step: f64) -> Vec<f64> {
    let top = population.iter().map(|particle| particle.log_likelihood).fold(f64::MIN, f64::max);
    population.iter().map(|particle| (step * (particle.log_likelihood - top)).exp()).collect()
}

/// Nearly the longest step that keeps the target ESS.
fn temperature_step(population: &[Particle], remaining: f64) -> f64 {
    let ess = |step| {
        let weights = weights(population, step);
        weights.iter().sum::<f64>().powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>()
    };
    let mut step = remaining;
    while ess(step) < TARGET_ESS * population.len() as f64 {
        step *= 0.9;
    }
    step
}

fn mutate(
    population: &[Particle],
    target: &Target,
    temperature: f64,
    moves: usize,
    rng: &mut Rng,
) -> Vec<Particle> {
    // A stream for each particle keeps the draws independent of the threads' schedule.
    let seed = rng.random();
    let chain = |(index, start): (usize, &Particle)| {
        let mut rng = Rng::seed_from_u64(seed);
        rng.set_stream(index as u64);
        let mut current = start.clone();
        for _ in 0..moves {
            let proposed = Particle::at(propose(&current.z, population, &mut rng), target);
            if rng.random::<f64>().ln() < proposed.log_target(temperature) - current.log_target(temperature) {
                current = proposed;
            }
        }
        current
    };
    population.par_iter().enumerate().map(chain).collect()
}

/// A whole difference jumps between modes, and a short one follows a curved ridge.
fn propose(z: &[f64], population: &[Particle], rng: &mut Rng) -> Vec<f64> {
    let optimal = 2.38 / (2.0 * z.len() as f64).sqrt();
    let scale = match rng.random_range(0..10) {
        0 => 1.0,
        1..=3 => optimal * 0.05_f64.powf(rng.random()),
        _ => optimal * rng.random_range(0.5..1.1),
    };
    let [from, to] = [(); 2].map(|()| &population[rng.random_range(0..population.len())].z);
    (0..z.len()).map(|axis| z[axis] + scale * (to[axis] - from[axis])).collect()
}

impl Particle {
    fn at(z: Vec<f64>, target: &Target) -> Self {
        Self { log_likelihood: (target.log_likelihood)(&z), z }
    }

    fn log_target(&self, temperature: f64) -> f64 {
        temperature * self.log_likelihood - 0.5 * self.z.iter().map(|z| z * z).sum::<f64>()
    }
}
