//! The dates or times of each series, from `times` or from whatever else in the workflow tells them.

use std::path::Path;

use indexmap::IndexMap;

use super::entry::Entry;
use super::lists::{is_table, table_at};
use super::selectors;
use crate::base::dates;
use crate::base::error::{Result, excerpt};
use crate::problem::expression::{Inputs, Scope};
use crate::simulator::read::{Column, Output, Selector, TextSelector};
use crate::workflow::timeline::Timeline;

/// Keys that say where a series is, and not which of its rows are taken.
pub const PLACE: [&str; 8] = ["from", "find", "match", "column", "json", "namelist", "binary", "widths"];

/// `outputs` are all that are read, the predictions too.
pub fn timelines(
    root: &Entry,
    outputs: &[Output],
    constants: &Scope,
    directory: &Path,
    kept: &IndexMap<String, Timeline>,
) -> Result<IndexMap<String, Timeline>> {
    let (mut timelines, mut compared) = (IndexMap::new(), Vec::new());
    for output in outputs.iter().filter(|output| !output.is_prediction) {
        let entry = root.get("outputs").and_then(|section| section.get(&output.name));
        let stated = entry.as_ref().map(|entry| stated(entry, constants, directory)).transpose()?.flatten();
        let timeline = stated
            .or_else(|| of_reader(output))
            .or_else(|| of_observed(root, &output.name, directory))
            .or_else(|| kept.get(&output.name).cloned());
        let timeline =
            Timeline { columns: columns(output), ..timeline.unwrap_or_else(Timeline::of_positions) };
        compared.extend(entry.map(|entry| (entry, output, timeline.clone())));
        timelines.insert(output.name.clone(), timeline);
    }
    for (name, entry) in root.optional("predictions", Entry::entries)?.unwrap_or_default() {
        let reader = outputs.iter().find(|output| output.is_prediction && output.name == name);
        let alike = compared.iter().find(|(other, ..)| {
            reader.is_some() && PLACE.iter().all(|key| other.value.get(key) == entry.value.get(key))
        });
        let own = stated(&entry, constants, directory)?.or_else(|| of_reader(reader?));
        let timeline = match (own, alike) {
            (Some(own), Some((_, output, before))) if own.is_date == before.is_date && before.is_known() => {
                Some(Timeline { label: before.label.clone(), continues: Some(output.name.clone()), ..own })
            }
            (None, Some((_, output, before))) => reader.and_then(|reader| continued(reader, output, before)),
            (own, _) => own,
        };
        let columns = reader.map(columns).unwrap_or_default();
        timelines
            .insert(name.to_owned(), Timeline { columns, ..timeline.unwrap_or_else(Timeline::of_positions) });
    }
    Ok(timelines)
}

fn text_of(output: &Output) -> Option<&TextSelector> {
    if let Selector::Text(text) = &output.reader.selector { Some(text) } else { None }
}

/// Named columns, which are read row by row.
fn columns(output: &Output) -> Vec<String> {
    let names = text_of(output).into_iter().flat_map(|text| &text.selection.columns).map(Column::name);
    let names: Option<Vec<String>> = names.map(|name| name.map(str::to_owned)).collect();
    names.filter(|names| names.len() > 1).unwrap_or_default()
}

/// A timeline from numbers or from dates.
fn of_texts(label: &str, texts: &[&str]) -> Option<Timeline> {
    let numbers: Option<Vec<f64>> =
        texts.iter().map(|text| text.parse().ok().filter(|time: &f64| time.is_finite())).collect();
    let is_date = numbers.is_none();
    let times = numbers.or_else(|| dates::parse_all(texts))?;
    Some(Timeline { label: label.to_owned(), times, is_date, ..Timeline::default() })
}

fn stated(entry: &Entry, constants: &Scope, directory: &Path) -> Result<Option<Timeline>> {
    entry.optional("times", |times| {
        if times.value.is_object() {
            let column = selectors::column(&times.require("column")?)?;
            let table = table_at(times, &["column"], &Vec::from_iter(column.name()), directory)?;
            return table.timeline_in(&column);
        }
        let texts = times.each(Entry::text)?;
        if let Some(dated) = of_texts("date", &texts).filter(|timeline| timeline.is_date) {
            return Ok(dated);
        }
        let values =
            times.expression(constants)?.evaluate(Inputs::default()).map_err(|cause| times.fail(cause))?;
        match values.iter().all(|time| time.is_finite()) {
            true => Ok(Timeline { label: "time".to_owned(), times: values, ..Timeline::default() }),
            false => Err(times.fail(format!("a time is missing in `{}`", excerpt(&texts.join(", "))))),
        }
    })
}

fn of_reader(output: &Output) -> Option<Timeline> {
    if let Some(interpolation) = &output.interpolation {
        return Some(Timeline {
            label: "time".to_owned(),
            times: interpolation.at.clone(),
            ..Timeline::default()
        });
    }
    let key = text_of(output)?.selection.key.as_ref()?;
    of_texts(key.column.name().unwrap_or("key"), &key.values.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn of_observed(root: &Entry, name: &str, directory: &Path) -> Option<Timeline> {
    let observed = root.get("observed")?;
    let entry =
        if is_table(root) { observed } else { observed.get(name).filter(|entry| entry.value.is_object())? };
    let column = entry.list("column", selectors::column).ok()?.into_iter().next();
    let table =
        table_at(&entry, &["column"], &[column.as_ref().and_then(Column::name).unwrap_or(name)], directory)
            .ok()?;
    // In a table of trials, a row is a time only if the output runs down a column.
    table.timeline().filter(|_| !is_table(root) || table.length_of(name) == Some(1))
}

/// The times of a prediction that is read so many rows below an output.
fn continued(prediction: &Output, output: &Output, before: &Timeline) -> Option<Timeline> {
    let first_row = |output: &Output| {
        let text =
            text_of(output).filter(|text| text.selection.key.is_none() && output.interpolation.is_none())?;
        // With no offset, the rows begin below the line that is found, or below a header.
        let usual =
            isize::from(text.find.is_some() || text.selection.columns.iter().any(|one| one.name().is_some()));
        Some(text.offset.unwrap_or(usual)).filter(|offset| *offset >= 0)
    };
    let first = first_row(prediction)? - first_row(output)?;
    Some(Timeline {
        times: before.extended(first..first + 3)?,
        continues: Some(output.name.clone()),
        ..before.clone()
    })
}
