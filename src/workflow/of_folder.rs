//! The coordinates that a run folder lends to a workflow or to its trained model.

use std::sync::Arc;

use serde_json::Value;

use super::{SimulatorSource, Workflow};
use crate::base::error::Result;
use crate::base::math::stats;
use crate::problem::{Coordinates, KeyColumn, KeyRole, NamedCoordinates, RowOrder};
use crate::store::record::v5::Details;
use crate::store::{Archive, DETAILS};

/// The tree without the names of its files.
pub fn without_files(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(key, _)| *key != "file")
            .map(|(key, value)| (key.clone(), without_files(value)))
            .collect(),
        other => other.clone(),
    }
}

impl Workflow {
    /// A folder of format 5 or earlier has them from its workflow's files, if those are as they were.
    pub(super) fn coordinates_of(archive: &Archive) -> Result<NamedCoordinates> {
        if let Some(stored) = archive.coordinates()? {
            return Ok(stored);
        } else if !archive.is_finished() {
            return Ok(NamedCoordinates::new());
        }
        let (run, observation) = (Self::as_run(archive)?, archive.observation()?);
        let source = if run.has_program() || !run.document.tree["table"].is_null() {
            SimulatorSource::Workflow
        } else {
            SimulatorSource::Caller
        };
        let of_files = |workflow: Self| {
            let plan = workflow.plan(source).ok()?;
            let is_as_then = |(key, digest): (&String, &String)| {
                !(key.starts_with("keys:") || key.starts_with("times:"))
                    || plan.identity.get(key) == Some(digest)
            };
            let read = plan
                .observed
                .resolve(&observation.output_lengths, &plan.problem.measurement)
                .ok()?
                .without_empty_trials();
            let is_same_data = read.is_absent()
                || stats::bits(read.trials.values()) == stats::bits(observation.trials.values());
            (is_same_data && archive.manifest.identity.iter().all(is_as_then))
                .then(|| plan.problem.coordinates_given(&observation))
        };
        let without_data = || run.clone().set("observed", "null")?.set("inference.rounds", "1");
        let mut all = of_files(run.clone()).or_else(|| of_files(without_data().ok()?)).unwrap_or_default();

        let timelines = archive.json::<Details>(DETAILS).map(|details| details.timelines).unwrap_or_default();
        for name in archive.manifest.outputs.iter().chain(timelines.keys()) {
            let own = Arc::make_mut(all.entry(name.clone()).or_default());
            if let Some(timeline) = timelines.get(name).filter(|_| !own.timeline.is_known()) {
                own.timeline = timeline.clone();
            }
            if own.keys.is_empty() {
                own.keys.extend(typed_keys(&run.document.tree["outputs"][name]["key"]));
            }
            if is_lost(own) && archive.manifest.identity.contains_key(&format!("keys:{name}")) {
                own.order = RowOrder::Lost;
            }
        }
        Ok(all)
    }
}

fn is_lost(own: &Coordinates) -> bool {
    own.keys.is_empty() && !own.timeline.is_known()
}

fn typed_keys(key: &Value) -> Option<KeyColumn> {
    let texts = key["values"].as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect();
    Some(KeyColumn::declared(
        KeyRole::Label,
        Vec::from_iter(key["column"].as_str().map(str::to_owned)),
        texts,
    ))
}
