//! The column of a table that holds its dates or times.

use super::Table;
use crate::dates;
use crate::error::{Result, excerpt};
use crate::simulator::read::{self, Column};
use crate::timeline::Timeline;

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
        let texts: Vec<&str> = self.layout.rows.iter().map(|row| row.cells[column].as_str()).collect();
        let numbers = self.numbers(&[column]).ok().map(|numbers| numbers.column(0));
        let numbers = numbers.filter(|times| times.iter().all(|time| time.is_finite()));
        let (is_date, heading) =
            (numbers.is_none(), self.headings.nearest().map(|header| header[column].as_str()));
        let label =
            heading.filter(|heading| !heading.is_empty()).unwrap_or(if is_date { "date" } else { "time" });
        let times = numbers.or_else(|| dates::parse_all(&texts))?;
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

    pub fn timeline_in(&self, column: &Column) -> Result<Timeline> {
        let (found, name) = match column {
            Column::Named(name) => (self.column_named(name)?, format!("`{}`", excerpt(name))),
            Column::Numbered(position) => {
                (read::offset(*position, self.layout.numeric.len()), position.to_string())
            }
        };
        let column = found.ok_or_else(|| self.fail(format!("there is no column {name}")))?;
        self.timeline_at(column).ok_or_else(|| {
            self.fail(format!("column {name} needs a number in every row, or a date such as 1982-01-31 that is later than the last"))
        })
    }
}
