//! A table whose cells are names and expressions, and are taken by their headings.

use std::path::Path;

use indexmap::IndexMap;

use super::{dialect, records};
use crate::base::error::{Error, Result, excerpt};
use crate::base::limits;
use crate::problem::from_cell;
use crate::workflow::{decode, read_up_to, with_line_feeds};

pub struct TextTable(Vec<TextRow>);

pub struct TextRow {
    /// Its file and line.
    pub place: String,
    /// Those that are not empty, under their headings in lower case.
    pub cells: IndexMap<String, String>,
}

impl TextRow {
    /// The cell under the first of these headings that has one.
    pub fn get(&self, headings: &[&str]) -> Option<&str> {
        headings.iter().find_map(|heading| self.cells.get(*heading)).map(String::as_str)
    }

    pub fn require(&self, headings: &[&str]) -> Result<&str> {
        self.get(headings).ok_or_else(|| self.fail(format!("`{}` is missing", headings[0])))
    }

    pub fn fail(&self, cause: impl ToString) -> Error {
        Error::input(&self.place, cause)
    }
}

impl TextTable {
    /// The header is the first row that has one of the `names`. The `separator` is worked out if it is not given.
    pub fn read(path: &Path, names: &[&str], separator: Option<char>) -> Result<Self> {
        let place = |line: usize| format!("{}:{line}", path.display());
        let bytes =
            read_up_to(path, limits::FILE_BYTES).map_err(|cause| Error::input(path.display(), cause))?;
        let text = with_line_feeds(decode(&bytes).trim_end_matches('\u{1a}'));
        let separator = separator.unwrap_or_else(|| records::separator(&text, None, names));
        let rows =
            records::split(&text, separator).map_err(|(line, cause)| Error::input(place(line), cause))?;
        let is_header =
            |row: &records::Row| row.cells.iter().any(|cell| names.contains(&&*cell.to_lowercase()));
        let first = rows.iter().position(|row| is_header(row) && row.used() > 1);
        let first = first.ok_or_else(|| {
            Error::input(path.display(), format!("no header has the column `{}`", names[0]))
        })?;
        let headings: Vec<String> = rows[first].cells.iter().map(|cell| cell.to_lowercase()).collect();
        let repeated = |at: &usize| !headings[*at].is_empty() && headings[..*at].contains(&headings[*at]);
        if let Some(at) = (0..headings.len()).find(repeated) {
            let cause = format!("more than one column is named `{}`", excerpt(&headings[at]));
            return Err(Error::input(place(rows[first].line), cause));
        }
        let mut all = Vec::new();
        for (position, row) in rows.iter().enumerate().filter(|(position, _)| *position != first) {
            if position < first || row.is_comment() {
                tracing::warn!("{}: passed over as a title or a comment", place(row.line));
                continue;
            } else if row.used() > headings.len() {
                let cause = format!("it has {} cells, and the header has {}", row.used(), headings.len());
                return Err(Error::input(place(row.line), cause));
            }
            let plain = |cell: &String| match separator != ',' && dialect::parse_number(cell, true).is_some()
            {
                true => cell.replace(',', "."),
                false => from_cell(cell).to_owned(),
            };
            let cells = headings.iter().cloned().zip(row.cells.iter().map(plain));
            // pandas writes its index under no heading.
            let cells = cells.filter(|(heading, cell)| !heading.is_empty() && !cell.is_empty()).collect();
            all.push(TextRow { place: place(row.line), cells });
        }
        Ok(Self(all))
    }

    pub fn rows(self) -> Vec<TextRow> {
        self.0
    }
}
