//! Numbers that a workflow takes from files: constants, error bars, covariances and observed values.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use super::entry::Entry;
use super::table::{Table, TableCell};
use super::{Data, reading, selectors};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::simulator::read::Column;

/// The lists that priors, constants and noise have read, each under the keys that lead to it. A run folder keeps them, so
/// that its model needs no other file.
pub type Lists = BTreeMap<String, Matrix>;

pub struct ListReader<'a> {
    pub directory: &'a Path,
    /// Those that a run folder has kept, and then all that have been read.
    pub lists: RefCell<Lists>,
}

impl ListReader<'_> {
    /// The values that `{file, column}` points to.
    pub fn column(&self, entry: &Entry, name: &str) -> Result<Vec<f64>> {
        let read =
            || numbers_from_file(entry, name, self.directory).map(|numbers| Matrix::from_values(1, numbers));
        Ok(self.once(entry, read)?.values().to_vec())
    }

    /// A list of rows, or all the numbers of the table that `{file}` points to. It may have `most` rows.
    pub fn covariance(&self, entry: &Entry, most: usize) -> Result<Matrix> {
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
            self.once(entry, || {
                let table = table_at(entry, &[], &[], self.directory)?;
                table.all_numbers().inspect(|_| record(entry, &table))
            })?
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

/// The table at a path, or at the `file` of a map that may have these further keys. `names` are columns that will be
/// sought in it.
pub fn table_at(entry: &Entry, keys: &[&str], names: &[&str], directory: &Path) -> Result<Table> {
    let file = if entry.value.is_object() {
        entry.allow(&[&reading::KEYS, keys].concat())?.require("file")?
    } else {
        entry.clone()
    };
    let mut data = Data::read(&directory.join(file.text()?)).map_err(|cause| file.fail(cause))?.unlogged();
    data.options = reading::options(entry)?;
    data.parse(names)
}

/// Keeps what has been read from the table at `entry`, for `check` and the report.
pub fn record(entry: &Entry, table: &Table) {
    let file = entry.get("file").unwrap_or_else(|| entry.clone());
    entry.record(table.account(file.text().unwrap_or_default()));
}

/// The values that `{file, column}` points to. `name` is the column to take if the file has several and none is given.
pub fn from_file(entry: &Entry, name: &str, directory: &Path) -> Result<Vec<TableCell>> {
    let columns = entry.list("column", selectors::column)?;
    let names: Vec<&str> =
        if columns.is_empty() { vec![name] } else { columns.iter().filter_map(Column::name).collect() };
    let table = table_at(entry, &["column"], &names, directory)?;
    let cells = if columns.is_empty() { table.only_series(name) } else { table.select(&columns) };
    cells.inspect(|_| record(entry, &table))
}

/// The keys of rows that `{file, column}` points to.
pub fn keys_from_file(entry: &Entry, directory: &Path) -> Result<Vec<String>> {
    let column = selectors::column(&entry.require("column")?)?;
    let table = table_at(entry, &["column"], &Vec::from_iter(column.name()), directory)?;
    table.keys_in(&column).inspect(|_| record(entry, &table))
}

pub fn numbers_from_file(entry: &Entry, name: &str, directory: &Path) -> Result<Vec<f64>> {
    let numbers: Option<Vec<f64>> =
        from_file(entry, name, directory)?.into_iter().map(TableCell::exact).collect();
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
