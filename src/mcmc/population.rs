//! Sequential Monte Carlo from the prior to the posterior, raising the likelihood's power in stages.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Target;
use super::moves::{GROUP, Moves, Tally, Walker, walkers_at};
use crate::error::{Error, Result};
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

/// The share of the population that stays effective from one stage to the next.
const SURVIVAL: f64 = 0.5;
/// After this many stages the rest of the way is taken at once; only an absurd observation gets there.
const MOST_STAGES: usize = 150;
const STEPS_IN_SWEEP: usize = 4;
const MOST_SWEEPS: usize = 8;

/// Equally weighted draws from prior × likelihood^power.
#[derive(Clone)]
pub struct Population {
    pub(super) walkers: Vec<Walker>,
    power: f64,
    seed: Seed,
    stages: usize,
}

impl Population {
    pub fn from_prior(target: &impl Target, size: usize, seed: Seed) -> Self {
        let group = |index: usize| {
            let mut rng = seed.child("prior", index).rng();
            walkers_at(
                target,
                &Matrix::from_rows(target.dimension(), (0..GROUP).map(|_| target.draw_prior(&mut rng))),
            )
        };
        let walkers = (0..size.div_ceil(GROUP)).into_par_iter().flat_map_iter(group).collect();
        Self { walkers, power: 0.0, seed, stages: 0 }
    }

    pub fn points(&self) -> Matrix {
        Matrix::from_rows(self.walkers[0].point.len(), self.walkers.iter().map(|walker| &walker.point))
    }

    pub fn log_likelihoods(&self) -> Vec<f64> {
        self.walkers.iter().map(|walker| walker.log_likelihood).collect()
    }

    /// Raises the likelihood's power to `goal`.
    pub fn temper(&mut self, target: &impl Target, goal: f64, stop: &Stop) -> Result<()> {
        while self.power < goal {
            let log_likelihoods = self.log_likelihoods();
            let best = stats::range(&log_likelihoods).1;
            if !best.is_finite() {
                return Err(Error::Inference(
                    "the learnt likelihood is zero wherever the prior was sampled".to_owned(),
                ));
            }
            let weights =
                |rise: f64| log_likelihoods.iter().map(|log| (rise * (log - best)).exp()).collect::<Vec<_>>();
            let possible = log_likelihoods.iter().filter(|log| log.is_finite()).count() as f64;
            let survives = |rise: f64| {
                let weights = weights(rise);
                weights.iter().sum::<f64>().powi(2) / stats::dot(&weights, &weights) >= SURVIVAL * possible
            };
            let mut rise = goal - self.power;
            if self.stages >= MOST_STAGES || survives(rise) {
                self.power = goal;
            } else {
                let (mut low, mut high) = (rise.ln() - 80.0, rise.ln());
                for _ in 0..12 {
                    let middle = 0.5 * (low + high);
                    *(if survives(middle.exp()) { &mut low } else { &mut high }) = middle;
                }
                rise = low.exp();
                self.power += rise;
            }
            self.resample(&weights(rise));
            self.refresh(target, stop)?;
        }
        Ok(())
    }

    /// `count` points, taken from the population and, if it is too small, from its later states.
    pub fn draw(&mut self, target: &impl Target, count: usize, stop: &Stop) -> Result<Vec<Vec<f64>>> {
        let mut points = Vec::with_capacity(count);
        loop {
            points.extend(self.walkers.iter().take(count - points.len()).map(|walker| walker.point.clone()));
            if points.len() == count {
                return Ok(points);
            }
            self.refresh(target, stop)?;
        }
    }

    /// Systematic resampling, which leaves the copies of a walker side by side.
    fn resample(&mut self, weights: &[f64]) {
        let mut rng = self.seed.child("resample", self.stages).rng();
        let spacing = weights.iter().sum::<f64>() / weights.len() as f64;
        let (mut source, mut reached, offset) = (0, weights[0], rng.random::<f64>());
        let survivor = |index: usize| {
            while reached <= (index as f64 + offset) * spacing && source + 1 < weights.len() {
                source += 1;
                reached += weights[source];
            }
            self.walkers[source].clone()
        };
        self.walkers = (0..weights.len()).map(survivor).collect();
    }

    /// Moves the walkers until they have mostly forgotten where they were, and returns the last sweep's tally.
    ///
    /// Each half is moved by a kernel fitted to the other. One fitted to the walkers that it moves would draw
    /// those in the tails inwards, and the population would be too narrow.
    pub(super) fn refresh(&mut self, target: &impl Target, stop: &Stop) -> Result<Tally> {
        let seed = self.seed.child("stage", self.stages);
        self.stages += 1;
        let (points, groups) = (self.points(), self.walkers.len() / GROUP);
        let halves = [groups / 2 * GROUP..groups * GROUP, 0..groups / 2 * GROUP];
        let fit = |half: usize| {
            Moves::new(points.select(halves[half].clone()), self.power, &mut seed.child("fit", half).rng())
        };
        let mut kernels: [Moves; 2] = rayon::join(|| fit(0), || fit(1)).into();
        let mut tally = Tally::default();
        let mut renewal = 0.0;
        for sweep in 0..MOST_SWEEPS {
            stop.check()?;
            let advance = |(group, walkers): (usize, &mut [Walker])| {
                let steps = sweep * STEPS_IN_SWEEP..(sweep + 1) * STEPS_IN_SWEEP;
                kernels[usize::from(group >= groups / 2)].advance(
                    target,
                    walkers,
                    steps,
                    &mut seed.child("sweep", sweep).child("group", group).rng(),
                )
            };
            let tallies: Vec<Tally> = self.walkers.par_chunks_mut(GROUP).enumerate().map(advance).collect();
            tally = tallies.into_iter().sum();
            kernels.iter_mut().for_each(|moves| moves.adapt(tally));
            renewal += tally.renewal / self.walkers.len() as f64;
            if renewal >= 1.0 {
                break;
            }
        }
        // So that any prefix is a fair sample.
        self.walkers.shuffle(&mut seed.rng());
        Ok(tally)
    }
}
