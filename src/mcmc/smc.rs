//! Sequential Monte Carlo from the prior to the posterior, raising the likelihood's power in stages.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Target;
use super::mixture::StudentMixture;
use super::moves::{Acceptance, GROUP, Moves, Particle, particles_at};
use crate::error::{Error, Result};
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

/// The share of the population that stays effective from one stage to the next.
const TARGET_ESS: f64 = 0.5;
/// After this many stages the rest of the way is taken at once; only an absurd observation gets there.
const MOST_STAGES: usize = 150;
const STEPS_IN_SWEEP: usize = 4;
const MOST_SWEEPS: usize = 8;

/// Equally weighted draws from prior × likelihood^power.
#[derive(Clone)]
pub struct Population {
    pub(super) particles: Vec<Particle>,
    power: f64,
    seed: Seed,
    stages: usize,
    /// Whether the last of the way was taken at once, so that a few particles stand for all.
    pub hit_stage_limit: bool,
}

/// The particles' log likelihoods, less the highest.
struct Increments(Vec<f64>);

impl Increments {
    fn of(log_likelihoods: Vec<f64>) -> Result<Self> {
        let best = stats::range(&log_likelihoods).1;
        if !best.is_finite() {
            return Err(Error::Inference(
                "the learnt likelihood is zero wherever the prior was sampled".to_owned(),
            ));
        }
        Ok(Self(log_likelihoods.iter().map(|log| log - best).collect()))
    }

    /// For raising the likelihood's power by `rise`.
    fn weights(&self, rise: f64) -> Vec<f64> {
        self.0.iter().map(|log| (rise * log).exp()).collect()
    }

    fn keeps_target_ess(&self, rise: f64) -> bool {
        let possible = self.0.iter().filter(|log| log.is_finite()).count() as f64;
        stats::effective_size(&self.weights(rise)) >= TARGET_ESS * possible
    }

    /// By bisection in its logarithm.
    fn largest_rise(&self, too_large: f64) -> f64 {
        let (mut low, mut high) = (too_large.ln() - 80.0, too_large.ln());
        for _ in 0..12 {
            let middle = 0.5 * (low + high);
            if self.keeps_target_ess(middle.exp()) {
                low = middle;
            } else {
                high = middle;
            }
        }
        low.exp()
    }
}

impl Population {
    pub fn from_prior(target: &impl Target, size: usize, seed: Seed) -> Self {
        let group = |index: usize| {
            let mut rng = seed.child("prior", index).rng();
            particles_at(
                target,
                &Matrix::from_rows(target.dimension(), (0..GROUP).map(|_| target.draw_prior(&mut rng))),
            )
        };
        let particles = (0..size.div_ceil(GROUP)).into_par_iter().flat_map_iter(group).collect();
        Self { particles, power: 0.0, seed, stages: 0, hit_stage_limit: false }
    }

    pub fn points(&self) -> Matrix {
        Matrix::from_rows(
            self.particles[0].point.len(),
            self.particles.iter().map(|particle| &particle.point),
        )
    }

    pub fn log_likelihoods(&self) -> Vec<f64> {
        self.particles.iter().map(|particle| particle.log_likelihood).collect()
    }

    /// Raises the likelihood's power to `goal`.
    pub fn temper(&mut self, target: &impl Target, goal: f64, stop: &Stop) -> Result<()> {
        while self.power < goal {
            let increments = Increments::of(self.log_likelihoods())?;
            let mut rise = goal - self.power;
            if increments.keeps_target_ess(rise) {
                self.power = goal;
            } else if self.stages >= MOST_STAGES {
                self.power = goal;
                self.hit_stage_limit = true;
            } else {
                rise = increments.largest_rise(rise);
                self.power += rise;
            }
            self.resample(&increments.weights(rise));
            self.refresh(target, stop)?;
        }
        Ok(())
    }

    /// `count` points, taken from the population and, if it is too small, from its later states.
    pub fn draw(&mut self, target: &impl Target, count: usize, stop: &Stop) -> Result<Vec<Vec<f64>>> {
        let mut points = Vec::with_capacity(count);
        loop {
            points.extend(
                self.particles.iter().take(count - points.len()).map(|particle| particle.point.clone()),
            );
            if points.len() == count {
                return Ok(points);
            }
            self.refresh(target, stop)?;
        }
    }

    /// `count` draws from a mixture that is fitted to the population, which cost no evaluation.
    pub fn draw_alike(&self, count: usize) -> Vec<Vec<f64>> {
        let (points, mut rng) = (self.points(), self.seed.child("alike", self.stages).rng());
        let mixture = StudentMixture::fit(&points, &mut rng);
        let mut draws = vec![vec![0.0; points.width()]; count];
        draws.iter_mut().for_each(|draw| mixture.step(points.row(0), 0.0, &mut rng, draw));
        draws
    }

    /// Systematic resampling, which leaves the copies of a particle side by side.
    fn resample(&mut self, weights: &[f64]) {
        let mut rng = self.seed.child("resample", self.stages).rng();
        let spacing = weights.iter().sum::<f64>() / weights.len() as f64;
        let (mut source, mut reached, offset) = (0, weights[0], rng.random::<f64>());
        let survivor = |index: usize| {
            while reached <= (index as f64 + offset) * spacing && source + 1 < weights.len() {
                source += 1;
                reached += weights[source];
            }
            self.particles[source].clone()
        };
        self.particles = (0..weights.len()).map(survivor).collect();
    }

    /// Moves the particles until they have mostly forgotten where they were, and returns the last sweep's acceptance.
    ///
    /// Each half is moved by a kernel fitted to the other. One fitted to the particles that it moves would draw
    /// those in the tails inwards, and the population would be too narrow.
    pub(super) fn refresh(&mut self, target: &impl Target, stop: &Stop) -> Result<Acceptance> {
        let seed = self.seed.child("stage", self.stages);
        self.stages += 1;
        let (points, groups) = (self.points(), self.particles.len() / GROUP);
        let halves = [groups / 2 * GROUP..groups * GROUP, 0..groups / 2 * GROUP];
        let fit = |half: usize| {
            Moves::new(points.select(halves[half].clone()), self.power, &mut seed.child("fit", half).rng())
        };
        let mut kernels: [Moves; 2] = rayon::join(|| fit(0), || fit(1)).into();
        let mut acceptance = Acceptance::default();
        let mut renewal = 0.0;
        for sweep in 0..MOST_SWEEPS {
            stop.check()?;
            let advance = |(group, particles): (usize, &mut [Particle])| {
                let steps = sweep * STEPS_IN_SWEEP..(sweep + 1) * STEPS_IN_SWEEP;
                kernels[usize::from(group >= groups / 2)].advance(
                    target,
                    particles,
                    steps,
                    &mut seed.child("sweep", sweep).child("group", group).rng(),
                )
            };
            let counts: Vec<Acceptance> =
                self.particles.par_chunks_mut(GROUP).enumerate().map(advance).collect();
            acceptance = counts.into_iter().sum();
            kernels.iter_mut().for_each(|moves| moves.adapt(acceptance));
            renewal += acceptance.renewal / self.particles.len() as f64;
            if renewal >= 1.0 {
                break;
            }
        }
        // So that any prefix is a fair sample.
        self.particles.shuffle(&mut seed.rng());
        Ok(acceptance)
    }
}
