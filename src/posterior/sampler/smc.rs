//! Sequential Monte Carlo from a target's prior to its posterior, raising the likelihood's power in stages.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Target;
use super::evidence::{self, LogEvidence};
use super::flattened::Flattened;
use super::halves::Halves;
use super::hamiltonian::{self, Hamiltonian, TrajectoryStats, Tuning};
use super::mixture::StudentMixture;
use super::moves::{Acceptance, GROUP};
use super::particle::{Particle, particles_at, points_of};
use crate::base::error::{Error, Result};
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;

/// The share of the population that stays effective from one stage to the next.
const TARGET_ESS: f64 = 0.5;
const STEPS_IN_SWEEP: usize = 4;
const MOST_SWEEPS: usize = 8;
/// A stage's moves are fitted and made again while they raise the mean log density by this much.
const LEAST_CLIMB: f64 = 0.25;
const MOST_REFITS: usize = 10;
/// Up to this many dimensions a mixture fits a population well enough to propose from, and needs no gradient.
const MOST_FOR_MIXTURES: usize = 16;
/// The power of the whole density at which a population reaches into the tails, and the rounds of moves that take it there.
const FLATTENED: f64 = 0.4;
const FLATTENING_ROUNDS: usize = 14;
/// The share of their positions that particles should forget after a stage that is not the last.
const RENEWAL_ON_THE_WAY: f64 = 0.5;
/// Enough to tell a share of a few per cent, and to cross the edge of a posterior that was cut off.
const SPREADING_PARTICLES: usize = 512;
const SPREADING_ROUNDS: usize = 6;

/// How far Hamiltonian moves go on.
#[derive(Clone, Copy)]
pub(super) struct TrajectoryBudget {
    /// What the particles should forget of where they were, and the measure of that.
    pub renewal: f64,
    pub measure: fn(&TrajectoryStats) -> f64,
    pub most_trajectories: usize,
    pub most_leapfrogs: f64,
}

const IN_A_STAGE: TrajectoryBudget = TrajectoryBudget {
    renewal: 0.5,
    measure: TrajectoryStats::mean_renewal,
    most_trajectories: MOST_SWEEPS,
    most_leapfrogs: 24.0,
};

pub fn has_many_dimensions(dimension: usize) -> bool {
    dimension > MOST_FOR_MIXTURES
}

/// The size of a population, where `usual` would do for a few dimensions. A mixture needs many particles for each
/// dimension, and a metric few.
pub fn particles_for(dimension: usize, usual: usize) -> usize {
    if has_many_dimensions(dimension) {
        (usual / 4).max(4 * GROUP).max(2 * dimension)
    } else {
        usual.max(32 * dimension)
    }
}

/// What a population began as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provenance {
    /// Its particles are shuffled after each stage, so that any first few are a fair sample.
    Prior,
    /// The descendants of one draw stay side by side.
    Proposal,
}

impl Provenance {
    /// After this many stages the rest of the way is taken at once.
    fn most_stages(self) -> usize {
        match self {
            // Only an absurd observation gets there.
            Self::Prior => 150,
            // A proposal that needs more has saved nothing.
            Self::Proposal => 12,
        }
    }
}

/// Equally weighted draws from prior × likelihood^power.
#[derive(Clone)]
pub struct Population {
    pub(super) particles: Vec<Particle>,
    /// How many particles a stage leaves. There may be more before the first.
    size: usize,
    start: Provenance,
    power: f64,
    seed: Seed,
    /// Those that raised the power, and the rounds of moves in all.
    rises: usize,
    stages: usize,
    tuning: Tuning,
    /// From the mean weight of each stage so far.
    evidence: LogEvidence,
    /// Whether the last of the way was taken at once, so that a few particles stand for all.
    pub hit_stage_limit: bool,
}

struct StageWeights {
    /// The particles' log likelihoods, less the highest.
    logs: Vec<f64>,
    /// The effective size that a stage should keep.
    wanted: f64,
}

impl StageWeights {
    fn of(log_likelihoods: Vec<f64>, size: usize) -> Result<Self> {
        let best = stats::range(&log_likelihoods).1;
        if !best.is_finite() {
            return Err(Error::Inference(
                "the learnt likelihood is zero wherever the prior was sampled".to_owned(),
            ));
        }
        let possible = log_likelihoods.iter().filter(|log| log.is_finite()).count();
        Ok(Self {
            logs: log_likelihoods.iter().map(|log| log - best).collect(),
            wanted: TARGET_ESS * possible.min(size) as f64,
        })
    }

    /// The weights that raise the likelihood's power by `rise`.
    fn weights(&self, rise: f64) -> Vec<f64> {
        self.logs.iter().map(|log| (rise * log).exp()).collect()
    }

    fn keeps_target_ess(&self, rise: f64) -> bool {
        stats::effective_size(&self.weights(rise)) >= self.wanted
    }

    /// The largest rise that keeps the effective size, by bisection in its logarithm.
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
    /// `particles` are draws from the target's prior.
    pub(super) fn new(particles: Vec<Particle>, size: usize, start: Provenance, seed: Seed) -> Self {
        let (tuning, evidence) = (Tuning::first(particles[0].point.len()), LogEvidence::default());
        Self {
            particles,
            size,
            start,
            power: 0.0,
            seed,
            rises: 0,
            stages: 0,
            tuning,
            evidence,
            hit_stage_limit: false,
        }
    }

    pub fn from_prior(target: &impl Target, size: usize, seed: Seed) -> Self {
        let group = |index: usize| {
            let mut rng = seed.child("prior", index).rng();
            particles_at(
                target,
                &Matrix::from_rows(target.dimension(), (0..GROUP).map(|_| target.draw_prior(&mut rng))),
            )
        };
        let particles = (0..size.div_ceil(GROUP)).into_par_iter().flat_map_iter(group).collect();
        Self::new(particles, size.next_multiple_of(GROUP), Provenance::Prior, seed)
    }

    /// Particles that have moved from these points, which are from a similar density, towards the nearest mass of `target`.
    pub fn spread_from(target: &impl Target, points: &Matrix, seed: Seed, stop: &Stop) -> Result<Self> {
        let size = particles_for(target.dimension(), SPREADING_PARTICLES).next_multiple_of(2 * GROUP);
        let particles = particles_at(target, &points.select((0..size).map(|row| row % points.height())));
        let mut population = Self { power: 1.0, ..Self::new(particles, size, Provenance::Prior, seed) };
        (0..SPREADING_ROUNDS).try_for_each(|_| population.refresh(target, 1.0, stop))?;
        Ok(population)
    }

    pub fn points(&self) -> Matrix {
        points_of(&self.particles)
    }

    pub fn log_likelihoods(&self) -> Vec<f64> {
        self.particles.iter().map(|particle| particle.log_likelihood).collect()
    }

    /// The evidence, from a population that is at the posterior. In many dimensions no mixture fits it, and its own stages
    /// know better.
    pub fn log_evidence(&self, target: &impl Target, seed: Seed) -> LogEvidence {
        if has_many_dimensions(target.dimension()) {
            self.evidence
        } else {
            evidence::by_importance(target, &self.points(), seed)
        }
    }

    /// Raises the likelihood's power to `goal`.
    pub fn temper(&mut self, target: &impl Target, goal: f64, stop: &Stop) -> Result<()> {
        while self.power < goal {
            let increments = StageWeights::of(self.log_likelihoods(), self.size)?;
            let mut rise = goal - self.power;
            if increments.keeps_target_ess(rise) {
                self.power = goal;
            } else if self.rises >= self.start.most_stages() {
                self.power = goal;
                self.hit_stage_limit = true;
            } else {
                rise = increments.largest_rise(rise);
                self.power += rise;
            }
            let weights = increments.weights(rise);
            self.evidence.add_stage(rise * stats::range(&self.log_likelihoods()).1, &weights);
            self.resample(&weights);
            self.refresh(target, if self.power < goal { RENEWAL_ON_THE_WAY } else { 1.0 }, stop)?;
            self.rises += 1;
            target.tempered(self.rises, self.power, goal);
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
            self.refresh(target, 1.0, stop)?;
        }
    }

    /// `count` draws from a mixture that is fitted to the population, which cost no evaluation of the likelihood.
    pub fn draw_alike(&self, target: &impl Target, count: usize) -> Vec<Vec<f64>> {
        let (points, mut rng) = (self.points(), self.seed.child("alike", self.stages).rng());
        let mixture = StudentMixture::fit(&points, &mut rng);
        let mut draws = vec![vec![0.0; points.width()]; count];
        for (draw, particle) in draws.iter_mut().zip(points.rows().cycle()) {
            mixture.step(particle, 0.0, &mut rng, draw);
            if !target.log_prior(draw).is_finite() {
                draw.copy_from_slice(particle);
            }
        }
        draws
    }

    /// It leaves the copies of a particle side by side.
    fn resample(&mut self, weights: &[f64]) {
        let offset = self.seed.child("resample", self.stages).rng().random();
        let survivors = stats::systematic(weights, self.size, offset);
        self.particles = survivors.map(|source| self.particles[source].clone()).collect();
    }

    /// Moves the particles until they have forgotten about this much of where they were.
    fn refresh(&mut self, target: &impl Target, renewal: f64, stop: &Stop) -> Result<()> {
        if has_many_dimensions(target.dimension()) {
            return self.move_by_gradients(target, IN_A_STAGE, stop).map(drop);
        }
        // A population that lags behind its target accepts its own draws as often as one that is there. But it still climbs.
        for _ in 0..MOST_REFITS {
            let before = self.heights();
            self.move_by_mixtures(target, renewal, stop)?;
            let (after, error) = (self.heights(), stats::sd(&before) * (2.0 / self.size as f64).sqrt());
            let climb = stats::mean(&after) - stats::mean(&before);
            if climb.is_nan() || climb < LEAST_CLIMB.max(3.0 * error) {
                break;
            }
        }
        Ok(())
    }

    fn heights(&self) -> Vec<f64> {
        self.particles
            .iter()
            .map(|particle| particle.log_prior + self.power * particle.log_likelihood)
            .collect()
    }

    /// Points from a flatter density than the posterior, which this population is at.
    pub(super) fn flattened(&self, target: &impl Target, stop: &Stop) -> Result<Matrix> {
        let (mut wider, flattened) = (self.clone(), Flattened { target, power: FLATTENED });
        (wider.seed, wider.power) = (self.seed.child("flattened", 0), flattened.power);
        wider.particles.iter_mut().for_each(|particle| particle.log_prior *= flattened.power);
        (0..FLATTENING_ROUNDS).try_for_each(|_| wider.move_by_mixtures(&flattened, 0.0, stop).map(drop))?;
        Ok(wider.points())
    }

    fn next_stage(&mut self) -> Seed {
        self.stages += 1;
        self.seed.child("stage", self.stages - 1)
    }

    /// Returns the kernel, as they have tuned it.
    pub(super) fn move_by_gradients(
        &mut self,
        target: &impl Target,
        effort: TrajectoryBudget,
        stop: &Stop,
    ) -> Result<Hamiltonian> {
        let (seed, power) = (self.next_stage(), self.power);
        let gradients_of =
            |group: &[Particle]| Some(hamiltonian::gradients(target, &points_of(group), power).gradients);
        let mut gradients: Vec<Option<Matrix>> = self.particles.par_chunks(GROUP).map(gradients_of).collect();
        let all = Matrix::from_rows(target.dimension(), gradients.iter().flatten().flat_map(Matrix::rows));
        let (mut kernel, mut renewal) =
            (Hamiltonian::new(target, &self.points(), &all, power, self.tuning), 0.0);
        for trajectory in 0..effort.most_trajectories {
            stop.check()?;
            let advance =
                |(group, (particles, gradients)): (usize, (&mut [Particle], &mut Option<Matrix>))| {
                    kernel.advance(
                        target,
                        particles,
                        gradients,
                        &mut seed.child("trajectory", trajectory).child("group", group).rng(),
                    )
                };
            let groups = self.particles.par_chunks_mut(GROUP).zip(&mut gradients).enumerate();
            let outcomes: Vec<TrajectoryStats> = groups.with_max_len(1).filter_map(advance).collect();
            let Some(outcome) = outcomes.into_iter().reduce(TrajectoryStats::and) else { break };
            kernel.tuning.adapt(&outcome, effort.most_leapfrogs);
            renewal += (effort.measure)(&outcome);
            if renewal >= effort.renewal {
                break;
            }
        }
        self.tuning = kernel.tuning;
        self.particles.shuffle(&mut seed.rng());
        Ok(kernel)
    }

    /// Returns the last sweep's acceptance.
    pub(super) fn move_by_mixtures(
        &mut self,
        target: &impl Target,
        wanted: f64,
        stop: &Stop,
    ) -> Result<Acceptance> {
        let seed = self.next_stage();
        let mut halves = Halves::fit(&self.particles, self.power, seed);
        let (mut acceptance, mut renewal) = (Acceptance::default(), 0.0);
        for sweep in 0..MOST_SWEEPS {
            let steps = sweep * STEPS_IN_SWEEP..(sweep + 1) * STEPS_IN_SWEEP;
            acceptance =
                halves.advance(target, &mut self.particles, steps, seed.child("sweep", sweep), stop)?;
            renewal += acceptance.renewal / self.particles.len() as f64;
            if renewal >= wanted {
                break;
            } else if sweep == 0 && acceptance.is_stuck() {
                halves.straighten(target, seed);
            }
        }
        if self.start == Provenance::Prior {
            self.particles.shuffle(&mut seed.rng());
        }
        Ok(acceptance)
    }
}
