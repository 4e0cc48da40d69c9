//! A target whose prior is raised to a power. With its likelihood at the same one, it has longer tails and the same modes.

use super::Target;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Rng;

pub struct Flattened<'a, T> {
    pub target: &'a T,
    pub power: f64,
}

impl<T: Target> Target for Flattened<'_, T> {
    fn dimension(&self) -> usize {
        self.target.dimension()
    }

    /// From the prior as it was, which is only a start.
    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.target.draw_prior(rng)
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        self.power * self.target.log_prior(point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.target.log_likelihood(points)
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let mut evaluations = self.target.gradients(points, power / self.power);
        evaluations.gradients.values_mut().iter_mut().for_each(|derivative| *derivative *= self.power);
        evaluations
    }
}
