//! Hamiltonian moves for a group of particles in step, so that each leapfrog is one batch of the likelihood.
//!
//! As in ChEES (Hoffman, Radul and Sountsov 2021), many chains tune one step and one duration. Here the duration is set
//! by the coordinate that moves least, since a few slow ones would be lost in a mean over hundreds.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Target;
use super::metric::Metric;
use super::moves::redraw;
use super::particle::{Particle, accepts, points_of};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;

const TARGET_ACCEPTANCE: f64 = 0.75;
/// A standard normal forgets its start after π/2. Each trajectory has from half to one and a half times the duration.
const SHORTEST_DURATION: f64 = 1.3;
/// The slowest coordinate should forget this much of its start in a trajectory.
const TARGET_RENEWAL: f64 = 0.35;
/// This share of the particles take steps that are up to so many e-folds shorter, which lets them into narrow places.
const CAREFUL_SHARE: f64 = 0.15;
const CAREFUL_RANGE: f64 = 3.0;
/// A target that needs this many times the shortest duration is far from normal. Whole trajectories then take steps that
/// are up to so many e-folds shorter, and more of them, to reach the tails.
const FAR_FROM_NORMAL: f64 = 2.0;
const REFINED_RANGE: f64 = 1.5;
/// A trajectory that gets this far out has diverged.
const FARTHEST: f64 = 1e6;

/// The step and the duration of a trajectory, in whitened units.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    step: f64,
    duration: f64,
}

impl Tuning {
    pub fn first(dimension: usize) -> Self {
        Self { step: (dimension as f64).powf(-0.25), duration: SHORTEST_DURATION }
    }

    /// The number of leapfrog steps in a typical trajectory.
    pub fn leapfrogs(self) -> f64 {
        self.duration / self.step
    }

    pub fn adapt(&mut self, outcome: &TrajectoryStats, most_leapfrogs: f64) {
        let acceptance = outcome.chances / outcome.ordinary.max(1.0);
        self.step = (self.step * (acceptance - TARGET_ACCEPTANCE).exp()).clamp(1e-8, SHORTEST_DURATION);
        let stretch = (TARGET_RENEWAL * acceptance / TARGET_ACCEPTANCE / outcome.least_renewal()).powf(0.25);
        let stretch = if stretch.is_nan() { 1.0 } else { stretch.clamp(0.8, 1.4) };
        self.duration = (self.duration * stretch).max(SHORTEST_DURATION).min(most_leapfrogs * self.step);
    }
}

/// What the trajectories of some particles came to.
#[derive(Default)]
pub struct TrajectoryStats {
    particles: f64,
    /// Those whose steps were not shortened, and the sum of their chances of acceptance.
    ordinary: f64,
    chances: f64,
    /// For each coordinate that moves, the sum of the expected squared jumps, over twice its variance.
    jumps: Vec<f64>,
}

impl TrajectoryStats {
    pub fn and(mut self, other: Self) -> Self {
        self.jumps.resize(other.jumps.len(), 0.0);
        stats::add_scaled(&mut self.jumps, 1.0, &other.jumps);
        Self {
            particles: self.particles + other.particles,
            ordinary: self.ordinary + other.ordinary,
            chances: self.chances + other.chances,
            jumps: self.jumps,
        }
    }

    /// About 1 if a typical coordinate has forgotten its start.
    pub fn mean_renewal(&self) -> f64 {
        stats::mean(&self.jumps) / self.particles
    }

    pub fn least_renewal(&self) -> f64 {
        stats::range(&self.jumps).0 / self.particles
    }
}

/// A kernel that leaves prior × likelihood^`power` invariant.
pub struct Hamiltonian {
    /// Absent if every coordinate is discrete.
    metric: Option<Metric>,
    means: Vec<f64>,
    moving: Vec<usize>,
    /// The variance of each coordinate that moves.
    variances: Vec<f64>,
    discrete: Vec<usize>,
    power: f64,
    pub tuning: Tuning,
}

/// A group's points and momenta along a trajectory.
struct PhasePoints {
    points: Matrix,
    momenta: Matrix,
    gradients: Evaluations,
    has_diverged: Vec<bool>,
}

/// A derivative that is not finite is taken for 0.
pub fn gradients(target: &impl Target, points: &Matrix, power: f64) -> Evaluations {
    let mut evaluations = target.gradients(points, power);
    evaluations
        .gradients
        .values_mut()
        .iter_mut()
        .filter(|derivative| !derivative.is_finite())
        .for_each(|derivative| *derivative = 0.0);
    evaluations
}

impl Hamiltonian {
    /// `points` are draws from the target at that power, and `gradients` its gradients there.
    pub fn new(
        target: &impl Target,
        points: &Matrix,
        gradients: &Matrix,
        power: f64,
        tuning: Tuning,
    ) -> Self {
        let discrete = target.discrete_coordinates();
        let moving: Vec<usize> = (0..points.width()).filter(|column| !discrete.contains(column)).collect();
        let variances =
            moving.iter().map(|column| stats::variance(&points.column(*column)).max(1e-200)).collect();
        Self {
            metric: Metric::fit(points, gradients, &moving),
            means: points.column_means(),
            moving,
            variances,
            discrete,
            power,
            tuning,
        }
    }

    /// One trajectory, after a Metropolis move of each discrete coordinate. `known` holds the particles' gradients, if they
    /// are known, before and after. `None` if no coordinate is continuous.
    pub fn advance(
        &self,
        target: &impl Target,
        particles: &mut [Particle],
        known: &mut Option<Matrix>,
        rng: &mut Rng,
    ) -> Option<TrajectoryStats> {
        for &coordinate in &self.discrete {
            redraw(target, particles, |_| coordinate, self.power, rng);
            *known = None;
        }
        let (metric, start) = (self.metric.as_ref()?, points_of(particles));
        let gradients = known.get_or_insert_with(|| gradients(target, &start, self.power).gradients);
        let Tuning { mut step, duration } = self.tuning;
        if duration > FAR_FROM_NORMAL * SHORTEST_DURATION {
            step *= (-REFINED_RANGE * rng.random::<f64>().powi(2)).exp();
        }
        let leapfrogs = (duration * rng.random_range(0.5..1.5) / step).round().max(1.0);
        let shortening =
            |_| rng.random_bool(CAREFUL_SHARE).then(|| (-CAREFUL_RANGE * rng.random::<f64>()).exp());
        let shortenings: Vec<Option<f64>> = particles.iter().map(shortening).collect();
        let steps: Vec<f64> = shortenings
            .iter()
            .map(|factor| step * factor.unwrap_or_else(|| rng.random_range(0.85..1.15)))
            .collect();
        let draws = (0..particles.len() * metric.dimension()).map(|_| rng.sample(StandardNormal));
        let first_momenta = Matrix::from_values(metric.dimension(), draws.collect());
        let mut phase = PhasePoints {
            points: start,
            momenta: first_momenta.clone(),
            gradients: Evaluations { values: Vec::new(), gradients: gradients.clone() },
            has_diverged: vec![false; particles.len()],
        };
        self.integrate(target, metric, &mut phase, &steps, leapfrogs as usize);

        let mut outcome = TrajectoryStats {
            particles: particles.len() as f64,
            jumps: vec![0.0; self.moving.len()],
            ..TrajectoryStats::default()
        };
        for (row, particle) in particles.iter_mut().enumerate() {
            let (point, log_likelihood) = (phase.points.row(row), phase.gradients.values[row]);
            let kinetic = |momenta: &Matrix| 0.5 * stats::dot(momenta.row(row), momenta.row(row));
            let log_prior = target.log_prior(point);
            let gain =
                log_prior - particle.log_prior + self.power * (log_likelihood - particle.log_likelihood);
            let log_ratio = gain + kinetic(&first_momenta) - kinetic(&phase.momenta);
            let is_sound = !phase.has_diverged[row] && log_likelihood.is_finite() && !log_ratio.is_nan();
            let chance = if is_sound { log_ratio.min(0.0).exp() } else { 0.0 };
            if shortenings[row].is_none() {
                (outcome.ordinary, outcome.chances) = (outcome.ordinary + 1.0, outcome.chances + chance);
            }
            for ((jump, at), variance) in outcome.jumps.iter_mut().zip(&self.moving).zip(&self.variances) {
                *jump += chance * (point[*at] - particle.point[*at]).powi(2) / (2.0 * variance);
            }
            if accepts(log_ratio, rng) && is_sound {
                *particle = Particle { point: point.to_vec(), log_prior, log_likelihood };
                gradients.row_mut(row).copy_from_slice(phase.gradients.gradients.row(row));
            }
        }
        Some(outcome)
    }

    /// Leapfrog steps, with a size for each row.
    fn integrate(
        &self,
        target: &impl Target,
        metric: &Metric,
        phase: &mut PhasePoints,
        steps: &[f64],
        leapfrogs: usize,
    ) {
        let kick = |phase: &mut PhasePoints, share: f64| {
            let forces = metric.forces(&phase.gradients.gradients);
            for (row, momentum) in phase.momenta.rows_mut().enumerate() {
                stats::add_scaled(momentum, share * steps[row], forces.row(row));
            }
        };
        for leapfrog in 0..leapfrogs {
            kick(phase, if leapfrog == 0 { 0.5 } else { 1.0 });
            let velocities = metric.velocities(&phase.momenta);
            for (row, point) in phase.points.rows_mut().enumerate() {
                stats::add_scaled(point, steps[row], velocities.row(row));
                if !point.iter().all(|coordinate| coordinate.abs() < FARTHEST) {
                    phase.has_diverged[row] = true;
                    point.copy_from_slice(&self.means);
                    phase.momenta.row_mut(row).fill(0.0);
                }
            }
            phase.gradients = gradients(target, &phase.points, self.power);
        }
        kick(phase, 0.5);
    }
}
