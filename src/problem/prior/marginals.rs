//! Each column's own distribution under the prior, and the share of the prior that the constraints leave.

use super::scalar::Scalar;
use crate::base::math::stats;

pub enum Marginal {
    Exact(Scalar),
    /// Draws from the prior, in increasing order.
    Drawn(Vec<f64>),
}

impl Marginal {
    /// The probability of this value or less.
    pub fn cdf(&self, value: f64) -> f64 {
        match self {
            Self::Exact(scalar) => scalar.cdf(value),
            Self::Drawn(draws) => draws.partition_point(|draw| *draw <= value) as f64 / draws.len() as f64,
        }
    }

    pub fn probability(&self, value: f64) -> f64 {
        self.cdf(value) - self.cdf(value.next_down())
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        match self {
            Self::Exact(scalar) => scalar.quantile(probability),
            Self::Drawn(draws) => draws[((probability * draws.len() as f64) as usize).min(draws.len() - 1)],
        }
    }

    pub(super) fn drawn(draws: &[f64]) -> Self {
        Self::Drawn(stats::sorted(draws))
    }
}

/// The probability that a draw meets the constraints, by Monte Carlo.
#[derive(Clone, Copy, Debug, Default)]
pub struct Normaliser {
    pub log: f64,
    pub standard_error: f64,
}

impl Normaliser {
    pub fn of_counts(met: usize, tried: usize) -> Self {
        let share = met.max(1) as f64 / tried.max(1) as f64;
        Self { log: share.ln(), standard_error: ((1.0 - share) / met.max(1) as f64).sqrt() }
    }
}
