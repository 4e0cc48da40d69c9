//! A finished run's workflow, with its selectors at the keys or times of new data.

use std::path::Path;

use serde_json::{Value, json};

use super::identity::SelectorKey;
use super::{Data, Plan, Workflow, reading};
use crate::problem::Problem;
use crate::store::Manifest;

/// The sections in which a file of data may be named again, for its keys, times, places or error bars.
const BESIDE_DATA: [&str; 3] = ["outputs", "constants", "observed"];
/// The headings that an output's keys have been seen under are tried up to this many.
const MOST_HEADINGS: usize = 4;

fn replace_file(value: &mut Value, old: &Value, new: &Value) {
    match value {
        Value::Object(map) => {
            map.values_mut().for_each(|inner| replace_file(inner, old, new));
            map.get_mut("file").filter(|file| *file == old).into_iter().for_each(|file| *file = new.clone());
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_file(item, old, new)),
        _ => {}
    }
}

impl Workflow {
    /// The workflows to try, which differ in the heading under which they seek the keys. There is none unless the data are a
    /// file, and the run selects by `key` or `interpolate`. They make no new simulation, since the folder has `runs` of them.
    pub(crate) fn at_keys_of(
        &self,
        data: &Data,
        problem: &Problem,
        runs: impl FnOnce() -> usize,
    ) -> Vec<Self> {
        let outputs = &self.document.tree["outputs"];
        let selects = |name: &str| ["key", "interpolate"].iter().any(|key| outputs[name][key].is_object());
        let path = Path::new(data.name()).canonicalize().ok();
        let Some(path) = path.filter(|_| problem.measurement.output_names().into_iter().any(selects)) else {
            return Vec::new();
        };
        let (file, runs) = (Value::from(path.to_string_lossy()), runs());
        let variant = |heading: usize| {
            let mut workflow = self.clone();
            let tree = &mut workflow.document.tree;
            (tree["table"], tree["executor"]) = (Value::Null, Value::Null);
            (tree["simulator"]["keep"], tree["inference"]["simulations"]) =
                (json!([]), runs.to_string().into());
            for output in &problem.measurement.outputs {
                let headings =
                    output.coordinates.keys.iter().flat_map(|key| &key.headings).map(String::as_str);
                point_at(tree, &output.name, &file, headings.chain(["time"]).nth(heading).unwrap_or("time"));
            }
            workflow
        };
        (0..MOST_HEADINGS).map(variant).collect()
    }
}

/// Has one output's data read from `file`, and its keys or times from the column `heading` of that.
fn point_at(tree: &mut Value, name: &str, file: &Value, heading: &str) {
    if !tree["observed"][name].is_object() {
        if !tree["observed"].is_object() || tree["observed"].get("file").is_some() {
            tree["observed"] = json!({});
        }
        tree["observed"][name] = json!({"file": file, "column": name});
    }
    let old = tree["observed"][name]["file"].clone();
    BESIDE_DATA.iter().for_each(|section| replace_file(&mut tree[section], &old, file));
    let mut keys = tree["observed"][name].clone();
    keys.as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| key != "key" && reading::KEYS.contains(&key.as_str())));
    keys["column"] = heading.into();
    let is_of_file = |value: &Value| value["file"] == *file;
    let has_constant_of_file = tree["constants"].as_object().is_some_and(|all| all.values().any(is_of_file));
    let Some(output) = tree["outputs"][name].as_object_mut() else { return };
    let selected = match output.contains_key("interpolate") {
        true => output["interpolate"].get_mut("at").filter(|at| !(at.is_string() && has_constant_of_file)),
        false => output.get_mut("key").and_then(|key| key.get_mut("values")),
    };
    if let Some(selected) = selected.filter(|selected| !is_of_file(selected)) {
        if selected["column"].is_array() {
            keys["column"] = selected["column"].take();
        }
        *selected = keys;
    }
    output.shift_remove("length");
}

impl Plan {
    /// Whether some output is read otherwise than in that run.
    pub fn selects_other_than(&self, run: &Manifest) -> bool {
        run.outputs
            .iter()
            .any(|name| SelectorKey::of(&self.identity, name) != SelectorKey::of(&run.identity, name))
    }
}
