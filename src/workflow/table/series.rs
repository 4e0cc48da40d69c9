//! Takes one list from a table, with the other columns that might tell its rows apart.

use std::collections::BTreeSet;

use super::headings::is_named;
use super::matching::{KeyChoice, TableSeries};
use super::records::Row;
use super::{Table, TableCell};
use crate::base::dates;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::{
    Coordinates, KeyColumn, KeyKind, KeyRole, Timeline, distinct_rows, from_cell, proper_shape,
};
use crate::simulator::read::Column;

/// A column of numbers with one of these headings, or its plural, holds times.
const TIMES: [&str; 14] = [
    "date",
    "datetime",
    "timestamp",
    "time",
    "t",
    "day",
    "year",
    "hour",
    "week",
    "month",
    "minute",
    "second",
    "generation",
    "step",
];
/// Columns of numbers further on are looked at only if their heading suits.
const LEADING: usize = 8;

impl Table {
    /// The columns' values, row by row. With no column, that is the series called `name`, or else the only one.
    pub fn series(&self, columns: &[Column], name: &str, wanted: &Coordinates) -> Result<TableSeries> {
        let (rows, data) = (&self.layout.rows, self.data_columns());
        let own = [Column::Named(name.to_owned())];
        let columns = if columns.is_empty() && self.has_series(name) { &own } else { columns };
        let is_label = |column: &Column| {
            column.name().is_some_and(|name| {
                self.headings.find(name).is_empty() && !self.rows_labelled(name).is_empty()
            })
        };
        if columns.iter().any(is_label) {
            self.along_rows(columns)
        } else if !columns.is_empty() {
            self.down(
                &columns.iter().map(|column| self.position_of(column)).collect::<Result<Vec<_>>>()?,
                wanted,
            )
        } else if self.is_grid(wanted) {
            Ok(TableSeries {
                shape: self.grid_shape(wanted),
                ..TableSeries::plain(&self.name, self.values(rows, &data)?)
            })
        } else if rows.len() == 1 && data.len() > 1 {
            Ok(self.keyed(self.values(rows, &data)?, Vec::from_iter(self.keys_across(name, &[]))))
        } else if data.len() == 1 {
            self.down(&data, wanted)
        } else {
            Err(self.fail(format!(
                "it has {} columns of numbers; say which with `column`{}",
                data.len(),
                self.comma_hint()
            )))
        }
    }

    /// The rows of a catalogue: in these columns, or else the chosen ones, or those that the output reads, or all.
    pub fn catalogue(&self, columns: &[Column], wanted: &Coordinates) -> Result<Vec<TableCell>> {
        let (width, own) = (wanted.catalogue.unwrap_or(1), &wanted.timeline.columns);
        let is_headed = |name: &String| !self.headings.find(name).is_empty();
        let named: Vec<Column> =
            own.iter().filter(|_| own.iter().any(is_headed)).cloned().map(Column::Named).collect();
        let stated = [columns, &self.options.chosen, &named].into_iter().find(|columns| !columns.is_empty());
        let columns = match stated {
            Some(columns) => columns.iter().map(|column| self.position_of(column)).collect::<Result<_>>()?,
            None => self.data_columns(),
        };
        let is_flat = self.shape.len() == 1 && self.shape[0].is_multiple_of(width);
        if columns.len() != width && !is_flat {
            return Err(self.fail(format!(
                "it has {} columns of numbers, and a row of the catalogue has {width}; say which with `column`{}",
                columns.len(),
                self.comma_hint()
            )));
        }
        self.values(&self.layout.rows, &columns)
    }

    /// Whether a column has this heading, or a row this label.
    pub fn has_series(&self, name: &str) -> bool {
        !name.is_empty() && (!self.headings.find(name).is_empty() || !self.rows_labelled(name).is_empty())
    }

    /// A table of one row, or of one column, has the values alone.
    pub fn has_columns(&self, columns: &[Column]) -> bool {
        columns.iter().all(|column| match column {
            Column::Named(name) => self.has_series(name),
            Column::Numbered(_) => {
                self.layout.rows.len() > 1
                    && self.layout.numeric.len() > 1
                    && self.position_of(column).is_ok()
            }
        })
    }

    /// Text has the layers of three axes one below another.
    fn grid_shape(&self, wanted: &Coordinates) -> Vec<usize> {
        let (own, declared) = (vec![self.layout.rows.len(), self.width()], proper_shape(&wanted.shape));
        match declared[..] {
            _ if !self.shape.is_empty() => proper_shape(&self.shape),
            [layers, rows, columns] if own == [layers * rows, columns] => declared,
            _ => own,
        }
    }

    fn rows_labelled(&self, name: &str) -> Vec<Row> {
        self.layout.rows.iter().filter(|row| row.cells[0].eq_ignore_ascii_case(name)).cloned().collect()
    }

    /// Each of `labels` begins a row of values. The header, or a row of times, has their keys.
    fn along_rows(&self, labels: &[Column]) -> Result<TableSeries> {
        let data = self.data_columns();
        let read = |label: &Column| match label.name().map(|name| self.rows_labelled(name)) {
            Some(rows) if !rows.is_empty() => self.values(&rows, &data),
            _ => self.values(&self.layout.rows, &[self.position_of(label)?]),
        };
        let each: Vec<Vec<TableCell>> = labels.iter().map(read).collect::<Result<_>>()?;
        let cells =
            (0..each[0].len()).flat_map(|at| each.iter().filter_map(move |values| values.get(at).copied()));
        let is_read = |row: &Row| {
            labels.iter().filter_map(Column::name).any(|name| row.cells[0].eq_ignore_ascii_case(name))
        };
        let of_times =
            self.layout.rows.iter().filter(|row| is_time(&row.cells[0]) && !is_read(row)).map(|row| {
                KeyColumn {
                    headings: vec![row.cells[0].clone()],
                    texts: data.iter().map(|column| self.plain_text(row, *column)).collect(),
                    role: KeyRole::Time,
                    is_declared: false,
                }
            });
        let keys = of_times.chain(self.keys_across("", &[])).filter(|key| key.texts.len() == each[0].len());
        Ok(TableSeries { width: labels.len(), ..self.keyed(cells.collect(), keys.collect()) })
    }

    fn keyed(&self, cells: Vec<TableCell>, keys: Vec<KeyColumn>) -> TableSeries {
        let choice = match self.options.key.as_deref() {
            Some([]) => KeyChoice::Position,
            _ => KeyChoice::Found,
        };
        TableSeries {
            own: (0..keys.len().min(1)).collect(),
            candidates: keys,
            choice,
            ..TableSeries::plain(&self.name, cells)
        }
    }

    fn down(&self, columns: &[usize], wanted: &Coordinates) -> Result<TableSeries> {
        let headings: Option<Vec<String>> =
            columns.iter().map(|column| self.heading(*column).map(str::to_owned)).collect();
        Ok(TableSeries {
            cells: self.values(&self.layout.rows, columns)?,
            width: columns.len(),
            headings: headings.unwrap_or_default(),
            ..self.row_numbers(columns, wanted)?
        })
    }

    /// The number of each row from 0, with the keys that the columns besides `read` give it.
    fn row_numbers(&self, read: &[usize], wanted: &Coordinates) -> Result<TableSeries> {
        let numbers = (0..self.layout.rows.len()).map(|row| TableCell::Exact(row as f64)).collect();
        if let Some(stated @ [_, ..]) = self.options.key.as_deref() {
            let keys = stated
                .iter()
                .map(|column| Ok(self.key_column(self.position_of(column)?)))
                .collect::<Result<Vec<_>>>()?;
            return Ok(TableSeries {
                own: (0..keys.len()).collect(),
                choice: KeyChoice::Stated,
                ..self.keyed(numbers, keys)
            });
        }
        let headed =
            wanted.keys.iter().flat_map(|key| &key.headings).flat_map(|name| self.headings.find(name));
        let possible = self.possible_keys.get_or_init(|| self.find_possible_keys());
        let columns: BTreeSet<usize> =
            headed.chain(possible.iter().copied().filter(|column| !read.contains(column))).collect();
        let keys: Vec<KeyColumn> = columns.iter().map(|column| self.key_column(*column)).collect();
        Ok(TableSeries {
            own: telling_apart(&keys, columns.first() == Some(&0)),
            ..self.keyed(numbers, keys)
        })
    }

    /// Without the measurements, and the row index that pandas and R add.
    fn find_possible_keys(&self) -> Vec<usize> {
        let (numeric, first) = (&self.layout.numeric, self.data_columns().first().copied());
        let positions = |column: &Column| match column {
            Column::Named(name) => self.headings.find(name),
            Column::Numbered(_) => Vec::from_iter(self.position_of(column).ok()),
        };
        let measured: BTreeSet<usize> = self.options.measured.iter().flat_map(positions).collect();
        let is_possible = |column: &usize| {
            let heading = self.heading(*column).unwrap_or_default();
            let is_index = numeric[*column] && heading.is_empty() && first > Some(*column);
            (*column < LEADING || !numeric[*column] || is_time(heading))
                && !is_index
                && !measured.contains(column)
        };
        (0..numeric.len()).filter(is_possible).collect()
    }

    /// The rows of a table that is read for this column alone. Each value is its row's number, from 0.
    pub fn rows_beside(&self, column: &Column, wanted: &Coordinates) -> Result<TableSeries> {
        self.row_numbers(&[self.position_of(column)?], wanted)
    }

    /// A square table of numbers, by its rows and by its columns. Each value is a position, from 0.
    pub fn square(&self, wanted: &Coordinates) -> Result<Square> {
        let mut data = self.data_columns();
        // Numbers may label its rows.
        if data.len() == self.layout.rows.len() + 1 && !self.layout.headers.is_empty() {
            data.remove(0);
        }
        let texts: Option<Vec<String>> =
            data.iter().map(|column| self.heading(*column).map(str::to_owned)).collect();
        let mut headings = Vec::from_iter(texts.map(KeyColumn::of_labels));
        let mut rows = self.row_numbers(&data, wanted)?;
        if rows.candidates.is_empty() && data.first() > Some(&0) {
            rows = self.keyed(rows.cells, vec![self.key_column(0)]);
        }
        // R heads unnamed columns V1, V2 and so on, and pandas 0, 1.
        headings.retain(|key| {
            let counts = |prefix: &str, first: usize| {
                key.texts.iter().zip(first..).all(|(text, at)| *text == format!("{prefix}{at}"))
            };
            !counts("V", 1) && !counts("", 0)
        });
        let columns =
            self.keyed((0..data.len()).map(|column| TableCell::Exact(column as f64)).collect(), headings);
        Ok(Square { values: self.numbers(&data)?, rows, columns })
    }

    fn plain_text(&self, row: &Row, column: usize) -> String {
        match self.layout.numeric[column] && self.marks.decimal_comma {
            true => row.cells[column].replace(',', "."),
            false => row.cells[column].clone(),
        }
    }

    /// Dates of an unclear order of day and month stay as they were typed.
    fn key_column(&self, column: usize) -> KeyColumn {
        let typed: Vec<String> = self.layout.rows.iter().map(|row| self.plain_text(row, column)).collect();
        let is_dated = !self.layout.numeric[column] && dates::is_date(&typed[0]);
        let rising = || dates::parse_all(&typed.iter().map(String::as_str).collect::<Vec<_>>());
        let days = is_dated.then(|| self.dates_in(column).ok().or_else(rising)).flatten();
        let heading = self.heading(column);
        let is_time = is_dated || (self.layout.numeric[column] && heading.is_some_and(is_time));
        KeyColumn {
            headings: Vec::from_iter(heading.map(str::to_owned)),
            texts: days
                .filter(|days| !days.iter().any(|day| day.is_nan()))
                .map_or(typed, |days| days.into_iter().map(dates::text).collect()),
            role: if is_time { KeyRole::Time } else { KeyRole::Label },
            is_declared: false,
        }
    }

    /// The first column of dates, as the first and the last.
    pub(super) fn span_of_dates(&self) -> Option<[String; 2]> {
        let of_words = (0..self.layout.numeric.len()).filter(|column| !self.layout.numeric[*column]);
        let key = of_words.map(|column| self.key_column(column)).find(|key| key.role == KeyRole::Time)?;
        let (first, last) = stats::range(&Timeline::of_texts("", &key.texts)?.times);
        Some([first, last].map(dates::text))
    }

    pub fn timeline_in(&self, column: &Column) -> Result<Timeline> {
        let position = self.position_of(column)?;
        let key = self.key_column(position);
        let label = key.heading().unwrap_or(if key.kind() == KeyKind::Date { "date" } else { "time" });
        Timeline::of_texts(label, &key.texts).ok_or_else(|| {
            self.fail(format!(
                "column {} needs a number in every row, or a date such as 1982-01-31",
                position + 1
            ))
        })
    }

    /// A column as a program might print it: dates as in ISO 8601, numbers with a point, and words as they are.
    pub fn keys_in(&self, column: &Column) -> Result<Vec<String>> {
        let (column, rows) = (self.position_of(column)?, &self.layout.rows);
        if let Some(gap) = rows.iter().position(|row| row.cells[column].is_empty()) {
            return Err(Error::input(self.place(gap), "its key is missing"));
        } else if dates::is_date(&rows[0].cells[column]) {
            return Ok(self.dates_in(column)?.into_iter().map(dates::text).collect());
        }
        Ok(rows.iter().map(|row| from_cell(&self.plain_text(row, column)).to_owned()).collect())
    }
}

pub struct Square {
    pub values: Matrix,
    pub rows: TableSeries,
    pub columns: TableSeries,
}

pub fn is_time(heading: &str) -> bool {
    TIMES
        .iter()
        .any(|name| is_named(heading, name) || (name.len() > 1 && is_named(heading, &format!("{name}s"))))
}

/// Which of these columns tell the rows apart: rising times, else one column of words, else several of either, else a
/// first column of numbers that could not be measurements. A column of remarks or flags does not.
fn telling_apart(columns: &[KeyColumn], has_first: bool) -> Vec<usize> {
    let rows = columns.first().map_or(0, |first| first.texts.len());
    let distinct = |chosen: &[usize]| distinct_rows(chosen.iter().map(|at| &columns[*at]));
    let times_in = |at: usize| Timeline::of_texts("", &columns[at].texts).map(|timeline| timeline.times);
    let complete =
        (0..columns.len()).filter(|at| rows > 1 && !columns[*at].texts.iter().any(String::is_empty));
    let times: Vec<usize> = complete.clone().filter(|at| columns[*at].role == KeyRole::Time).collect();
    let words: Vec<usize> =
        complete.filter(|at| !times.contains(at) && columns[*at].kind() == KeyKind::Word).collect();

    let rising = times.iter().find(|at| times_in(**at).is_some_and(|times| times.is_sorted_by(|a, b| a < b)));
    if let Some(only) = rising.or_else(|| words.iter().find(|at| distinct(&[**at]) == rows)) {
        return vec![*only];
    }
    let is_numbering = |values: Vec<f64>| {
        values.iter().all(|value| value.fract() == 0.0)
            || values.is_sorted_by(|a, b| a < b)
            || values.is_sorted_by(|a, b| a > b)
    };
    let numbered = (has_first && rows > 2 && times_in(0).is_some_and(is_numbering)).then_some(0);
    let mut chosen = Vec::new();
    for at in times.iter().chain(&words).copied().chain(numbered) {
        if distinct(&[&chosen[..], &[at]].concat()) > distinct(&chosen).max(1) {
            chosen.push(at);
        }
    }
    if distinct(&chosen) < rows {
        // Replicates share their times, or the label in the first column.
        chosen.retain(|at| times.contains(at) || (has_first && *at == 0 && words.contains(at)));
    }
    chosen
}
