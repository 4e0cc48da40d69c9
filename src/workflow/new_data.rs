//! New data for a finished run, read in the form of that run's own observation.

use indexmap::IndexMap;

use super::entry::Entry;
use super::lists::is_table;
use super::observed::{by_row, observe};
use super::table::{Options, Table, TableCell};
use super::trials::{TrialTable, present};
use super::{Data, Observed, Workflow, reading, selectors};
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::problem::{Joint, Labels, Observation, Problem};
use crate::simulator::read::Column;
use crate::workflow::timeline::Timeline;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnChoice {
    NamesOnly,
    NamesOrNumbers,
}

/// `data`, read as the file at `entry` was. Its `where` holds for the columns that the table has.
fn as_in(data: &Data, entry: &Entry, names: &[&str]) -> Result<Table> {
    let mut options = reading::options(entry)?;
    if !options.filters.is_empty() {
        let sought: Vec<&str> =
            options.filters.iter().map(|filter| &*filter.column).chain(names.iter().copied()).collect();
        let all = data.with(Options { filters: Vec::new(), ..options.clone() }).parse(&sought)?;
        options.filters.retain(|filter| all.length_of(&filter.column).is_some());
    }
    let table = data.with(options).parse(names)?;
    table
        .unwanted_rows()
        .inspect(|count| tracing::warn!("{}: the run's `where` left out {count} row(s)", table.name));
    Ok(table)
}

impl Workflow {
    /// The times of the outputs that run down the rows of new data.
    pub(crate) fn timelines_in(
        &self,
        data: &Data,
        problem: &Problem,
        lengths: &[usize],
    ) -> IndexMap<String, Timeline> {
        let Some(timeline) = self.table_of(data, problem, None).ok().and_then(|table| table.timeline())
        else {
            return IndexMap::new();
        };
        let names = problem.measurement.output_names().into_iter().zip(lengths);
        names
            .filter(|(_, length)| **length == timeline.times.len())
            .map(|(name, _)| (name.to_owned(), timeline.clone()))
            .collect()
    }

    /// A table with a row for each trial, and perhaps a column of labels.
    fn table_of(&self, data: &Data, problem: &Problem, labels: Option<&str>) -> Result<Table> {
        let (root, mut names) = (Entry::root(&self.document), problem.measurement.output_names());
        let observed = root
            .get("observed")
            .and_then(|section| if is_table(&root) { Some(section) } else { section.get(names[0]) });
        names.extend(problem.conditions.iter().map(String::as_str).chain(labels));
        match observed
            .filter(|entry| reading::KEYS.iter().any(|key| *key != "file" && entry.get(key).is_some()))
        {
            Some(entry) => as_in(data, &entry, &names),
            None => data.parse(&names),
        }
    }
}

impl Observation {
    /// `workflow` is the run's, and this is its observation.
    pub fn read_alike(&self, data: &Data, workflow: &Workflow, problem: &Problem) -> Result<Self> {
        let problem = &self.with_same_gaps(problem);
        // A heading that the workflow named is surer than a position, but its column numbers are a last resort.
        let as_chosen = |choice| self.in_chosen_columns(data, workflow, problem, choice);
        let in_rows = || self.in_rows(workflow.table_of(data, problem, None)?, problem);
        as_chosen(ColumnChoice::NamesOnly).map_or_else(
            || in_rows().or_else(|error| as_chosen(ColumnChoice::NamesOrNumbers).ok_or(error)),
            Ok,
        )
    }

    /// A trial from each row, and its label in this column.
    pub fn read_labelled(
        &self,
        data: &Data,
        workflow: &Workflow,
        problem: &Problem,
        column: &str,
    ) -> Result<(Self, Labels)> {
        let mut table = workflow.table_of(data, problem, Some(column))?;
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

    /// From the `column` that `observed` gave for each output.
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
            Some(
                as_in(data, &entry, &names)
                    .and_then(|table| table.select(&columns))
                    .map(|cells| (cells, columns.len())),
            )
        };
        let columns: Result<Vec<(Vec<TableCell>, usize)>> =
            measurement.output_names().iter().map(read).collect::<Option<_>>()?;
        let (given, widths): (Vec<Vec<TableCell>>, Vec<usize>) = columns.ok()?.into_iter().unzip();
        let trials =
            by_row(&given, &widths).filter(|_| widths == self.output_lengths).unwrap_or_else(|| vec![given]);
        let observation =
            observe(&trials, &vec![None; measurement.observables.len()], measurement).and_then(present);
        observation.ok().filter(|observation| observation.output_lengths == self.output_lengths)
    }

    /// A trial from each row: as outputs, or as the columns of x if the header or the run gave summaries.
    fn in_rows(&self, table: Table, problem: &Problem) -> Result<Self> {
        let (measurement, outputs) = (&problem.measurement, problem.measurement.output_names());
        let observables: Vec<&str> =
            measurement.observables.iter().map(|observable| observable.name.as_str()).collect();
        let domains =
            problem.conditions.iter().cloned().zip(problem.domains[problem.parameters.len()..].to_vec());
        let rows = TrialTable::new(table, &problem.prior, &problem.conditions, &domains.collect())?;
        let table = &rows.table;
        Joint::new(problem, &rows.outline()).check().map_err(|cause| Error::input(&table.name, cause))?;
        // A summary may have its output's name, and the column is then the output, as it was for the run.
        let has_all = |names: &[&str]| names.iter().all(|name| table.length_of(name).is_some());
        if !self.output_lengths.contains(&0) && (has_all(&outputs) || !has_all(&observables)) {
            return Observed::Table(Box::new(rows)).resolve(&self.output_lengths, measurement);
        }
        let trials = table.trials(&observables, &self.lengths)?;
        let values: Option<Vec<f64>> = trials.into_iter().flatten().flatten().map(TableCell::exact).collect();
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
