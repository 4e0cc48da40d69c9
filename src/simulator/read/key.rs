//! Matches a program's rows to the ones that are wanted, by a word, a number or a date.

use std::collections::HashMap;

use super::fields::TextField;
use crate::problem::KeyIndex;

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

/// The rows whose columns hold these values, in this order.
#[derive(Clone, Debug)]
pub struct Key {
    /// There is at least one, and they have equally many values.
    pub parts: Vec<KeyPart>,
    /// For each row, the first that is spelt so, since replicates share a row.
    pub(super) firsts: Vec<usize>,
    /// The same, by where each of its values first stands in its part.
    rows: HashMap<Vec<usize>, usize>,
}

#[derive(Clone, Debug)]
pub struct KeyPart {
    pub column: Column,
    pub values: Vec<String>,
    index: KeyIndex,
}

impl Key {
    pub fn new(parts: Vec<KeyPart>) -> Self {
        let mut rows = HashMap::new();
        let first = |row: usize| {
            let places = parts.iter().map(|part| part.index.of_word(&part.values[row]).unwrap_or(row));
            *rows.entry(places.collect()).or_insert(row)
        };
        let firsts = (0..parts[0].values.len()).map(first).collect();
        Self { parts, firsts, rows }
    }

    /// The wanted row that has these fields, one for each part.
    pub(super) fn position(&self, fields: &[TextField]) -> Option<usize> {
        let places = self.parts.iter().zip(fields).map(|(part, field)| part.position(*field));
        self.rows.get(&places.collect::<Option<Vec<usize>>>()?).copied()
    }

    pub(super) fn describe(&self, row: usize) -> String {
        self.parts.iter().map(|part| part.values[row].as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl KeyPart {
    pub fn new(column: Column, values: Vec<String>) -> Self {
        Self { index: KeyIndex::new(&values), column, values }
    }

    fn position(&self, field: TextField) -> Option<usize> {
        match field {
            TextField::Word(word) => {
                let unquoted = || {
                    ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote))
                };
                let spellings = [word.to_owned(), unquoted().unwrap_or(word).replace("\"\"", "\"")];
                spellings.iter().find_map(|word| self.index.of_word(word))
            }
            TextField::Number(value) => self.index.of_number(value),
        }
    }
}
