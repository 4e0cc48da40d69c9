//! A workflow as it is run in a folder that holds simulations already.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::identity::SelectorKey;
use super::of_folder::without_files;
use super::translation::InputLine;
use super::{Plan, SimulatorSource, Workflow};
use crate::base::error::{Error, Result};
use crate::problem::{Coordinates, Domain, RowOrder, Spacing};
use crate::store::{Archive, Manifest};

/// Those that may count on the order of an output's values.
const POSITIONAL: [&str; 6] = ["constants", "derived", "outputs", "summaries", "predictions", "observed"];

fn sorted_keys(coordinates: &Coordinates) -> Vec<&String> {
    let mut keys: Vec<&String> = coordinates.keys.iter().take(1).flat_map(|key| &key.texts).collect();
    keys.sort();
    keys
}

impl Workflow {
    /// The plan for a run in this folder. An output that is read as before keeps the coordinates that it had.
    pub(crate) fn plan_in(&self, folder: &Path, source: SimulatorSource) -> Result<Plan> {
        let has_runs = |manifest: &Manifest| manifest.budget > 0 && !manifest.is_forecast();
        let Some(manifest) =
            Manifest::read(folder)?.filter(has_runs).filter(|_| self.kept.coordinates.is_empty())
        else {
            return self.plan(source);
        };
        let archive = Archive { path: folder.to_owned(), manifest };
        let mut continuing = self.with_coordinates_of(&archive);
        let mut plan = continuing.plan(source);
        let alone = if plan.is_err() { Some(self.plan(source)?) } else { None };
        let current = alone.as_ref().or(plan.as_ref().ok()).expect("one of them is there");
        let coordinates = current.problem.coordinates();
        let is_read_as_before = |name: &str, kept: &Coordinates| {
            let [now, then] = [&current.identity, &archive.manifest.identity]
                .map(|identity| SelectorKey::of(identity, name));
            // Data without keys may be in either order, so a file of keys that was only sorted is no new study.
            let is_sorted = now.as_ref().zip(then.as_ref()).is_some_and(|(now, then)| now.is_alike(then))
                && coordinates.get(name).is_some_and(|own| sorted_keys(own) == sorted_keys(kept));
            now == then || alone.is_some() && is_sorted
        };
        let before = continuing.kept.coordinates.len();
        continuing.kept.coordinates.retain(|name, kept| is_read_as_before(name, kept));
        if continuing.kept.coordinates.len() < before {
            plan = continuing.plan(source);
        }
        let plan = plan.map_err(|error| match error {
            Error::Input { place, cause } => Error::input(
                place,
                format!(
                    "{cause}.\n  The simulations in {} were made for those. For others, select them by `key` or \
                     `interpolate`, or choose a new folder with `--out`",
                    folder.display()
                ),
            ),
            error => error,
        })?;
        // A constant that cannot be a parameter leaves the runs at its other values unused.
        Ok(continuing
            .with_varied(&archive, &plan)
            .and_then(|varied| varied.plan(source).ok())
            .unwrap_or(plan))
    }

    fn with_coordinates_of(&self, archive: &Archive) -> Self {
        let mut continuing = self.clone();
        // The run mends a folder that is damaged.
        let (Ok(run), Ok(mut kept)) = (Self::as_run(archive), Self::coordinates_of(archive)) else {
            return continuing;
        };
        let is_same = |section: &&str| {
            without_files(&self.document.tree[section]) == without_files(&run.document.tree[section])
        };
        if !POSITIONAL.iter().all(is_same) {
            // A list that was typed since may follow the new order of a file of keys, so that order must stand.
            kept.values_mut().for_each(|own| Arc::make_mut(own).order = RowOrder::Superseded);
        }
        continuing.kept.coordinates = kept;
        continuing
    }

    /// The workflow with an input for each number that `plan` holds still, and the folder's simulations varied. A constant
    /// becomes a fixed parameter for that. `None` if there is no such number.
    fn with_varied(&self, archive: &Archive, plan: &Plan) -> Option<Self> {
        let mut changed = self.clone();
        let is_still = |name: &str| plan.still_numbers(name).is_some();
        let studies = archive.with_ancestors().into_iter().chain([archive.clone()]);
        let may_have = |study: &Archive| {
            study.manifest.parameters.iter().any(|name| is_still(name.split('[').next().unwrap_or(name)))
        };
        for earlier in studies.filter(may_have).filter_map(|study| Self::study_of(&study).ok()) {
            let prior = &earlier.problem.prior;
            for column in 0..prior.width() {
                let (support, name) = (&prior.supports[column], &prior.factor_of(column).name);
                let was_varied =
                    prior.varied.contains_key(&column) || !matches!(support.domain, Domain::Levels(_));
                let Some(values) = plan.still_numbers(name).filter(|_| was_varied) else { continue };
                let was_logarithmic =
                    support.is_logarithmic || prior.varied.get(&column) == Some(&Spacing::Logarithmic);
                let is_logarithmic = was_logarithmic && values.iter().all(|value| *value > 0.0);
                let spacing = if is_logarithmic { Spacing::Logarithmic } else { Spacing::Linear };
                changed.kept.varied.entry(earlier.problem.parameters[column].clone()).or_insert(spacing);
                changed.fix_constant(name);
            }
        }
        (!changed.kept.varied.is_empty()).then_some(changed)
    }

    /// Makes a constant of this name, if there is one, the first of the parameters, where all the others can read it.
    fn fix_constant(&mut self, name: &str) {
        let tree = &mut self.document.tree;
        let removed = tree["constants"].as_object_mut().and_then(|constants| constants.shift_remove(name));
        let Some(value) = removed.filter(|value| !value.is_null()) else { return };
        if let Value::Object(parameters) = &mut tree["parameters"] {
            parameters.shift_insert(0, name.to_owned(), json!({"fixed": value}));
        }
    }

    /// The inputs, the prior and the noise of the study whose simulations a folder holds, with none of its files.
    pub(crate) fn study_of(archive: &Archive) -> Result<Plan> {
        let mut plan = Self::of_archive(archive)?.plan(SimulatorSource::Caller)?;
        plan.vocabulary.line = InputLine::of(&Self::as_run(archive)?.document.tree["simulator"]);
        plan.identity.clone_from(&archive.manifest.identity);
        Ok(plan)
    }
}
