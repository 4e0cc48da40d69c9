//! New data for a finished run, read in the form of that run's own observation.

use super::entry::Entry;
use super::lists::is_table;
use super::observed::observe;
use super::table::{Cell, Table};
use super::trials::{TrialTable, present};
use super::{Data, Observed, Workflow, selectors};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::problem::{Joint, Labels, Observation, Problem};
use crate::simulator::read::Column;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnChoice {
    NamesOnly,
    NamesOrNumbers,
}

impl Observation {
    /// `workflow` is the run's, and this is its observation.
    pub fn read_alike(&self, data: &Data, workflow: &Workflow, problem: &Problem) -> Result<Self> {
        let problem = &self.with_same_gaps(problem);
        // A heading that the workflow named is surer than a position, but its column numbers are a last resort.
        let as_chosen = |choice| self.in_chosen_columns(data, workflow, problem, choice);
        let in_rows = || self.in_rows(data.parse(None, &problem.measurement.output_names())?, problem);
        as_chosen(ColumnChoice::NamesOnly).map_or_else(
            || in_rows().or_else(|error| as_chosen(ColumnChoice::NamesOrNumbers).ok_or(error)),
            Ok,
        )
    }

    /// A trial from each row, and its label in this column.
    pub fn read_labelled(&self, data: &Data, problem: &Problem, column: &str) -> Result<(Self, Labels)> {
        let mut table = data.parse(None, &problem.measurement.output_names())?;
        let labels = table.take_labels(column)?;
        let observation = self.in_rows(table, &self.with_same_gaps(problem))?;
        if observation.trials.height() != labels.of_trials.len() {
            return Err(Error::input(
                data.name(),
                "with `--by`, each row must be one trial and hold all of its outputs",
            ));
        }
        Ok((observation, labels))
    }

    /// Summaries are comparable only if they pass over the same values as the simulations' did.
    fn with_same_gaps(&self, problem: &Problem) -> Problem {
        let mut problem = problem.clone();
        problem
            .measurement
            .outputs
            .iter_mut()
            .enumerate()
            .for_each(|(index, output)| output.gaps = Some(self.gaps_in(index)));
        problem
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
    fn in_rows(&self, table: Table, problem: &Problem) -> Result<Self> {
        let (measurement, outputs) = (&problem.measurement, problem.measurement.output_names());
        let observables: Vec<&str> =
            measurement.observables.iter().map(|observable| observable.name.as_str()).collect();
        let domains = &problem.domains[problem.parameters.len()..];
        let rows = TrialTable::new(table, &problem.prior, &problem.conditions, Some(domains))?;
        let table = &rows.table;
        Joint::new(problem, &rows.outline()).check().map_err(|cause| Error::input(&table.name, cause))?;
        // A summary may have its output's name, and the column is then the output, as it was for the run.
        let has_all = |names: &[&str]| names.iter().all(|name| table.length_of(name).is_some());
        if !self.output_lengths.contains(&0) && (has_all(&outputs) || !has_all(&observables)) {
            return Observed::Table(Box::new(rows)).resolve(&self.output_lengths, measurement);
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
        rows.annotate(observation).map_err(|cause| Error::input(&table.name, cause))
    }
}
