//! `table`: simulations or measurements that were made elsewhere.

use std::path::Path;

use super::entry::Entry;
use super::lists::{record, rows_at};
use super::observed::Observed;
use super::parameters::Names;
use super::partial_rows;
use super::table::Table;
use crate::base::error::{Error, Result};
use crate::problem::{Cause, FailurePolicy, Job, Problem, Simulation, catalogue_rows, column_names};
use crate::simulator::read::{Output, Reading};

/// More headings than this are the positions of one long output.
const MOST_NAMES: usize = 100;

fn read(entry: &Entry, inputs: &[String], directory: &Path) -> Result<Table> {
    rows_at(entry, &[], &inputs.iter().map(String::as_str).collect::<Vec<_>>(), directory)
}

/// The outputs that the header names, if it names them all.
pub fn output_names(entry: &Entry, names: &Names, directory: &Path) -> Result<Option<Vec<String>>> {
    let inputs = [&names.parameters[..], &names.conditions].concat();
    let table = read(entry, &inputs, directory)?;
    let is_given = |(column, name): &(usize, &String)| {
        !names.prior.has_default(*column) || table.length_of(name).is_some()
    };
    let given: Vec<&str> =
        inputs.iter().enumerate().filter(is_given).map(|(_, name)| name.as_str()).collect();
    let headings = table.names_besides(&given);
    let is_name =
        |heading: &&str| heading.starts_with(char::is_alphabetic) && table.length_of(heading).is_some();
    let are_names = (1..=MOST_NAMES).contains(&headings.len()) && headings.iter().all(is_name);
    Ok(are_names.then(|| headings.into_iter().map(str::to_owned).collect()))
}

/// A simulation for each row; one that lacks an output has failed, unless it is one of many that were made before
/// that output was wanted. Their seeds are left for the run to give.
pub fn simulations(
    entry: &Entry,
    problem: &Problem,
    outputs: &[Output],
    observed: &Observed,
    policy: FailurePolicy,
    directory: &Path,
) -> Result<Vec<Simulation>> {
    let inputs = problem.inputs();
    let mut table = read(entry, &inputs, directory)?;
    table.number_inputs(problem)?;
    for Output { name, coordinates, .. } in outputs {
        table.label_columns(name, coordinates)?;
        if !coordinates.keys.iter().any(|key| key.is_declared) {
            table.allow_other_names(name);
        }
    }
    let known = |(index, output): (usize, &Output)| {
        if output.is_prediction {
            return Some(table.length_of(&output.name).unwrap_or(0));
        }
        let in_observation = observed
            .as_given()
            .map(|observation| observation.output_lengths[index])
            .filter(|length| *length > 0);
        output.length.or_else(|| table.length_of(&output.name)).or(in_observation)
    };
    let lengths: Vec<Option<usize>> = outputs.iter().enumerate().map(known).collect();
    if lengths.iter().filter(|length| length.is_none()).count() > 1 {
        return Err(entry.fail("say which columns are which output: head them `name` or `name[1]`, `name[2]`, or give each output's `length`"));
    }
    let rest = table
        .width()
        .saturating_sub(table.given_inputs(problem).len() + lengths.iter().flatten().sum::<usize>())
        .max(1);
    let lengths: Vec<usize> = lengths.iter().map(|length| length.unwrap_or(rest)).collect();
    let columns: Vec<String> = outputs
        .iter()
        .zip(&lengths)
        .flat_map(|(output, length)| column_names(&output.name, *length))
        .collect();
    let rows = table.inputs_and(problem, &columns, 0)?;
    record(entry, &table);
    let standardiser = problem.standardiser();
    let compared: usize = outputs
        .iter()
        .zip(&lengths)
        .filter(|(output, _)| !output.is_prediction)
        .map(|(_, length)| length)
        .sum();
    let is_partial = match policy {
        FailurePolicy::Informative => vec![false; rows.height()],
        _ if problem.measurement.catalogue().is_some() => vec![false; rows.height()],
        _ => partial_rows::find(&rows, inputs.len()..inputs.len() + compared),
    };
    let simulation = |(id, row): (usize, &[f64])| {
        let (theta, mut rest) = row.split_at(inputs.len());
        let is_undefined = |inputs: &[f64]| standardiser.row(inputs).iter().any(|value| !value.is_finite());
        if let Some(column) =
            (0..theta.len()).filter(|_| is_undefined(theta)).find(|column| is_undefined(&theta[..=*column]))
        {
            let cause =
                format!("`{}` is {}, and its prior is for positive values", inputs[column], theta[column]);
            return Err(Error::input(table.place(id), cause));
        }
        let read = |(output, length): (&Output, &usize)| {
            let values = rest.split_off(..*length).unwrap_or_default();
            if let Some(width) = output.coordinates.catalogue {
                return output.accept(catalogue_rows(values, width));
            } else if is_partial[id] && !output.is_prediction {
                return output.check_present(values).map(|()| Reading::without_lines(values.to_vec()));
            }
            let reading = output.accept(values.to_vec());
            if output.is_prediction { Ok(reading.unwrap_or_default()) } else { reading }
        };
        let (outputs, failure) = match outputs.iter().zip(&lengths).map(read).collect::<Result<Vec<_>, _>>() {
            Ok(readings) => (readings.into_iter().map(|reading| reading.values).collect(), None),
            Err(failure) => {
                let is_incomplete = !is_partial[id] && row.iter().any(|value| value.is_nan());
                let (cause, detail) = if is_incomplete {
                    (Cause::Missing, "an output is missing")
                } else {
                    (Cause::Range, &*failure.detail)
                };
                (Vec::new(), Some(Box::new(cause.because(format!("{}: {detail}", table.place(id))))))
            }
        };
        Ok(Simulation::new(Job { id, seed: 0, theta: theta.to_vec() }, 0.0, outputs, failure))
    };
    rows.rows().enumerate().map(simulation).collect()
}
