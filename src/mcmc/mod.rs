//! Samplers: SMC, which finds and weighs the modes, then Markov chains.

mod chains;
mod convergence;
mod evidence;
mod maximum;
mod mixture;
mod moves;
mod smc;
#[cfg(test)]
mod tests;

pub use chains::sample;
pub use convergence::Convergence;
pub use evidence::{LogEvidence, log_evidence};
pub use maximum::{Search, maximise};
pub use mixture::StudentMixture;
pub use smc::Population;

use crate::matrix::Matrix;
use crate::seed::Rng;

/// A density on all of ℝⁿ, as prior × likelihood.
pub trait Target: Sync {
    fn dimension(&self) -> usize;
    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64>;
    fn log_prior(&self, point: &[f64]) -> f64;
    /// One value for each row. NaN counts as impossible.
    fn log_likelihood(&self, points: &Matrix) -> Vec<f64>;

    /// Whether each evaluation takes so long that the samplers should make do with few.
    fn is_dear(&self) -> bool {
        false
    }
}
