//! The columns of a table that hold words: labels of groups, text conditions and categories.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::Table;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::limits;
use crate::problem::{Labels, Levels};

/// Other marks of a missing number, such as `none`, may well be a label.
const MISSING: [&str; 5] = ["", "na", "n/a", "#n/a", "nan"];

impl Table {
    fn words_in(&self, column: usize, name: &str) -> Result<Vec<String>> {
        let words: Vec<String> = self.layout.rows.iter().map(|row| row.cells[column].clone()).collect();
        let is_unfit = |word: &String| {
            MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(word)) || word.contains(char::is_control)
        };
        if let Some(row) = words.iter().position(is_unfit) {
            return Err(Error::input(
                self.place(row),
                format!("`{}` is missing, or is no word", excerpt(name)),
            ));
        }
        Ok(words)
    }

    /// The different ones of a column's words. There may be `most`.
    fn distinct<'a>(&self, words: &'a [String], name: &str, most: usize) -> Result<IndexSet<&'a String>> {
        let distinct: IndexSet<&String> = words.iter().collect();
        if distinct.len() > most {
            return Err(self.fail(format!(
                "`{}` has {} different labels, and the limit is {most}",
                excerpt(name),
                distinct.len()
            )));
        }
        let mut folded = IndexSet::new();
        for word in &distinct {
            let plain = word.parse::<f64>().map_or_else(|_| word.to_lowercase(), |number| number.to_string());
            if let (earlier, false) = folded.insert_full(plain) {
                let [one, other, name] = [distinct[earlier].as_str(), word, name].map(excerpt);
                tracing::warn!(
                    "{}: `{one}` and `{other}` in `{name}` are typed differently, so they are taken as different labels",
                    self.name
                );
                break;
            }
        }
        Ok(distinct)
    }

    /// Each row's label in this column, which then no longer counts as data.
    pub fn take_labels(&mut self, name: &str) -> Result<Labels> {
        let column = self.required_column(name)?;
        let of_trials = self.words_in(column, name)?;
        self.distinct(&of_trials, name, limits::GROUPS)?;
        self.layout.numeric[column] = false;
        Ok(Labels { name: name.to_owned(), of_trials })
    }

    /// The words of this column in alphabetical order, unless it has numbers or is not there.
    pub fn levels_in(&self, name: &str) -> Result<Option<Arc<Levels>>> {
        let Some(column) = self.column_named(name)?.filter(|column| !self.layout.numeric[*column]) else {
            return Ok(None);
        };
        let words = self.words_in(column, name)?;
        let sorted: BTreeSet<String> =
            self.distinct(&words, name, limits::LEVELS)?.into_iter().cloned().collect();
        Ok(Some(Levels::words(Vec::from_iter(sorted))))
    }

    /// Puts its value in the place of each word in this column. A column with no heading has the values already.
    pub fn number_words(&mut self, name: &str, levels: &Levels) -> Result<()> {
        let Some(column) = self.column_named(name)? else { return Ok(()) };
        for row in 0..self.layout.rows.len() {
            let word = &self.layout.rows[row].cells[column];
            let Some(value) = levels.value_of(word) else {
                let advice = suggest(word, levels.typed.iter().map(String::as_str));
                return Err(Error::input(
                    self.place(row),
                    format!("`{}` is not a known value of `{name}`; {advice}", excerpt(word)),
                ));
            };
            self.layout.rows[row].cells[column] = value.to_string();
        }
        (self.layout.numeric[column], self.marks.doubts[column]) = (true, None);
        Ok(())
    }
}
