//! sensitivity.csv, and the tables of `worth`.

use std::path::Path;

use crate::base::error::Result;
use crate::base::files;
use crate::problem::as_cell;
use crate::results::sensitivity::{Sensitivity, SobolIndex};
use crate::results::worth::{ValueWorth, Worth};

pub const SENSITIVITY_TABLES: [&str; 1] = ["sensitivity.csv"];
pub const WORTH_TABLES: [&str; 3] = ["worth.csv", "outputs.csv", "next.csv"];

/// More digits would be Monte Carlo error.
fn share(value: f64) -> String {
    if value.is_nan() { "NaN".to_owned() } else { format!("{value:.5}") }
}

fn write_table<const COLUMNS: usize>(
    path: &Path,
    header: [&str; COLUMNS],
    mut rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    files::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(header)?;
        rows.try_for_each(|row| table.write_record(row))?;
        table.flush()
    })
}

pub fn write_sensitivity(folder: &Path, sensitivity: &Sensitivity) -> Result<()> {
    let row = |SobolIndex { name, parameter, first, total, error, noise, label }| {
        [
            as_cell(&name),
            as_cell(&parameter),
            share(first),
            share(total),
            share(error),
            share(noise),
            as_cell(&label),
        ]
    };
    let header = ["name", "parameter", "first", "total", "error", "noise", "label"];
    write_table(&folder.join(SENSITIVITY_TABLES[0]), header, sensitivity.indices().map(row))
}

pub fn write_worth(folder: &Path, worth: &Worth) -> Result<()> {
    let row = |ValueWorth { name, label, observed, variance_ratio, method, .. }: &ValueWorth| {
        [as_cell(name), as_cell(label), observed.to_string(), share(*variance_ratio), method.to_string()]
    };
    let header = ["name", "label", "observed", "variance_ratio", "method"];
    let mut tables = WORTH_TABLES.iter().zip([&worth.values, &worth.outputs, &worth.next]);
    tables.try_for_each(|(name, rows)| write_table(&folder.join(name), header, rows.iter().map(row)))
}
