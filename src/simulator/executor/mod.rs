//! Runs jobs, on this machine or on a Slurm cluster, and hands over each result as it arrives.

mod assignment;
mod backend;
mod failures;
mod local;
mod queue;
mod slots;
pub mod slurm;
mod stream;
mod workers;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use assignment::Assignment;
pub use backend::Backend;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::problem::{Job, Measurement, Simulation};
use crate::simulator::raw::Keeping;
use crate::simulator::read::Output;
use crate::store::record::v6::{KeptRun, Packed};
use assignment::Turns;
use failures::KeptFailures;
use local::Local;
use slots::Slots;
use slurm::{Cluster, Submission};

/// A simulation, with what only its first report needs.
pub struct Finished {
    pub simulation: Simulation,
    /// The line that each value was read from.
    pub lines: Vec<Vec<usize>>,
    pub printed: String,
    /// What it gave before any selector, if that is to be kept.
    pub raw: Option<Packed>,
}

impl Finished {
    /// Takes what is to be kept, as the record of it.
    pub fn take_kept(&mut self) -> Option<KeptRun> {
        Some(KeptRun { raw: self.raw.take()?, result: (&self.simulation).into() })
    }
}

pub struct Executor {
    pub backend: Backend,
    local: Local,
    cluster: Option<Cluster>,
    kept_failures: Arc<KeptFailures>,
    turns: Turns,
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
    /// A directory by which the processes on this machine share those workers, if there are several.
    pub locks: Option<PathBuf>,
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
        let Places { scratch, failed, workers, locks, cluster } = places;
        let (launcher, workers) =
            cluster.as_ref().and_then(Cluster::launcher_from_here).unwrap_or((Vec::new(), workers));
        let (backend, kept_failures) =
            (backend.launched_by(&launcher), Arc::new(KeptFailures::in_directory(failed)));
        let slots = Slots::new(workers, locks);
        let local = Local::new(backend.clone(), outputs, names, slots, scratch, kept_failures.clone())?;
        Ok(Self { backend, local, cluster, kept_failures, turns: Turns::new(), stop: stop.clone() })
    }

    /// These jobs will start after those of all earlier assignments.
    pub fn assign(&self, jobs: Vec<Job>, measurement: &Measurement) -> Assignment {
        Assignment {
            jobs,
            interrupted: Vec::new(),
            reruns: BTreeSet::new(),
            measurement: measurement.clone(),
            keeping: Keeping::Listed(Vec::new()),
            pause: Stop::new(),
            stop: self.stop.child(),
            turn: self.turns.next(),
        }
    }

    /// Runs every job, and may be called from several threads at once. A later result for a job replaces an earlier one.
    ///
    /// Returns Slurm's copies of the results, to remove once those are safe.
    pub fn run(
        &self,
        mut assignment: Assignment,
        mut keep: impl FnMut(Vec<Finished>) -> Result<()>,
    ) -> Result<Vec<Submission>> {
        let mut copies = Vec::new();
        if let Some(cluster) = self.cluster.as_ref().filter(|cluster| cluster.has_work()) {
            copies = cluster.run(&mut assignment, &self.kept_failures, &mut keep)?;
        }
        self.local.run(assignment, keep).map(|()| copies)
    }

    /// Whether each call of `run` waits for Slurm.
    pub fn is_queued(&self) -> bool {
        self.cluster.as_ref().and_then(Cluster::submitting).is_some()
    }

    /// Ends and removes what earlier processes left on Slurm. No assignment may be under way.
    pub fn tidy(&self) {
        self.cluster.iter().for_each(Cluster::tidy);
    }
}
