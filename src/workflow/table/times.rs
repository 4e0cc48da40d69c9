//! The column of a table that holds its dates or times.

use super::Table;
use super::records::Row;
use crate::base::dates;
use crate::base::error::{Error, Result};
use crate::simulator::read::{self, Column};
use crate::workflow::timeline::Timeline;

const HEADINGS: [&str; 16] = [
    "time",
    "t",
    "day",
    "days",
    "year",
    "years",
    "hour",
    "hours",
    "week",
    "weeks",
    "month",
    "months",
    "minute",
    "minutes",
    "generation",
    "step",
];

impl Table {
    fn timeline_at(&self, column: usize) -> Option<Timeline> {
        let number = |row: &Row| self.value(row, column).ok()?.exact().filter(|time| time.is_finite());
        let numbers: Option<Vec<f64>> = self.layout.rows.iter().map(number).collect();
        let (is_date, heading) = (numbers.is_none(), self.heading(column));
        let label = heading.unwrap_or(if is_date { "date" } else { "time" });
        let times = numbers.or_else(|| {
            dates::parse_all(&self.layout.rows.iter().map(|row| &*row.cells[column]).collect::<Vec<_>>())
        })?;
        Some(Timeline { label: label.to_owned(), times, is_date, ..Timeline::default() })
    }

    /// The first column of dates, or else a rising one with a heading such as `time`.
    pub fn timeline(&self) -> Option<Timeline> {
        let of_words = (0..self.layout.numeric.len()).filter(|column| !self.layout.numeric[*column]);
        let columns = of_words.chain(HEADINGS.iter().flat_map(|heading| self.headings.find(heading)));
        columns
            .filter_map(|column| self.timeline_at(column))
            .find(|found| found.times.is_sorted_by(|a, b| a < b))
    }

    fn position_of(&self, column: &Column) -> Result<usize> {
        match column {
            Column::Named(name) => self.required_column(name),
            Column::Numbered(position) => read::offset(*position, self.layout.numeric.len())
                .ok_or_else(|| self.fail(format!("there is no column {position}"))),
        }
    }

    pub fn timeline_in(&self, column: &Column) -> Result<Timeline> {
        let column = self.position_of(column)?;
        self.timeline_at(column).ok_or_else(|| {
            self.fail(format!("column {} needs a number in every row, or a date such as 1982-01-31 that is later than the last", column + 1))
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
        let text = |row: &Row| match self.layout.numeric[column] && self.marks.decimal_comma {
            true => row.cells[column].replace(',', "."),
            false => row.cells[column].clone(),
        };
        Ok(rows.iter().map(text).collect())
    }
}
