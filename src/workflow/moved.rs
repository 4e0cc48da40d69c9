//! Where a run's workflow is, after its project has been moved.

use std::path::{Path, PathBuf};

use serde_json::Value;

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, value)| texts(value).into_iter().chain([key.as_str()])).collect()
        }
        _ => Vec::new(),
    }
}

/// `recorded` if it is still there. Otherwise the directory that has most of the files that `workflow` names, among those
/// around the run's `folder` that end as `recorded` did.
pub fn directory(recorded: &Path, folder: &Path, workflow: &Value) -> PathBuf {
    let Some(folder) = folder.canonicalize().ok().filter(|_| !recorded.is_dir()) else {
        return recorded.to_owned();
    };
    let names: Vec<&str> = texts(workflow).into_iter().filter(|text| Path::new(text).is_relative()).collect();
    let endings: Vec<&Path> =
        recorded.ancestors().filter_map(|start| recorded.strip_prefix(start).ok()).collect();
    let around = folder.ancestors().skip(1).map(Path::to_owned).chain(std::env::current_dir());
    let candidates = around.flat_map(|place| endings.iter().map(move |ending| place.join(ending)));
    let lacking = |place: &PathBuf| names.iter().filter(|name| !place.join(name).is_file()).count();
    candidates.filter(|place| place.is_dir()).min_by_key(lacking).unwrap_or_else(|| recorded.to_owned())
}
