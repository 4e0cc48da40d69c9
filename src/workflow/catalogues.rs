//! `shape: [any, k]`: an output with any number of rows, and how its observed rows are read.

use std::path::Path;

use super::Data;
use super::entry::Entry;
use super::lists::{listed, record, table_at};
use super::selectors;
use super::table::TableCell;
use crate::base::error::Result;
use crate::problem::expression::Expression;
use crate::problem::{Coordinates, Kind, Measurement, Observable, Portion, RawOutput};
use crate::simulator::read::Column;

const MOST_COLUMNS: usize = 16;
/// Each of these tells a list's values apart by their positions.
const POSITIONAL: [&str; 6] = ["times", "places", "length", "key", "interpolate", "discrepancy"];

/// The values in a row, if the entry's `shape` is that of a catalogue.
pub fn catalogue_width(output: &Entry) -> Result<Option<usize>> {
    let Some(shape) = output.get("shape") else { return Ok(None) };
    let is_any = |axis: &Entry| axis.value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("any"));
    let width = match &shape.items()[..] {
        axes if !axes.iter().any(is_any) => return Ok(None),
        [_] => 1,
        [rows, width] if is_any(rows) && !is_any(width) => width.count(1..=MOST_COLUMNS)?,
        _ => return Err(shape.fail("a catalogue's shape is [any, k], for any number of rows of k values")),
    };
    match POSITIONAL.iter().find_map(|key| output.get(key)) {
        Some(entry) => {
            Err(entry.fail("a catalogue has any number of rows in no order, so it cannot have this"))
        }
        None => Ok(Some(width)),
    }
}

/// The count of a catalogue that is the output of this number, and its rows.
pub fn observables(name: &str, output: usize, width: usize, kind: Option<Kind>) -> [Observable; 2] {
    let of_count = if kind == Some(Kind::Ignored) { Kind::Ignored } else { Kind::Count };
    let count = Observable::new(&format!("{name}_count"), Expression::output(output), Some(of_count));
    let rows = Observable::new(name, Expression::output(output), kind);
    [
        Observable { portion: Portion::Count(width), ..count },
        Observable { portion: Portion::Rows(width), ..rows },
    ]
}

/// The only output, if that is a catalogue. A whole table may then be its rows.
pub fn only_catalogue(measurement: &Measurement) -> Option<&RawOutput> {
    match &measurement.outputs[..] {
        [only] if only.coordinates.catalogue.is_some() => Some(only),
        _ => None,
    }
}

/// Whether the file that an entry points to has no rows.
pub fn is_empty_file(entry: &Entry, directory: &Path) -> bool {
    let file = entry.get("file").unwrap_or_else(|| entry.clone());
    file.text().is_ok_and(|path| Data::read(&directory.join(path)).is_ok_and(|data| data.has_no_rows()))
}

/// The cells of a list of rows, of a flat list, or of a file.
pub fn observed_rows(entry: &Entry, coordinates: &Coordinates, directory: &Path) -> Result<Vec<TableCell>> {
    let width = coordinates.catalogue.unwrap_or(1);
    if entry.value.as_array().is_some_and(Vec::is_empty)
        || entry.value.is_object() && is_empty_file(entry, directory)
    {
        return Ok(Vec::new());
    } else if entry.value.is_object() {
        let columns = entry.list("column", selectors::column)?;
        let named = columns
            .iter()
            .filter_map(Column::name)
            .chain(coordinates.timeline.columns.iter().map(String::as_str));
        let table = table_at(entry, &["column"], &Vec::from_iter(named), directory)?;
        return table.catalogue(&columns, coordinates).inspect(|_| record(entry, &table));
    }
    let lists = if entry.value[0].is_array() { entry.items() } else { vec![entry.clone()] };
    let read = |list: &Entry| {
        let cells = listed(list)?;
        let fits = if lists.len() > 1 { cells.len() == width } else { cells.len().is_multiple_of(width) };
        if fits {
            Ok(cells)
        } else {
            Err(list.fail(format!("it has {} values, and a row has {width}", cells.len())))
        }
    };
    Ok(lists.iter().map(read).collect::<Result<Vec<_>>>()?.concat())
}
