//! Metropolis-Hastings moves for many particles at once, built from a frozen population.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::mixture::StudentMixture;
use super::particle::{Particle, accepts, particles_at, points_of};
use super::straightened::Straightened;
use super::{LogDensities, Target};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;

/// Particles that move together: one batch of the likelihood, and one thread's task.
pub const GROUP: usize = 64;
/// In nats, by which a mixture fits better than one of its components.
const IRREGULAR: f64 = 0.3;
/// Where fewer of the independent draws than this are accepted, the population may lie on a ridge.
const STUCK: f64 = 0.1;
/// Straightened moves are expensive, so two are made among this many steps.
const STRAIGHTENED_PERIOD: usize = 4;
const TAIL_SHARE: f64 = 0.3;

/// A Metropolis move of one discrete coordinate of each particle: a fresh standard normal draw, or a step of any size.
pub fn redraw(
    target: &impl Target,
    particles: &mut [Particle],
    coordinate: impl Fn(&mut Rng) -> usize,
    power: f64,
    rng: &mut Rng,
) {
    let mut proposals = points_of(particles);
    let propose = |point: &mut [f64]| {
        let value = &mut point[coordinate(rng)];
        let fresh = if rng.random_bool(0.5) { 1.0 } else { (-6.0 * rng.random::<f64>()).exp() };
        let before = stats::normal_log_density(*value);
        *value = (1.0 - fresh * fresh).sqrt() * *value + fresh * rng.sample::<f64, _>(StandardNormal);
        before - stats::normal_log_density(*value)
    };
    let corrections: Vec<f64> = proposals.rows_mut().map(propose).collect();
    for ((particle, proposal), correction) in
        particles.iter_mut().zip(particles_at(target, &proposals)).zip(corrections)
    {
        let gain = proposal.log_prior - particle.log_prior
            + power * (proposal.log_likelihood - particle.log_likelihood);
        if accepts(gain + correction, rng) {
            *particle = proposal;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Move {
    /// A fresh draw from the mixture, which crosses between modes.
    Independent,
    /// A step within one component of the mixture, for where it fits only locally.
    Local,
    /// A step along the difference of two members of the population (differential evolution), which
    /// needs no fit at all.
    Difference,
}

/// What a run of steps achieved.
#[derive(Clone, Copy, Default)]
pub struct Acceptance {
    independent_tried: usize,
    independent_accepted: usize,
    /// Accepted moves, each weighted by how much of the old position it forgets.
    pub renewal: f64,
    /// Accepted straightened moves.
    pub straightened: usize,
}

impl Acceptance {
    /// Whether straightened moves repay their cost, after a sweep of so many particles.
    pub fn follows_ridge(self, particles: usize) -> bool {
        self.straightened as f64 > STUCK * particles as f64
    }

    pub fn is_stuck(self) -> bool {
        (self.independent_accepted as f64) < STUCK * self.independent_tried as f64
    }
}

impl std::iter::Sum for Acceptance {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            independent_tried: a.independent_tried + b.independent_tried,
            independent_accepted: a.independent_accepted + b.independent_accepted,
            renewal: a.renewal + b.renewal,
            straightened: a.straightened + b.straightened,
        })
    }
}

/// A kernel that leaves prior × likelihood^`power` invariant.
pub struct Moves {
    population: Matrix,
    mixture: StudentMixture,
    power: f64,
    cycle: &'static [Move],
    pub straightened: Option<Straightened>,
}

impl Moves {
    pub fn new(population: Matrix, power: f64, rng: &mut Rng) -> Self {
        let cycle = &[Move::Independent, Move::Local, Move::Independent, Move::Difference];
        Self { mixture: StudentMixture::fit(&population, rng), population, power, cycle, straightened: None }
    }

    pub fn straighten(&mut self, target: &impl Target, rng: &mut Rng) {
        self.straightened = Straightened::fit(target, &self.population, rng);
    }

    /// Whether the population is curved, or in several pieces.
    pub fn is_irregular(&self) -> bool {
        self.mixture.gain_over_one(&self.population) > IRREGULAR
    }

    /// Lets the mixture propose where these points lie too.
    pub fn reach(&mut self, tails: &Matrix, rng: &mut Rng) {
        self.mixture.blend(StudentMixture::fit(tails, rng), TAIL_SHARE);
    }

    /// Favours independent draws if they are often accepted, and the other moves if not.
    pub fn adapt(&mut self, acceptance: Acceptance) {
        use Move::{Difference, Independent, Local};
        match acceptance.independent_accepted as f64 / acceptance.independent_tried as f64 {
            0.3.. => {
                self.cycle =
                    &[Independent, Independent, Independent, Local, Independent, Independent, Difference]
            }
            ..0.05 => self.cycle = &[Independent, Local, Difference, Local, Difference],
            _ => {}
        }
    }

    /// Takes the steps numbered `steps`; the number selects the move.
    pub fn advance(
        &self,
        target: &impl Target,
        particles: &mut [Particle],
        steps: std::ops::Range<usize>,
        rng: &mut Rng,
    ) -> Acceptance {
        let (mut proposals, discrete) = (points_of(particles), target.discrete_coordinates());
        // Each particle's density under the mixture, where it is known.
        let mut fitted: Vec<Option<f64>> = vec![None; particles.len()];
        let mut renewals = vec![0.0; particles.len()];
        let mut acceptance = Acceptance::default();
        for step in steps {
            if !discrete.is_empty() && step.is_multiple_of(2) {
                redraw(
                    target,
                    particles,
                    |rng| discrete[rng.random_range(0..discrete.len())],
                    self.power,
                    rng,
                );
                fitted.fill(None);
            }
            if let Some(straightened) =
                self.straightened.as_ref().filter(|_| step.is_multiple_of(STRAIGHTENED_PERIOD))
            {
                let accepted = straightened.advance(target, particles, self.power, 2, rng);
                (acceptance.renewal, acceptance.straightened) =
                    (acceptance.renewal + accepted as f64, acceptance.straightened + accepted);
                fitted.fill(None);
            }
            let kind = self.cycle[step % self.cycle.len()];
            for (row, particle) in particles.iter().enumerate() {
                renewals[row] = self.propose(kind, &particle.point, rng, proposals.row_mut(row));
            }
            let LogDensities { priors, likelihoods } = target.evaluate(&proposals);
            for (row, particle) in particles.iter_mut().enumerate() {
                let (point, log_prior, log_likelihood) = (proposals.row(row), priors[row], likelihoods[row]);
                let mut log_ratio =
                    log_prior - particle.log_prior + self.power * (log_likelihood - particle.log_likelihood);
                let fitted_there = (kind != Move::Difference).then(|| self.mixture.log_density(point));
                if let Some(there) = fitted_there {
                    log_ratio +=
                        *fitted[row].get_or_insert_with(|| self.mixture.log_density(&particle.point)) - there;
                }
                let accepted = accepts(log_ratio, rng) && log_likelihood.is_finite();
                if accepted {
                    particle.point.copy_from_slice(point);
                    (particle.log_prior, particle.log_likelihood, fitted[row]) =
                        (log_prior, log_likelihood, fitted_there);
                    acceptance.renewal += renewals[row];
                }
                acceptance.independent_tried += usize::from(kind == Move::Independent);
                acceptance.independent_accepted += usize::from(kind == Move::Independent && accepted);
            }
        }
        acceptance
    }

    /// Writes the proposal, and returns roughly what share of the old position it forgets.
    fn propose(&self, kind: Move, point: &[f64], rng: &mut Rng, proposal: &mut [f64]) -> f64 {
        if kind != Move::Difference {
            let renewal = if kind == Move::Local { 0.6 * (-3.0 * rng.random::<f64>()).exp() } else { 1.0 };
            self.mixture.step(point, 1.0 - renewal, rng, proposal);
            return renewal;
        }
        let mut member = || self.population.row(rng.random_range(0..self.population.height()));
        let (from, to) = (member(), member());
        // The whole difference jumps between modes; the rest are spread below ter Braak's optimal scale.
        let optimal = 2.38 / (2.0 * point.len() as f64).sqrt();
        let scale =
            if rng.random_bool(0.1) { 1.0 } else { optimal * (-4.0 * rng.random::<f64>().powi(2)).exp() };
        (0..point.len()).for_each(|i| proposal[i] = point[i] + scale * (to[i] - from[i]));
        (scale * scale).min(1.0)
    }
}
