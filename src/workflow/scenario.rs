//! A workflow as `simfer predict` runs it, and the observations that its forecast is scored against.

use std::sync::Arc;

use serde_json::{Value, json};

use super::entry::Entry;
use super::lists::listed;
use super::lists::{from_file, is_table, table_at};
use super::selectors::PLACE;
use super::table::TableSeries;
use super::table::{Options, Table};
use super::{Data, Workflow, reading};
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::problem::{Predictand, Problem, column_names};
use crate::simulator::read::Column;
use crate::workflow::held_back::{HeldBack, Repeats};

impl Workflow {
    /// The workflow without what only a calibration reads. `problem` is the run's. Its words keep their numbers, and an
    /// output that begins where it did in `run` keeps its coordinates.
    pub(crate) fn as_scenario(&self, run: &Self, problem: &Problem) -> Self {
        let is_same = |name: &str, key: &str| {
            self.document.tree["outputs"][name][key] == run.document.tree["outputs"][name][key]
        };
        let mut scenario = self.clone();
        for output in &problem.measurement.outputs {
            if PLACE
                .iter()
                .chain(&["offset", "key", "interpolate", "times"])
                .all(|key| is_same(&output.name, key))
            {
                let mut kept = output.coordinates.clone();
                if !["rows", "until"].iter().all(|key| is_same(&output.name, key)) {
                    Arc::make_mut(&mut kept).keys.clear();
                }
                Arc::make_mut(&mut kept).shape.clear();
                scenario.kept.coordinates.insert(output.name.clone(), kept);
            }
        }
        let parameters =
            problem.prior.factors.iter().map(|factor| (&factor.name, &problem.domains[factor.columns.start]));
        let all =
            parameters.chain(problem.conditions.iter().zip(&problem.domains[problem.parameters.len()..]));
        scenario.kept.words = all
            .filter(|(_, domain)| domain.words().is_some())
            .map(|(name, domain)| (name.clone(), domain.clone()))
            .collect();
        let Some(sections) = scenario.document.tree.as_object_mut() else { return scenario };
        if sections.get("outputs").is_none_or(|named| named.as_object().is_none_or(serde_json::Map::is_empty))
        {
            sections.insert(
                "outputs".to_owned(),
                problem.measurement.output_names().into_iter().map(|name| (name, Value::Null)).collect(),
            );
        }
        let has_conditions =
            sections.get("observed").is_some_and(|observed| !observed["conditions"].is_null());
        sections.retain(|name, _| {
            !["table", "flow"].contains(&name.as_str()) && (name != "observed" || has_conditions)
        });
        sections.insert("inference".to_owned(), json!({"simulations": "100", "rounds": "1"}));
        scenario
    }

    /// What its `observed` has, apart from entries that are the same as in `run`. `problem` is the scenario's.
    pub(crate) fn held_back(&self, run: Option<&Self>, problem: &Problem) -> Result<Vec<HeldBack>> {
        let (root, before) =
            (Entry::root(&self.document), run.map_or(&Value::Null, |run| &run.document.tree["observed"]));
        let Some(observed) = root.get("observed") else { return Ok(Vec::new()) };
        let names: Vec<String> = problem.predictands().into_iter().map(|one| one.name).collect();
        if is_table(&root) {
            let sought: Vec<&str> = names.iter().map(String::as_str).collect();
            return match observed.value == before || !problem.conditions.is_empty() {
                true => Ok(Vec::new()),
                false => in_table(table_at(&observed, &[], &sought, &self.directory)?, problem),
            };
        }
        let mut held_back = Vec::new();
        for (name, entry) in
            observed.entries()?.into_iter().filter(|(name, entry)| *entry.value != before[name])
        {
            if !names.iter().any(|known| known == name) {
                let advice = suggest(name, names.iter().map(String::as_str));
                return Err(
                    entry.fail(format!("there is no output or prediction `{}`; {advice}", excerpt(name)))
                );
            }
            let series = match entry.value.is_object() {
                true => from_file(&entry, name, &problem.coordinates()[name], &self.directory)?,
                false => TableSeries::plain(&entry.place(), listed(&entry)?),
            };
            held_back.push(HeldBack::new(name, series, Repeats::IfScalar));
        }
        Ok(held_back)
    }
}

impl Data {
    /// The codes for a missing value in the `observed` of `run` hold here too.
    pub(crate) fn held_back(&self, run: &Workflow, problem: &Problem) -> Result<Vec<HeldBack>> {
        let (predictands, observed) = (problem.predictands(), Entry::root(&run.document).get("observed"));
        let entries =
            observed.iter().flat_map(|section| section.entries().unwrap_or_default()).map(|(_, entry)| entry);
        let missing = entries
            .chain(observed.clone())
            .filter_map(|entry| reading::options(&entry).ok())
            .flat_map(|options| options.missing);
        let data = self.with(Options { missing: missing.collect(), ..Options::default() });
        in_table(data.parse(&predictands.iter().map(|one| one.name.as_str()).collect::<Vec<_>>())?, problem)
    }
}

/// The columns that are named after an output or a prediction.
fn in_table(mut table: Table, problem: &Problem) -> Result<Vec<HeldBack>> {
    let (predictands, mut held_back) = (problem.predictands(), Vec::new());
    for Predictand { name, coordinates, .. } in &predictands {
        // Bare labels could be those of any list that has the same ones.
        if predictands.iter().filter(|other| other.coordinates.has_keys_of(coordinates)).count() == 1
            || table.has_keyed_columns(name)
        {
            table.label_columns(name, coordinates)?;
        }
        let Some(length) = table.length_of(name) else { continue };
        let columns: Vec<Column> = column_names(name, length).into_iter().map(Column::Named).collect();
        let repeats = if length == 1 { Repeats::IfScalar } else { Repeats::Every(length) };
        held_back.push(HeldBack::new(name, table.series(&columns, name, coordinates)?, repeats));
    }
    if held_back.is_empty() {
        let names: Vec<&str> = predictands.iter().map(|one| one.name.as_str()).collect();
        let cause = format!(
            "no column is named after an output or a prediction (`{}`); rename one, or use `--set 'observed.{}={{file: ..., column: ...}}'`",
            excerpt(&names.join("`, `")),
            excerpt(names[names.len() - 1])
        );
        return Err(Error::input(&table.name, cause));
    }
    Ok(held_back)
}
