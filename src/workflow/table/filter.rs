//! `where`: the rows of a table that are wanted.

use indexmap::IndexSet;

use super::Table;
use super::dialect::parse_number;
use crate::base::dates;
use crate::base::error::{Error, Result, excerpt, suggest};

#[derive(Clone, Debug)]
pub struct Filter {
    pub column: String,
    pub test: RowTest,
}

#[derive(Clone, Debug)]
pub enum RowTest {
    /// Words, numbers or dates, as they were typed.
    OneOf(Vec<String>),
    /// Both ends are included.
    Between { low: f64, high: f64, is_date: bool },
}

impl Table {
    /// Whether each row passes the filter.
    pub(super) fn passing(&self, Filter { column: name, test }: &Filter) -> Result<Vec<bool>> {
        let column = self.required_column(name)?;
        let cells = || self.layout.rows.iter().map(|row| row.cells[column].as_str());
        let passes: Vec<bool> = match test {
            RowTest::OneOf(wanted) => {
                let days: Vec<f64> = wanted.iter().filter_map(|text| dates::parse(text)).collect();
                let own_days = if days.is_empty() { Vec::new() } else { self.dates_in(column)? };
                let numbers: Vec<f64> = wanted
                    .iter()
                    .filter_map(|text| parse_number(text, false))
                    .filter(|_| self.layout.numeric[column])
                    .collect();
                let is_spelt_otherwise = |word: &str, cell: &str| {
                    word != cell
                        && [word, cell].iter().all(|text| text.contains('.'))
                        && parse_number(word, false) == parse_number(cell, false)
                };
                for word in wanted
                    .iter()
                    .filter(|word| parse_number(word, false).is_some() && cells().any(|cell| cell == *word))
                {
                    if let Some(row) = cells().position(|cell| {
                        is_spelt_otherwise(word, cell) && !wanted.iter().any(|own| own == cell)
                    }) {
                        let other = excerpt(&self.layout.rows[row].cells[column]);
                        let cause = format!(
                            "`{other}` and `{word}` are one number, and may be two labels; list both in `where`, or rename one"
                        );
                        return Err(Error::input(self.place(row), cause));
                    }
                }
                // Letter case counts only where it tells words apart.
                let is_exact = |word: &String| cells().any(|cell| cell == word);
                let loose: Vec<String> =
                    wanted.iter().filter(|word| !is_exact(word)).map(|word| word.to_lowercase()).collect();
                let passes = |(row, cell): (usize, &str)| {
                    wanted.iter().any(|word| word == cell)
                        || loose.contains(&cell.to_lowercase())
                        || parse_number(cell, self.marks.decimal_comma)
                            .is_some_and(|number| numbers.contains(&number))
                        || own_days
                            .get(row)
                            .is_some_and(|day| days.contains(day) || days.contains(&day.floor()))
                };
                let is_absent = |word: &&String| {
                    dates::parse(word).is_none()
                        && parse_number(word, false).is_none()
                        && !cells().any(|cell| cell.to_lowercase() == word.to_lowercase())
                };
                for word in wanted.iter().filter(is_absent).filter(|_| wanted.len() > 1) {
                    tracing::warn!("{}: no row has `{}` in `{}`", self.name, excerpt(word), excerpt(name));
                }
                cells().enumerate().map(passes).collect()
            }
            RowTest::Between { low, high, is_date } => {
                let values =
                    if *is_date { self.dates_in(column)? } else { self.numbers(&[column])?.column(0) };
                values.iter().map(|value| (*low..=*high).contains(value)).collect()
            }
        };
        if passes.contains(&true) {
            return Ok(passes);
        }
        let known: IndexSet<&str> = cells().take(10_000).collect();
        let advice = match test {
            RowTest::OneOf(wanted) => suggest(&wanted[0], known),
            RowTest::Between { .. } => format!(
                "it runs from `{}` to `{}`",
                excerpt(known[0]),
                excerpt(cells().next_back().unwrap_or_default())
            ),
        };
        Err(self.fail(format!("no row has the `{}` that `where` asks for; {advice}", excerpt(name))))
    }

    /// Cells that were merged in a spreadsheet have their label in the first row only.
    pub(super) fn warn_of_blanks(&self, Filter { column: name, .. }: &Filter) -> Result<()> {
        let column = self.required_column(name)?;
        let blanks: Vec<usize> = (0..self.layout.rows.len())
            .filter(|row| self.layout.rows[*row].cells[column].is_empty())
            .collect();
        if let Some(first) = blanks.first() {
            tracing::warn!(
                "{}: {} row(s) from here on have nothing in `{}`, so `where` leaves them out; fill in any merged cells",
                self.place(*first),
                blanks.len(),
                excerpt(name)
            );
        }
        Ok(())
    }

    /// Days since 1970; NaN where the cell is missing.
    pub(super) fn dates_in(&self, column: usize) -> Result<Vec<f64>> {
        let cells = self
            .layout
            .rows
            .iter()
            .map(|row| Some(row.cells[column].as_str()).filter(|cell| !self.options.is_missing(cell)));
        dates::parse_column(&cells.collect::<Vec<_>>())
            .map_err(|(row, cause)| Error::input(self.place(row), cause))
    }
}
