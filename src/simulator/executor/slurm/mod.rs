//! Runs jobs on a Slurm cluster, through a file system that its nodes share. docs/cluster.md describes it.

mod commands;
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

pub use settings::{Slurm, workers_on_node};
pub use submission::{Share, Submission};
pub(super) use tally::JobTally;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::problem::Measurement;
use crate::simulator::{Mode, Program};
use crate::store::record::v1::Order;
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
        self.submitting().is_some() || self.directory.exists()
    }

    pub(super) fn is_stream(&self) -> bool {
        self.program.mode == Mode::Stream
    }

    /// Returns what is left for this machine.
    pub(super) fn run<'a>(
        &'a self,
        tally: JobTally<'a>,
        measurement: &Measurement,
        stop: &Stop,
        pause: &Stop,
    ) -> Result<Share> {
        let mut order = Order {
            lengths: measurement.observables.iter().map(|observable| observable.length).collect(),
            ..self.order.clone()
        };
        if let Some(slurm) = &self.slurm {
            (order.launcher, order.workers) = (slurm.launcher(&self.program), slurm.workers);
        }
        let (mut watch, unclaimed) = Watch::new(self, order, tally);
        match self.submitting() {
            Some(slurm) => watch.complete(slurm, unclaimed, stop, pause)?,
            None => watch.withdraw()?,
        }
        Ok(watch.tally.rest())
    }

    pub(super) fn tidy(&self) {
        std::fs::remove_dir_all(&self.directory).ok();
    }
}
