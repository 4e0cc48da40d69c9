//! Splits one line into fields.

use crate::base::error::excerpt;
use crate::problem::{Cause, Failure};
use crate::simulator::number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextField<'a> {
    Number(f64),
    Word(&'a str),
}

impl TextField<'_> {
    pub fn number(self, line: usize) -> Result<f64, Failure> {
        let cause = match self {
            Self::Number(value) => return Ok(value),
            Self::Word("") => "a field is empty".to_owned(),
            Self::Word(word) if word.contains("**") => {
                format!("`{}` is a value too wide for its Fortran field", excerpt(word))
            }
            Self::Word(word)
                if word.matches('.').count() > 1 && word.ends_with(|c: char| c.is_ascii_digit()) =>
            {
                format!("`{}` is not a number; if numbers run together, give their `widths`", excerpt(word))
            }
            Self::Word(word) if number::parse_field(word, false).is_some() && !word.contains(',') => {
                format!(
                    "`{}` is ambiguous: it may be two numbers, or one whose exponent has no letter; give `widths`",
                    excerpt(word)
                )
            }
            Self::Word(word) if word.starts_with(['(', '[']) => {
                format!("`{}` is not a number; pass over a row of units with `ignore`", excerpt(word))
            }
            Self::Word(word) => format!("`{}` is not a number", excerpt(word)),
        };
        Err(Cause::Unreadable.because(format!("line {line}: {cause}")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Splitter {
    /// Fixed widths, of which the last repeats.
    pub widths: Vec<usize>,
    pub separator: Option<char>,
    pub decimal_comma: bool,
}

impl Splitter {
    /// The line's fields as text, if they are marked by widths or by a separator.
    pub(super) fn cells<'a>(&self, line: &'a str) -> Option<Vec<&'a str>> {
        let mut cells = Vec::new();
        if let Some(last) = self.widths.last() {
            let (mut rest, mut widths) = (line.trim_end(), self.widths.iter());
            while !rest.is_empty() {
                let end =
                    rest.char_indices().nth(*widths.next().unwrap_or(last)).map_or(rest.len(), |(at, _)| at);
                cells.push(rest[..end].trim());
                rest = &rest[end..];
            }
        } else {
            // A quote opens only a cell, so the inches of `pipe 2"` are text.
            let (separator, mut first, mut is_open) = (self.separator?, None, false);
            let divides = |character: char| {
                first = first.or((!character.is_whitespace()).then_some(character));
                is_open ^= character == '"' && first == Some('"');
                let divides = character == separator && !is_open;
                first = first.filter(|_| !divides);
                divides
            };
            let unquoted = |cell: &'a str| {
                cell.strip_prefix('"').map_or(cell, |rest| rest.strip_suffix('"').unwrap_or(rest))
            };
            cells.extend(line.split(divides).map(str::trim).map(unquoted));
            cells.pop_if(|last| last.is_empty());
        }
        Some(cells)
    }

    pub(super) fn fields<'a>(&self, line: &'a str, number: usize) -> Result<Vec<TextField<'a>>, Failure> {
        let field = |cell| {
            number::parse_field(cell, self.decimal_comma).map_or(TextField::Word(cell), TextField::Number)
        };
        if let Some(cells) = self.cells(line) {
            return Ok(cells.into_iter().map(field).collect());
        }
        if !self.decimal_comma && may_have_decimal_commas(line) {
            return Err(Cause::Unreadable.because(format!(
                "line {number}: its commas may be decimal marks; set `decimal: comma` or `separator: \",\"`"
            )));
        }
        let separators: &[char] = if self.decimal_comma { &[';', '|'] } else { &[',', ';', '|'] };
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        // A line may open with a table's border, and end with a separator.
        for cell in line.trim().trim_start_matches('|').split_terminator(separators) {
            if cell.trim().is_empty() {
                fields.push(TextField::Word(""));
            }
            for word in cell.split_whitespace() {
                // Brackets hold a complex number or a list.
                let bare = word.trim_matches(['(', ')', '[', ']', '"']);
                if number::parse_run(bare, self.decimal_comma, &mut values) {
                    super::within_limit(fields.len() + values.len())?;
                    fields.extend(values.drain(..).map(TextField::Number));
                } else if !bare.is_empty() {
                    fields.push(TextField::Word(word));
                }
            }
            super::within_limit(fields.len())?;
        }
        Ok(fields)
    }
}

/// A word without the brackets that it opens or closes for a vector, as in `(x y z)`.
pub fn unbracketed(word: &str) -> &str {
    match (word.contains('('), word.contains(')')) {
        (true, false) => word.trim_start_matches('('),
        (false, true) => word.trim_end_matches(')'),
        _ => word,
    }
}

/// Whether spaces or semicolons divide the line, and a word such as `1,5` stands between them.
fn may_have_decimal_commas(line: &str) -> bool {
    let words = || line.split([' ', '\t', ';']).filter(|word| !word.is_empty());
    let suspect =
        |word: &str| word.contains(',') && !word.ends_with(',') && number::parse(word, true).is_some();
    line.contains(',') && words().nth(1).is_some() && words().any(suspect)
}
