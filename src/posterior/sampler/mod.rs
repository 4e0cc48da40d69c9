//! Samplers: SMC, which finds and weighs the modes, then Markov chains; and importance sampling, for many posteriors.

mod bridge;
mod chains;
mod convergence;
mod evidence;
mod flattened;
mod halves;
mod hamiltonian;
mod importance;
mod maximum;
mod metric;
mod mixture;
mod moves;
mod particle;
mod smc;
mod straightened;
mod student;
#[cfg(test)]
mod tests;

pub use bridge::{Defended, Proposal, Proposed};
pub use chains::{Chains, Demand, Kernel, run_chains, sample};
pub use convergence::Convergence;
pub use evidence::LogEvidence;
pub use importance::{Resampled, resample_and_move};
pub use maximum::{Search, maximise};
pub use mixture::StudentMixture;
pub use moves::GROUP;
pub use particle::accepts;
pub use smc::{Population, has_many_dimensions, particles_for};

use crate::base::math::gradients::{Evaluations, Linearised};
use crate::base::math::matrix::Matrix;
use crate::base::seed::Rng;

pub struct LogDensities {
    pub priors: Vec<f64>,
    pub likelihoods: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Slopes {
    None,
    ByEachCoordinate,
}

/// A density on all of ℝⁿ, as prior × likelihood.
pub trait Target: Sync {
    fn dimension(&self) -> usize;
    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64>;
    fn log_prior(&self, point: &[f64]) -> f64;
    /// One value for each row. NaN counts as impossible.
    fn log_likelihood(&self, points: &Matrix) -> Vec<f64>;

    /// Both terms for each row, for a target whose prior is also best evaluated in batches.
    fn evaluate(&self, points: &Matrix) -> LogDensities {
        let priors = points.rows().map(|point| self.log_prior(point)).collect();
        LogDensities { priors, likelihoods: self.log_likelihood(points) }
    }

    /// The log likelihoods, and the gradients of the log prior plus `power` times those. A derivative that is only roughly
    /// right slows a sampler, and does not bias it.
    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations;

    /// Smooth functions that the likelihood holds to the data, in about equal units, if it has such.
    fn outputs(&self, _points: &Matrix, _slopes: Slopes) -> Option<Linearised> {
        None
    }

    /// Those in which the likelihood moves by steps.
    fn discrete_coordinates(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Is told of each stage of tempering: how many there have been, the power that is reached, and the one that is sought.
    fn tempered(&self, _stages: usize, _power: f64, _goal: f64) {}

    /// Whether each evaluation takes so long that the samplers should make do with few.
    fn is_expensive(&self) -> bool {
        false
    }
}
