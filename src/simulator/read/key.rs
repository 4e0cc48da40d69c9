//! Matches a program's rows to the ones that are wanted, by a word, a number or a date.

use std::collections::HashMap;

use super::fields::Field;
use crate::base::dates;
use crate::simulator::number;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    /// A position, counted from 1, or back from -1.
    Numbered(isize),
    Named(String),
}

impl Column {
    pub fn name(&self) -> Option<&str> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }
}

/// The rows whose `column` holds these values, in this order.
#[derive(Clone, Debug)]
pub struct Key {
    pub column: Column,
    pub values: Vec<String>,
    /// For each value, the position of the first that is spelt so, since replicates share a row.
    pub(super) firsts: Vec<usize>,
    /// Those positions by each word in lower case, and by each date as `dates::text` writes it.
    words: HashMap<String, usize>,
    numbers: Vec<(f64, usize)>,
    has_dates: bool,
}

impl Key {
    pub fn new(column: Column, values: Vec<String>) -> Self {
        let (mut words, mut numbers, mut firsts, mut has_dates) =
            (HashMap::new(), Vec::new(), Vec::new(), false);
        for (position, value) in values.iter().enumerate() {
            let (date, number) = (dates::parse(value).map(dates::text), number::parse(value, false));
            has_dates |= date.is_some();
            let spelling = date.or(number.map(|number| number.to_string())).unwrap_or_else(|| value.clone());
            let first = *words.entry(spelling.to_lowercase()).or_insert(position);
            numbers.extend(number.filter(|_| first == position).map(|number| (number, position)));
            firsts.push(first);
        }
        Self { column, values, firsts, words, numbers, has_dates }
    }

    pub(super) fn position(&self, field: Field) -> Option<usize> {
        let by_date = |text: &str| self.words.get(&dates::text(dates::parse(text)?).to_lowercase());
        match field {
            Field::Word(word) => {
                let word = word.trim_matches(['"', '\'']);
                self.words
                    .get(&word.to_lowercase())
                    .or_else(|| self.has_dates.then(|| by_date(word))?)
                    .copied()
            }
            // Fortran programs often print a date as 19811231.
            Field::Number(value) if self.has_dates && (1e7..1e8).contains(&value) => {
                let digits = value as u32;
                by_date(&format!("{}-{:02}-{:02}", digits / 10_000, digits / 100 % 100, digits % 100))
                    .copied()
            }
            // A time that was summed in single precision is off in its seventh digit.
            Field::Number(value) => {
                let is_near = |key: f64| {
                    value == key
                        || ((value - key).abs() <= 1e-6 * key.abs()
                            && (value.fract() != 0.0 || key.fract() != 0.0))
                };
                self.numbers.iter().find(|(key, _)| is_near(*key)).map(|(_, position)| *position)
            }
        }
    }
}
