//! `observed`: the data, put through the same summaries as the simulations.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use super::catalogues::{is_empty_file, observed_rows, only_catalogue};
use super::entry::Entry;
use super::lists::{from_file, is_table, listed, record, rows_at};
use super::parameters::{Names, groupings};
use super::table::Matching;
use super::table::{Table, TableCell, WantedList};
use super::trials::{TrialTable, present};
use crate::base::digest;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::problem::expression::{Gaps, Inputs};
use crate::problem::{
    Censored, Domain, Groups, Measurement, Noise, Observable, Observation, Portion, catalogue_room,
    catalogue_rows,
};
use crate::simulator::read::Output;

pub enum Observed {
    /// The run only trains a model.
    Absent,
    Known(Box<Observation>),
    /// Columns of files, whose rows are trials if the simulator gives one row.
    Columns(Box<GivenColumns>),
    /// Whether a column is one trial or many depends on how many values the simulator gives.
    Table(Box<TrialTable>),
}

pub struct GivenColumns {
    /// As one trial, or why they cannot be.
    whole: std::result::Result<Observation, String>,
    /// Each output's values, and how many are in a row.
    given: Vec<Vec<TableCell>>,
    widths: Vec<usize>,
    place: String,
}

/// A trial from each row, if every output has the same number of them, and that is more than one.
pub(super) fn by_row(given: &[Vec<TableCell>], widths: &[usize]) -> Option<Vec<Vec<Vec<TableCell>>>> {
    let rows = given.first()?.len().checked_div(*widths.first()?)?;
    let is_regular = rows > 1
        && given.iter().zip(widths).all(|(values, width)| values.len() == rows * width && *width > 0);
    let trial = |row: usize| {
        given.iter().zip(widths).map(|(values, width)| values[row * width..][..*width].to_vec()).collect()
    };
    is_regular.then(|| (0..rows).map(trial).collect())
}

impl Observed {
    pub(super) fn new(
        root: &Entry,
        outputs: &[Output],
        declared: &Names,
        measurement: &Measurement,
        words: &IndexMap<String, Domain>,
        directory: &Path,
    ) -> Result<Self> {
        let names: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
        let Some(entry) = &root.get("observed") else { return Ok(Self::Absent) };
        if is_table(root) && only_catalogue(measurement).is_some() && is_empty_file(entry, directory) {
            let empty = observe_one(vec![Vec::new()], measurement).map_err(|cause| entry.fail(cause))?;
            return Ok(Self::Known(Box::new(empty)));
        } else if is_table(root) {
            let sought: Vec<&str> = names
                .iter()
                .copied()
                .chain(declared.conditions.iter().map(String::as_str))
                .chain(groupings(&declared.prior))
                .collect();
            let table = rows_at(entry, &["conditions"], &sought, directory)?;
            let trials = TrialTable::new(table, &declared.prior, &declared.conditions, words)?
                .labelled_as(measurement)?;
            if measurement.catalogue().is_none() {
                trials.table.check_gaps(&names)?;
            }
            record(entry, &trials.table);
            return Ok(Self::Table(Box::new(trials)));
        } else if let Some(column) = groupings(&declared.prior).first() {
            return Err(entry
                .fail(format!("`per` needs a table of trials that has the column `{}`", excerpt(column))));
        }
        if !entry.value.is_object() {
            return Err(entry.expected("a map from each output to its values, or the path of a table"));
        }
        let (mut given, mut summaries) =
            (vec![Vec::new(); outputs.len()], vec![None; measurement.observables.len()]);
        let mut widths = vec![0; outputs.len()];
        for (name, values) in entry.entries()? {
            let index = names.iter().position(|known| *known == name);
            let coordinates = index.map(|index| outputs[index].coordinates.clone()).unwrap_or_default();
            let read = || match values.value.is_object() {
                _ if coordinates.catalogue.is_some() => observed_rows(&values, &coordinates, directory),
                true => from_file(&values, name, &coordinates, directory)?.matched(
                    name,
                    &coordinates,
                    Matching::Observed,
                ),
                false => listed(&values),
            };
            let is_empty = values.value.as_array().is_some_and(Vec::is_empty);
            if let Some(index) = index.filter(|_| coordinates.catalogue.is_some()) {
                given[index] = read()?;
            } else if let Some(index) = index.filter(|index| is_empty && outputs[*index].may_be_empty) {
                let nothing = Inputs { outputs: &vec![Vec::new(); outputs.len()], ..Inputs::default() };
                for (summary, Observable { expression, .. }) in
                    summaries.iter_mut().zip(&measurement.observables)
                {
                    if (0..outputs.len()).all(|other| expression.uses_output(other) == (other == index)) {
                        *summary = expression.evaluate(nothing).ok();
                    }
                }
            } else if let Some(index) = index {
                given[index] = read()?;
                if values.value.is_object() {
                    widths[index] = values.get("column").map_or(1, |columns| columns.items().len());
                }
                if let Some(length) = outputs[index]
                    .length
                    .filter(|length| ![given[index].len(), widths[index]].contains(length))
                {
                    return Err(values.fail(format!(
                        "there are {} values, and the output's `length` is {length}",
                        given[index].len()
                    )));
                }
            } else if let Some(index) =
                measurement.observables.iter().position(|observable| observable.name == name)
            {
                let exact: Option<Vec<f64>> = read()?.into_iter().map(TableCell::exact).collect();
                summaries[index] =
                    Some(exact.ok_or_else(|| {
                        values.fail("only an output can be censored, and this is a summary")
                    })?);
            } else if root.get("predictions").is_some_and(|section| section.get(name).is_some()) {
                return Err(values.fail(
                    "a prediction is never compared with data; to score it against these, give them to `simfer predict` with `--set` or `--workflow`",
                ));
            } else {
                let observables = measurement.observables.iter().map(|observable| observable.name.as_str());
                let known: indexmap::IndexSet<&str> = names.iter().copied().chain(observables).collect();
                return Err(values.fail(format!(
                    "there is no output `{}` in `outputs`; {}",
                    excerpt(name),
                    suggest(name, known)
                )));
            }
        }
        let is_unstated = |one: &&Observable| one.is_catalogue() && entry.get(&one.name).is_none();
        if let Some(Observable { name, .. }) = measurement.observables.iter().find(is_unstated) {
            return Err(entry.fail(format!("there are no rows for `{name}`; an empty catalogue is `[]`")));
        }
        let whole = observe(std::slice::from_ref(&given), &summaries, measurement).and_then(present);
        let is_stated =
            outputs.iter().zip(&given).any(|(output, values)| output.length == Some(values.len()));
        let trials = by_row(&given, &widths).filter(|_| !is_stated && summaries.iter().all(Option::is_none));
        match trials.is_some_and(|trials| {
            whole.is_ok() || observe(&trials, &summaries, measurement).and_then(present).is_ok()
        }) {
            true => Ok(Self::Columns(Box::new(GivenColumns { whole, given, widths, place: entry.place() }))),
            false => {
                whole.map(|observation| Self::Known(Box::new(observation))).map_err(|cause| entry.fail(cause))
            }
        }
    }

    /// If it does not hinge on what the simulator gives.
    pub fn known(&self) -> Option<&Observation> {
        if let Self::Known(observation) = self { Some(observation) } else { None }
    }

    /// The observation if it is known, or else the columns as one trial.
    pub fn as_given(&self) -> Option<&Observation> {
        if let Self::Columns(columns) = self { columns.whole.as_ref().ok() } else { self.known() }
    }

    /// Each row's conditions; empty if there are none.
    pub fn conditions(&self) -> &[Vec<f64>] {
        if let Self::Table(trials) = self { &trials.conditions } else { &[] }
    }

    /// A digest of the data, to tell whether they have changed.
    pub fn contents(&self) -> String {
        match self {
            Self::Absent => String::new(),
            Self::Known(observation) => digest::of_value(&observation.to_bytes().ok()),
            Self::Columns(columns) => digest::of_value(&columns.given),
            Self::Table(trials) => trials.table.digest.clone(),
        }
    }

    /// `lengths` are those of a simulation's outputs.
    pub fn resolve(&self, lengths: &[usize], measurement: &Measurement) -> Result<Observation> {
        let nothing = vec![None; measurement.observables.len()];
        match self {
            Self::Absent => {
                let gaps = lengths.iter().map(|length| vec![TableCell::Exact(f64::NAN); *length]).collect();
                let mut measurement = measurement.clone();
                for observable in &mut measurement.observables {
                    if let Portion::Rows(width) = observable.portion {
                        observable.length = Some(catalogue_room(None, width));
                    }
                }
                let mut absent = observe(&[gaps], &nothing, &measurement)
                    .map_err(|cause| Error::input("`outputs`", cause))?;
                if measurement.catalogue().is_some() {
                    absent.trials.values_mut().fill(f64::NAN);
                }
                Ok(absent)
            }
            Self::Known(observation) => Ok(Observation::clone(observation)),
            Self::Columns(columns) => {
                let GivenColumns { whole, given, widths, place } = &**columns;
                let trials = by_row(given, widths).filter(|_| lengths == widths);
                let observation = trials.map_or_else(
                    || whole.clone(),
                    |trials| observe(&trials, &nothing, measurement).and_then(present),
                );
                observation.map_err(|cause| Error::input(place, cause))
            }
            Self::Table(trials) => {
                let table = &trials.table;
                observe(&trials_in(table, lengths, measurement)?, &nothing, measurement)
                    .and_then(|observation| trials.annotate(observation))
                    .map_err(|cause| Error::input(&table.name, cause))
            }
        }
    }
}

/// Each trial's outputs. A catalogue is all of the table, or else has the columns `name[1]`, `name[2]` and so on.
fn trials_in(
    table: &Table,
    lengths: &[usize],
    measurement: &Measurement,
) -> Result<Vec<Vec<Vec<TableCell>>>> {
    if let Some(only) = only_catalogue(measurement)
        && table
            .length_of(&only.name)
            .is_none_or(|length| length == 1 && only.coordinates.catalogue == Some(1))
    {
        return Ok(vec![vec![table.catalogue(&[], &only.coordinates)?]]);
    }
    let mut lists = wanted_lists(measurement, lengths);
    for list in lists.iter_mut().filter(|list| list.coordinates.catalogue.is_some()) {
        let cause = format!(
            "beside other outputs, a catalogue needs the columns `{0}[1]`, `{0}[2]` and so on",
            list.name
        );
        let length = table.length_of(list.name).ok_or_else(|| Error::input(&table.name, cause))?;
        *list = WantedList { length, coordinates: Default::default(), name: list.name };
    }
    table.trials(&lists)
}

/// Each output, with its length.
pub(super) fn wanted_lists<'a>(measurement: &'a Measurement, lengths: &[usize]) -> Vec<WantedList<'a>> {
    let outputs = measurement.outputs.iter().zip(lengths.iter().copied());
    outputs
        .map(|(output, length)| WantedList {
            name: &output.name,
            length,
            coordinates: output.coordinates.fitted_to(length),
        })
        .collect()
}

/// Whether each output is a count: by its noise, or else by its observed values.
fn count_outputs(trials: &[Vec<Vec<TableCell>>], measurement: &Measurement) -> Vec<bool> {
    let is_whole = |output: usize| {
        let numbers = trials.iter().flat_map(|cells| &cells[output]).map(|cell| cell.number());
        numbers.filter(|number| !number.is_nan()).all(|number| number.fract() == 0.0)
    };
    let outputs = measurement.outputs.iter().enumerate();
    outputs
        .map(|(index, output)| output.noise.as_ref().map_or_else(|| is_whole(index), Noise::gives_counts))
        .collect()
}

/// The positions of an output that every trial lacks. `None` if that is all of them.
fn shared_gaps(trials: &[Vec<Vec<TableCell>>], output: usize) -> Option<Vec<usize>> {
    let length = trials.first()?[output].len();
    let is_gap = |at: &usize| {
        trials.iter().all(|cells| cells[output].get(*at).is_some_and(|cell| cell.number().is_nan()))
    };
    Some((0..length).filter(is_gap).collect::<Vec<_>>()).filter(|gaps| gaps.len() < length)
}

pub(super) fn observe_one(
    outputs: Vec<Vec<TableCell>>,
    measurement: &Measurement,
) -> Result<Observation, String> {
    observe(&[outputs], &vec![None; measurement.observables.len()], measurement)
}

/// The values of a catalogue's rows.
fn rows_in(cells: &[TableCell], width: usize, name: &str) -> Result<Vec<f64>, String> {
    let values: Option<Vec<f64>> = cells.iter().map(|cell| cell.exact()).collect();
    let cause = || {
        format!(
            "`{name}` has a limit such as `<0.5`, and a catalogue takes none; code it as the program does"
        )
    };
    let rows = catalogue_rows(&values.ok_or_else(cause)?, width);
    match rows.len().is_multiple_of(width) {
        true => Ok(rows),
        false => Err(format!("the {} values of `{name}` do not make rows of {width}", rows.len())),
    }
}

/// Gives each catalogue its room in x, unless a run has settled that.
fn make_room(trials: &[Vec<Vec<TableCell>>], measurement: &mut Measurement) -> Result<(), String> {
    for Observable { name, expression, length, portion, .. } in &mut measurement.observables {
        let Portion::Rows(width) = *portion else { continue };
        let output = (0..trials[0].len()).find(|output| expression.is_output(*output)).unwrap_or_default();
        let lengths = trials.iter().map(|cells| Ok(rows_in(&cells[output], width, name)?.len()));
        let longest = lengths.collect::<Result<Vec<_>, String>>()?.into_iter().max().unwrap_or(0);
        let room = *length.get_or_insert(catalogue_room(Some(longest), width));
        if longest > room {
            return Err(format!(
                "`{name}` has {} rows, and the model has room for {}; `simfer run` with these data trains again from the same simulations",
                longest / width,
                room / width
            ));
        }
    }
    Ok(())
}

/// `trials` holds each trial's outputs, empty where not given; `summaries` holds the observables that were given directly.
pub(super) fn observe(
    trials: &[Vec<Vec<TableCell>>],
    summaries: &[Option<Vec<f64>>],
    measurement: &Measurement,
) -> Result<Observation, String> {
    if trials.len() > limits::TRIALS {
        return Err(format!("there are more trials than the limit of {}", limits::TRIALS));
    }
    let gaps = |cells: &Vec<Vec<TableCell>>| {
        let lists =
            cells.iter().zip(&measurement.outputs).filter(|(_, own)| own.coordinates.catalogue.is_none());
        lists.flat_map(|(cells, _)| cells).map(|cell| cell.number().is_nan()).collect::<Vec<_>>()
    };
    if trials.iter().map(gaps).collect::<HashSet<_>>().len() > limits::GAP_PATTERNS {
        return Err(format!(
            "its rows have more patterns of missing values than the limit of {}",
            limits::GAP_PATTERNS
        ));
    }
    for (output, cells) in measurement.outputs.iter().zip(&trials[0]).filter(|(_, cells)| !cells.is_empty()) {
        output.coordinates.check(&output.name, cells.len())?;
    }
    let (mut rows, mut lengths) = (Vec::new(), Vec::new());
    let mut measurement = measurement.clone();
    for output in 0..measurement.outputs.len() {
        let has_positions = measurement.outputs[output].coordinates.catalogue.is_none();
        let shared =
            shared_gaps(trials, output).filter(|_| has_positions && measurement.is_summarised(output));
        measurement.outputs[output].gaps.get_or_insert(shared.unwrap_or_default());
    }
    make_room(trials, &mut measurement)?;
    let measurement = &measurement;
    let (mut censored, is_count) = (Vec::new(), count_outputs(trials, measurement));
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); measurement.outputs.len()];
    for (trial, cells) in trials.iter().enumerate() {
        let mut outputs = vec![Vec::new(); cells.len()];
        for (output, cells) in cells.iter().enumerate() {
            if let Some(width) = measurement.outputs[output].coordinates.catalogue {
                outputs[output] = rows_in(cells, width, &measurement.outputs[output].name)?;
                continue;
            }
            for (position, cell) in cells.iter().enumerate() {
                let datum = if is_count[output] { cell.as_count() } else { cell.as_real() };
                censored.extend(datum.censored.map(|side| Censored {
                    trial,
                    output,
                    position,
                    side,
                    limit: datum.value,
                }));
                ranges[output] = (ranges[output].0.min(datum.value), ranges[output].1.max(datum.value));
                outputs[output].push(datum.value);
            }
        }
        let outputs = &measurement.with_gaps(&outputs).unwrap_or(outputs)[..];
        let mut observables = Vec::new();
        for (observable, given) in measurement.observables.iter().zip(summaries) {
            let name = excerpt(&observable.name);
            let used = || (0..outputs.len()).filter(|index| observable.expression.uses_output(*index));
            if let Some(values) = given {
                observables.push(values.clone());
                continue;
            } else if observable.portion != Portion::Whole {
                observables.extend(
                    used().map(|index| observable.portion.of(outputs[index].clone(), observable.length)),
                );
                continue;
            } else if let Some(absent) = used().find(|index| outputs[*index].is_empty()) {
                return Err(format!(
                    "there are no values for `{}`",
                    excerpt(&measurement.outputs[absent].name)
                ));
            }
            // Simulations cannot be given a gap that only some trials have.
            let has_own_gap = |index: usize| {
                let shared = measurement.outputs[index]
                    .gaps
                    .iter()
                    .flatten()
                    .filter(|gap| **gap < outputs[index].len());
                outputs[index].iter().filter(|value| value.is_nan()).count() > shared.count()
            };
            let gaps = if used().any(has_own_gap) { Gaps::Spoil } else { Gaps::PassOver };
            let values = observable.expression.evaluate_with(Inputs { outputs, ..Inputs::default() }, gaps);
            let values =
                values.map_err(|cause| format!("cannot work out `{name}` for the observation: {cause}"))?;
            let has_gaps = used().any(|index| outputs[index].iter().any(|value| value.is_nan()));
            if let Some(bad) =
                values.iter().find(|value| value.is_infinite() || (value.is_nan() && !has_gaps))
            {
                return Err(format!("the summary `{name}` of the observation is {bad}"));
            }
            if values.is_empty() {
                return Err(format!("the summary `{name}` has no values"));
            }
            observables.push(values);
        }
        lengths = observables.iter().map(Vec::len).collect();
        rows.push(observables.concat());
    }
    let width = lengths.iter().sum();
    if width > limits::OUTPUTS {
        return Err(format!(
            "it has {width} values, and the limit is {}; reduce them with `summaries`",
            limits::OUTPUTS
        ));
    } else if rows.iter().any(|row| row.len() != width) {
        return Err("the summaries' lengths differ between trials".to_owned());
    }
    let output_lengths = trials[0].iter().map(Vec::len).collect();
    let observation = Observation {
        conditions: vec![Vec::new(); rows.len()],
        trials: Matrix::from_rows(width, rows),
        lengths,
        output_lengths,
        censored,
        groups: Groups::default(),
        gaps: measurement.outputs.iter().map(|output| output.gaps.clone().unwrap_or_default()).collect(),
    };
    check_pooled_limits(&observation, &ranges, measurement)?;
    observation.check_noise(measurement).map(|()| observation)
}

/// Whether each output that summaries read has one limit on each side. `ranges` has each output's least and greatest value.
fn check_pooled_limits(
    observation: &Observation,
    ranges: &[(f64, f64)],
    measurement: &Measurement,
) -> Result<(), String> {
    for (index, output) in
        measurement.outputs.iter().enumerate().filter(|(index, _)| measurement.pools_positions(*index))
    {
        let own = observation.limits(index, measurement);
        let Some(limits) = output.limits.first().or(own.first()) else { continue };
        let (least, greatest) = ranges[index];
        if let Some((value, limit)) =
            [(least < limits.low, least, limits.low), (greatest > limits.high, greatest, limits.high)]
                .into_iter()
                .find_map(|(is_beyond, value, limit)| is_beyond.then_some((value, limit)))
        {
            return Err(format!(
                "`{}` is censored at {limit}, and also has {value}. Its summaries need one limit for all of its values; \
                 censor those beyond {limit} too, or compare the values themselves",
                excerpt(&output.name)
            ));
        }
    }
    Ok(())
}
