//! Matches a program's rows to the ones that are wanted, by a word, a number or a date.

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

/// The rows whose `column` holds these values, in this order.
#[derive(Clone, Debug)]
pub struct Key {
    pub column: Column,
    pub values: Vec<String>,
    /// For each value, the position of the first that is spelt so, since replicates share a row.
    pub(super) firsts: Vec<usize>,
    index: KeyIndex,
}

impl Key {
    pub fn new(column: Column, values: Vec<String>) -> Self {
        let index = KeyIndex::new(&values);
        let firsts =
            values.iter().enumerate().map(|(own, value)| index.of_word(value).unwrap_or(own)).collect();
        Self { column, values, firsts, index }
    }

    pub(super) fn position(&self, field: TextField) -> Option<usize> {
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
