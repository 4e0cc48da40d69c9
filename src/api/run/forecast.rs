//! Runs the real program at draws from a finished run's posterior, perhaps in another scenario.

use std::path::{Path, PathBuf};

use super::Run;
use super::forecast_runs::ForecastRuns;
use crate::api::model::Model;
use crate::base::digest;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::base::threads::on_own_threads;
use crate::problem::{Job, Joint, Patience, Simulation};
use crate::results::analysis::prediction_seed;
use crate::results::checks::ForecastSummary;
use crate::results::prediction::{self, DrawSelection, Fitted, FromRuns, Predicted};
use crate::rounds::ledger::{Intake, Runner};
use crate::store::record::v5::PREDICTED_FROM;
use crate::store::{Archive, Folder, Manifest, POSTERIOR};
use crate::workflow::{Data, Plan, Workflow};

/// Far past the ids of a run and of its diagnosis, so that no seed repeats.
const FIRST_ID: usize = 3 << 29;
/// If all of so many runs fail, the scenario is taken to be broken.
const FIRST_RUNS: usize = 8;

/// What [`Run::predict`] is to predict from, and to compare with.
#[derive(Clone, Debug)]
pub struct Forecast {
    from: PathBuf,
    runs: usize,
    held_back: Option<Data>,
    baseline: Option<PathBuf>,
}

impl Forecast {
    /// From the posterior in the folder of a finished run, or of [`Model::infer`].
    pub fn of(folder: impl Into<PathBuf>) -> Self {
        Self { from: folder.into(), runs: 1000, held_back: None, baseline: None }
    }

    /// How often the program is run; by default 1,000 times.
    #[must_use]
    pub fn runs(self, runs: usize) -> Self {
        Self { runs, ..self }
    }

    /// Observations to score it against, in columns that are named after outputs or predictions.
    #[must_use]
    pub fn held_back(self, data: Data) -> Self {
        Self { held_back: Some(data), ..self }
    }

    /// The folder of another forecast from the same posterior, to take differences from.
    #[must_use]
    pub fn baseline(self, folder: impl Into<PathBuf>) -> Self {
        Self { baseline: Some(folder.into()), ..self }
    }
}

impl Run {
    /// Runs this workflow's program at draws from another run's posterior, which stays as it is. It resumes as `execute` does.
    ///
    /// Writes predictions.csv, bands.csv, summary.json, posterior.nc and report.html to this run's folder. Row i has the
    /// same draw and seed in every scenario.
    pub fn predict(&self, forecast: &Forecast) -> Result<ForecastSummary> {
        let model = Model::open(Archive::behind(&forecast.from))?;
        if !(2..=limits::FORECAST_RUNS).contains(&forecast.runs) {
            let cause = format!(
                "expected from 2 up to the limit of {}, found {}",
                limits::FORECAST_RUNS,
                forecast.runs
            );
            return Err(Error::input("--runs", cause));
        } else if Manifest::read(&self.out)?.is_some_and(|earlier| !earlier.is_forecast()) {
            return Err(Error::folder(&self.out, "this is a run folder; choose another with `--out`"));
        } else if self.simulator.is_none() && !self.workflow.has_program() {
            return Err(Error::folder(
                &forecast.from,
                "its run has no program to predict with; give a workflow that has one with `--workflow`",
            ));
        }
        let calibration = Workflow::as_run(&model.archive)?;
        let (plan, workers) =
            self.plan_of(&self.workflow.as_scenario(&calibration, model.joint().problem))?;
        let mut held_back = self.workflow.held_back(Some(&calibration), &plan.problem)?;
        held_back.extend(
            forecast
                .held_back
                .iter()
                .map(|data| data.held_back(&calibration, &plan.problem))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten(),
        );
        if let Some(first) =
            held_back.first().filter(|_| !plan.problem.conditions.is_empty() || model.joint().is_hierarchy())
        {
            return Err(Error::input(
                &first.place,
                "trials that have conditions or groups cannot be scored; make those constants, and give the trials of one",
            ));
        }
        let seed = self.seed.unwrap_or(model.archive.manifest.seed);
        let posterior = digest::of_bytes(model.archive.bytes(POSTERIOR)?);
        forecast
            .baseline
            .iter()
            .try_for_each(|folder| check_baseline(folder, &self.out, &posterior, seed))?;

        on_own_threads(self.threads, || {
            let refused = |cause: String| Error::input("the scenario", cause);
            // The workflow of an inference still names the data of its run.
            let is_inferred = model.archive.path != forecast.from && self.workflow.observes_as(&calibration);
            let conditions =
                if is_inferred { &model.observation.conditions } else { plan.observed.conditions() };
            let trials =
                prediction::scenario_trials(&model.joint(), &plan.problem, conditions).map_err(refused)?;
            let (joint, count) = (Joint::new(&plan.problem, &trials), trials.conditions.len());
            let (all, chains) = (model.draws()?, model.archive.totals()?.chains);
            let picked = DrawSelection::in_turn(forecast.runs, all.height(), chains, count);
            let is_unchanged = |name: &str| {
                let key = format!("parameters.{name}");
                plan.identity.get(&key) == model.archive.manifest.identity.get(&key)
            };
            let draws = prediction::scenario_draws(
                &model.joint(),
                &all,
                &picked,
                &joint,
                is_unchanged,
                Seed::new(seed),
            )
            .map_err(refused)?;
            let selection = DrawSelection::in_turn(forecast.runs, forecast.runs, 1, count);

            let (backend, mut identity) = self.prepare(&plan)?;
            identity.insert(PREDICTED_FROM.to_owned(), posterior);
            let (folder, earlier) = Folder::open(&self.out)?;
            let manifest =
                Manifest { seed, budget: forecast.runs, ..self.execution().manifest(&plan, identity, None) };
            let (journal, history) = folder.begin_forecast(earlier.as_ref(), &manifest)?;
            let context = self.execution().context(&plan, &folder, &manifest);
            let executor = self.execution().executor(context, &manifest, backend, workers)?;
            let mut fresh = Runner::new(context, &executor, journal, history, forecast.runs);
            let jobs = jobs(&plan, &selection.inputs(&joint, &draws), Seed::new(seed));
            let reused = jobs.iter().filter_map(|job| fresh.result_of(job)).count();
            fresh.verify(reused < jobs.len(), Intake::quiet(&plan.problem.measurement))?;
            folder.adopt_forecast(&manifest, &plan.resolved())?;
            self.simulate(&plan, &folder, &mut fresh, &jobs)?;

            let runs: Vec<&Simulation> = jobs.iter().filter_map(|job| fresh.result_of(job)).collect();
            // A scenario's own runs need not be of what was observed.
            let (run, inputs) = (model.joint(), picked.inputs(&model.joint(), &all));
            let emulated = || Some(model.surrogate.likelihood.emulation()?.outputs_at(&inputs));
            let fitted = Fitted::new(run.problem, run.observation, &inputs, emulated);
            let FromRuns { predicted, mut warnings, notes } =
                Predicted::of_runs(&joint, selection, &runs, fitted, prediction_seed(Seed::new(seed)));
            warnings.extend(fresh.unverified());
            let outcome = ForecastRuns {
                model: &model,
                calibration: &calibration,
                plan: &plan,
                joint: &joint,
                draws: &draws,
                runs: &runs,
                predicted,
                warnings,
                notes,
            };
            Ok(ForecastSummary {
                reused,
                ..outcome.write(&self.out, forecast.baseline.as_deref(), held_back, &manifest)?
            })
        })
    }

    /// A few runs come first, so that a mistake costs no more than those.
    fn simulate(&self, plan: &Plan, folder: &Folder, fresh: &mut Runner, jobs: &[Job]) -> Result<()> {
        let count = if let Patience::Runs(runs) = plan.settings.patience { runs } else { FIRST_RUNS };
        let first = &jobs[..count.min(jobs.len())];
        fresh.run_fresh(first, jobs.len(), &plan.problem.measurement, &*self.notify)?;
        let runs: Vec<&Simulation> = first.iter().filter_map(|job| fresh.result_of(job)).collect();
        let mistake = |run: &&Simulation| match &run.failure {
            Some(failure) if run.outputs.is_empty() => Some(failure.detail.clone()),
            _ => plan.problem.mistake_in_predictions(run),
        };
        if let Some([cause, ..]) = runs.iter().map(mistake).collect::<Option<Vec<String>>>().as_deref() {
            let how = fresh.executor.backend.describe(&runs[0].job, &plan.problem.inputs());
            let printed = runs[0].failure.as_ref().map_or("", |failure| &failure.printed);
            let message = format!(
                "the first {} runs all failed, or lacked a prediction; if most are meant to, raise `simulator.patience`\n  {cause}\n{how}\n{printed}\n  any files are kept in {}",
                runs.len(),
                folder.failed().display()
            );
            fresh.journal.abandon()?;
            return Err(Error::Simulator(message));
        }
        let width = runs.iter().map(|run| run.outputs.iter().map(Vec::len).sum::<usize>()).max().unwrap_or(0);
        if width * jobs.len() > limits::FORECAST_VALUES {
            let cause =
                format!("each run gives {width} values, and the limit is {} in all", limits::FORECAST_VALUES);
            return Err(Error::input("--runs", cause));
        }
        fresh.run_fresh(jobs, jobs.len(), &plan.problem.measurement, &*self.notify)
    }
}

fn jobs(plan: &Plan, inputs: &Matrix, seed: Seed) -> Vec<Job> {
    let job = |(id, theta): (usize, &[f64])| Job {
        id,
        seed: seed.for_simulation(FIRST_ID + id),
        theta: plan.inputs_for(theta.to_vec(), id, seed),
    };
    inputs.rows().enumerate().map(job).collect()
}

fn check_baseline(folder: &Path, out: &Path, posterior: &str, seed: u64) -> Result<()> {
    let archive = Archive::open(folder.to_owned())?;
    let cause = if !archive.manifest.is_forecast() || !archive.is_finished() {
        "a baseline is the folder of a finished `simfer predict`"
    } else if archive.manifest.identity[PREDICTED_FROM] != posterior || archive.manifest.seed != seed {
        "it is of another posterior or seed, so its draws are not paired with these"
    } else if folder.canonicalize().ok() == out.canonicalize().ok() {
        "a scenario cannot be its own baseline; choose another folder with `--out`"
    } else {
        return Ok(());
    };
    Err(Error::folder(folder, cause))
}
