//! A proposal with a known density, and the target by which tempering starts from it.

use rand::RngExt;

use super::{LogDensities, Target};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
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

/// A proposal with a share of the prior, which keeps the weights bounded in a tail or a mode that it lacks (Hesterberg 1995).
pub struct Defended<'a, T, P> {
    pub target: &'a T,
    pub proposal: &'a P,
}

const SHARE_OF_PRIOR: f64 = 0.1;

impl<T: Target, P> Defended<'_, T, P> {
    fn mixed(&self, point: &[f64], log_proposed: f64) -> f64 {
        stats::log_sum_exp(&[
            (1.0 - SHARE_OF_PRIOR).ln() + log_proposed,
            SHARE_OF_PRIOR.ln() + self.target.log_prior(point),
        ])
    }
}

impl<T: Target, P: Proposal> Proposal for Defended<'_, T, P> {
    fn draw(&self, count: usize, rng: &mut Rng) -> Proposed {
        let of_prior = (SHARE_OF_PRIOR * count as f64 + rng.random::<f64>()) as usize;
        let Proposed { mut points, mut log_densities } = self.proposal.draw(count - of_prior, rng);
        let others =
            Matrix::from_rows(self.target.dimension(), (0..of_prior).map(|_| self.target.draw_prior(rng)));
        others.rows().for_each(|point| points.push(point));
        log_densities.extend(self.proposal.log_densities(&others));
        Proposed {
            log_densities: points
                .rows()
                .zip(log_densities)
                .map(|(point, log)| self.mixed(point, log))
                .collect(),
            points,
        }
    }

    fn log_densities(&self, points: &Matrix) -> Vec<f64> {
        points
            .rows()
            .zip(self.proposal.log_densities(points))
            .map(|(point, log)| self.mixed(point, log))
            .collect()
    }
}

/// A target with the posterior of `target`, the proposal as its prior, and their ratio as its likelihood.
pub struct Bridge<'a, T, P> {
    pub target: &'a T,
    pub proposal: &'a P,
}

impl<T: Target, P: Proposal> Target for Bridge<'_, T, P> {
    fn dimension(&self) -> usize {
        self.target.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.proposal.draw(1, rng).points.row(0).to_vec()
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        self.proposal.log_densities(&Matrix::of_row(point))[0]
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.evaluate(points).likelihoods
    }

    fn evaluate(&self, points: &Matrix) -> LogDensities {
        let (exact, proposed) = (self.target.evaluate(points), self.proposal.log_densities(points));
        let ratios =
            (0..points.height()).map(|row| exact.priors[row] + exact.likelihoods[row] - proposed[row]);
        LogDensities { likelihoods: ratios.collect(), priors: proposed }
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let tempered = |points: &Matrix| {
            let LogDensities { mut priors, likelihoods } = self.evaluate(points);
            stats::add_scaled(&mut priors, power, &likelihoods);
            priors
        };
        // The networks work in `f32`, so the step cannot be small.
        Evaluations {
            values: self.log_likelihood(points),
            ..Evaluations::by_differences(points, |_, _| 1e-3, tempered)
        }
    }

    fn discrete_coordinates(&self) -> Vec<usize> {
        self.target.discrete_coordinates()
    }
}
