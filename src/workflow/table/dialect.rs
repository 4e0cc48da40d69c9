//! How a data file writes its numbers.

use crate::problem::Side;
use crate::simulator::number;

const MISSING: [&str; 12] = ["", "na", "n/a", "#n/a", "nan", ".nan", "null", "none", "-", "?", ".", "***"];
/// Cells that a spreadsheet writes, whose `#` begins no comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

/// A cause, and the line that it is on.
pub type Fault = (usize, String);

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

pub fn begins_with_error(text: &str) -> bool {
    SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error))
}

pub fn parse_number(cell: &str, decimal_comma: bool) -> Option<f64> {
    // Word processors and some exports write a true minus sign.
    number::parse(&cell.replace('\u{2212}', "-"), decimal_comma).filter(|value| value.is_finite())
}

/// The sign that begins a censored value, as in `<0.5`.
pub struct Inequality<'a> {
    pub side: Side,
    /// Whether the limit itself is a possible value, which matters for a count.
    pub includes_limit: bool,
    pub limit: &'a str,
}

pub fn inequality(cell: &str) -> Option<Inequality<'_>> {
    let signs = [
        ("<=", Side::Below),
        ("≤", Side::Below),
        ("<", Side::Below),
        (">=", Side::Above),
        ("≥", Side::Above),
        (">", Side::Above),
    ];
    signs.into_iter().find_map(|(sign, side)| {
        Some(Inequality {
            side,
            includes_limit: sign.len() > 1,
            limit: cell.strip_prefix(sign)?.trim_start(),
        })
    })
}

/// A cell without any sign of censoring.
pub fn bare(cell: &str) -> &str {
    inequality(cell).map_or(cell, |inequality| inequality.limit)
}

/// Whether the cell is a number, with either decimal mark.
pub fn is_number(cell: &str) -> bool {
    let bare = bare(cell);
    bare.contains(|c: char| c.is_ascii_digit()) && parse_number(bare, bare.contains(',')).is_some()
}
