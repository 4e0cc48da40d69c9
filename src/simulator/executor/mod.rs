//! Runs jobs, on this machine or on a Slurm cluster, and hands over each result as it arrives.

mod backend;
mod failures;
mod local;
mod queue;
pub mod slurm;
mod stream;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use backend::Backend;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::problem::{Job, Measurement, Simulation};
use crate::simulator::read::Output;
use failures::KeptFailures;
use local::Local;
use slurm::{Cluster, JobTally, Share};

/// A simulation, with what only its first report needs.
pub struct Finished {
    pub simulation: Simulation,
    /// The line that each value was read from.
    pub lines: Vec<Vec<usize>>,
    pub printed: String,
}

pub struct Executor {
    pub backend: Backend,
    local: Local,
    cluster: Option<Cluster>,
    kept_failures: Arc<KeptFailures>,
    stop: Stop,
}

/// Where an executor works.
pub struct Places<'a> {
    /// The runs' directories are made below this one.
    pub scratch: &'a Path,
    /// The first few failures of each kind are copied here.
    pub failed: PathBuf,
    /// Simulations that run at once on this machine.
    pub workers: usize,
    /// A run has one even if it is local, since it may have been begun on Slurm.
    pub cluster: Option<Cluster>,
}

impl Executor {
    /// `names` are the parameters', for messages.
    pub fn new(
        backend: Backend,
        outputs: &[Output],
        names: &[String],
        places: Places,
        stop: &Stop,
    ) -> Result<Self> {
        let Places { scratch, failed, workers, cluster } = places;
        let (launcher, workers) =
            cluster.as_ref().and_then(Cluster::launcher_from_here).unwrap_or((Vec::new(), workers));
        let (backend, kept_failures) =
            (backend.launched_by(&launcher), Arc::new(KeptFailures::in_directory(failed)));
        let local =
            Local::new(backend.clone(), outputs, names, workers, scratch, kept_failures.clone(), stop)?;
        Ok(Self { backend, local, cluster, kept_failures, stop: stop.clone() })
    }

    /// Runs every job. A later result for a job replaces an earlier one.
    ///
    /// `interrupted` are this batch's jobs that an earlier process finished, and could not vouch for. After a `pause`, no
    /// more jobs are started.
    pub fn run(
        &self,
        mut jobs: Vec<Job>,
        mut interrupted: Vec<Job>,
        measurement: &Measurement,
        pause: &Stop,
        mut keep: impl FnMut(Vec<Finished>) -> Result<()>,
    ) -> Result<()> {
        if let Some(cluster) = self.cluster.as_ref().filter(|cluster| cluster.has_work()) {
            let tally = JobTally::new(jobs, interrupted, cluster.is_stream(), &self.kept_failures, &mut keep);
            Share { jobs, interrupted, .. } = cluster.run(tally, measurement, &self.stop, pause)?;
        }
        self.local.run(jobs, interrupted, measurement, pause, keep)
    }

    /// How many jobs run at once.
    pub fn workers(&self) -> usize {
        let slurm = self.cluster.as_ref().and_then(Cluster::submitting);
        slurm.map_or(self.local.workers, |slurm| slurm.jobs * slurm.workers)
    }

    /// Whether each call of `run` waits for Slurm.
    pub fn is_queued(&self) -> bool {
        self.cluster.as_ref().and_then(Cluster::submitting).is_some()
    }

    /// Removes the copies of results that are now safe in a journal.
    pub fn tidy(&self) {
        self.cluster.iter().for_each(Cluster::tidy);
    }
}
