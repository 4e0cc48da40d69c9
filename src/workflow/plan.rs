//! A workflow that has been checked, with its defaults filled in.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::coordinates::CoordinateReader;
use super::document::{self, Document};
use super::entry::Entry;
use super::kept::Kept;
use super::lists::{ListReader, Lists};
use super::observed::Observed;
use super::outputs::Outputs;
use super::parameters::Names;
use super::predictions::Predictions;
use super::settings::Settings;
use super::translation::{InputLine, Vocabulary};
use super::{identity, imported, rounding, simulator};
use crate::base::digest;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::problem::expression::Expression;
use crate::problem::{Job, Joint, Problem, Simulation, Spacing};
use crate::simulator::Program;
use crate::simulator::read::Output;
use crate::store::record::{FORMAT, v1};

const SECTIONS: [&str; 14] = [
    "parameters",
    "constraints",
    "constants",
    "derived",
    "simulator",
    "table",
    "outputs",
    "summaries",
    "predictions",
    "observed",
    "outliers",
    "flow",
    "inference",
    "executor",
];

pub struct Plan {
    pub problem: Problem,
    /// Absent if the simulator is in Rust, or there is none.
    pub program: Option<Program>,
    /// What a simulator in Rust is given.
    pub rust_inputs: Vec<Expression>,
    /// The rows of `table`.
    pub imported: Vec<Simulation>,
    /// The outputs, followed by the predictions that are read.
    pub outputs: Vec<Output>,
    pub observed: Observed,
    /// Those of the observed trials, sorted, so that the order of the rows changes no simulation.
    conditions: Vec<Vec<f64>>,
    pub settings: Settings,
    /// What a simulation's result depends on, apart from the program's files.
    pub identity: IndexMap<String, String>,
    pub(super) vocabulary: Vocabulary,
    /// Whether `simulator.version` stands in for the digests of those files.
    pub versioned: bool,
    /// The sections that say how outputs become x, as text to compare.
    pub measuring: String,
    /// What those sections read from files.
    pub lists: Lists,
    /// What was read from each table, in words.
    pub accounts: Vec<String>,
    pub directory: PathBuf,
    /// The workflow, with its changes and defaults.
    resolved: Value,
    /// The resolved workflow without `executor`, which changes no result, and `concurrency`, which a folder records apart.
    deciding: String,
}

/// Where the simulator comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SimulatorSource {
    Workflow,
    /// The caller brings it in Rust, or needs none.
    Caller,
}

impl Plan {
    pub(super) fn new(
        document: &Document,
        directory: &Path,
        kept: &Kept,
        source: SimulatorSource,
    ) -> Result<Self> {
        let in_rust = source == SimulatorSource::Caller;
        let document = &document.unread();
        let root = Entry::root(document);
        root.allow(&SECTIONS)?;
        let files = ListReader { directory, kept: &kept.lists, lists: kept.lists.clone().into() };
        let names = Names::new(&root, &files, kept)?;
        let section = if in_rust || root.get("table").is_some() {
            root.get("simulator")
        } else {
            Some(root.require("simulator")?)
        };
        section.as_ref().map(|section| section.allow(&simulator::KEYS)).transpose()?;
        let external = section.as_ref().filter(|_| !in_rust);
        let (mut program, templates) =
            external.map(|section| simulator::program(section, &names, directory)).transpose()?.unzip();
        let reader = CoordinateReader {
            root: &root,
            names: &names,
            directory,
            kept: &kept.coordinates,
            is_of_model: kept.is_of_model,
        };
        let Outputs { mut outputs, measurement } = Outputs::new(&reader, program.as_ref(), &files)?;
        let observed = Observed::new(&root, &outputs, &names, &measurement, &kept.words, directory)?;
        let predictions = Predictions::new(&reader, &outputs, &measurement, program.as_ref(), &files)?;
        outputs.extend(predictions.readers);
        let rust_inputs = simulator::rust_inputs(section.as_ref().filter(|_| in_rust), &names)?;
        let Names { prior, parameters, conditions, derived, scope, verbatim, .. } = names;
        let templates = templates.unwrap_or_default();
        let line = InputLine::of(&section.as_ref().map_or(Value::Null, |section| section.value.clone()));
        let placeholders: IndexSet<String> = templates.iter().flat_map(|one| one.words.clone()).collect();
        let vocabulary = Vocabulary { scope, verbatim, placeholders: Vec::from_iter(placeholders), line };
        let of_conditions =
            if let Observed::Table(trials) = &observed { &trials.domains } else { &kept.domains };
        let domains =
            prior.supports.iter().map(|support| &support.domain).chain(of_conditions).cloned().collect();
        let problem = Problem {
            prior,
            parameters,
            conditions,
            domains,
            derived,
            measurement,
            predictions: predictions.all,
        };
        if let Observed::Table(trials) = &observed {
            Joint::new(&problem, &trials.outline())
                .check()
                .map_err(|cause| Error::input(&trials.table.name, cause))?;
        }
        if let Some((program, section)) = program.as_mut().zip(external) {
            program.set_inputs(&problem.domains);
            let theta =
                [problem.prior.typical(), observed.conditions().first().map_or(&[], Vec::as_slice)].concat();
            let job = Job { id: 0, seed: 1, theta };
            let written = program
                .render(&job)
                .and(program.request(&job))
                .and_then(|_| rounding::check(program, &problem));
            written.map_err(|cause| section.fail(cause))?;
        }
        let imported = root
            .optional("table", |table| {
                imported::simulations(
                    table,
                    &problem,
                    &outputs,
                    &observed,
                    Settings::failures(&root)?,
                    directory,
                )
            })?
            .unwrap_or_default();
        let mut settings = Settings::new(&root, in_rust || program.is_some(), imported.len(), directory)?;
        if in_rust && settings.slurm.is_some() {
            return Err(root
                .require("executor")?
                .fail("a simulator in Rust runs in this process; for Slurm, make it a program"));
        }
        if matches!(observed, Observed::Absent) {
            if settings.flow_rounds() > 1 {
                return Err(root
                    .fail("`observed` is missing; to train a model without it, set `inference.rounds: 1`"));
            }
            settings.rounds = Some(1);
        }
        if let Err(cause) = settings.forms.check(&problem.measurement) {
            return Err(root.require("inference")?.require("likelihood")?.fail(cause));
        }

        let mut tree = document.tree.clone();
        // The default for `rounds` depends on how the run goes.
        let defaults = settings
            .rounds
            .map(|rounds| ("rounds", rounds))
            .into_iter()
            .chain([("draws", settings.draws), ("members", settings.members)]);
        defaults.for_each(|(key, value)| tree["inference"][key] = value.to_string().into());
        let mut deciding = tree.clone();
        deciding.as_object_mut().map(|sections| sections.shift_remove("executor"));
        deciding["inference"].as_object_mut().map(|keys| keys.shift_remove("concurrency"));
        let lists = files.lists.into_inner();
        let mut conditions = observed.conditions().to_vec();
        conditions.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        Ok(Self {
            conditions,
            identity: identity::identity(&tree, &lists, &problem, &outputs, &templates),
            vocabulary,
            versioned: !tree["simulator"]["version"].is_null(),
            measuring: document.measuring(),
            deciding: document::to_yaml(&deciding),
            accounts: document.accounts(),
            directory: directory.to_owned(),
            resolved: tree,
            problem,
            rust_inputs,
            imported,
            lists,
            program,
            outputs,
            observed,
            settings,
        })
    }

    /// The workflow as YAML, with its changes and defaults.
    pub fn resolved(&self) -> String {
        let mut tree = self.resolved.clone();
        self.settings
            .concurrency
            .inspect(|count| tree["inference"]["concurrency"] = count.to_string().into());
        document::to_yaml(&tree)
    }

    /// The fixed parameters that the folder's earlier simulations varied.
    pub fn varied(&self) -> IndexMap<String, Spacing> {
        let Problem { prior, parameters, .. } = &self.problem;
        prior.varied.iter().map(|(column, spacing)| (parameters[*column].clone(), *spacing)).collect()
    }

    /// Whether the likelihood is an emulator if the simulator turns out to be deterministic.
    pub fn may_emulate(&self) -> bool {
        self.settings.forms.may_emulate(&self.problem.measurement)
    }

    /// A digest of all that the posterior depends on, apart from the simulations.
    pub fn digest(&self) -> String {
        let table: Vec<v1::Simulation> = self.imported.iter().map(Into::into).collect();
        let inputs = (
            env!("CARGO_PKG_VERSION"),
            FORMAT,
            &self.deciding,
            self.observed.contents(),
            self.lists_digest(),
            table,
        );
        digest::of_value(&inputs)
    }

    pub fn lists_digest(&self) -> String {
        let lists: Vec<&[f64]> = self.lists.values().map(Matrix::values).collect();
        digest::of_bytes(bytemuck::cast_slice(&lists.concat()))
    }

    /// The inputs of simulation `id`, as the simulator will read them, so that those recorded are those that were used.
    pub fn inputs_for(&self, theta: Vec<f64>, id: usize, seed: Seed) -> Vec<f64> {
        let inputs = self.with_conditions(theta, id, seed);
        match &self.program {
            Some(program) => {
                rounding::as_written(program, &self.problem.prior, &inputs, seed.child("rounding", id))
            }
            None => inputs,
        }
    }

    /// Adds the conditions of one of the observed trials to θ, unless it has some.
    pub fn with_conditions(&self, mut theta: Vec<f64>, id: usize, seed: Seed) -> Vec<f64> {
        if theta.len() == self.problem.parameters.len() {
            theta.extend(
                self.conditions.choose(&mut seed.child("conditions", id).rng()).into_iter().flatten(),
            );
        }
        theta
    }

    /// Whether the simulator is given this input.
    pub fn passes_on(&self, column: usize) -> bool {
        match &self.program {
            Some(program) => program.receives_parameter(column),
            None => self.rust_inputs.iter().any(|input| input.uses_parameter(column)),
        }
    }

    /// The inputs that vary and reach the simulator, apart from those that it is known to ignore.
    pub fn effective_inputs(&self, ignored: &[usize]) -> Vec<usize> {
        let Problem { prior, domains, .. } = &self.problem;
        let is_varied = |column: &usize| {
            prior.varied.contains_key(column) || !prior.has_default(*column) && !domains[*column].is_fixed()
        };
        let mut varying = (0..domains.len()).filter(is_varied);
        let mut inputs: Vec<usize> =
            varying.clone().filter(|column| self.passes_on(*column) && !ignored.contains(column)).collect();
        if inputs.is_empty() {
            // The outputs are then constant, as a function of any.
            inputs.extend(varying.next());
        }
        inputs
    }

    /// The free parameters that reach neither the program nor the noise, nor bear on any other.
    pub fn unused_parameters(&self) -> Vec<&str> {
        let Problem { prior, measurement, .. } = &self.problem;
        let used = |column: usize| {
            self.passes_on(column)
                || measurement.noise_uses(column)
                || prior.has_default(column)
                || !prior.stands_alone(column)
        };
        self.problem
            .parameters
            .iter()
            .enumerate()
            .filter(|(column, _)| !used(*column))
            .map(|(_, name)| name.as_str())
            .collect()
    }
}
