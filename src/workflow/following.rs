//! Which output a prediction goes on from, so that it shares that output's correlated errors.

use serde_json::Value;

use super::entry::Entry;
use super::selectors::PLACE;
use crate::base::error::{Result, excerpt, suggest};
use crate::problem::Coordinates;
use crate::simulator::read::Output;

/// Keys that take some rows of a series.
const ROWS: [&str; 5] = ["offset", "rows", "until", "key", "interpolate"];

/// The output that `continues` names. Without that key, it is one that the prediction is plainly more values of.
pub fn followed(entry: &Entry, own: &Coordinates, outputs: &[Output]) -> Result<Option<String>> {
    if let Some(stated) = entry.get("continues") {
        let Some(name) = stated.each(Entry::text)?.first().copied() else { return Ok(None) };
        let names = || outputs.iter().map(|output| output.name.as_str());
        return match names().any(|known| known == name) {
            true => Ok(Some(name.to_owned())),
            false => Err(stated.fail(format!(
                "there is no output `{}`; {}",
                excerpt(name),
                suggest(name, names())
            ))),
        };
    }
    let (root, typed) = (entry.to_root(), entry.value);
    let other = |output: &Output| &root.value["outputs"][&output.name];
    let is_same_source = |output: &&Output| {
        let selects = PLACE.iter().chain(&ROWS).any(|key| !typed[key].is_null());
        selects && PLACE.iter().all(|key| other(output)[key] == typed[key]) && has_place(own, output)
    };
    // A function's lists, and the columns of a line, have no names that would show what they are of.
    let has_same_errors = |output: &&Output| {
        let is_unnamed = PLACE.iter().all(|key| *key == "column" || other(output)[key] == typed[key])
            && [typed, other(output)]
                .iter()
                .all(|one| one["column"].is_null() || !numbered_columns(one).is_empty());
        let is_next = numbered_columns(other(output))
            .last()
            .zip(numbered_columns(typed).first())
            .is_some_and(|(last, first)| last + 1 == *first);
        let is_elsewhere = has_place(own, output) && !overlaps(own, &output.coordinates);
        is_unnamed
            && correlates_alike(typed, other(output))
            && (is_elsewhere || is_next && own.places.is_none() && !own.timeline.is_known())
    };
    let alike: Vec<&Output> = outputs.iter().filter(has_same_errors).collect();
    let found = outputs.iter().find(is_same_source).or(alike.first().copied().filter(|_| alike.len() == 1));
    Ok(found.map(|output| output.name.clone()))
}

/// Whether the prediction's values can be placed among the output's.
fn has_place(own: &Coordinates, output: &Output) -> bool {
    let [times, others] = [own, &output.coordinates].map(|one| &one.timeline);
    let is_timed = times.is_known() && others.is_known() && times.is_date == others.is_date;
    is_timed
        || times.continues.as_ref() == Some(&output.name)
        || own.places.is_some() && output.coordinates.places.is_some()
}

/// Values at the same places and times as the output's are of something else.
fn overlaps(own: &Coordinates, other: &Coordinates) -> bool {
    match own.places.as_ref().zip(other.places.as_ref()) {
        Some((own, other)) => other.points.contains(&own.points[0]),
        None => other.timeline.times.contains(&own.timeline.times[0]),
    }
}

fn numbered_columns(entry: &Value) -> Vec<usize> {
    let columns = entry["column"].as_array().map_or(std::slice::from_ref(&entry["column"]), Vec::as_slice);
    columns.iter().map(|column| column.as_str()?.parse().ok()).collect::<Option<_>>().unwrap_or_default()
}

/// Whether both state the same `ar1`, or the same range of a discrepancy.
fn correlates_alike(one: &Value, other: &Value) -> bool {
    fn settings(entry: &Value) -> [Option<&Value>; 2] {
        let ar1 = entry["noise"].as_object().and_then(|families| families.values().next()?.get("ar1"));
        [ar1, entry["discrepancy"].get("range")]
    }
    settings(one).into_iter().zip(settings(other)).any(|(own, other)| own.is_some() && own == other)
}
