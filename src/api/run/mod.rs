//! The library's way in: a workflow, the options for running it, and what comes back.

mod forecast;
mod forecast_runs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

pub use forecast::Forecast;

use crate::api::check::{self, Check};
use crate::api::diagnose::FinishedRun;
use crate::api::execution::{DEFAULT_SEED, Execution, settle_concurrency};
use crate::api::inference::Inference;
use crate::api::model::Model;
use crate::base::error::{During, Error, Result};
use crate::base::event::{Event, Stop};
use crate::base::files;
use crate::base::limits;
use crate::base::seed::Seed;
use crate::base::threads::{bounded, on_own_threads};
use crate::likelihood::TrainedFor;
use crate::results::checks::{Diagnosis, calibration};
use crate::rounds::ledger::{Intake, Runner};
use crate::simulator::executor::{Backend, Executor, Places};
use crate::simulator::{Simulator, WithInputs};
use crate::store::{DIAGNOSIS, Folder, Manifest, VERSION};
use crate::workflow::{Plan, SimulatorSource, Workflow};

/// A workflow with the options for running it.
pub struct Run {
    workflow: Workflow,
    simulator: Option<Arc<dyn Simulator>>,
    out: PathBuf,
    task_program: PathBuf,
    seed: Option<u64>,
    workers: Option<usize>,
    threads: Option<usize>,
    stop: Stop,
    notify: Box<dyn Fn(Event) + Send + Sync>,
}

impl Run {
    /// A run with every option at its default.
    pub fn new(workflow: Workflow) -> Self {
        let out = Path::new("runs").join(workflow.name());
        Self {
            workflow,
            simulator: None,
            out,
            task_program: "simfer".into(),
            seed: None,
            workers: None,
            threads: None,
            stop: Stop::new(),
            notify: Box::new(drop),
        }
    }

    /// The run that made a folder, with the workflow as it was then.
    pub fn of_folder(folder: impl Into<PathBuf>) -> Result<Self> {
        let folder = folder.into();
        Ok(Self::new(Workflow::of_run(&folder)?).out(folder))
    }

    /// Uses a simulator in Rust. The workflow then needs no `simulator` section.
    ///
    /// A folder's runs are used again only if a few replays give their values, and [`Simulator::version`] is the same.
    #[must_use]
    pub fn simulator(self, simulator: impl Simulator) -> Self {
        Self { simulator: Some(Arc::new(simulator)), ..self }
    }

    /// The run folder; by default `runs/NAME`, after the workflow's file, or its directory if the file is workflow.yaml.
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

    /// The `simfer` command that Slurm's tasks run; by default the one on their PATH.
    #[must_use]
    pub fn task_program(self, path: impl Into<PathBuf>) -> Self {
        Self { task_program: path.into(), ..self }
    }

    /// A handle by which another thread can stop the run.
    #[must_use]
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Reports progress, from any of the run's threads.
    #[must_use]
    pub fn on_event(self, notify: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { notify: Box::new(notify), ..self }
    }

    /// Runs to the end, resuming from whatever the folder holds. Blocks the calling thread.
    pub fn execute(&self) -> Result<Inference> {
        let (plan, workers) = self.plan()?;
        on_own_threads(self.threads, || {
            let (backend, identity) = self.prepare(&plan)?;
            let analysis = self.execution().infer(plan, backend, identity, workers)?;
            let model = Model::open(&self.out)?;
            model.publish_run(analysis.predicted.as_ref())?;
            Ok(Inference { analysis, folder: self.out.clone(), seed: model.archive.manifest.seed })
        })
    }

    /// Tests the finished run in the folder on this many fresh simulations, which never enter training.
    ///
    /// Writes diagnosis.json, and adds to report.html. Simulations from an earlier diagnosis are reused.
    pub fn diagnose(&self, simulations: usize) -> Result<Diagnosis> {
        let model = Model::open(&self.out)?;
        if self.simulator.is_none()
            && model.archive.manifest.identity.contains_key(VERSION)
            && !self.workflow.has_program()
        {
            let cause = "its simulator is a function, so give it that: `simfer.load(folder).diagnose(300, f)` in Python, or `Run::simulator` in Rust";
            return Err(Error::folder(&self.out, cause));
        }
        let (plan, workers) = self.plan()?;
        let allowed = 2 * calibration::FEWEST..=limits::TEST_SIMULATIONS;
        if !allowed.contains(&simulations) {
            let cause = format!(
                "expected from {} up to the limit of {}, found {simulations}",
                allowed.start(),
                allowed.end()
            );
            return Err(Error::input("--simulations", cause));
        } else if plan.settings.simulations == 0 {
            return Err(Error::folder(
                &self.out,
                "its run has no simulator to test against; report.html has the checks on held-out rows",
            ));
        } else if plan.measuring != Workflow::as_run(&model.archive)?.measuring()
            || plan.lists_digest() != model.lists_digest()
        {
            let cause = "its model was learnt with other `outputs`, `summaries`, `constants` or `derived` values; `simfer run` trains it again";
            return Err(Error::folder(&self.out, cause));
        }
        let has_one_round =
            model.archive.totals()?.rounds == 1 || Workflow::as_run(&model.archive)?.has_one_round();
        let coverage = if has_one_round { TrainedFor::Prior } else { TrainedFor::Posterior };
        on_own_threads(self.threads, || {
            let ((backend, identity), (folder, _)) = (self.prepare(&plan)?, Folder::open(&self.out)?);
            let lineage = model.archive.manifest.lineage.clone();
            let manifest = Manifest {
                lineage,
                ..self.execution().manifest(&plan, identity, Some(&model.archive.manifest))
            };
            let (journal, history) = folder.begin_tests(&model.archive.manifest, &manifest)?;
            let context = self.execution().context(&plan, &folder, &manifest);
            let executor = self.execution().executor(context, &manifest, backend, workers)?;
            let (of_run, trained_on) = folder.resume()?;
            Runner::new(context, &executor, of_run, trained_on, 0)
                .verify(false, Intake::quiet(&plan.problem.measurement))?;
            let finished = FinishedRun {
                context,
                surrogate: &model.surrogate,
                observation: &model.observation,
                draws: &model.draws()?,
                trained_on: model.archive.totals()?.simulations,
                coverage,
                fresh: Runner::new(context, &executor, journal, history, simulations),
            };
            let diagnosis = finished.diagnose(simulations)?;
            files::write_json(&self.out.join(DIAGNOSIS), &diagnosis)?;
            model.publish_run(None).map(|_| diagnosis)
        })
    }

    /// Validates the workflow and makes a few simulations, which are not kept.
    pub fn check(&self) -> Result<Check> {
        let (mut plan, workers) = self.plan_of(&self.workflow)?;
        let workers = settle_concurrency(&mut plan, workers, None);
        on_own_threads(self.threads, || {
            let (backend, _) = self.prepare(&plan)?;
            let temporary = tempfile::tempdir().during("create a directory in", &std::env::temp_dir())?;
            let scratch = plan.settings.scratch.as_deref().unwrap_or(temporary.path());
            let places = Places {
                scratch,
                failed: temporary.path().join("failed"),
                workers,
                locks: None,
                cluster: None,
            };
            let executor = Executor::new(backend, &plan.outputs, &plan.problem.inputs(), places, &self.stop)?;
            check::check(&plan, &executor, Seed::new(self.seed.unwrap_or(DEFAULT_SEED)), workers)
        })
    }

    fn execution(&self) -> Execution<'_> {
        let Self { out, task_program, seed, stop, notify, .. } = self;
        Execution { out, task_program, seed: *seed, stop, notify: &**notify }
    }

    /// The plan, and the number of workers.
    pub(crate) fn plan(&self) -> Result<(Plan, usize)> {
        self.with_workers(self.workflow.plan_in(&self.out, self.source())?)
    }

    fn plan_of(&self, workflow: &Workflow) -> Result<(Plan, usize)> {
        self.with_workers(workflow.plan(self.source())?)
    }

    fn source(&self) -> SimulatorSource {
        if self.simulator.is_some() { SimulatorSource::Caller } else { SimulatorSource::Workflow }
    }

    fn with_workers(&self, plan: Plan) -> Result<(Plan, usize)> {
        let workers = bounded("workers", self.workers.or(plan.settings.workers), limits::WORKERS)?;
        Ok((plan, workers))
    }

    /// The simulator, ready to run, and everything that its results depend on.
    pub(crate) fn prepare(&self, plan: &Plan) -> Result<(Backend, IndexMap<String, String>)> {
        let mut identity = plan.identity.clone();
        let backend = match (&self.simulator, &plan.program) {
            (Some(simulator), _) => {
                identity.insert(VERSION.to_owned(), format!("\"{}\"", simulator.version()));
                Backend::Rust(Arc::new(WithInputs {
                    simulator: simulator.clone(),
                    inputs: plan.rust_inputs.clone(),
                    batch_size: Some(simulator.batch_size()).filter(|size| *size > 1),
                }))
            }
            (None, None) => Backend::Absent,
            (None, Some(program)) => {
                let (backend, files) =
                    Backend::prepare(program.clone(), &plan.outputs, plan.versioned, &self.stop)?;
                identity.extend(files);
                backend
            }
        };
        Ok((backend, identity))
    }
}
