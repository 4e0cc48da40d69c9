//! A workflow that has been checked, with its defaults filled in.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::document::{self, Document};
use super::entry::Entry;
use super::executor::executor;
use super::observed::Observed;
use super::outputs::Outputs;
use super::parameters::Names;
use super::{identity, imported, simulator};
use crate::error::Result;
use crate::executor::slurm::Slurm;
use crate::expression::{Expression, Inputs};
use crate::flow::{Architecture, Kind, Map, Mask};
use crate::limits;
use crate::prior::Prior;
use crate::simulator::read::Output;
use crate::simulator::{Job, Measurement, Program, Simulation, digest};

const SECTIONS: [&str; 11] = [
    "parameters",
    "constants",
    "derived",
    "simulator",
    "table",
    "outputs",
    "summaries",
    "observed",
    "flow",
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
    /// Known values that differ between trials. They follow θ in a job.
    pub conditions: Vec<String>,
    /// Each derived value, with its columns.
    pub derived: Vec<(Expression, Vec<String>)>,
    /// Absent if the simulator is in Rust, or there is none.
    pub program: Option<Program>,
    /// The rows of `table`.
    pub imported: Vec<Simulation>,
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
    /// 0 if there is no simulator.
    pub simulations: usize,
    pub rounds: usize,
    pub draws: usize,
    pub members: usize,
    /// A stacked flow to use in place of the default.
    pub architecture: Option<Architecture>,
    /// Whether P(success | θ) is part of the likelihood.
    pub failures_inform: bool,
    /// How many runs may fail before any has succeeded.
    pub patience: Option<usize>,
    pub workers: Option<usize>,
    pub slurm: Option<Slurm>,
    pub scratch: Option<PathBuf>,
}

impl Plan {
    pub(super) fn new(document: &Document, directory: &Path, in_rust: bool) -> Result<Self> {
        let root = document.root();
        root.allow(&SECTIONS)?;
        let names = Names::new(&root)?;
        let section = if in_rust || root.get("table").is_some() {
            root.get("simulator")
        } else {
            Some(root.require("simulator")?)
        };
        section.as_ref().map(|section| section.allow(&simulator::KEYS)).transpose()?;
        let external = section.as_ref().filter(|_| !in_rust);
        let (program, templates) =
            external.map(|section| simulator::program(section, &names, directory)).transpose()?.unzip();
        let Outputs { outputs, measurement, kinds } =
            Outputs::new(&root, &names, program.as_ref(), directory)?;
        let observed = Observed::new(&root, &outputs, &names.conditions, &measurement, directory)?;
        if let Some((program, section)) = program.as_ref().zip(external) {
            let theta =
                [names.prior.median(), observed.conditions().first().cloned().unwrap_or_default()].concat();
            program.render(&Job { id: 0, seed: 1, theta }).map_err(|cause| section.fail(cause))?;
            check_formats(program, &names).map_err(|cause| section.fail(cause))?;
        }
        let imported = root
            .optional("table", |table| imported::simulations(table, &names, &outputs, &observed, directory))?
            .unwrap_or_default();
        let settings = Settings::new(&root, in_rust || program.is_some(), imported.len(), directory)?;
        if in_rust && settings.slurm.is_some() {
            return Err(root
                .require("executor")?
                .fail("a simulator in Rust runs in this process; for Slurm, make it a program"));
        }
        if matches!(observed, Observed::Absent) && settings.rounds > 1 {
            return Err(
                root.fail("`observed` is missing; to train a model without it, set `inference.rounds: 1`")
            );
        }

        let mut tree = document.tree.clone();
        let defaults =
            [("rounds", settings.rounds), ("draws", settings.draws), ("members", settings.members)];
        defaults.into_iter().for_each(|(key, value)| tree["inference"][key] = value.to_string().into());
        let Names { prior, parameters, conditions, derived, .. } = names;
        Ok(Self {
            identity: identity::identity(&tree, &conditions, &outputs, &templates.unwrap_or_default()),
            versioned: !tree["simulator"]["version"].is_null(),
            measuring: document.measuring(),
            resolved: document::to_yaml(&tree),
            directory: directory.to_owned(),
            prior,
            parameters,
            conditions,
            derived,
            imported,
            program,
            outputs,
            measurement,
            kinds,
            observed,
            settings,
        })
    }

    /// A digest of all that the posterior depends on, apart from the simulations.
    pub fn digest(&self) -> String {
        let inputs = (env!("CARGO_PKG_VERSION"), &self.resolved, self.observed.contents(), &self.imported);
        digest(&postcard::to_stdvec(&inputs).unwrap_or_default()[..]).unwrap_or_default()
    }

    /// The columns of a job's θ: the parameters, then the conditions.
    pub fn inputs(&self) -> Vec<String> {
        [&self.parameters[..], &self.conditions].concat()
    }

    /// The columns of the posterior: the parameters, then the derived values.
    pub fn quantities(&self) -> Vec<String> {
        self.parameters.iter().chain(self.derived.iter().flat_map(|(_, columns)| columns)).cloned().collect()
    }

    /// θ, followed by its derived values.
    pub fn with_derived(&self, mut row: Vec<f64>) -> Vec<f64> {
        for (expression, columns) in &self.derived {
            let values = expression.evaluate(Inputs { theta: &row, ..Inputs::default() });
            row.extend(
                values
                    .ok()
                    .filter(|values| values.len() == columns.len())
                    .unwrap_or_else(|| vec![f64::NAN; columns.len()]),
            );
        }
        row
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
    /// `imported` counts the rows of `table`.
    fn new(root: &Entry, has_simulator: bool, imported: usize, directory: &Path) -> Result<Self> {
        let inference = root.get("inference");
        inference
            .as_ref()
            .map(|section| section.allow(&["simulations", "rounds", "draws", "members", "failures"]))
            .transpose()?;
        let setting = |key: &str| inference.as_ref().and_then(|section| section.get(key));
        let count = |key, range| setting(key).map(|entry| entry.count(range)).transpose();
        let missing = "the budget is missing; give it as in `inference: {simulations: 2000}`";
        let simulations = match (has_simulator, setting("simulations")) {
            (true, Some(budget)) => budget.count(FEWEST_SIMULATIONS..=limits::SIMULATIONS)?,
            (true, None) => return Err(inference.as_ref().unwrap_or(root).fail(missing)),
            (false, Some(budget)) => {
                return Err(budget.fail("there is no `simulator` to make them; the whole `table` is used"));
            }
            (false, None) => 0,
        };
        let failures = setting("failures")
            .map(|entry| entry.choice(&[("informative", true), ("accidental", false)]))
            .transpose()?;
        let (workers, slurm) = root.optional("executor", executor)?.unwrap_or_default();
        let of_simulator = |key: &str| root.get("simulator").and_then(|section| section.get(key));
        Ok(Self {
            simulations,
            rounds: count("rounds", 1..=(simulations / 10).clamp(1, limits::ROUNDS))?
                .unwrap_or((simulations / FEWEST_IN_ROUND).clamp(1, ROUNDS)),
            draws: count("draws", 100..=limits::DRAWS)?.unwrap_or(10_000),
            members: count("members", 1..=limits::MEMBERS)?.unwrap_or(match simulations + imported {
                // Averaging matters most where each member has little to learn from.
                ..=2000 => 8,
                2001..10_000 => 6,
                _ => 4,
            }),
            architecture: root.optional("flow", architecture)?.flatten(),
            failures_inform: failures.unwrap_or(true),
            patience: of_simulator("patience")
                .map(|entry| entry.count(1..=limits::SIMULATIONS))
                .transpose()?,
            workers,
            slurm,
            scratch: of_simulator("scratch")
                .map(|entry| entry.text().map(|path| directory.join(path)))
                .transpose()?,
        })
    }
}

/// A value that rounds to outside its prior is moved towards the median, so that one at least must stay inside.
fn check_formats(program: &Program, names: &Names) -> Result<(), String> {
    for (column, marginal) in names.prior.marginals().iter().enumerate() {
        let median = marginal.quantile(0.5);
        let written = program.as_written(column, median);
        if written != median && !marginal.contains(written) {
            return Err(format!(
                "the format of `{}` writes its prior's median, {}, as {written}, which the prior rules out; give it more digits",
                names.parameters[column],
                crate::stats::rounded(median, 3)
            ));
        }
    }
    Ok(())
}

/// A family's name, or a map of `family` and changes to it.
fn architecture(entry: &Entry) -> Result<Option<Architecture>> {
    use {Map::*, Mask::*};
    let families = [
        ("default", None),
        ("maf", Some((Autoregressive, Affine))),
        ("realnvp", Some((Coupling, Affine))),
        ("nsf", Some((Coupling, Spline))),
    ];
    let chosen = match entry.value.is_object() {
        true => entry
            .allow(&["family", "layer", "map", "layers", "width"])?
            .optional("family", |name| name.choice(&families))?
            .unwrap_or(families[1].1),
        false => entry.choice(&families)?,
    };
    let Some((mask, map)) = chosen else {
        return if entry.value.is_object() { entry.allow(&["family"]).map(|_| None) } else { Ok(None) };
    };
    Ok(Some(Architecture {
        mask: entry
            .optional("layer", |layer| {
                layer.choice(&[("autoregressive", Autoregressive), ("coupling", Coupling)])
            })?
            .unwrap_or(mask),
        map: entry
            .optional("map", |map| map.choice(&[("affine", Affine), ("spline", Spline)]))?
            .unwrap_or(map),
        layers: entry.optional("layers", |layers| layers.count(1..=32))?.unwrap_or(4),
        width: entry.optional("width", |width| width.count(4..=1024))?.unwrap_or(48),
    }))
}
