//! A file of observed numbers, as people save them. Where two readings are possible, it says so.

mod account;
mod cell;
mod columns;
mod dialect;
mod filter;
mod header;
mod headings;
mod inputs;
mod labels;
mod layout;
mod marks;
mod matching;
mod records;
mod series;
mod texts;
mod totals;
mod trials;

pub use cell::TableCell;
pub use dialect::{bare, is_missing};
pub use filter::{Filter, RowTest};
pub use layout::Role;
pub use matching::{KeyChoice, Matching, TableSeries};
pub use series::is_time;
pub use texts::{TextRow, TextTable};
pub use trials::WantedList;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;

use crate::base::digest;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::math::matrix::Matrix;
use crate::simulator::read::{self, Column};
use crate::workflow::with_line_feeds;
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
    /// Whether a first row of numbers names the columns.
    pub header: Option<bool>,
    /// Whether it is the first column that a short header leaves out, and not the last.
    pub row_names: Option<bool>,
    /// The columns that tell its rows apart, if they are stated. With none, position serves.
    pub key: Option<Vec<Column>>,
    /// The columns that hold the values in order, in a table of trials or simulations.
    pub chosen: Vec<Column>,
    /// The columns that the workflow reads as measurements or their errors, which are no keys.
    pub measured: Vec<Column>,
}

impl Options {
    fn is_missing(&self, cell: &str) -> bool {
        is_missing(cell) || self.missing.iter().any(|code| code.eq_ignore_ascii_case(cell))
    }
}

pub struct Table {
    pub name: String,
    pub digest: String,
    layout: TableLayout,
    headings: Headings,
    /// The header by which messages name the columns, or nothing.
    titles: Vec<String>,
    /// The columns that could tell its rows apart.
    possible_keys: OnceLock<Vec<usize>>,
    marks: Marks,
    options: Options,
    missing_numbers: Vec<f64>,
    /// Rows that the filters left out.
    unwanted: usize,
    /// For each column, whether its values have been asked for.
    was_read: Vec<AtomicBool>,
    /// Whether each line, such as `1,5`, could also be one number with a decimal comma.
    could_be_one_column: bool,
    /// Whether its first row of numbers could also be a header.
    could_have_header: bool,
    /// The lines that were read, though their spreadsheet hides them.
    hidden: Vec<usize>,
    /// That of the array which it was made from, if any.
    pub shape: Vec<usize>,
    /// The lists whose values have labels, so that columns of other names cannot be theirs.
    labelled: Vec<String>,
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
        let lines = with_line_feeds(text.trim_end_matches('\u{1a}'));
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
        let layout = records::split(&lines, separator)
            .and_then(|rows| TableLayout::of(rows, separator, &names, options))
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
            titles: layout.titles(),
            possible_keys: OnceLock::new(),
            marks: Marks::of(&layout.rows, options.decimal_comma, separator),
            options: options.clone(),
            could_have_header: false,
            shape: Vec::new(),
            hidden: Vec::new(),
            labelled: Vec::new(),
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
        if table.may_lack_header() && table.first_row_counts_up() {
            // pandas heads unnamed columns 0, 1, 2 and so on.
            if table.has_pandas_header() {
                return Self::parse(
                    name,
                    text,
                    Some(separator),
                    &Options { header: Some(true), ..options.clone() },
                    &names,
                );
            }
            table.could_have_header = true;
        }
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

    /// `hidden` are lines of a spreadsheet, in order.
    pub fn with_hidden(self, hidden: &[usize]) -> Self {
        let lines = self.layout.rows.iter().map(|row| row.line);
        Self { hidden: lines.filter(|line| hidden.binary_search(line).is_ok()).collect(), ..self }
    }

    fn columns_read(&self) -> Vec<usize> {
        (0..self.was_read.len()).filter(|column| self.was_read[*column].load(Ordering::Relaxed)).collect()
    }

    fn heading(&self, column: usize) -> Option<&str> {
        self.titles.get(column).map(String::as_str).filter(|heading| !heading.is_empty())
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
            None if self.options.is_missing(cell) => Ok(TableCell::Exact(f64::NAN)),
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
        } else if self.could_have_header && columns.len() > 1 && rows.len() == self.layout.rows.len() {
            let cause = "this row is ambiguous: it may be a header or data; beside `file`, add `header: true` or `header: false`";
            return Err(Error::input(self.place(0), cause));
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

    fn comma_hint(&self) -> &'static str {
        if self.could_be_one_column { ", or set `decimal: comma` if its commas mark decimals" } else { "" }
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

    fn position_of(&self, column: &Column) -> Result<usize> {
        let width = self.layout.numeric.len();
        match column {
            Column::Named(name) => self.required_column(name),
            Column::Numbered(_) if self.could_be_one_column => Err(self.fail(
                "its commas may divide two columns or mark decimals; set `decimal` to `point` or `comma`"
                    .to_owned(),
            )),
            Column::Numbered(position) => read::offset(*position, width)
                .ok_or_else(|| self.fail(format!("there is no column {position} among {width}"))),
        }
    }
}
