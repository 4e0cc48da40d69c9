//! A workflow that has been checked, with its defaults filled in.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::document::{self, Document};
use super::entry::Entry;
use super::observed::Observed;
use super::outputs::Outputs;
use super::parameters::Names;
use super::{identity, simulator};
use crate::error::Result;
use crate::expression::Expression;
use crate::flow::Kind;
use crate::limits;
use crate::prior::Prior;
use crate::simulator::read::Output;
use crate::simulator::{Measurement, Program};

const SECTIONS: [&str; 9] = [
    "parameters",
    "constants",
    "derived",
    "simulator",
    "outputs",
    "summaries",
    "observed",
    "inference",
    "executor",
];
const FEWEST_SIMULATIONS: usize = 20;
/// By default there are this many rounds, unless they would be smaller than this.
const ROUNDS: usize = 8;
const FEWEST_IN_ROUND: usize = 100;

pub struct Plan {
    pub prior: Prior,
    /// The columns of θ.
    pub parameters: Vec<String>,
    /// Each derived value, with its columns.
    pub derived: Vec<(Expression, Vec<String>)>,
    /// Absent if the simulator is in Rust.
    pub program: Option<Program>,
    pub outputs: Vec<Output>,
    pub measurement: Measurement,
    /// The kind imposed on each piece of x.
    pub kinds: Vec<Option<Kind>>,
    pub observed: Observed,
    pub settings: Settings,
    /// What a simulation's result depends on, apart from the program's files.
    pub identity: IndexMap<String, String>,
    /// Whether `simulator.version` stands in for the digests of those files.
    pub versioned: bool,
    /// The sections that say how outputs become x, as text to compare.
    pub measuring: String,
    pub directory: PathBuf,
    /// The workflow as YAML, with its changes and defaults.
    pub resolved: String,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub simulations: usize,
    pub rounds: usize,
    pub draws: usize,
    pub members: usize,
    /// Whether P(success | θ) is part of the likelihood.
    pub failures_inform: bool,
    /// How many runs may fail before any has succeeded.
    pub patience: Option<usize>,
    pub workers: Option<usize>,
    pub scratch: Option<PathBuf>,
}

impl Plan {
    pub(super) fn new(document: &Document, directory: &Path, in_rust: bool) -> Result<Self> {
        let root = document.root();
        root.allow(&SECTIONS)?;
        let names = Names::new(&root)?;
        let section = if in_rust { root.get("simulator") } else { Some(root.require("simulator")?) };
        section.as_ref().map(|section| section.allow(&simulator::KEYS)).transpose()?;
        let external = section.as_ref().filter(|_| !in_rust);
        let (program, templates) =
            external.map(|section| simulator::program(section, &names, directory)).transpose()?.unzip();
        let Outputs { outputs, measurement, kinds } =
            Outputs::new(&root, &names, program.as_ref(), directory)?;
        let observed = Observed::new(&root.require("observed")?, &outputs, &measurement, directory)?;
        let settings = Settings::new(&root, directory)?;

        let mut tree = document.tree.clone();
        let defaults =
            [("rounds", settings.rounds), ("draws", settings.draws), ("members", settings.members)];
        defaults.into_iter().for_each(|(key, value)| tree["inference"][key] = value.to_string().into());
        let Names { prior, parameters, derived, .. } = names;
        Ok(Self {
            identity: identity::identity(&tree, &outputs, &templates.unwrap_or_default()),
            versioned: !tree["simulator"]["version"].is_null(),
            measuring: ["constants", "derived", "outputs", "summaries"]
                .map(|section| tree[section].to_string())
                .concat(),
            resolved: document::to_yaml(&tree),
            directory: directory.to_owned(),
            prior,
            parameters,
            derived,
            program,
            outputs,
            measurement,
            kinds,
            observed,
            settings,
        })
    }

    /// The parameters that reach neither the program nor the noise.
    pub fn unused_parameters(&self) -> Vec<&str> {
        let noises =
            || self.measurement.noises.iter().flat_map(|(_, noise)| noise).flat_map(|noise| noise.settings());
        let used = |column: usize| {
            self.program.as_ref().is_none_or(|program| program.receives_parameter(column))
                || noises().any(|setting| setting.uses_parameter(column))
        };
        self.parameters
            .iter()
            .enumerate()
            .filter(|(column, _)| !used(*column))
            .map(|(_, name)| name.as_str())
            .collect()
    }
}

impl Settings {
    fn new(root: &Entry, directory: &Path) -> Result<Self> {
        let missing =
            || root.fail("`inference` is missing; give the budget, as in `inference: {simulations: 2000}`");
        let inference = root.get("inference").ok_or_else(missing)?;
        inference.allow(&["simulations", "rounds", "draws", "members", "failures"])?;
        let simulations =
            inference.require("simulations")?.count(FEWEST_SIMULATIONS..=limits::SIMULATIONS)?;
        let count = |key, range| inference.optional(key, |entry| entry.count(range));
        let failures = inference
            .optional("failures", |entry| entry.choice(&[("informative", true), ("accidental", false)]))?;
        let workers = |executor: &Entry| {
            if executor.value.is_string() {
                return executor.choice(&[("local", None)]);
            }
            let local = executor.allow(&["local"])?.get("local");
            let workers = local.map(|local| {
                local.allow(&["workers"])?.optional("workers", |count| count.count(1..=limits::WORKERS))
            });
            Ok(workers.transpose()?.flatten())
        };
        let of_simulator = |key: &str| root.get("simulator").and_then(|section| section.get(key));
        Ok(Self {
            simulations,
            rounds: count("rounds", 1..=limits::ROUNDS.min(simulations / 10))?
                .unwrap_or((simulations / FEWEST_IN_ROUND).clamp(1, ROUNDS)),
            draws: count("draws", 100..=limits::DRAWS)?.unwrap_or(10_000),
            members: count("members", 1..=limits::MEMBERS)?.unwrap_or(match simulations {
                // Averaging matters most where each member has little to learn from.
                ..=2000 => 8,
                2001..10_000 => 6,
                _ => 4,
            }),
            failures_inform: failures.unwrap_or(true),
            patience: of_simulator("patience")
                .map(|entry| entry.count(1..=limits::SIMULATIONS))
                .transpose()?,
            workers: root.optional("executor", workers)?.flatten(),
            scratch: of_simulator("scratch")
                .map(|entry| entry.text().map(|path| directory.join(path)))
                .transpose()?,
        })
    }
}
