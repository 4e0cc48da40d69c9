//! The contents of details.json: what the report draws, beyond the posterior itself.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;
use crate::stats::{self, Band};

/// A round's posterior is kept as the quantiles that cut it into this many equal parts.
const PARTS: usize = 40;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub stages: Vec<Stage>,
    /// For each parameter, the ranks of held-out simulations.
    pub ranks: Vec<Vec<f64>>,
    /// For each parameter, values and the share of the runs near them that failed. Empty if none did.
    pub failure_rates: Vec<Vec<(f64, f64)>>,
    /// For each column of x, the simulations within the posterior. They stand in where the flow draws nothing.
    pub nearby: Vec<Option<Band>>,
}

/// The posterior after one round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub simulations: usize,
    /// For each parameter, in own units.
    pub quantiles: Vec<Vec<f64>>,
}

impl Stage {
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
