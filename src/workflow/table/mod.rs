//! A file of observed numbers, as people save them. Where two readings are possible, it says so.

mod account;
mod cell;
mod columns;
mod dialect;
mod filter;
mod headings;
mod inputs;
mod labels;
mod layout;
mod marks;
mod records;
mod times;
mod totals;

pub use cell::TableCell;
pub use dialect::{bare, is_missing};
pub use filter::{Filter, RowTest};
pub use layout::Role;

use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;

use crate::base::digest;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::problem::column_names;
use crate::simulator::read::{self, Column};
use headings::{Headings, stem};
use layout::TableLayout;
use marks::Marks;
use records::Row;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TableOrigin {
    #[default]
    Person,
    /// An array, in which every row is meant.
    Program,
}

/// How a table is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub origin: TableOrigin,
    pub decimal_comma: Option<bool>,
    pub sheet: Option<String>,
    /// Further numbers or words that mean no value.
    pub missing: Vec<String>,
    pub filters: Vec<Filter>,
}

pub struct Table {
    pub name: String,
    pub digest: String,
    layout: TableLayout,
    headings: Headings,
    marks: Marks,
    missing: Vec<String>,
    missing_numbers: Vec<f64>,
    /// Rows that the filters left out.
    unwanted: usize,
    /// For each column, whether its values have been asked for.
    was_read: Vec<AtomicBool>,
    /// Whether each line, such as `1,5`, could also be one number with a decimal comma.
    could_be_one_column: bool,
}

impl Table {
    /// `names` are columns that will be sought in it. The `separator` is worked out if it is not given.
    pub fn parse(
        name: String,
        text: &str,
        separator: Option<char>,
        options: &Options,
        names: &[&str],
    ) -> Result<Self> {
        let located = |(line, cause): dialect::Fault| Error::input(format!("{name}:{line}"), cause);
        let lines = text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
        if lines.contains('\0') {
            return Err(located((
                1,
                "this is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as CSV in UTF-8"
                    .to_owned(),
            )));
        }
        let names: Vec<&str> =
            options.filters.iter().map(|filter| &*filter.column).chain(names.iter().copied()).collect();
        let separator =
            separator.unwrap_or_else(|| records::separator(&lines, options.decimal_comma, &names));
        let is_missing = |cell: &str| {
            is_missing(cell) || options.missing.iter().any(|code| code.eq_ignore_ascii_case(cell))
        };
        let layout = records::split(&lines, separator)
            .and_then(|rows| TableLayout::of(rows, separator, &names, &is_missing))
            .map_err(located)?;
        let is_pair = |row: &Row| {
            separator == ','
                && row.cells.len() == 2
                && lines.contains(&row.cells.join(","))
                && dialect::is_number(&row.cells.join(","))
        };
        let has_header = layout.headers.iter().any(|header| !header.contains(&String::new()));
        let mut table = Self {
            name: name.clone(),
            digest: digest::of_bytes(text.as_bytes()),
            headings: Headings::new(layout.headers.clone()),
            marks: Marks::of(&layout.rows, options.decimal_comma, separator),
            missing: options.missing.clone(),
            missing_numbers: options
                .missing
                .iter()
                .filter_map(|code| dialect::parse_number(code, false))
                .collect(),
            unwanted: 0,
            was_read: Vec::new(),
            could_be_one_column: options.decimal_comma.is_none()
                && !has_header
                && layout.rows.iter().take(100).all(is_pair),
            layout,
        };
        let mut is_kept = vec![true; table.layout.rows.len()];
        for filter in &options.filters {
            table.warn_of_blanks(filter)?;
            is_kept.iter_mut().zip(table.passing(filter)?).for_each(|(is_kept, passes)| *is_kept &= passes);
        }
        if options.origin == TableOrigin::Person {
            table.layout.refuse_totals(&is_kept).map_err(located)?;
        }
        let mut kept = is_kept.iter();
        table.layout.rows.retain(|_| kept.next() == Some(&true));
        table.unwanted = is_kept.len() - table.layout.rows.len();
        table.was_read.resize_with(table.layout.numeric.len(), AtomicBool::default);
        match table.layout.rows.is_empty() {
            true => Err(table.fail("no row has all that `where` asks for".to_owned())),
            false => Ok(table),
        }
    }

    fn is_missing(&self, cell: &str) -> bool {
        is_missing(cell) || self.missing.iter().any(|code| code.eq_ignore_ascii_case(cell))
    }

    fn columns_read(&self) -> Vec<usize> {
        (0..self.was_read.len()).filter(|column| self.was_read[*column].load(Ordering::Relaxed)).collect()
    }

    /// From the highest header that has one, since units stand below names.
    fn heading(&self, column: usize) -> Option<&str> {
        let full = self.layout.headers.iter().take(2).rev().find(|header| !header.contains(&String::new()));
        let has_units = self.layout.passed_over.iter().any(|one| one.role == layout::Role::Units);
        self.layout
            .heading
            .as_ref()
            .filter(|_| has_units)
            .or(full)
            .or(self.layout.headers.first())
            .map(|header| header[column].as_str())
            .filter(|heading| !heading.is_empty())
    }

    fn required_column(&self, name: &str) -> Result<usize> {
        self.column_named(name)?.ok_or_else(|| self.no_column(name))
    }

    fn no_column(&self, name: &str) -> Error {
        let advice = match self.layout.headers.is_empty() {
            false => suggest(name, (0..self.layout.numeric.len()).filter_map(|column| self.heading(column))),
            true => format!(
                "the file has no header of {} names, so give the column's number",
                self.layout.numeric.len()
            ),
        };
        self.fail(format!("there is no column `{}`; {advice}", excerpt(name)))
    }

    fn fail(&self, cause: String) -> Error {
        Error::input(&self.name, cause)
    }

    fn value(&self, row: &Row, column: usize) -> Result<TableCell> {
        let cell = &row.cells[column];
        match TableCell::parse(cell, self.marks.decimal_comma) {
            Some(TableCell::Exact(value)) if self.missing_numbers.contains(&value) => {
                Ok(TableCell::Exact(f64::NAN))
            }
            Some(parsed) => Ok(parsed),
            None if self.is_missing(cell) => Ok(TableCell::Exact(f64::NAN)),
            None => {
                let advice = match cell {
                    _ if dialect::is_number(&cell.replace([',', '.', '\'', ' '], "")) => {
                        "remove any thousands marks, and see to `decimal`".to_owned()
                    }
                    _ if !self.layout.numeric[column] => {
                        "a column of words can be one of the `conditions`, or choose rows in `where`"
                            .to_owned()
                    }
                    _ => format!(
                        "if it means no value, write `NA`, or add `missing: ['{}']` beside `file`",
                        excerpt(cell)
                    ),
                };
                let cause = format!("`{}` in column {} is not a number; {advice}", excerpt(cell), column + 1);
                Err(Error::input(format!("{}:{}", self.name, row.line), cause))
            }
        }
    }

    /// The cells of these rows and columns, row by row.
    fn values(&self, rows: &[Row], columns: &[usize]) -> Result<Vec<TableCell>> {
        if let Some((line, cause)) = columns.iter().find_map(|column| self.marks.doubts[*column].as_ref()) {
            return Err(Error::input(format!("{}:{line}", self.name), cause));
        }
        columns
            .iter()
            .filter_map(|column| self.was_read.get(*column))
            .for_each(|was_read| was_read.store(true, Ordering::Relaxed));
        rows.iter().flat_map(|row| columns.iter().map(|column| self.value(row, *column))).collect()
    }

    /// These columns, in which nothing may be censored.
    fn numbers(&self, columns: &[usize]) -> Result<Matrix> {
        let cells = self.values(&self.layout.rows, columns)?;
        let exact = |(index, cell): (usize, &TableCell)| {
            let cause = || {
                format!(
                    "column {} has a limit, and only an observed output can be censored",
                    columns[index % columns.len()] + 1
                )
            };
            cell.exact().ok_or_else(|| Error::input(self.place(index / columns.len()), cause()))
        };
        Ok(Matrix::from_values(columns.len(), cells.iter().enumerate().map(exact).collect::<Result<_>>()?))
    }

    /// Every column of numbers.
    pub fn all_numbers(&self) -> Result<Matrix> {
        self.numbers(&self.data_columns())
    }

    /// The columns of numbers, without empty ones and the row index that pandas and R add.
    fn data_columns(&self) -> Vec<usize> {
        let TableLayout { headers, rows, numeric, .. } = &self.layout;
        let counts_up =
            |from: usize| rows.iter().zip(from..).all(|(row, index)| row.cells[0] == index.to_string());
        let is_index = numeric.len() > 1
            && headers.first().is_some_and(|header| header[0].is_empty())
            && (counts_up(0) || counts_up(1));
        let heading = |column: usize| headers.first().is_some_and(|header| !header[column].is_empty());
        let is_filled = |column: usize| {
            heading(column)
                || rows.iter().any(|row| !row.cells[column].is_empty())
                || (column > 0 && column + 1 < numeric.len())
        };
        (usize::from(is_index)..numeric.len())
            .filter(|column| numeric[*column] && is_filled(*column))
            .collect()
    }

    fn column_named(&self, name: &str) -> Result<Option<usize>> {
        match self.headings.find(name)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => {
                Err(self.fail(format!("more than one column is named `{}`; give its number", excerpt(name))))
            }
        }
    }

    /// The names that head the columns of numbers, apart from these. `x[1]` and `x[2]` count as `x`.
    pub fn names_besides(&self, names: &[&str]) -> IndexSet<&str> {
        let (Some(header), mut columns) = (self.headings.nearest(), self.data_columns()) else {
            return IndexSet::new();
        };
        let named: Vec<usize> = names.iter().flat_map(|name| self.headings.find(name)).collect();
        columns.retain(|column| !named.contains(column));
        // Inputs that the header lacks are the first columns.
        let unnamed = names.len().saturating_sub(named.len());
        columns.iter().skip(unnamed).map(|column| stem(&header[*column])).collect()
    }

    /// A column with this heading, or else a row with this label.
    fn series_named(&self, name: &str) -> Result<Option<Vec<TableCell>>> {
        if let Some(column) = self.column_named(name)? {
            return self.values(&self.layout.rows, &[column]).map(Some);
        }
        let labelled: Vec<Row> =
            self.layout.rows.iter().filter(|row| row.cells[0].eq_ignore_ascii_case(name)).cloned().collect();
        (!labelled.is_empty()).then(|| self.values(&labelled, &self.data_columns())).transpose()
    }

    /// The columns' values, row by row.
    pub fn select(&self, columns: &[Column]) -> Result<Vec<TableCell>> {
        let width = self.layout.numeric.len();
        let series = |column: &Column| match column {
            Column::Numbered(_) if self.could_be_one_column => Err(self.fail(
                "its commas may divide two columns or mark decimals; set `decimal` to `point` or `comma`"
                    .to_owned(),
            )),
            Column::Numbered(position) => {
                let offset = read::offset(*position, width);
                self.values(
                    &self.layout.rows,
                    &[offset
                        .ok_or_else(|| self.fail(format!("there is no column {position} among {width}")))?],
                )
            }
            Column::Named(name) => self.series_named(name)?.ok_or_else(|| self.no_column(name)),
        };
        let series: Vec<Vec<TableCell>> = columns.iter().map(series).collect::<Result<_>>()?;
        Ok((0..series[0].len())
            .flat_map(|row| series.iter().filter_map(move |values| values.get(row).copied()))
            .collect())
    }

    /// The series called `name`, or else the file's one column or one row of numbers.
    pub fn only_series(&self, name: &str) -> Result<Vec<TableCell>> {
        let (rows, columns) = (&self.layout.rows, self.data_columns());
        match self.series_named(name)? {
            Some(values) => Ok(values),
            None if rows.len() == 1 || columns.len() == 1 => self.values(rows, &columns),
            None => Err(self.fail(format!(
                "it has {} columns of numbers; say which with `column`{}",
                columns.len(),
                self.comma_hint()
            ))),
        }
    }

    fn comma_hint(&self) -> &'static str {
        if self.could_be_one_column { ", or set `decimal: comma` if its commas mark decimals" } else { "" }
    }

    /// The column for each output, if the header names them all.
    fn output_columns(&self, names: &[&str]) -> Result<Option<Vec<usize>>> {
        if self.layout.headers.is_empty() {
            return Ok(None);
        }
        names.iter().map(|name| self.column_named(name)).collect()
    }

    /// The file and line of a row.
    pub fn place(&self, row: usize) -> String {
        format!("{}:{}", self.name, self.layout.rows[row].line)
    }

    /// The number of columns of numbers.
    pub fn width(&self) -> usize {
        self.data_columns().len()
    }

    /// How many columns the header gives to a name: one, or `name[1]`, `name[2]` and so on.
    pub fn length_of(&self, name: &str) -> Option<usize> {
        let has = |name: &str| self.column_named(name).is_ok_and(|column| column.is_some());
        let length = (1..).take_while(|position| has(&format!("{name}[{position}]"))).count();
        Some(length.max(has(name).into())).filter(|length| *length > 0)
    }

    /// The column for each name. Those that the header lacks take the other columns in order.
    fn columns_for(&self, names: &[&str], exactly: bool) -> Result<Vec<usize>> {
        let named: Vec<Option<usize>> =
            names.iter().map(|name| self.column_named(name)).collect::<Result<_>>()?;
        let mut others = self.data_columns();
        others.retain(|column| !named.contains(&Some(*column)));
        let unnamed = named.iter().filter(|column| column.is_none()).count();
        let may_guess = if exactly {
            others.len() == unnamed
        } else {
            others.len() > unnamed && self.layout.headers.is_empty()
        };
        if let Some(absent) = named.iter().position(Option::is_none).filter(|_| !may_guess) {
            let wanted = format!(
                "it has {} columns of numbers, and `{}` are wanted",
                self.width(),
                excerpt(&names.join("`, `"))
            );
            return Err(self.fail(format!("no column is named `{}`; {wanted}", excerpt(names[absent]))));
        }
        let mut others = others.into_iter();
        let columns: Vec<usize> =
            named.iter().filter_map(|column| column.or_else(|| others.next())).collect();
        // The positions in one list need no names, but two different things could be swapped.
        let is_one_list = names.iter().all(|name| stem(name) == stem(names[0]));
        if let Some(header) = self.headings.nearest().filter(|_| unnamed > 0 && !is_one_list) {
            let guesses = (0..names.len()).filter(|at| named[*at].is_none());
            let guesses = guesses.map(|at| format!("`{}` as `{}`", header[columns[at]], names[at]));
            tracing::warn!(
                "{}: columns of other names are taken in order: {}",
                self.name,
                excerpt(&guesses.take(8).collect::<Vec<_>>().join(", "))
            );
        }
        Ok(columns)
    }

    /// These columns, of which the first `complete` must have a value in every row.
    fn matrix(&self, names: &[&str], complete: usize) -> Result<Matrix> {
        self.filled(names, &self.columns_for(names, true)?, complete)
    }

    fn filled(&self, names: &[&str], columns: &[usize], complete: usize) -> Result<Matrix> {
        let matrix = self.numbers(columns)?;
        for (row, values) in matrix.rows().enumerate() {
            if let Some(gap) = values[..complete].iter().position(|value| value.is_nan()) {
                return Err(Error::input(self.place(row), format!("`{}` is missing", excerpt(names[gap]))));
            }
        }
        Ok(matrix)
    }

    /// Each row's values of these columns, which then no longer count as data. With no header, they come first.
    pub fn take_columns(&mut self, names: &[&str]) -> Result<Vec<Vec<f64>>> {
        let columns = self.columns_for(names, false)?;
        let taken = self.filled(names, &columns, names.len())?.rows().map(<[f64]>::to_vec).collect();
        columns.iter().for_each(|column| self.layout.numeric[*column] = false);
        Ok(taken)
    }

    /// Finds, before any simulation, the cells that no reading of the table could use.
    pub fn check_gaps(&self, names: &[&str]) -> Result<()> {
        let columns = self.output_columns(names)?.unwrap_or_else(|| self.data_columns());
        let values = self.values(&self.layout.rows, &columns)?;
        let gaps = values
            .chunks(columns.len().max(1))
            .map(|row| row.iter().map(|cell| cell.number().is_nan()).collect::<Vec<_>>());
        if gaps.collect::<std::collections::HashSet<_>>().len() > limits::GAP_PATTERNS {
            return Err(self.fail(format!(
                "its rows have more patterns of missing values than the limit of {}",
                limits::GAP_PATTERNS
            )));
        }
        Ok(())
    }

    /// Each trial's outputs, which have these names and lengths.
    pub fn trials(&self, names: &[&str], lengths: &[usize]) -> Result<Vec<Vec<Vec<TableCell>>>> {
        let (rows, total) = (&self.layout.rows, lengths.iter().sum::<usize>());
        let series: Option<Vec<Vec<TableCell>>> =
            names.iter().map(|name| self.series_named(name)).collect::<Result<_>>()?;
        if let Some(series) = series.filter(|series| series.iter().map(Vec::len).eq(lengths.iter().copied()))
        {
            return Ok(vec![series]);
        }
        let headings: Vec<String> =
            names.iter().zip(lengths).flat_map(|(name, length)| column_names(name, *length)).collect();
        let headings: Vec<&str> = headings.iter().map(String::as_str).collect();
        let columns = match self.output_columns(&headings)? {
            Some(columns) => columns,
            None if self.width() == total => self.columns_for(&headings, true)?,
            None => self.data_columns(),
        };
        if columns.len() != total && (columns.len() != 1 || rows.len() != total) {
            return Err(self.fail(format!(
                "it has {} row(s) of {} number(s), and the simulator gave {total}; each row must hold all outputs in order{}. \
                 To take one column, write `observed: {{{}: {{file: ..., column: ...}}}}`",
                rows.len(), columns.len(), self.comma_hint(), excerpt(names[0])
            )));
        }
        let values = self.values(rows, &columns)?;
        let mut trials: Vec<&[TableCell]> = values.chunks(total).collect();
        // pandas heads unnamed columns 0, 1, 2, ...
        let is_numbering =
            columns.iter().zip(0..).all(|(column, index)| rows[0].cells[*column] == index.to_string());
        if trials.len() > 1
            && total > 1
            && columns.len() == total
            && self.layout.headers.is_empty()
            && is_numbering
        {
            let is_fractional =
                |column: usize| trials[1..].iter().any(|trial| trial[column].number().fract() != 0.0);
            let fractional = (0..total).filter(|column| is_fractional(*column)).count();
            if fractional == total {
                trials.remove(0);
            } else if total > 2 || fractional > 0 {
                return Err(self.fail(
                    "its first row, 0, 1, ..., may be a header or a trial; add a header of names".to_owned(),
                ));
            }
        }
        let divide = |mut trial: &[TableCell]| {
            lengths.iter().map(|length| trial.split_off(..*length).unwrap_or_default().to_vec()).collect()
        };
        Ok(trials.into_iter().map(divide).collect())
    }
}
