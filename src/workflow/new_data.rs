//! New data for a finished run, read in the form of that run's own observation.

use super::entry::Entry;
use super::observed::{is_table, observe, present, with_conditions};
use super::table::Cell;
use super::{Data, Observed, Workflow, selectors};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::problem::{Observation, Problem};
use crate::simulator::read::Column;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnChoice {
    NamesOnly,
    NamesOrNumbers,
}

impl Observation {
    /// `workflow` is the run's, and this is its observation.
    pub fn read_alike(&self, data: &Data, workflow: &Workflow, problem: &Problem) -> Result<Self> {
        // Summaries are comparable only if they pass over the same values as the simulations' did.
        let problem = &mut problem.clone();
        problem
            .measurement
            .outputs
            .iter_mut()
            .enumerate()
            .for_each(|(index, output)| output.gaps = Some(self.gaps_in(index)));
        // A heading that the workflow named is surer than a position, but its column numbers are a last resort.
        let as_chosen = |choice| self.in_chosen_columns(data, workflow, problem, choice);
        as_chosen(ColumnChoice::NamesOnly).map_or_else(
            || {
                self.in_rows(data, problem)
                    .or_else(|error| as_chosen(ColumnChoice::NamesOrNumbers).ok_or(error))
            },
            Ok,
        )
    }

    /// One trial, from the `column` that `observed` gave for each output.
    fn in_chosen_columns(
        &self,
        data: &Data,
        workflow: &Workflow,
        problem: &Problem,
        choice: ColumnChoice,
    ) -> Option<Self> {
        let (root, measurement) = (Entry::root(&workflow.document), &problem.measurement);
        let section = root.get("observed").filter(|_| !is_table(&root))?;
        let read = |name: &&str| {
            let entry = section.get(name)?;
            let columns = entry.list("column", selectors::column).ok()?;
            let names: Vec<&str> = columns.iter().filter_map(Column::name).collect();
            if columns.is_empty() || choice == ColumnChoice::NamesOnly && names.len() < columns.len() {
                return None;
            }
            data.parse(entry.optional("decimal", selectors::decimal_comma).ok()?, &names)
                .ok()?
                .select(&columns)
                .ok()
        };
        let outputs = measurement.output_names().iter().map(read).collect::<Option<_>>()?;
        let observation =
            observe(&[outputs], &vec![None; measurement.observables.len()], measurement).and_then(present);
        observation.ok().filter(|observation| observation.output_lengths == self.output_lengths)
    }

    /// A trial from each row: as outputs, or as the columns of x if the header or the run gave summaries.
    fn in_rows(&self, data: &Data, problem: &Problem) -> Result<Self> {
        let (measurement, outputs) = (&problem.measurement, problem.measurement.output_names());
        let observables: Vec<&str> =
            measurement.observables.iter().map(|observable| observable.name.as_str()).collect();
        let observed = Observed::of_table(data.parse(None, &outputs)?, &problem.conditions)?;
        let Observed::Table(table, conditions) = &observed else { return Ok(self.clone()) };
        // A summary may have its output's name, and the column is then the output, as it was for the run.
        let has_all = |names: &[&str]| names.iter().all(|name| table.length_of(name).is_some());
        if !self.output_lengths.contains(&0) && (has_all(&outputs) || !has_all(&observables)) {
            return observed.resolve(&self.output_lengths, measurement);
        }
        let trials = table.trials(&observables, &self.lengths)?;
        let values: Option<Vec<f64>> = trials.into_iter().flatten().flatten().map(Cell::exact).collect();
        let values = values.ok_or_else(|| {
            Error::input(&table.name, "only an output can be censored, and these are summaries")
        })?;
        let trials = Matrix::from_values(self.trials.width(), values);
        let observation = Self {
            conditions: vec![Vec::new(); trials.height()],
            trials,
            censored: Vec::new(),
            ..self.clone()
        };
        with_conditions(observation, conditions).map_err(|cause| Error::input(&table.name, cause))
    }
}
