//! A proposal with a known density, and the geometric path from it to a target.

use super::Target;
use super::moves::{Particle, points_of};
use crate::base::math::gradients::Gradients;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Rng;

/// Independent points, and the log density of each.
pub struct Proposed {
    pub points: Matrix,
    pub log_densities: Vec<f64>,
}

/// A normalised density that is cheap to draw from.
pub trait Proposal: Sync {
    fn draw(&self, count: usize, rng: &mut Rng) -> Proposed;
    fn log_densities(&self, points: &Matrix) -> Vec<f64>;
}

/// target^`power` × proposal^(1 − `power`). All of it stands as the likelihood, since that is evaluated in batches.
pub struct Bridge<'a, T, P> {
    pub target: &'a T,
    pub proposal: &'a P,
    pub power: f64,
}

impl<T: Target, P: Proposal> Bridge<'_, T, P> {
    /// The log of target / proposal, at particles of this density.
    pub fn log_ratios(&self, particles: &[Particle]) -> Vec<f64> {
        let proposed = self.proposal.log_densities(&points_of(particles));
        let ratio = |(particle, own): (&Particle, f64)| {
            ((particle.log_likelihood - own) / self.power).max(f64::NEG_INFINITY)
        };
        particles.iter().zip(proposed).map(ratio).collect()
    }
}

impl<T: Target, P: Proposal> Target for Bridge<'_, T, P> {
    fn dimension(&self) -> usize {
        self.target.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.target.draw_prior(rng)
    }

    fn log_prior(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        let (exact, proposed) = (self.target.log_likelihood(points), self.proposal.log_densities(points));
        let blend = |row: usize| {
            self.power * (self.target.log_prior(points.row(row)) + exact[row])
                + (1.0 - self.power) * proposed[row]
        };
        (0..points.height()).map(blend).collect()
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Gradients {
        Gradients { values: self.log_likelihood(points), ..self.target.gradients(points, power) }
    }

    fn discrete_coordinates(&self) -> Vec<usize> {
        self.target.discrete_coordinates()
    }
}
