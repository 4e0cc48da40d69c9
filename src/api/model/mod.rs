//! A finished run's likelihood, put to further use with no simulator.

mod analyse;
mod bound;
mod explain;
mod generate;
mod infer;
mod publish;
mod reread;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use bound::{LogLikelihood, ValuesAndGradients};
pub use generate::At;
pub use infer::Labelled;

use crate::base::error::{Error, Result};
use crate::base::event::{Event, Stop};
use crate::base::math::matrix::Matrix;
use crate::base::threads::on_own_threads;
use crate::base::warning::Warning;
use crate::likelihood::Surrogate;
use crate::problem::{
    Condenser, Domain, Joint, Law, Measurement, Observation, Problem, Simulation, ValueName,
};
use crate::results::checks::support::SimulatedLevels;
use crate::store::Archive;
use crate::store::Keep;
use crate::workflow::{Plan, SimulatorSource, Workflow, is_reading_key};

/// The [coordinates](Model::axes_of) of one list. Each field is empty if it has no such thing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Axes {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What its labels or times are called.
    pub heading: String,
    /// One for each value.
    pub labels: Vec<String>,
    /// One for each value: a number, or a date as in ISO 8601.
    pub times: Vec<String>,
}

/// The likelihood that a run has learnt: a generative model p(x | θ), and a tool for further inference.
///
/// It needs the run folder alone, and never calls the simulator.
#[derive(Clone)]
pub struct Model {
    pub(crate) archive: Archive,
    pub(crate) surrogate: Arc<Surrogate>,
    /// The run's own.
    pub(crate) observation: Observation,
    trained_for: Problem,
    effective_inputs: Vec<usize>,
    /// The journal's, once they have been read.
    simulations: Arc<OnceLock<Vec<Simulation>>>,
    levels: Arc<OnceLock<SimulatedLevels>>,
    /// The run's workflow and its plan, with the changes made since.
    workflow: Workflow,
    plan: Arc<Plan>,
    /// The run's whole workflow, whose `observed` says how new data are read.
    reading: Workflow,
    has_new_prior: bool,
    /// The keys and values that have been set, but for those by which data are read.
    changes: Vec<(String, String)>,
    /// For each posterior that it gives.
    notes: Vec<Warning>,
    seed: u64,
    threads: Option<usize>,
    stop: Stop,
    notify: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Model {
    /// Opens the folder of a finished run.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self> {
        let archive = Archive::open(folder.into())?;
        let record = archive.last_model()?.surrogate;
        let workflow = Workflow::of_archive(&archive)?;
        let plan = workflow.plan(SimulatorSource::Caller)?;
        Ok(Self {
            observation: archive.observation()?,
            surrogate: Arc::new(Surrogate::from_record(record, &plan.problem)),
            trained_for: plan.problem.clone(),
            effective_inputs: plan.effective_inputs(&[]),
            simulations: Arc::default(),
            levels: Arc::default(),
            plan: Arc::new(plan),
            seed: archive.manifest.seed,
            reading: Workflow::as_run(&archive)?,
            archive,
            workflow,
            has_new_prior: false,
            changes: Vec::new(),
            notes: Vec::new(),
            threads: None,
            stop: Stop::new(),
            notify: Arc::new(drop),
        })
    }

    /// Changes a prior, the constraints, a derived value, `outliers` or `inference.draws`, as [`Workflow::set`] does, or how `observed`
    /// reads new data, or an emulator's error bars.
    pub fn set(mut self, key: &str, value: &str) -> Result<Self> {
        let fail = |cause: String| Error::input(format!("--set {}", crate::base::error::excerpt(key)), cause);
        let section = key.trim().split('.').next().unwrap_or_default();
        if section == "observed" && key.split('.').any(is_reading_key) {
            return Ok(Self { reading: self.reading.clone().set_reading(key, value)?, ..self });
        }
        self.changes.push((key.to_owned(), value.to_owned()));
        if let ["outputs", _, "noise", _, "sd" | "sigma" | "scale" | "n"] =
            key.trim().split('.').collect::<Vec<_>>()[..]
        {
            let model =
                self.with_noise_of(self.workflow.clone().set(key, value)?, &format!("--set {key}"))?;
            return Ok(Self { reading: self.reading.set(key, "1")?, ..model });
        } else if section == "outliers" {
            return self.with_noise_of(self.workflow.clone().set(key, value)?, &format!("--set {key}"));
        } else if !["parameters", "constraints", "derived"].contains(&section)
            && key.trim() != "inference.draws"
        {
            return Err(fail("only `parameters`, `constraints`, `derived`, `outliers`, `inference.draws`, error bars and the keys by which `observed` reads new data can change without training; use `simfer run`".to_owned()));
        }
        let workflow = self.workflow.clone().set(key, value)?;
        let plan = workflow.plan(SimulatorSource::Caller)?;
        if plan.problem.parameters != self.plan.problem.parameters {
            return Err(fail(format!(
                "the model's parameters are `{}`, in that order",
                self.plan.problem.parameters.join("`, `")
            )));
        }
        self.check_prior(&plan.problem).map_err(fail)?;
        let has_new_prior = self.has_new_prior || ["parameters", "constraints"].contains(&section);
        Ok(Self { workflow, plan: Arc::new(plan), has_new_prior, ..self })
    }

    /// The model under another workflow, whose error bars or coordinates may differ. `place` is where those came from.
    fn with_noise_of(&self, workflow: Workflow, place: &str) -> Result<Self> {
        let plan = workflow.plan(SimulatorSource::Caller)?;
        let mut model = Self { workflow, ..self.clone() };
        if self.surrogate.likelihood.profile().has_exact_noise {
            let problem =
                Problem { measurement: plan.problem.measurement.clone(), ..self.trained_for.clone() };
            model.surrogate =
                Arc::new(Surrogate::from_record(self.archive.last_model()?.surrogate, &problem));
        } else if plan.lists_digest() != self.plan.lists_digest()
            || !model.workflow.has_noise_of(&self.workflow)
        {
            return Err(Error::input(
                place,
                "its error bars differ from those that the model has learnt with; point the workflow at them, and use `simfer run`, which reuses every simulation",
            ));
        }
        Ok(Self { plan: Arc::new(plan), ..model })
    }

    /// The run's own, with its observation's lengths, gaps and limits.
    fn trained_measurement(&self) -> Measurement {
        let mut measurement = self.trained_for.measurement.clone();
        self.observation.impose_on(&mut measurement);
        measurement
    }

    /// Whether the likelihood knows every value that another prior can give. The error says what it does not.
    fn check_prior(&self, new: &Problem) -> std::result::Result<(), String> {
        let old = &self.trained_for;
        for (column, name) in
            old.parameters.iter().enumerate().filter(|(column, _)| !old.prior.is_population[*column])
        {
            let is_known = match (&old.domains[column], &new.domains[column]) {
                (Domain::Levels(old), Domain::Levels(new)) => {
                    new.typed.iter().zip(&new.values).all(|(word, value)| old.value_of(word) == Some(*value))
                }
                (Domain::Levels(_), _) => false,
                (Domain::Whole, Domain::Real | Domain::Periodic(_)) => false,
                (Domain::Whole, Domain::Levels(new))
                    if new.values.iter().any(|value| value.fract() != 0.0) =>
                {
                    false
                }
                (_, new) => new.words().is_none(),
            };
            let is_share = |problem: &Problem| matches!(problem.prior.factor_of(column).law, Law::Dirichlet);
            if is_share(old) && !is_share(new) {
                return Err(format!(
                    "the model knows `{name}` only among shares that sum to 1, so its prior must be `dirichlet`"
                ));
            } else if !is_known {
                return Err(format!(
                    "the model knows `{name}` only at the values of its {} prior; to rule out a category, give it a probability of 0",
                    old.domains[column].name()
                ));
            } else if new.prior.is_population[column] {
                return Err(format!(
                    "the model's likelihood depends on `{name}`, so it cannot belong to a population"
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn joint(&self) -> Joint<'_> {
        Joint::new(&self.trained_for, &self.observation)
    }

    fn simulations(&self, measurement: &Measurement) -> Result<&[Simulation]> {
        if let Some(known) = self.simulations.get() {
            return Ok(known);
        }
        let condenser = Condenser::new(&self.trained_for, measurement);
        let read = self.archive.history(Keep::Condensed(&condenser))?.simulations.into_values().collect();
        Ok(self.simulations.get_or_init(|| read))
    }

    /// The run's own posterior.
    pub(crate) fn draws(&self) -> Result<Matrix> {
        let joint = self.joint();
        self.archive.draws(
            &joint.quantities().into_iter().take(joint.width()).map(|one| one.domain).collect::<Vec<_>>(),
        )
    }

    /// The root of all randomness; by default the run's own.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Threads to work on; by default one for each core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// A handle by which another thread can stop an inference.
    #[must_use]
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Reports the progress of an inference, from any of its threads.
    #[must_use]
    pub fn on_event(self, notify: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { notify: Arc::new(notify), ..self }
    }

    /// The names of the parameters, then of any conditions.
    pub fn inputs(&self) -> Vec<String> {
        self.plan.problem.inputs()
    }

    /// The number that stands for a word of a categorical parameter or a text condition: its position, from 1.
    pub fn position_of(&self, input: &str, word: &str) -> Option<f64> {
        let column = self.inputs().iter().position(|name| name == input)?;
        self.plan.problem.domains[column].words()?.value_of(word)
    }

    /// The names of the columns of x, after noise and the workflow's summaries.
    pub fn outputs(&self) -> Vec<String> {
        self.value_names().into_iter().map(|value| value.name).collect()
    }

    /// The label of each of [`Model::outputs`], such as the name of its well. It is empty for a value that has none.
    pub fn labels(&self) -> Vec<String> {
        let measurement = &self.plan.problem.measurement;
        let observables = measurement.observables.iter().zip(&self.observation.lengths);
        observables.flat_map(|(one, length)| measurement.coordinates_of(one).labels(*length)).collect()
    }

    /// The length of each axis of an output that has a `shape`.
    pub fn shape_of(&self, output: &str) -> Option<&[usize]> {
        let output = self.plan.problem.measurement.outputs.iter().find(|own| own.name == output)?;
        Some(&output.coordinates.shape[..]).filter(|shape| !shape.is_empty())
    }

    /// What the values of an output or a prediction stand for, if it has this many.
    pub fn axes_of(&self, name: &str, length: usize) -> Axes {
        let own = self.plan.problem.coordinates_of(name, length);
        let (timeline, labels) = (&own.timeline, own.labels(length));
        let time = |position: usize| timeline.text(timeline.times[position / timeline.width()]);
        Axes {
            heading: own.keys.first().and_then(|key| key.heading()).unwrap_or_default().to_owned(),
            times: (0..length).filter(|_| timeline.is_known() && length > 1).map(time).collect(),
            labels: if labels.iter().all(String::is_empty) { Vec::new() } else { labels },
            shape: if own.catalogue.is_some() { Vec::new() } else { own.shape },
        }
    }

    fn value_names(&self) -> Vec<ValueName> {
        self.observation.value_names(&self.plan.problem.measurement)
    }

    pub(crate) fn lists_digest(&self) -> String {
        self.plan.lists_digest()
    }

    fn in_pool<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_own_threads(self.threads, work)
    }
}
