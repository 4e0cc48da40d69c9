//! Format 5: what it adds to format 4.
//!
//! In the journal, a simulation's lists are its outputs and then the predictions that are read, each empty if it could not be.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::v1::RoundPosterior;
use crate::problem::Timeline;

/// details.json: what the report draws, beyond the posterior itself. It reads those of earlier formats too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub stages: Vec<RoundPosterior>,
    /// For each parameter, the ranks of held-out simulations.
    pub ranks: Vec<Vec<f64>>,
    /// For each parameter, values and the share of the runs near them that failed. Empty if none did.
    pub failure_rates: Vec<Vec<(f64, f64)>>,
    /// For each column of x that the likelihood cannot draw, the 5, 25, 50, 75 and 95% quantiles of its posterior predictive.
    #[serde(default)]
    pub replicated: Vec<Option<[f64; 5]>>,
    /// By the name of an output or a prediction. Since format 6 they are in coordinates.json.
    #[serde(default, skip_serializing)]
    pub timelines: IndexMap<String, Timeline>,
}

/// The key of `identity` that marks a folder of `simfer predict`. It holds a digest of the posterior.
pub const PREDICTED_FROM: &str = "posterior";
