//! Runs jobs on a Slurm cluster, through a file system that its nodes share. docs/cluster.md describes it.

mod commands;
mod leftovers;
mod replies;
mod settings;
mod shard;
mod submission;
mod tally;
mod task;
mod watch;
#[cfg(feature = "bench")]
pub mod workload;

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub use settings::{Slurm, directory_on_node, workers_on_node};
pub use submission::{Share, Submission};

use super::Assignment;
use super::failures::KeptFailures;
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::simulator::{Mode, Program};
use crate::store::record::v1::Order;
use leftovers::Leftovers;
use tally::{JobTally, ResultSink};
use watch::Watch;

/// A run's dealings with Slurm.
pub struct Cluster {
    /// Holds the submissions. It is canonical, since jobs are known by it.
    pub directory: PathBuf,
    /// The program that a task runs.
    pub simfer: PathBuf,
    /// What every task is told: the workflow and its identity.
    pub order: Order,
    pub program: Program,
    pub has_shared_scratch: bool,
    /// Absent if the run is local.
    pub slurm: Option<Slurm>,
    /// The user's own request to stop.
    pub stop: Stop,
    pub state: ClusterState,
}

/// What the assignments that are under way share.
#[derive(Default)]
pub struct ClusterState {
    leftovers: OnceLock<Mutex<Leftovers>>,
    /// Their tasks in the queue.
    tasks: AtomicUsize,
}

impl Cluster {
    /// The settings, if there are tasks to submit.
    pub(super) fn submitting(&self) -> Option<&Slurm> {
        self.slurm.as_ref().filter(|slurm| slurm.ranks == 1 || slurm.allocated_nodes().is_none())
    }

    /// Within an allocation, this process starts each simulation that has ranks: by these words, so many at once.
    pub(super) fn launcher_from_here(&self) -> Option<(Vec<String>, usize)> {
        let slurm = self.slurm.as_ref().filter(|_| self.submitting().is_none())?;
        let launcher = slurm.launcher(&self.program);
        // The user's own launcher would put every simulation on the same CPUs.
        let workers = if launcher.is_empty() { 1 } else { slurm.room_in_allocation() };
        Some((launcher, workers))
    }

    pub(super) fn has_work(&self) -> bool {
        self.submitting().is_some() || !self.leftovers().is_empty()
    }

    fn leftovers(&self) -> MutexGuard<'_, Leftovers> {
        let find = || Mutex::new(Leftovers::find(&self.directory, &self.order));
        self.state.leftovers.get_or_init(find).lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves in the assignment what is for this machine. Returns the submissions that it has made.
    pub(super) fn run(
        &self,
        assignment: &mut Assignment,
        kept_failures: &KeptFailures,
        keep: ResultSink,
    ) -> Result<Vec<Submission>> {
        let observables = &assignment.measurement.observables;
        let mut order = Order {
            lengths: observables.iter().map(|one| one.length).collect(),
            keeps: !assignment.keeping.is_off(),
            ..self.order.clone()
        };
        if let Some(slurm) = &self.slurm {
            (order.launcher, order.workers) = (slurm.launcher(&self.program), slurm.workers);
        }
        let (jobs, finished) =
            (std::mem::take(&mut assignment.jobs), std::mem::take(&mut assignment.interrupted));
        let mut tally = JobTally::new(jobs, finished, self.program.mode == Mode::Stream, kept_failures, keep);
        tally.reruns.clone_from(&assignment.reruns);
        let (adopted, unclaimed) = self.leftovers().adopt(&tally);
        let mut watch = Watch::new(self, order, tally, adopted);
        match self.submitting() {
            Some(slurm) => watch.complete(slurm, unclaimed, assignment)?,
            None => watch.withdraw()?,
        }
        Share { jobs: assignment.jobs, interrupted: assignment.interrupted, .. } = watch.tally.rest();
        Ok(std::mem::take(&mut watch.submitted))
    }

    pub(super) fn tidy(&self) {
        self.leftovers().cancel();
        std::fs::remove_dir_all(&self.directory).ok();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.stop.is_requested() {
            self.leftovers().cancel();
        }
    }
}
