//! Runs jobs on a Slurm cluster, through a file system that its nodes share. docs/cluster.md describes it.

mod commands;
mod ledger;
mod replies;
mod settings;
mod shard;
mod submission;
mod task;
mod watch;
pub mod workload;

use std::path::PathBuf;

pub use settings::{Slurm, workers_on_node};
pub use submission::{Share, Submission};

use super::failures::KeptFailures;
use crate::error::Result;
use crate::event::Stop;
use crate::problem::{Job, Measurement};
use crate::record::v1::Order;
use crate::simulator::{Mode, Program};
use ledger::{Keep, Ledger};
use watch::Watch;

/// A run's dealings with Slurm.
pub struct Cluster {
    /// Holds the submissions. It is canonical, since jobs are known by it.
    pub directory: PathBuf,
    /// The program that a task runs.
    pub simfer: PathBuf,
    /// With the workflow and its identity.
    pub order: Order,
    pub program: Program,
    pub has_shared_scratch: bool,
    /// Absent if the run is local.
    pub slurm: Option<Slurm>,
}

impl Cluster {
    /// The settings, if there are tasks to submit.
    fn submitting(&self) -> Option<&Slurm> {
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
        self.submitting().is_some() || self.directory.exists()
    }

    /// Returns the jobs that are left for this machine, and those that were interrupted.
    pub(super) fn run<'a>(
        &'a self,
        jobs: Vec<Job>,
        interrupted: Vec<Job>,
        measurement: &Measurement,
        kept_failures: &'a KeptFailures,
        stop: &Stop,
        keep: Keep<'a>,
    ) -> Result<(Vec<Job>, Vec<Job>)> {
        let mut order = Order {
            lengths: measurement.observables.iter().map(|observable| observable.length).collect(),
            ..self.order.clone()
        };
        if let Some(slurm) = &self.slurm {
            (order.launcher, order.workers) = (slurm.launcher(&self.program), slurm.workers);
        }
        let ledger = Ledger::new(jobs, interrupted, self.program.mode == Mode::Stream, kept_failures, keep);
        let (mut watch, unclaimed) = Watch::new(self, order, ledger);
        match self.submitting() {
            Some(slurm) => watch.complete(slurm, unclaimed, stop)?,
            None => watch.withdraw()?,
        }
        let Share { jobs, interrupted, .. } = watch.ledger.rest();
        Ok((jobs, interrupted))
    }

    pub(super) fn tidy(&self) {
        std::fs::remove_dir_all(&self.directory).ok();
    }
}
