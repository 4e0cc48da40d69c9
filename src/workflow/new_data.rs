//! New data for a finished run, read in the form of that run's own observation.

use super::catalogues::only_catalogue;
use super::document::Document;
use super::entry::Entry;
use super::lists::{is_same_file, is_table, observed_entry};
use super::observed::{by_row, observe, observe_one, wanted_lists};
use super::table::{KeyChoice, Matching, TableSeries};
use super::table::{Options, Table, TableCell, WantedList};
use super::trials::{TrialTable, present};
use super::{Data, Observed, Workflow, reading, selectors};
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::problem::{Coordinates, Joint, Labels, Observation, Problem, RawOutput};
use crate::simulator::read::Column;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnChoice {
    NamesOnly,
    NamesOrNumbers,
}

impl Workflow {
    /// `data`, read as the file at `entry` was. Its `where` holds for the columns that the table has.
    pub(super) fn read_as(&self, data: &Data, entry: Option<&Entry>, names: &[&str]) -> Result<Table> {
        let root = Entry::root(&self.document);
        let entry = entry.unwrap_or(&root);
        let mut options = self.for_new_data(reading::options(entry)?)?;
        let is_of_run = is_table(&root) && entry.keys() == "observed" && options.chosen.is_empty();
        if is_of_run {
            options.chosen = entry.list("column", selectors::column)?;
        }
        let chosen = options.chosen.clone();
        let names: Vec<&str> = chosen.iter().filter_map(Column::name).chain(names.iter().copied()).collect();
        if !options.filters.is_empty() || !chosen.is_empty() {
            let sought: Vec<&str> =
                options.filters.iter().map(|filter| &*filter.column).chain(names.iter().copied()).collect();
            let all = data.with(Options { filters: Vec::new(), ..options.clone() }).parse(&sought)?;
            options.filters.retain(|filter| all.length_of(&filter.column).is_some());
            if is_of_run && !chosen.iter().filter_map(Column::name).all(|name| all.has_series(name)) {
                options.chosen.clear();
            }
        }
        let table = data.with(options).parse(&names)?;
        table
            .unwanted_rows()
            .inspect(|count| tracing::warn!("{}: the run's `where` left out {count} row(s)", table.name));
        Ok(table)
    }

    /// Sets a key of `observed` by which new data are read. One that names no output holds for all of them.
    pub(crate) fn set_reading(mut self, key: &str, value: &str) -> Result<Self> {
        let inner = key.trim().split('.').nth(1).unwrap_or_default();
        let is_table = is_table(&Entry::root(&self.document));
        let is_output = !is_table && self.document.tree["observed"].get(inner).is_some();
        if is_output
            || !(reading::KEYS.contains(&inner) || inner == "column")
            || (is_table && inner != "column")
        {
            let before = self.clone();
            return Ok(self.set(key, value)?.with_same_rows_beside_data(&before));
        }
        self.new_data_keys.get_or_insert(Document::parse("--set".to_owned(), "")?).set(key, value)?;
        Ok(self)
    }

    /// With the keys that have been set for all new data.
    fn for_new_data(&self, own: Options) -> Result<Options> {
        let Some(entry) = self.new_data_keys.as_ref().and_then(|keys| Entry::root(keys).get("observed"))
        else {
            return Ok(own);
        };
        entry.allow(&[&reading::KEYS[1..], &["column"]].concat())?;
        let set = reading::options(&entry)?;
        Ok(Options {
            decimal_comma: set.decimal_comma.or(own.decimal_comma),
            sheet: set.sheet.or(own.sheet),
            missing: if entry.get("missing").is_some() { set.missing } else { own.missing },
            filters: if entry.get("where").is_some() { set.filters } else { own.filters },
            header: set.header.or(own.header),
            row_names: set.row_names.or(own.row_names),
            key: set.key.or(own.key),
            chosen: entry.list("column", selectors::column)?,
            ..own
        })
    }

    /// A table with a row for each trial, and perhaps a column of labels.
    fn table_of(&self, data: &Data, problem: &Problem, labels: Option<&str>) -> Result<Table> {
        let mut names = problem.measurement.output_names();
        let entry = observed_entry(&Entry::root(&self.document), names[0]);
        names.extend(problem.conditions.iter().map(String::as_str).chain(labels));
        self.read_as(data, entry.as_ref(), &names)
    }

    /// Each output's values in the `column` that `observed` gave for it. `None` unless the table has all of those.
    fn chosen_series(
        &self,
        data: &Data,
        lists: &[WantedList],
        choice: ColumnChoice,
    ) -> Result<Option<Vec<TableSeries>>> {
        let root = Entry::root(&self.document);
        let entries: Option<Vec<Entry>> = lists.iter().map(|list| observed_entry(&root, list.name)).collect();
        let Some(entries) = entries.filter(|_| !is_table(&root)) else { return Ok(None) };
        // One heading in two files cannot stand for both in one.
        let is_shared = |(at, one): (usize, &Entry)| {
            let is_alike = |other: &Entry| {
                ["column", "where", "sheet"].iter().all(|key| one.value.get(key) == other.value.get(key))
            };
            entries[..at].iter().any(|other| is_alike(other) && !is_same_file(one, other))
        };
        if entries.iter().enumerate().any(is_shared) {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (entry, list) in entries.iter().zip(lists) {
            let columns = entry.list("column", selectors::column)?;
            let names: Vec<&str> = columns.iter().filter_map(Column::name).collect();
            if columns.is_empty() || (choice == ColumnChoice::NamesOnly && names.len() < columns.len()) {
                return Ok(None);
            }
            let table = self.read_as(data, Some(entry), &names)?;
            if !names.iter().all(|name| table.has_series(name))
                || table.has_chosen_columns()
                || table.has_keyed_columns(list.name)
            {
                return Ok(None);
            }
            all.push(match list.coordinates.catalogue {
                Some(_) => TableSeries::plain(&table.name, table.catalogue(&columns, &list.coordinates)?),
                None => table.series(&columns, list.name, &list.coordinates)?,
            });
        }
        Ok(Some(all))
    }

    /// The keys that new data give an output, if the run had none for it, or they are taken by position.
    pub(crate) fn coordinates_in(
        &self,
        data: &Data,
        output: &RawOutput,
        length: usize,
    ) -> Result<Option<Coordinates>> {
        if output.coordinates.catalogue.is_some() {
            return Ok(None);
        }
        let (name, entry) = (&*output.name, observed_entry(&Entry::root(&self.document), &output.name));
        let of_output = entry.as_ref().filter(|entry| entry.keys() != "observed");
        let columns =
            of_output.map(|entry| entry.list("column", selectors::column)).transpose()?.unwrap_or_default();
        let (fitted, mut own) =
            (output.coordinates.fitted_to(length), Coordinates::clone(&output.coordinates));
        let Ok(table) = self.read_as(&data.clone().unlogged(), entry.as_ref(), &[name]) else {
            return Ok(None);
        };
        let series = table.series(&columns, name, &fitted).or_else(|_| table.series(&[], name, &fitted));
        let Some(series) =
            series.ok().filter(|series| series.cells.len() == length && series.pairs(&fitted).is_empty())
        else {
            return Ok(None);
        };
        if let Some(cause) = series.disorder(name) {
            return Err(Error::input(data.name(), cause));
        }
        let is_free = fitted.keys.is_empty()
            || (series.choice == KeyChoice::Position && !own.keys.iter().any(|key| key.is_declared));
        own.take_keys(&series.own_keys(), series.width);
        Ok((is_free && own != *output.coordinates).then_some(own))
    }
}

impl Observation {
    /// `workflow` is the run's, and this is its observation.
    pub fn read_alike(&self, data: &Data, workflow: &Workflow, problem: &Problem) -> Result<Self> {
        let problem = &self.with_same_gaps(problem);
        if only_catalogue(&problem.measurement).is_some() && data.has_no_rows() {
            let empty = observe_one(vec![Vec::new()], &problem.measurement);
            return empty.map_err(|cause| Error::input(data.name(), cause));
        }
        let lists = wanted_lists(&problem.measurement, &self.output_lengths);
        // A heading that the workflow named is surer than a position, but its column numbers are a last resort.
        if let Some(series) = workflow.chosen_series(data, &lists, ColumnChoice::NamesOnly)? {
            return self.in_series(&series, &lists, problem);
        }
        self.in_rows(workflow.table_of(data, problem, None)?, problem).or_else(|error| {
            match workflow.chosen_series(data, &lists, ColumnChoice::NamesOrNumbers) {
                Ok(Some(series)) => self.in_series(&series, &lists, problem),
                _ => Err(error),
            }
        })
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

    /// Summaries are comparable only if they pass over the same values as the simulations' did. A catalogue keeps its room.
    fn with_same_gaps(&self, problem: &Problem) -> Problem {
        let mut problem = problem.clone();
        problem
            .measurement
            .outputs
            .iter_mut()
            .enumerate()
            .for_each(|(index, output)| output.gaps = Some(self.gaps_in(index)));
        let observables = problem.measurement.observables.iter_mut().zip(&self.lengths);
        observables.filter(|(one, _)| one.is_catalogue()).for_each(|(one, room)| one.length = Some(*room));
        problem
    }

    /// One series for each output, whose rows are trials if each holds all of its values.
    fn in_series(&self, all: &[TableSeries], lists: &[WantedList], problem: &Problem) -> Result<Self> {
        let matched = |(series, list): (&TableSeries, &WantedList)| match list.coordinates.catalogue {
            Some(_) => Ok(series.cells.clone()),
            None => series.matched(list.name, &list.coordinates, Matching::Observed),
        };
        let given: Vec<Vec<TableCell>> = all.iter().zip(lists).map(matched).collect::<Result<_>>()?;
        let has_length = |list: &WantedList| list.coordinates.catalogue.is_none();
        let widths: Vec<usize> = all.iter().map(|series| series.width).collect();
        let trials = by_row(&given, &widths)
            .filter(|_| widths == self.output_lengths && lists.iter().all(has_length))
            .unwrap_or_else(|| vec![given]);
        let fail = |cause: String| Error::input(&all[0].place, cause);
        if let Some((cells, list)) =
            trials[0].iter().zip(lists).find(|(cells, list)| has_length(list) && cells.len() != list.length)
        {
            return Err(fail(format!(
                "it has {} values of `{}`, and the run's own data have {}",
                cells.len(),
                list.name,
                list.length
            )));
        }
        let measurement = &problem.measurement;
        observe(&trials, &vec![None; measurement.observables.len()], measurement)
            .and_then(present)
            .map_err(fail)
    }

    /// A trial from each row: as outputs, or as the columns of x if the header or the run gave summaries.
    fn in_rows(&self, table: Table, problem: &Problem) -> Result<Self> {
        let (measurement, outputs) = (&problem.measurement, problem.measurement.output_names());
        let observables: Vec<&str> =
            measurement.observables.iter().map(|observable| observable.name.as_str()).collect();
        let domains =
            problem.conditions.iter().cloned().zip(problem.domains[problem.parameters.len()..].to_vec());
        let rows = TrialTable::new(table, &problem.prior, &problem.conditions, &domains.collect())?
            .labelled_as(measurement)?;
        let table = &rows.table;
        Joint::new(problem, &rows.outline()).check().map_err(|cause| Error::input(&table.name, cause))?;
        // A summary may have its output's name, and the column is then the output, as it was for the run.
        let has_all = |names: &[&str]| names.iter().all(|name| table.length_of(name).is_some());
        if measurement.catalogue().is_some()
            || !self.output_lengths.contains(&0) && (has_all(&outputs) || !has_all(&observables))
        {
            return Observed::Table(Box::new(rows)).resolve(&self.output_lengths, measurement);
        }
        let lists = observables.iter().zip(&self.lengths);
        let lists = lists.map(|(name, length)| WantedList {
            name,
            length: *length,
            coordinates: Coordinates::default(),
        });
        let trials = table.trials(&lists.collect::<Vec<_>>())?;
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
