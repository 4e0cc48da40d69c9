//! The files that describe a run as a whole.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::journal::Matrix;

/// run.json.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    pub seed: u64,
    pub budget: usize,
    /// The directory that the workflow's paths are relative to.
    pub directory: String,
    pub parameters: Vec<String>,
    pub conditions: Vec<String>,
    pub outputs: Vec<String>,
    /// Everything that a simulation's result depends on. Its keys are part of the format.
    pub identity: IndexMap<String, String>,
    /// A digest of everything else that the posterior depends on.
    pub settings: String,
    /// Since format 6. A resumed run keeps it, whatever its workers.
    #[serde(default)]
    pub concurrency: Option<usize>,
    /// Since format 6.
    #[serde(default)]
    pub lineage: crate::store::record::v6::Lineage,
}

/// observation.bin, in postcard encoding.
#[derive(Serialize, Deserialize)]
pub struct Observation {
    pub trials: Matrix,
    pub conditions: Vec<Vec<f64>>,
    pub lengths: Vec<usize>,
    pub output_lengths: Vec<usize>,
}

/// In details.json.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundPosterior {
    pub simulations: usize,
    /// For each parameter, the 39 values that cut its posterior into equal parts.
    pub quantiles: Vec<Vec<f64>>,
}
