//! How far a run has come, read without disturbing it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::lock::Lock;
use super::{Archive, Keep};
use crate::base::error::Result;

/// Whether a run is going on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// A process is working in the folder.
    Running,
    /// It was stopped or it failed; the same command resumes it.
    Stopped,
    /// The folder holds a posterior for its workflow.
    Finished,
}

/// The state of a run folder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether the run is going on.
    pub state: State,
    /// Simulations that have ended, failed ones included, or the rows of a table that took their place.
    pub simulations: usize,
    /// For a finished run that learnt from a table alone, the rows of that.
    pub table_rows: usize,
    /// The number of simulations that the run may make.
    pub budget: usize,
    /// The latest round that has begun, from 1.
    pub round: usize,
    /// The number of failed simulations for each cause.
    pub failures: BTreeMap<String, usize>,
    /// The simulator's time, summed over all simulations.
    pub simulator_seconds: f64,
    /// Records of the journal that cannot be read.
    pub damaged_records: usize,
}

impl Status {
    /// Reads a run folder, during its run or after it.
    pub fn of(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let archive = Archive::open(folder.to_owned())?;
        let history = archive.history(Keep::Short)?;
        let mut failures = BTreeMap::new();
        let all = history.simulations.values().filter_map(|simulation| simulation.failure.as_ref());
        for failure in all.filter(|failure| archive.manifest.is_forecast() || !failure.is_of_prediction()) {
            *failures.entry(failure.cause.describe().to_owned()).or_default() += 1;
        }
        let state = match (Lock::is_taken(folder), archive.is_finished()) {
            (true, _) => State::Running,
            (false, true) => State::Finished,
            (false, false) => State::Stopped,
        };
        let is_of_table = archive.manifest.budget == 0 && archive.is_finished();
        let table_rows = if is_of_table { archive.totals()?.simulations } else { 0 };
        Ok(Self {
            state,
            table_rows,
            simulations: history.simulations.len().max(table_rows),
            budget: archive.manifest.budget,
            round: history.batches.values().map(|batch| batch.round).fold(1, usize::max),
            failures,
            simulator_seconds: history
                .simulations
                .values()
                .fold(0.0, |total, simulation| total + f64::from(simulation.seconds)),
            damaged_records: history.damaged.len(),
        })
    }
}
