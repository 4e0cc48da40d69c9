//! Whether a row looks like data, units or a note, given which columns hold numbers.

use super::dialect::{begins_with_error, is_number};
use super::records::Row;

/// What a laboratory writes in place of a value.
const FOR_VALUES: [&str; 12] =
    ["inf", "infinity", "n.d.", "nd", "bdl", "lod", "loq", "lloq", "blq", "bql", "tntc", "trace"];

/// What is known of the columns.
pub struct Columns<'a> {
    pub numeric: Vec<bool>,
    pub separator: char,
    pub is_missing: &'a dyn Fn(&str) -> bool,
}

impl Columns<'_> {
    pub fn width(&self) -> usize {
        self.numeric.len()
    }

    pub fn is_word(&self, cell: &str) -> bool {
        !is_number(cell) && !(self.is_missing)(cell)
    }

    fn any_numeric(&self, row: &Row, test: impl Fn(&str) -> bool) -> bool {
        row.cells.iter().zip(&self.numeric).any(|(cell, numeric)| *numeric && test(cell))
    }

    /// Whether it is data beyond doubt.
    pub fn is_clean(&self, row: &Row) -> bool {
        !row.is_comment()
            && row.numbers() > 0
            && !self.any_numeric(row, |cell| self.is_word(cell))
            && (row.cells.len() == self.width() || row.numbers() == row.cells.len())
    }

    /// Whether it is a row of data in which every value is missing.
    pub fn is_gap(&self, row: &Row) -> bool {
        let is_title = row.cells[0].starts_with(char::is_alphabetic) && row.used() == 1;
        !row.is_comment()
            && row.cells.len() == self.width()
            && !self.any_numeric(row, |cell| !(self.is_missing)(cell))
            && (self.numeric[0] || !is_title)
    }

    pub fn has_value(&self, row: &Row) -> bool {
        !row.is_comment() && row.cells.len() == self.width() && self.any_numeric(row, is_meant_as_value)
    }

    /// Whether it is data that has lost or gained a cell.
    pub fn is_ragged(&self, row: &Row) -> bool {
        let expected = self.numeric.iter().filter(|numeric| **numeric).count();
        !row.is_comment()
            && row.numbers() >= 2
            && row.numbers() + 1 >= expected
            && 2 * row.numbers() >= row.used()
    }

    /// Whether it has a label as the row of data `first` has: the same word, or a code such as `B` or `S2`.
    fn is_labelled_alike(&self, row: &Row, first: &Row) -> bool {
        let is_alike = |column: usize| {
            let (own, other) = (&row.cells[column], &first.cells[column]);
            let is_code = own.contains(|c: char| c.is_ascii_digit()) || (own.len() == 1 && shape(own) == "A");
            !self.numeric[column]
                && self.is_word(own)
                && (own == other || (is_code && shape(own) == shape(other)))
        };
        [row, first].iter().all(|one| one.cells.len() == self.width()) && (0..self.width()).any(is_alike)
    }

    /// `first` is a row of the data.
    pub fn is_units(&self, row: &Row, first: &Row) -> bool {
        let is_blank = |cell: &String| cell.is_empty() || cell == "-";
        // As `8s` in the files of the US Geological Survey.
        let is_format = |cell: &String| {
            cell.strip_suffix(['s', 'd', 'n']).is_some_and(|width| width.parse::<u8>().is_ok())
        };
        match row {
            _ if row.cells.len() > 1 && row.cells.iter().all(is_format) => true,
            _ if row.cells.iter().all(is_blank) => {
                self.numeric.contains(&false) && row.cells.contains(&"-".to_owned())
            }
            _ => {
                let is_dated_alike = begins_with_digit(first) && begins_with_digit(row);
                // A quantity with no dimension has the unit 1.
                let has_no_value = row.numbers() == 0 && !self.is_gap(row) && !self.has_value(row)
                    || self.numeric[0]
                        && self.is_word(&row.cells[0])
                        && row.cells.iter().all(|cell| cell == "1" || !is_meant_as_value(cell));
                has_no_value && !is_dated_alike && !self.is_labelled_alike(row, first)
            }
        }
    }

    /// Whether it is prose below the data, of which `first` is a row.
    pub fn is_note(&self, row: &Row, first: &Row) -> bool {
        let has_fraction =
            |cell: &str| cell.split(self.separator).any(|part| is_number(part) && part.contains(['.', ',']));
        let is_prose = begins_with_digit(first) && !begins_with_digit(row) && row.cells[0].contains(' ');
        match row.numbers() {
            _ if self.is_gap(row) || self.has_value(row) || self.is_labelled_alike(row, first) => false,
            1.. if row.cells.iter().zip(&self.numeric).all(|(cell, numeric)| !numeric || is_number(cell)) => {
                false
            }
            // Spaces make cells of a sentence's numbers. Otherwise a fraction is a value, even out of its place.
            _ if self.separator != ' ' && row.cells.iter().any(|cell| has_fraction(cell)) => false,
            0 if row.used() == 1 => self.width() > 1 && !begins_with_digit(row) || is_prose,
            0 => row.used() != self.width() || is_prose,
            numbers => 2 * numbers < row.used() && row.used() > self.width() + 1 && !is_number(&row.cells[0]),
        }
    }
}

/// A label's kinds of character in order, so that `Plot 7` and `Site 12` are both `Aa 9`.
pub fn shape(label: &str) -> String {
    let kind = |c: char| match c {
        _ if c.is_numeric() => '9',
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut kinds: Vec<char> = label.chars().map(kind).collect();
    kinds.dedup();
    String::from_iter(kinds)
}

pub fn begins_with_digit(row: &Row) -> bool {
    row.cells[0].trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// Such as `12 m`, `~0.1` or `#DIV/0!`, which make a row neither a header nor a note.
fn is_meant_as_value(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['<', '>', '=', '≤', '≥', '~', '+', '-', '.', ' ', '$', '€', '£']);
    let is_unit =
        cell.strip_prefix("1/").is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '('));
    bare.starts_with(|c: char| c.is_ascii_digit()) && !is_unit
        || FOR_VALUES.iter().any(|word| bare.eq_ignore_ascii_case(word))
        || begins_with_error(cell)
}
