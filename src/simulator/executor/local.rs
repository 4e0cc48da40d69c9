//! Runs jobs on this machine, a bounded number at a time.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::failures::KeptFailures;
use super::queue::Queue;
use super::slots::{Slot, Slots};
use super::workers::{self, Shared};
use super::{Assignment, Backend, Finished, stream};
use crate::base::error::{During, Error, Result};
use crate::base::threads::{cores, runtime};
use crate::simulator::read::Output;
use crate::simulator::{Guardian, Mode, Scratch};

pub struct Local {
    backend: Backend,
    outputs: Arc<[Output]>,
    names: Arc<[String]>,
    pub slots: Arc<Slots>,
    kept_failures: Arc<KeptFailures>,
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
        slots: Arc<Slots>,
        place: &Path,
        kept_failures: Arc<KeptFailures>,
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
            kept_failures,
            runtime: runtime(slots.count().min(cores()))?,
            slots,
            guardian: Guardian::start(),
            scratch,
        })
    }

    pub fn run(
        &self,
        assignment: Assignment,
        mut keep: impl FnMut(Vec<Finished>) -> Result<()>,
    ) -> Result<()> {
        let Assignment { jobs, interrupted, measurement, keeping, pause, stop, turn, .. } = assignment;
        if matches!(self.backend, Backend::Absent) {
            return Ok(());
        }
        let mut keep = |arrived: Vec<Finished>| self.backend.check_files().and_then(|()| keep(arrived));
        let (results, mut arrivals) = mpsc::channel(1024);
        let shared = Arc::new(Shared {
            backend: self.backend.clone(),
            outputs: self.outputs.clone(),
            names: self.names.clone(),
            measurement,
            keeping,
            queue: Queue::new(jobs, interrupted, self.slots.count()),
            results,
            kept_failures: self.kept_failures.clone(),
            guardian: self.guardian.clone(),
        });
        let free_slot = || async {
            turn.come().await;
            self.slots.take().await
        };
        self.runtime.block_on(async {
            let mut tasks = JoinSet::new();
            let ending = loop {
                let is_paused = pause.is_requested();
                if is_paused {
                    shared.queue.drop_waiting();
                }
                let has_work = !shared.queue.is_empty();
                if !has_work {
                    turn.pass();
                    if tasks.is_empty() {
                        break Ok(());
                    }
                }
                let mut arrived = Vec::new();
                tokio::select! {
                    biased;
                    () = stop.requested() => break Err(Error::Stopped),
                    () = pause.requested(), if !is_paused => {}
                    Some(ended) = tasks.join_next() => match ended {
                        Ok(Ok(())) => {}
                        Ok(Err(error)) => break Err(error),
                        Err(panic) => break Err(Error::Simulator(format!("a worker broke down: {panic}"))),
                    },
                    slot = free_slot(), if has_work => self.start_worker(shared.clone(), slot, &mut tasks),
                    _ = arrivals.recv_many(&mut arrived, 1024) => if let Err(error) = keep(arrived) {
                        break Err(error);
                    },
                }
            };
            arrivals.close();
            tasks.shutdown().await;
            let kept = keep(std::iter::from_fn(|| arrivals.try_recv().ok()).collect());
            ending.and(kept)
        })
    }

    /// After an error, no new worker may take its slot and go on.
    fn start_worker(&self, shared: Arc<Shared>, slot: Slot, tasks: &mut JoinSet<Result<()>>) {
        let scratch = Scratch::at(self.scratch.path().join(slot.number.to_string()));
        match self.backend.clone() {
            Backend::Absent => {}
            Backend::Rust(simulator) => {
                tasks.spawn_blocking(move || {
                    let _held = slot;
                    workers::call(&shared, &simulator).inspect_err(|_| shared.queue.drop_waiting())
                });
            }
            Backend::Program(program) => {
                tasks.spawn(async move {
                    let ending = match program.mode {
                        Mode::Process => workers::launch(&shared, &program, &scratch, &slot).await,
                        Mode::Stream => stream::converse(&shared, &program, &scratch, &slot).await,
                    };
                    ending.inspect_err(|_| shared.queue.drop_waiting())
                });
            }
        }
    }
}
