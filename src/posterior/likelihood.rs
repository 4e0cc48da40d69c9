//! p(x, success | θ) as learnt: a flow for the runs that succeed, and the chance that one does.

use serde::{Deserialize, Serialize};

use crate::flow::Flow;
use crate::matrix::Matrix;
use crate::stats;

/// It holds no observation, and takes θ in standard units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Likelihood {
    pub flow: Flow,
    /// A flow over one binary output, 1 for success; absent if no run failed, or failures are accidents.
    pub success: Option<Flow>,
    pub region: Region,
}

/// Where a likelihood was trained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    /// Whether simulations far from one observation's posterior were left out.
    pub focused: bool,
    pub simulations: usize,
    /// The range of each parameter.
    pub bounds: Vec<(f64, f64)>,
}

impl Region {
    pub fn of(contexts: &Matrix, simulations: usize, focused: bool) -> Self {
        let bounds = (0..contexts.width()).map(|column| stats::range(&contexts.column(column))).collect();
        Self { focused, simulations, bounds }
    }
}
