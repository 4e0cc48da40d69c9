//! PEST's names and values, as a workflow and its tables must spell them.

use std::collections::HashSet;

use crate::problem::as_cell;

/// The names that a workflow has so far, in lower case.
pub struct UsedNames(HashSet<String>);

impl UsedNames {
    pub fn new() -> Self {
        Self(["seed", "chain", "draw", "file", "pi", "null"].map(str::to_owned).into())
    }

    /// The nearest name that expressions allow and nothing else has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut word: String = wanted.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        if !word.starts_with(char::is_alphabetic) {
            word.insert(0, '_');
        }
        let mut names = (1..).map(|count| if count == 1 { word.clone() } else { format!("{word}_{count}") });
        names.find(|name| self.0.insert(name.to_lowercase())).unwrap_or_default()
    }
}

/// Text as a scalar of YAML, inside brackets too.
pub fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "_./-+()".contains(c))
        && !["", "-", "null"].contains(&&*text.to_lowercase());
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

/// Exactly, and without a needless point.
pub fn short(value: f64) -> String {
    format!("{value:?}").trim_end_matches(".0").to_owned()
}

pub fn csv_text(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<u8> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let header = header.iter().map(|heading| (*heading).to_owned()).collect();
    for row in [header].into_iter().chain(rows) {
        table
            .write_record(row.iter().map(|cell| as_cell(cell)))
            .expect("the rows are of one length, and go to memory");
    }
    table.into_inner().unwrap_or_default()
}
