//! `observed`: the data, put through the same summaries as the simulations.

use std::path::Path;

use super::entry::Entry;
use super::table::{self, Table};
use super::{read_up_to, selectors};
use crate::error::{Error, Result, excerpt, suggest};
use crate::expression::Inputs;
use crate::limits;
use crate::matrix::Matrix;
use crate::simulator::Measurement;
use crate::simulator::read::{Column, Output};

#[derive(Clone, Debug)]
pub struct Observation {
    /// Trials × the columns of x. A column of NaN is missing.
    pub trials: Matrix,
    /// The length of each piece of x.
    pub lengths: Vec<usize>,
    /// The length of each output, or 0 if only its summaries were given.
    pub output_lengths: Vec<usize>,
}

impl Observation {
    /// Makes a simulation of any other length a failure.
    pub fn fix_lengths(&self, measurement: &mut Measurement) {
        measurement
            .pieces
            .iter_mut()
            .zip(&self.lengths)
            .for_each(|(piece, length)| piece.length = Some(*length));
    }
}

pub enum Observed {
    Known(Observation),
    /// Whether a column is one trial or many depends on how many values the simulator gives.
    Table(Table),
}

impl Observed {
    pub(super) fn new(
        entry: &Entry,
        outputs: &[Output],
        measurement: &Measurement,
        directory: &Path,
    ) -> Result<Self> {
        let names: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
        let is_file = entry.get("file").is_some() && !names.contains(&"file");
        if entry.value.is_string() || is_file {
            let file =
                if is_file { entry.allow(&["file", "decimal"])?.require("file")? } else { entry.clone() };
            let table =
                read_table(&file, entry.optional("decimal", selectors::decimal_comma)?, &names, directory)?;
            table.check_gaps(&names)?;
            return Ok(Self::Table(table));
        }
        if !entry.value.is_object() {
            return Err(entry.expected("a map from each output to its values, or the path of a table"));
        }
        let (mut given, mut summaries) =
            (vec![Vec::new(); outputs.len()], vec![None; measurement.pieces.len()]);
        for (name, values) in entry.entries()? {
            let read = || {
                if values.value.is_object() { from_file(&values, name, directory) } else { listed(&values) }
            };
            if let Some(index) = names.iter().position(|known| *known == name) {
                given[index] = read()?;
                if let Some(length) = outputs[index].length.filter(|length| *length != given[index].len()) {
                    return Err(values.fail(format!(
                        "there are {} values, and the output's `length` is {length}",
                        given[index].len()
                    )));
                }
            } else if let Some(index) = measurement.pieces.iter().position(|piece| piece.name == name) {
                summaries[index] = Some(read()?);
            } else {
                let known =
                    names.iter().copied().chain(measurement.pieces.iter().map(|piece| piece.name.as_str()));
                return Err(values.fail(format!(
                    "there is no output `{}`; {}",
                    excerpt(name),
                    suggest(name, known)
                )));
            }
        }
        observe(&[given], &summaries, measurement).map(Self::Known).map_err(|cause| entry.fail(cause))
    }

    pub fn known(&self) -> Option<&Observation> {
        match self {
            Self::Known(observation) => Some(observation),
            Self::Table(_) => None,
        }
    }

    /// The data as text, to tell whether they have changed.
    pub fn contents(&self) -> String {
        match self {
            Self::Known(observation) => format!("{:?}", observation.trials.values()),
            Self::Table(table) => table.digest.clone(),
        }
    }

    /// `lengths` are those of a simulation's outputs.
    pub fn resolve(&self, lengths: &[usize], measurement: &Measurement) -> Result<Observation> {
        let table = match self {
            Self::Known(observation) => return Ok(observation.clone()),
            Self::Table(table) => table,
        };
        let names: Vec<&str> = measurement.noises.iter().map(|(name, _)| name.as_str()).collect();
        let trials = table.trials(&names, lengths)?;
        observe(&trials, &vec![None; measurement.pieces.len()], measurement)
            .map_err(|cause| Error::input(&table.name, cause))
    }
}

fn listed(entry: &Entry) -> Result<Vec<f64>> {
    let value = |item: &Entry| match item.value.as_str() {
        _ if item.value.is_array() => {
            Err(item
                .fail("expected a flat list; for independent trials, give `observed` as the path of a table"))
        }
        Some(text) if table::is_missing(text) => Ok(f64::NAN),
        None if item.value.is_null() => Ok(f64::NAN),
        _ => item.number(),
    };
    Some(entry.each(value)?)
        .filter(|values| !values.is_empty())
        .ok_or_else(|| entry.fail("the list is empty"))
}

fn read_table(file: &Entry, decimal_comma: Option<bool>, names: &[&str], directory: &Path) -> Result<Table> {
    let path = directory.join(file.text()?);
    let bytes = read_up_to(&path, limits::FILE_BYTES).map_err(|cause| file.fail(cause))?;
    Table::parse(path.display().to_string(), &String::from_utf8_lossy(&bytes), decimal_comma, names)
}

/// The values that `{file, column}` points to. `name` is the column to take if the file has several and none is given.
pub(super) fn from_file(entry: &Entry, name: &str, directory: &Path) -> Result<Vec<f64>> {
    entry.allow(&["file", "column", "decimal"])?;
    let columns = entry.list("column", selectors::column)?;
    let named = columns.iter().filter_map(|column| match column {
        Column::Named(name) => Some(name.as_str()),
        Column::Numbered(_) => None,
    });
    let names: Vec<&str> = named.chain([name]).collect();
    let table = read_table(
        &entry.require("file")?,
        entry.optional("decimal", selectors::decimal_comma)?,
        &names,
        directory,
    )?;
    if columns.is_empty() { table.only_series(name) } else { table.select(&columns) }
}

/// `trials` holds each trial's outputs, empty where not given; `summaries` holds the pieces of x that were given directly.
fn observe(
    trials: &[Vec<Vec<f64>>],
    summaries: &[Option<Vec<f64>>],
    measurement: &Measurement,
) -> Result<Observation, String> {
    if trials.len() > limits::TRIALS {
        return Err(format!("there are more trials than the limit of {}", limits::TRIALS));
    }
    let (mut rows, mut lengths) = (Vec::new(), Vec::new());
    for outputs in trials {
        let mut pieces = Vec::new();
        for (piece, given) in measurement.pieces.iter().zip(summaries) {
            let name = excerpt(&piece.name);
            let used = || (0..outputs.len()).filter(|index| piece.expression.uses_output(*index));
            if let Some(values) = given {
                pieces.push(values.clone());
                continue;
            } else if let Some(absent) = used().find(|index| outputs[*index].is_empty()) {
                return Err(format!("there are no values for `{}`", excerpt(&measurement.noises[absent].0)));
            }
            let values = piece.expression.evaluate(Inputs { outputs, ..Inputs::default() });
            let values =
                values.map_err(|cause| format!("cannot work out `{name}` for the observation: {cause}"))?;
            let has_gaps = used().any(|index| outputs[index].iter().any(|value| value.is_nan()));
            if let Some(bad) =
                values.iter().find(|value| value.is_infinite() || (value.is_nan() && !has_gaps))
            {
                return Err(format!("the summary `{name}` of the observation is {bad}"));
            }
            pieces.push(values);
        }
        lengths = pieces.iter().map(Vec::len).collect();
        rows.push(pieces.concat());
    }
    let width = lengths.iter().sum();
    if width > limits::OUTPUTS {
        return Err(format!(
            "it has {width} values, and the limit is {}; reduce them with `summaries`",
            limits::OUTPUTS
        ));
    } else if rows.iter().any(|row| row.len() != width) {
        return Err("the summaries' lengths differ between trials".to_owned());
    } else if rows.iter().flatten().all(|value| value.is_nan()) {
        return Err("every value is missing".to_owned());
    } else if let Some(trial) =
        rows.iter().position(|row| row.iter().zip(&rows[0]).any(|(a, b)| a.is_nan() != b.is_nan()))
    {
        return Err(format!("trials 1 and {} lack different values; {}", trial + 1, table::SAME_GAPS));
    }
    let output_lengths = trials[0].iter().map(Vec::len).collect();
    Ok(Observation { trials: Matrix::from_rows(width, rows), lengths, output_lengths })
}
