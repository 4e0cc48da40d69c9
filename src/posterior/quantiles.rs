//! The posterior after one round, in brief.

use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Band};
pub use crate::store::record::v1::RoundPosterior;

/// A round's posterior is kept as the quantiles that cut it into this many equal parts.
const PARTS: usize = 40;

impl RoundPosterior {
    pub fn new(simulations: usize, draws: &Matrix) -> Self {
        let quantiles = |column: usize| {
            let sorted = stats::sorted(&draws.column(column));
            (1..PARTS).map(|part| sorted[part * sorted.len() / PARTS].clamp(f64::MIN, f64::MAX)).collect()
        };
        Self { simulations, quantiles: (0..draws.width()).map(quantiles).collect() }
    }

    /// For each parameter, the largest gap between its two distribution functions.
    pub fn changes_from(&self, before: &Self) -> Vec<f64> {
        let change = |(before, after): (&Vec<f64>, &Vec<f64>)| {
            let below = |quantiles: &[f64], value: f64| quantiles.partition_point(|own| *own <= value);
            let gaps =
                before.iter().chain(after).map(|value| below(before, *value).abs_diff(below(after, *value)));
            gaps.max().unwrap_or(0) as f64 / PARTS as f64
        };
        before.quantiles.iter().zip(&self.quantiles).map(change).collect()
    }

    /// Quantile by quantile.
    pub fn averaged_with<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Self {
        let mut mean = self.clone();
        for (count, other) in (2..).zip(others) {
            for (own, other) in mean.quantiles.iter_mut().flatten().zip(other.quantiles.iter().flatten()) {
                *own += (other - *own) / f64::from(count);
            }
        }
        mean
    }

    pub fn band(&self, column: usize) -> Band {
        [5, 25, 50, 75, 95].map(|percent| self.quantiles[column][percent * PARTS / 100 - 1])
    }
}
