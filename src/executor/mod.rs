//! Runs jobs on this machine, a bounded number at a time, and hands over each result as it arrives.

mod evidence;
mod queue;
mod stream;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::error::{During, Error, Result};
use crate::event::Stop;
use crate::simulator::read::{Output, Source};
use crate::simulator::{Guardian, Job, Measurement, Mode, Program, Scratch, Simulation, Simulator};
use evidence::Evidence;
use queue::Queue;

#[derive(Clone)]
pub enum Backend {
    Program(Arc<Program>),
    Rust(Arc<dyn Simulator>),
    /// The run learns from a table alone, and has no jobs.
    Absent,
}

impl Backend {
    /// Builds and finds a program. Returns it with a digest of each file that its results depend on.
    pub fn prepare(
        mut program: Program,
        outputs: &[Output],
        stop: &Stop,
    ) -> Result<(Self, IndexMap<String, String>)> {
        if let Some(build) = &program.build {
            runtime(1)?.block_on(build.run(&program.named_path(), &Guardian::start(), stop))?;
        }
        let readers = outputs.iter().flat_map(|output| {
            [Some(&output.reader), output.interpolation.as_ref().map(|interpolation| &interpolation.times)]
        });
        let ruled: Vec<Source> = program.rules.iter().flat_map(|rule| rule.sources.clone()).collect();
        let written =
            readers.flatten().map(|reader| &reader.source).chain(&ruled).filter_map(|source| match source {
                Source::File(path) => Some(&**path),
                _ => None,
            });
        let files = program.locate(&written.collect::<Vec<_>>())?;
        Ok((Self::Program(Arc::new(program)), files))
    }

    /// The lines of a message that say how a job was run.
    pub fn describe(&self, job: &Job, names: &[String]) -> String {
        let values = names
            .iter()
            .zip(&job.theta)
            .map(|(name, value)| format!("{name} = {}", crate::stats::rounded(*value, 6)));
        let mut text = format!("  at {}, seed {}", values.collect::<Vec<_>>().join(", "), job.seed);
        if let Self::Program(program) = self
            && let Ok(rendered) = program.render(job)
        {
            text += &format!("\n  command: {}", rendered.shown_command());
        }
        text
    }
}

/// A simulation, with what only its first report needs.
pub struct Finished {
    pub simulation: Simulation,
    /// The line that each value was read from.
    pub lines: Vec<Vec<usize>>,
    pub printed: String,
}

pub struct Executor {
    pub backend: Backend,
    outputs: Arc<[Output]>,
    names: Arc<[String]>,
    workers: usize,
    evidence: Arc<Evidence>,
    stop: Stop,
    // Dropped in this order: the tasks and their processes, then what they used.
    runtime: Runtime,
    guardian: Guardian,
    scratch: TempDir,
}

/// Where an executor keeps its files.
pub struct Places<'a> {
    /// The runs' directories are made below this one.
    pub scratch: &'a Path,
    /// The first few failures of each kind are copied here.
    pub failed: PathBuf,
}

/// What all the workers of one batch share.
struct Shared {
    backend: Backend,
    outputs: Arc<[Output]>,
    names: Arc<[String]>,
    measurement: Measurement,
    queue: Queue,
    results: mpsc::Sender<Finished>,
    evidence: Arc<Evidence>,
    guardian: Guardian,
}

fn runtime(threads: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).max_blocking_threads(crate::limits::WORKERS).enable_all();
    builder.build().map_err(|error| Error::Simulator(format!("cannot start the workers: {error}")))
}

impl Executor {
    /// `names` are the parameters', for messages.
    pub fn new(
        backend: Backend,
        outputs: &[Output],
        names: &[String],
        workers: usize,
        places: Places,
        stop: &Stop,
    ) -> Result<Self> {
        let scratch = std::path::absolute(places.scratch).and_then(|scratch| {
            std::fs::create_dir_all(&scratch)?;
            tempfile::Builder::new().prefix("s").tempdir_in(scratch)
        });
        Ok(Self {
            backend,
            outputs: outputs.into(),
            names: names.into(),
            workers,
            evidence: Arc::new(Evidence::in_directory(places.failed)),
            stop: stop.clone(),
            runtime: runtime(workers.min(crate::threads::cores()))?,
            guardian: Guardian::start(),
            scratch: scratch.during("create a directory in", places.scratch)?,
        })
    }

    /// Runs every job. A later result for a job replaces an earlier one.
    ///
    /// `interrupted` are this batch's jobs that an earlier process finished, and could not vouch for.
    pub fn run(
        &self,
        jobs: Vec<Job>,
        interrupted: Vec<Job>,
        measurement: &Measurement,
        mut keep: impl FnMut(Vec<Finished>) -> Result<()>,
    ) -> Result<()> {
        let (results, mut arrivals) = mpsc::channel(1024);
        let shared = Arc::new(Shared {
            backend: self.backend.clone(),
            outputs: self.outputs.clone(),
            names: self.names.clone(),
            measurement: measurement.clone(),
            queue: Queue::new(jobs, interrupted),
            results,
            evidence: self.evidence.clone(),
            guardian: self.guardian.clone(),
        });
        self.runtime.block_on(async {
            let mut tasks = JoinSet::new();
            let ending = loop {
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
                Backend::Rust(simulator) => tasks.spawn_blocking(move || workers::call(&shared, &*simulator)),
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
