//! The library's way in: a workflow, the options for running it, and what comes back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostics::Summary;
use crate::engine::{self, Campaign, Check, Conclusion, Study};
use crate::error::{During, Error, Result};
use crate::event::{Event, Stop};
use crate::executor::{Backend, Executor, Places};
use crate::seed::Seed;
use crate::simulator::{Simulator, digest};
use crate::store::{FORMAT, Folder, Manifest};
use crate::workflow::{Plan, Workflow};
use crate::{export, limits};

const DEFAULT_SEED: u64 = 1;

/// A workflow with the options for running it.
pub struct Run {
    workflow: Workflow,
    simulator: Option<Arc<dyn Simulator>>,
    out: PathBuf,
    seed: Option<u64>,
    workers: Option<usize>,
    threads: Option<usize>,
    stop: Stop,
    report: Box<dyn Fn(Event) + Send + Sync>,
}

/// The result of a run.
pub struct Inference {
    pub(crate) conclusion: Conclusion,
    pub(crate) folder: PathBuf,
}

impl Run {
    /// A run with every option at its default.
    pub fn new(workflow: Workflow) -> Self {
        let out = Path::new("runs").join(workflow.name());
        Self {
            workflow,
            simulator: None,
            out,
            seed: None,
            workers: None,
            threads: None,
            stop: Stop::new(),
            report: Box::new(drop),
        }
    }

    /// Uses a simulator in Rust. The workflow then needs no `simulator` section.
    #[must_use]
    pub fn simulator(self, simulator: impl Simulator) -> Self {
        Self { simulator: Some(Arc::new(simulator)), ..self }
    }

    /// The run folder; by default `runs/NAME`, after the workflow's file.
    #[must_use]
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: folder.into(), ..self }
    }

    /// The root of all randomness; by default the folder's own, or 1.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// How many simulations run at once; by default one for each core.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Threads for training and sampling; by default one for each core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// A handle by which another thread can stop the run.
    #[must_use]
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Reports progress, from any of the run's threads.
    #[must_use]
    pub fn on_event(self, report: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Runs to the end, resuming from whatever the folder holds. Blocks the calling thread.
    pub fn execute(&self) -> Result<Inference> {
        let (plan, workers) = self.plan()?;
        on_own_threads(self.threads, || {
            let (backend, identity) = self.prepare(&plan)?;
            let (folder, earlier) = Folder::open(&self.out)?;
            let seed = self.seed.or(earlier.as_ref().map(|earlier| earlier.seed)).unwrap_or(DEFAULT_SEED);
            let manifest = Manifest {
                format: FORMAT,
                seed,
                budget: plan.settings.simulations,
                directory: plan.directory.display().to_string(),
                parameters: plan.parameters.clone(),
                conditions: plan.conditions.clone(),
                outputs: plan.outputs.iter().map(|output| output.name.clone()).collect(),
                identity,
                settings: digest(format!("{}{}", plan.resolved, plan.observed.contents()).as_bytes())
                    .unwrap_or_default(),
            };
            let (journal, history) = folder.begin(earlier.as_ref(), &manifest, &plan.resolved)?;
            let places = Places {
                scratch: &plan.settings.scratch.clone().unwrap_or(folder.scratch()),
                failed: folder.failed(),
            };
            let executor =
                Executor::new(backend, &plan.outputs, &plan.inputs(), workers, places, &self.stop)?;
            let study = Study {
                plan: &plan,
                folder: &folder,
                seed: Seed::new(seed),
                stop: &self.stop,
                report: &*self.report,
            };
            let conclusion = engine::infer(study, Campaign::new(study, executor, journal, history))?;
            export::write(&self.out, &conclusion, seed)?;
            Ok(Inference { conclusion, folder: self.out.clone() })
        })
    }

    /// Validates the workflow and makes a few simulations, which are not kept.
    pub fn check(&self) -> Result<Check> {
        let (plan, workers) = self.plan()?;
        on_own_threads(self.threads, || {
            let (backend, _) = self.prepare(&plan)?;
            let temporary = tempfile::tempdir().during("create a directory in", &std::env::temp_dir())?;
            let scratch = plan.settings.scratch.as_deref().unwrap_or(temporary.path());
            let places = Places { scratch, failed: temporary.path().join("failed") };
            let executor =
                Executor::new(backend, &plan.outputs, &plan.inputs(), workers, places, &self.stop)?;
            engine::check(&plan, &executor, Seed::new(self.seed.unwrap_or(DEFAULT_SEED)), workers)
        })
    }

    /// The plan, and the number of workers.
    fn plan(&self) -> Result<(Plan, usize)> {
        let plan = self.workflow.plan(self.simulator.is_some())?;
        let workers = bounded("workers", self.workers.or(plan.settings.workers), limits::WORKERS)?;
        Ok((plan, workers))
    }

    /// The simulator, ready to run, and everything that its results depend on.
    fn prepare(&self, plan: &Plan) -> Result<(Backend, IndexMap<String, String>)> {
        let mut identity = plan.identity.clone();
        let backend = match (&self.simulator, &plan.program) {
            (Some(simulator), _) => {
                identity.insert("`Simulator::version`".to_owned(), format!("\"{}\"", simulator.version()));
                Backend::Rust(simulator.clone())
            }
            (None, None) => Backend::Absent,
            (None, Some(program)) => {
                let (backend, files) = Backend::prepare(program.clone(), &plan.outputs, &self.stop)?;
                identity.extend(files.into_iter().filter(|_| !plan.versioned));
                backend
            }
        };
        Ok((backend, identity))
    }
}

/// The caller's thread may belong to a tokio runtime, on which the executor could not wait.
pub(crate) fn on_own_threads<T: Send>(
    threads: Option<usize>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(bounded("threads", threads, limits::THREADS)?).build();
    pool.map_err(|error| Error::Inference(format!("cannot start the threads: {error}")))?.install(work)
}

/// One for each core, unless a number was asked for.
fn bounded(what: &str, asked: Option<usize>, limit: usize) -> Result<usize> {
    match asked {
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from).min(limit)),
        Some(count) if (1..=limit).contains(&count) => Ok(count),
        Some(count) => Err(Error::input(
            format!("--{what}"),
            format!("expected from 1 up to the limit of {limit}, found {count}"),
        )),
    }
}

impl Inference {
    /// The estimates, notes and warnings, as in summary.json.
    pub fn summary(&self) -> &Summary {
        &self.conclusion.summary
    }

    /// The posterior draws of a parameter or derived value, named as in posterior.csv.
    pub fn draws(&self, name: &str) -> Option<Vec<f64>> {
        let Conclusion { draws, summary } = &self.conclusion;
        summary
            .parameters
            .iter()
            .chain(&summary.derived)
            .position(|estimate| estimate.name == name)
            .map(|column| draws.column(column))
    }

    /// The folder that holds posterior.csv and summary.json.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
