//! The contents of details.json: what the report draws, beyond the posterior itself.

use crate::matrix::Matrix;
pub use crate::record::v1::{Details, RoundPosterior};
use crate::stats::{self, Band};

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

    pub fn band(&self, column: usize) -> Band {
        [5, 25, 50, 75, 95].map(|percent| self.quantiles[column][percent * PARTS / 100 - 1])
    }
}
