//! Runs jobs on this machine, a bounded number at a time.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::failures::KeptFailures;
use super::queue::Queue;
use super::workers::{self, Shared};
use super::{Backend, Finished, stream};
use crate::base::error::{During, Error, Result};
use crate::base::event::Stop;
use crate::base::threads::{cores, runtime};
use crate::problem::{Job, Measurement};
use crate::simulator::read::Output;
use crate::simulator::{Guardian, Mode, Scratch};

pub struct Local {
    backend: Backend,
    outputs: Arc<[Output]>,
    names: Arc<[String]>,
    pub workers: usize,
    kept_failures: Arc<KeptFailures>,
    stop: Stop,
    // Dropped in this order: the tasks and their processes, then what they used.
    runtime: Runtime,
    guardian: Guardian,
    scratch: TempDir,
}

impl Local {
    /// `names` are the parameters', for messages. The runs' directories are made below `place`.
    pub fn new(
        backend: Backend,
        outputs: &[Output],
        names: &[String],
        workers: usize,
        place: &Path,
        kept_failures: Arc<KeptFailures>,
        stop: &Stop,
    ) -> Result<Self> {
        let scratch = std::path::absolute(place).and_then(|scratch| {
            std::fs::create_dir_all(&scratch)?;
            tempfile::Builder::new().prefix("s").tempdir_in(scratch)
        });
        let scratch = scratch.during("create a directory in", place)?;
        Ok(Self {
            backend: backend.with_snapshot(&scratch.path().join("inputs"))?,
            outputs: outputs.into(),
            names: names.into(),
            workers,
            kept_failures,
            stop: stop.clone(),
            runtime: runtime(workers.min(cores()))?,
            guardian: Guardian::start(),
            scratch,
        })
    }

    pub fn run(
        &self,
        jobs: Vec<Job>,
        interrupted: Vec<Job>,
        measurement: &Measurement,
        pause: &Stop,
        mut keep: impl FnMut(Vec<Finished>) -> Result<()>,
    ) -> Result<()> {
        let mut keep = |arrived: Vec<Finished>| self.backend.check_files().and_then(|()| keep(arrived));
        let (results, mut arrivals) = mpsc::channel(1024);
        let shared = Arc::new(Shared {
            backend: self.backend.clone(),
            outputs: self.outputs.clone(),
            names: self.names.clone(),
            measurement: measurement.clone(),
            queue: Queue::new(jobs, interrupted),
            results,
            kept_failures: self.kept_failures.clone(),
            guardian: self.guardian.clone(),
        });
        self.runtime.block_on(async {
            let mut tasks = JoinSet::new();
            let ending = loop {
                if pause.is_requested() {
                    shared.queue.drop_waiting();
                }
                // A worker that gave way to a shortage may have left a job behind.
                if tasks.is_empty() && !self.start_workers(&shared, &mut tasks) {
                    break Ok(());
                }
                let mut arrived = Vec::new();
                tokio::select! {
                    biased;
                    () = self.stop.requested() => break Err(Error::Stopped),
                    _ = arrivals.recv_many(&mut arrived, 1024) => if let Err(error) = keep(arrived) {
                        break Err(error);
                    },
                    Some(ended) = tasks.join_next() => match ended {
                        Ok(Ok(())) => {}
                        Ok(Err(error)) => break Err(error),
                        Err(panic) => break Err(Error::Simulator(format!("a worker broke down: {panic}"))),
                    },
                }
            };
            arrivals.close();
            tasks.shutdown().await;
            let kept = keep(std::iter::from_fn(|| arrivals.try_recv().ok()).collect());
            ending.and(kept)
        })
    }

    /// False if there is no work for them.
    fn start_workers(&self, shared: &Arc<Shared>, tasks: &mut JoinSet<Result<()>>) -> bool {
        for worker in 0..shared.queue.staff(self.workers) {
            let (shared, scratch) =
                (shared.clone(), Scratch::at(self.scratch.path().join(worker.to_string())));
            match self.backend.clone() {
                Backend::Absent => break,
                Backend::Rust(simulator) => tasks.spawn_blocking(move || workers::call(&shared, &simulator)),
                Backend::Program(program) => tasks.spawn(async move {
                    match program.mode {
                        Mode::Process => workers::launch(&shared, &program, &scratch).await,
                        Mode::Stream => stream::converse(&shared, &program, &scratch).await,
                    }
                }),
            };
        }
        !tasks.is_empty()
    }
}
