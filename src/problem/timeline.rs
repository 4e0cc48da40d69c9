//! What the positions of a series stand for: dates, times or a count.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::dates;

const POSITION: &str = "position";
const DAYS_IN_MONTH: f64 = 30.44;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The name of the axis.
    pub label: String,
    pub times: Vec<f64>,
    /// Whether the times are days since 1970.
    pub is_date: bool,
    /// The names of the values at each time, if there are several.
    pub columns: Vec<String>,
    /// The output that is read from the same place, at other times.
    pub continues: Option<String>,
}

/// Positions, from 1.
impl Default for Timeline {
    fn default() -> Self {
        Self::of_numbers(POSITION, vec![1.0, 2.0])
    }
}

impl Timeline {
    pub fn of_numbers(label: &str, times: Vec<f64>) -> Self {
        Self { label: label.to_owned(), times, is_date: false, columns: Vec::new(), continues: None }
    }

    /// `None` unless all are numbers, or all are dates.
    pub fn of_texts(label: &str, texts: &[String]) -> Option<Self> {
        let numbers: Option<Vec<f64>> =
            texts.iter().map(|text| text.parse().ok().filter(|time: &f64| time.is_finite())).collect();
        let is_date = numbers.is_none();
        let times = numbers
            .or_else(|| texts.iter().map(|text| dates::parse(text)).collect())
            .or_else(|| dates::parse_all(&texts.iter().map(String::as_str).collect::<Vec<_>>()))?;
        Some(Self { is_date, ..Self::of_numbers(label, times) })
    }

    /// Whether it says more than the order of the values.
    pub fn is_known(&self) -> bool {
        self.label != POSITION
    }

    /// The times of these rows, which may lie beyond its own, if those are evenly spaced in months or in their unit.
    pub fn extended(&self, rows: Range<isize>) -> Option<Vec<f64>> {
        let (first, step) = (*self.times.first()?, self.times.get(1)? - self.times[0]);
        let months = (step / DAYS_IN_MONTH).round() as isize;
        let by_month = |row: isize| dates::months_after(first, self.times[1], row * months);
        if self.is_date && months > 0 && (0..).zip(&self.times).all(|(row, time)| by_month(row) == *time) {
            return Some(rows.map(by_month).collect());
        }
        let is_even = self.times.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-6 * step);
        is_even.then(|| rows.map(|row| first + row as f64 * step).collect())
    }

    /// The time as a user would write it.
    pub fn text(&self, time: f64) -> String {
        if self.is_date { dates::text(time) } else { time.to_string() }
    }

    /// The values at each time.
    pub fn width(&self) -> usize {
        self.columns.len().max(1)
    }

    /// With a time for each row of this many values. Even times go on as far as need be, and others that do not fit give
    /// way to positions.
    pub fn fitted_to(&self, length: usize) -> Self {
        let rows = length / self.width();
        if rows * self.width() != length {
            return Self::default().fitted_to(length);
        }
        match self.extended(0..rows as isize) {
            _ if self.times.len() == rows => self.clone(),
            Some(times) => Self { times, ..self.clone() },
            None => Self { columns: self.columns.clone(), ..Self::default() }.fitted_to(length),
        }
    }
}
