//! Whether a first row of numbers, such as years, could be a header.

use super::dialect::parse_number;
use super::records::Row;
use super::{Table, TableOrigin};

impl Table {
    /// Whether neither the file nor the workflow says what its first row is.
    pub(super) fn may_lack_header(&self) -> bool {
        self.options.origin == TableOrigin::Person
            && self.options.header.is_none()
            && self.layout.headers.is_empty()
            && self.layout.rows.len() > 1
    }

    fn numbers_of(&self, row: &Row) -> Vec<f64> {
        let cells = row.cells.iter().zip(&self.layout.numeric).filter(|(_, numeric)| **numeric);
        cells.map(|(cell, _)| parse_number(cell, self.marks.decimal_comma).unwrap_or(f64::NAN)).collect()
    }

    /// Whether each column that the first row has a number in has a fraction below it.
    fn has_fractions_below(&self) -> bool {
        let first = self.numbers_of(&self.layout.rows[0]);
        let mut is_fractional: Vec<bool> = first.iter().map(|value| value.is_nan()).collect();
        for row in &self.layout.rows[1..] {
            is_fractional
                .iter_mut()
                .zip(self.numbers_of(row))
                .for_each(|(is, value)| *is |= value.fract().abs() > 0.0);
        }
        !is_fractional.contains(&false)
    }

    fn first_numbers(&self) -> Vec<f64> {
        self.numbers_of(&self.layout.rows[0]).into_iter().filter(|value| !value.is_nan()).collect()
    }

    /// Whether the first row is of rising whole numbers, and unlike the others.
    pub(super) fn first_row_counts_up(&self) -> bool {
        let is_consecutive =
            |values: &[f64]| values.len() > 2 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        let is_only_consecutive = |first: &[f64]| {
            is_consecutive(first)
                && !self.layout.rows[1..].iter().any(|row| is_consecutive(&self.numbers_of(row)))
        };
        let first = self.first_numbers();
        first.len() > 1
            && first.iter().all(|value| value.fract() == 0.0)
            && first.is_sorted_by(|a, b| a < b)
            && (self.has_fractions_below() || is_only_consecutive(&first))
    }

    /// Whether its first row and its first column have the same numbers, about a corner that is none.
    pub fn is_labelled_by_numbers(&self) -> bool {
        let sorted =
            |cells: Vec<&String>| cells.into_iter().cloned().collect::<std::collections::BTreeSet<_>>();
        let (first, below) = (&self.layout.rows[0].cells, &self.layout.rows[1..]);
        self.may_lack_header()
            && parse_number(&first[0], self.marks.decimal_comma).is_none()
            && sorted(first[1..].iter().collect()) == sorted(below.iter().map(|row| &row.cells[0]).collect())
    }

    pub(super) fn has_pandas_header(&self) -> bool {
        self.first_numbers().into_iter().zip(0..).all(|(value, index)| value == f64::from(index))
            && self.has_fractions_below()
    }
}
