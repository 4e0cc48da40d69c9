//! `parameters.file`: a table with a row for each parameter. Its rows take its place, so a run folder needs no such file.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::document::Document;
use super::entry::Entry;
use super::table::{TextRow, TextTable};
use crate::base::error::{Result, excerpt};
use crate::base::limits;

/// An entry beside `file` replaces the row of its name.
pub fn expand(document: &mut Document, directory: &Path) -> Result<()> {
    let typed = &document.tree["parameters"];
    let (Some(entries), Some(file)) = (typed.as_object(), typed["file"].as_str()) else { return Ok(()) };
    let rows = TextTable::read(&directory.join(file), &["name"], None)?.rows();
    if rows.len() > limits::PARAMETERS {
        let cause = format!("it has more parameters than the limit of {}", limits::PARAMETERS);
        return Err(Entry::root(document).require("parameters")?.require("file")?.fail(cause));
    }
    let (mut listed, mut places) = (Map::new(), Vec::new());
    for row in &rows {
        let name = row.require(&["name"])?;
        let stated = entries.get(name).filter(|_| name != "file");
        if listed.insert(name.to_owned(), stated.cloned().map_or_else(|| prior(row), Ok)?).is_some() {
            return Err(row.fail(format!("`{}` is there twice", excerpt(name))));
        }
        places.extend(stated.is_none().then(|| (name.to_owned(), row.place.clone())));
    }
    let mut all = Map::new();
    for (name, entry) in entries {
        match name.as_str() {
            "file" => all.extend(listed.clone()),
            _ if !listed.contains_key(name) => _ = all.insert(name.clone(), entry.clone()),
            _ => {}
        }
    }
    document.tree["parameters"] = Value::Object(all);
    places.into_iter().for_each(|(name, place)| document.came_from(["parameters", &name], place));
    Ok(())
}

/// Any other heading is taken for a setting, so that a misspelt one is refused.
const NO_SETTINGS: [&str; 13] = [
    "name",
    "prior",
    "unit",
    "units",
    "group",
    "source",
    "description",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
];

/// A fixed parameter has a `value`.
fn prior(row: &TextRow) -> Result<Value> {
    let kind = row.require(&["prior"])?.to_lowercase();
    if kind == "fixed" {
        return Ok(json!({"fixed": row.require(&["value"])?}));
    }
    let settings = row.cells.iter().filter(|(heading, _)| !NO_SETTINGS.contains(&heading.as_str()));
    Ok(json!({kind: settings.map(|(key, value)| (key.clone(), json!(value))).collect::<Map<_, _>>()}))
}
