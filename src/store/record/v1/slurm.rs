//! The files below slurm/, through which tasks get their work and give their results.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::journal::{Job, Simulation};

/// order.json: what every task of a submission is told.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Order {
    /// The resolved workflow, and the directory that its paths are relative to.
    pub workflow: String,
    pub directory: PathBuf,
    /// What the results depend on. A task that finds anything else refuses to run.
    pub identity: IndexMap<String, String>,
    /// The observation's length for each observable.
    pub lengths: Vec<Option<usize>>,
    /// Since format 6. The order of the keys may be the run folder's, and no longer their file's.
    #[serde(default)]
    pub coordinates: crate::problem::NamedCoordinates,
    /// Since format 6. Whether the run folder has room for what `simulator.keep` names.
    #[serde(default)]
    pub keeps: bool,
    pub launcher: Vec<String>,
    pub workers: usize,
    /// In a step, a task has `workers` for each this many of its node's CPUs.
    pub cpus_in_step: Option<usize>,
    pub tasks: usize,
}

/// N.jobs, in postcard encoding.
#[derive(Serialize, Deserialize)]
pub struct Share {
    pub jobs: Vec<Job>,
    pub interrupted: Vec<Job>,
    pub setbacks: usize,
}

/// The records of N.shard, in postcard encoding.
#[derive(Serialize, Deserialize)]
pub enum ShardRecord {
    Started,
    Finished(Simulation),
    /// With the error, if the task could not go on.
    Ended(Option<String>),
    /// Since format 6: what the run of the next record gave, before any selector.
    Kept(crate::store::record::v6::KeptRun),
}
