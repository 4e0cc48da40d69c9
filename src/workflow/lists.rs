//! Numbers that a workflow takes from files: constants, error bars, covariances and observed values.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::entry::Entry;
use super::table::{self, Options, Table, TableCell};
use super::table::{Matching, TableSeries};
use super::words::words_in_values;
use super::{Data, reading, selectors};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::problem::Coordinates;
use crate::problem::expression::{Expression, Scope};
use crate::simulator::read::Column;

/// The lists that priors, constants and noise have read, each under the keys that lead to it. A run folder keeps them, so
/// that its model needs no other file.
pub type Lists = BTreeMap<String, Matrix>;

pub struct ListReader<'a> {
    pub directory: &'a Path,
    /// Those that a run folder has kept, whose files may be gone.
    pub kept: &'a Lists,
    /// Those, and all that have been read.
    pub lists: RefCell<Lists>,
}

/// The output or prediction whose values a list goes with.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub name: &'a str,
    pub coordinates: &'a Coordinates,
}

/// The key of a constant whose values have been put in the order of an output's.
pub fn reordered_key(constant: &Entry, owner: &str) -> String {
    format!("{} for {owner}", constant.keys())
}

impl ListReader<'_> {
    /// The values that `{file, column}` points to, in the file's order.
    pub fn column(&self, entry: &Entry, name: &str) -> Result<Vec<f64>> {
        self.column_for(entry, name, Owner { name, coordinates: &Coordinates::default() })
    }

    /// The same, in the order of the owner's values.
    pub fn column_for(&self, entry: &Entry, name: &str, owner: Owner) -> Result<Vec<f64>> {
        let read = || {
            let series = from_file(entry, name, owner.coordinates, self.directory)?;
            // One value serves them all.
            let cells = if series.cells.len() == 1 {
                series.cells
            } else {
                series.matched(owner.name, owner.coordinates, Matching::Setting)?
            };
            Ok(Matrix::from_values(1, exact(entry, cells)?))
        };
        Ok(self.once(entry, read)?.values().to_vec())
    }

    /// A constant from a file in the order of the owner's values, if that is another than the file's.
    pub fn reordered(
        &self,
        entry: &Entry,
        name: &str,
        owner: Owner,
        rows: ConstantRows,
    ) -> Result<Option<Vec<f64>>> {
        let key = reordered_key(entry, owner.name);
        if self.kept.contains_key(&entry.keys()) {
            return Ok(self.kept.get(&key).map(|list| list.values().to_vec()));
        }
        let series = from_file(entry, name, owner.coordinates, self.directory)?;
        let is_as_long = series.rows() == owner.coordinates.rows();
        if series.cells.len() == 1
            || !(is_as_long || rows == ConstantRows::Any)
            || owner.coordinates.keys.is_empty()
        {
            return Ok(None);
        }
        let values = exact(entry, series.matched(owner.name, owner.coordinates, Matching::Setting)?)?;
        let is_other = values != self.column(entry, name)?;
        self.lists.borrow_mut().extend(is_other.then(|| (key, Matrix::from_values(1, values.clone()))));
        Ok(is_other.then_some(values))
    }

    /// The names for the expressions in `user`, with each constant from a file that they read in the owner's order.
    pub fn scope_for(&self, user: &Entry, scope: &Scope, owner: Owner) -> Result<Scope> {
        let (root, mut scope) = (user.to_root(), scope.clone());
        let section = |name: &str| root.optional(name, Entry::entries).map(Option::unwrap_or_default);
        let (mut texts, mut derived) = (vec![user.value.clone()], section("derived")?);
        derived.reverse();
        derived.retain(|(name, entry)| {
            let is_used = scope.contains_key(*name)
                && words_in_values(&Value::from(texts.clone())).iter().any(|word| word == name);
            texts.extend(is_used.then(|| entry.value.clone()));
            is_used
        });
        let texts = Value::from(texts);
        let (words, typed) = (words_in_values(&texts), texts.to_string());
        // A function of a longer list, such as its sum, is meant to be of all of it.
        let rows = if typed.contains('(') { ConstantRows::AsMany } else { ConstantRows::Any };
        for (name, entry) in section("constants")? {
            let is_by_value = words.iter().any(|word| word == name) && !typed.contains(&format!("{name}["));
            if is_by_value && entry.value.is_object() && scope.get(name).is_some_and(Expression::is_constant)
            {
                scope.extend(
                    self.reordered(&entry, name, owner, rows)?
                        .map(|values| (name.to_owned(), Expression::numbers(values))),
                );
            }
        }
        for (name, entry) in derived.iter().rev() {
            let expression = entry.expression(&scope)?;
            scope.insert((*name).to_owned(), expression);
        }
        Ok(scope)
    }

    /// A list of rows, or all the numbers of the table that `{file}` points to. It may have `most` rows.
    pub fn covariance(&self, entry: &Entry, most: usize, owner: Owner) -> Result<Matrix> {
        let matrix = if entry.value.is_array() || entry.number().is_ok() {
            let rows = entry.each(|row| row.each(Entry::number))?;
            if rows.is_empty() || rows.iter().any(|row| row.len() != rows.len()) {
                let cause = format!(
                    "a covariance is square, so each of its {} rows needs as many values",
                    rows.len()
                );
                return Err(entry.fail(cause));
            }
            Matrix::from_rows(rows.len(), rows)
        } else {
            self.once(entry, || covariance_in_file(entry, owner, self.directory))?
        };
        if matrix.height() > most {
            Err(entry.fail(format!("it has more rows than the limit of {most}")))
        } else {
            Ok(matrix)
        }
    }

    fn once(&self, entry: &Entry, read: impl FnOnce() -> Result<Matrix>) -> Result<Matrix> {
        if let Some(known) = self.lists.borrow().get(&entry.keys()) {
            return Ok(known.clone());
        }
        let list = read()?;
        self.lists.borrow_mut().insert(entry.keys(), list.clone());
        Ok(list)
    }
}

/// Which constants are matched to an output: those of as many rows, or any that have its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConstantRows {
    AsMany,
    Any,
}

/// Its rows and its columns are each matched by their labels. If only one side has any, the other is in the same order.
fn covariance_in_file(entry: &Entry, Owner { name, coordinates }: Owner, directory: &Path) -> Result<Matrix> {
    let mut table = table_at(entry, &[], &[], directory)?;
    if table.is_labelled_by_numbers() {
        table =
            table_with(entry, Options { header: Some(true), ..reading::options(entry)? }, &[], directory)?;
    }
    let square = table.square(coordinates)?;
    record(entry, &table);
    let labelled = |side: &TableSeries| -> Result<Option<Vec<usize>>> {
        let has_keys = !side.pairs(coordinates).is_empty();
        let sources = has_keys.then(|| side.sources(name, coordinates, Matching::Complete)).transpose()?;
        Ok(sources.flatten().map(|sources| sources.into_iter().flatten().collect()))
    };
    let (rows, columns) = (labelled(&square.rows)?, labelled(&square.columns)?);
    let is_square = square.values.height() == square.values.width();
    match (rows.as_ref().or(columns.as_ref()), columns.as_ref().or(rows.as_ref())) {
        (Some(rows), Some(columns)) if is_square => {
            Ok(square.values.select(rows.iter().copied()).select_columns(columns))
        }
        _ => square.rows.sources(name, coordinates, Matching::Complete).map(|_| square.values),
    }
}

/// The table at a path, or at the `file` of a map that may have these further keys. `names` are columns that will be
/// sought in it.
pub fn table_at(entry: &Entry, keys: &[&str], names: &[&str], directory: &Path) -> Result<Table> {
    if entry.value.is_object() {
        entry.allow(&[&reading::KEYS, keys].concat())?;
    }
    table_with(entry, reading::options(entry)?, names, directory)
}

/// A table of trials or simulations, whose `column` may say which columns hold the values.
pub fn rows_at(entry: &Entry, keys: &[&str], names: &[&str], directory: &Path) -> Result<Table> {
    if entry.value.is_object() {
        entry.allow(&[&reading::KEYS[..], &["column"], keys].concat())?;
    }
    let chosen = entry.list("column", selectors::column)?;
    let names: Vec<&str> = chosen.iter().filter_map(Column::name).chain(names.iter().copied()).collect();
    table_with(entry, Options { chosen: chosen.clone(), ..reading::options(entry)? }, &names, directory)
}

fn table_with(entry: &Entry, options: Options, names: &[&str], directory: &Path) -> Result<Table> {
    let file = if entry.value.is_object() { entry.require("file")? } else { entry.clone() };
    let data = Data::read(&directory.join(file.text()?)).map_err(|cause| file.fail(cause))?;
    data.unlogged().with(options).parse(names)
}

/// Whether two entries point to one file, and one sheet of it.
pub fn is_same_file(one: &Entry, other: &Entry) -> bool {
    let path = |entry: &Entry| {
        let typed = entry.value.get("file").unwrap_or(entry.value).as_str()?;
        Some(Path::new(typed).components().filter(|part| *part != Component::CurDir).collect::<PathBuf>())
    };
    path(one).is_some() && path(one) == path(other) && one.value.get("sheet") == other.value.get("sheet")
}

/// The entry of `observed` that has this output's values, or the whole section if that is a table.
pub fn observed_entry<'a>(root: &Entry<'a>, name: &str) -> Option<Entry<'a>> {
    root.get("observed").and_then(|section| if is_table(root) { Some(section) } else { section.get(name) })
}

/// Keeps what has been read from the table at `entry`, for `check` and the report.
pub fn record(entry: &Entry, table: &Table) {
    let file = entry.get("file").unwrap_or_else(|| entry.clone());
    entry.record(table.account(file.text().unwrap_or_default()));
}

/// The values that `{file, column}` points to. `name` is the column to take if the file has several and none is given.
pub fn from_file(entry: &Entry, name: &str, wanted: &Coordinates, directory: &Path) -> Result<TableSeries> {
    let columns = entry.list("column", selectors::column)?;
    let names: Vec<&str> =
        if columns.is_empty() { vec![name] } else { columns.iter().filter_map(Column::name).collect() };
    let table = table_at(entry, &["column"], &names, directory)?;
    table.series(&columns, name, wanted).inspect(|_| record(entry, &table))
}

/// The keys of rows that `{file, column}` points to, a list for each column.
pub fn keys_from_file(entry: &Entry, directory: &Path) -> Result<Vec<Vec<String>>> {
    let columns = entry.require("column")?.each(selectors::column)?;
    let names: Vec<&str> = columns.iter().filter_map(Column::name).collect();
    let table = table_at(entry, &["column"], &names, directory)?;
    columns
        .iter()
        .map(|column| table.keys_in(column))
        .collect::<Result<_>>()
        .inspect(|_| record(entry, &table))
}

pub fn numbers_from_file(entry: &Entry, name: &str, directory: &Path) -> Result<Vec<f64>> {
    exact(entry, from_file(entry, name, &Coordinates::default(), directory)?.cells)
}

pub fn exact(entry: &Entry, cells: Vec<TableCell>) -> Result<Vec<f64>> {
    let numbers: Option<Vec<f64>> = cells.into_iter().map(TableCell::exact).collect();
    numbers.ok_or_else(|| {
        entry.fail("the file has a limit such as `<0.5`, and only an observed output can be censored")
    })
}

/// Whether `observed` points to a table, and is no map from outputs.
pub fn is_table(root: &Entry) -> bool {
    let is_output = root.get("outputs").is_some_and(|outputs| outputs.value.get("file").is_some());
    root.get("observed")
        .is_some_and(|entry| entry.value.is_string() || (entry.get("file").is_some() && !is_output))
}

/// Observed values that the workflow itself lists.
pub fn listed(entry: &Entry) -> Result<Vec<TableCell>> {
    let value = |item: &Entry| match item.value.as_str() {
        _ if item.value.is_array() => {
            Err(item
                .fail("expected a flat list; for independent trials, give `observed` as the path of a table"))
        }
        Some(text) if table::is_missing(text) || table::bare(text) != text => {
            TableCell::parse(text, false).ok_or_else(|| item.expected("a number, or a limit such as `<0.5`"))
        }
        None if item.value.is_null() => Ok(TableCell::Exact(f64::NAN)),
        _ => item.number().map(TableCell::Exact),
    };
    Some(entry.each(value)?)
        .filter(|values| !values.is_empty())
        .ok_or_else(|| entry.fail("the list is empty"))
}
