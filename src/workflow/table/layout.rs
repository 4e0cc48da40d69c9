//! Tells a file's data from its titles, header and notes.

use std::collections::BTreeMap;

use super::dialect::{Fault, Row, bare, begins_with_error, is_missing, parse_number};
use crate::error::excerpt;

pub struct Layout {
    /// Rows above the data, nearest first, that have a cell for each column.
    pub headers: Vec<Vec<String>>,
    /// All of one width.
    pub rows: Vec<Row>,
    /// Whether each column holds numbers, and not dates or labels.
    pub numeric: Vec<bool>,
}

impl Layout {
    pub fn of(mut rows: Vec<Row>, decimal_comma: bool) -> Result<Self, Fault> {
        let is_number = |cell: &String| parse_number(bare(cell), decimal_comma).is_some();
        let used = |row: &Row| row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let has_numbers = |row: &Row| !row.is_comment && row.cells.iter().any(is_number);
        // A title with a number in it must not outvote a single row of data.
        let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
        for row in rows.iter().filter(|row| has_numbers(row)) {
            let is_pure = row.cells.iter().all(|cell| is_number(cell) || is_missing(cell));
            *votes.entry(row.cells.len()).or_default() +=
                if is_pure { 4 } else { 2 + usize::from(is_number(&row.cells[used(row) - 1])) };
        }
        let (width, _) = votes
            .into_iter()
            .max_by_key(|vote| vote.1)
            .ok_or((1, "there are no numbers in it".to_owned()))?;
        // Spreadsheets pad short rows with separators, or leave them off.
        rows.iter_mut().filter(|row| used(row) <= width).for_each(|row| row.cells.truncate(width));

        let full = || rows.iter().filter(|row| has_numbers(row) && row.cells.len() == width);
        let is_numeric = |column: usize| {
            let count =
                |test: &dyn Fn(&String) -> bool| full().filter(|row| test(&row.cells[column])).count();
            let censored = count(&|cell| is_number(cell) && bare(cell) != cell);
            let (exact, words) =
                (count(&is_number) - censored, count(&|cell| !is_number(cell) && !is_missing(cell)));
            // Classes such as `<18` and `>65`, with no plain number among them, are labels.
            if exact == 0 && censored > 0 && words > 0 { false } else { exact + censored >= words }
        };
        let numeric: Vec<bool> = (0..width).map(is_numeric).collect();
        let in_numeric = |row: &Row, test: &dyn Fn(&String) -> bool| {
            row.cells.iter().zip(&numeric).any(|(cell, numeric)| *numeric && test(cell))
        };
        let is_word = |cell: &String| !is_number(cell) && !is_missing(cell);
        let is_clean = |row: &Row| {
            has_numbers(row)
                && !in_numeric(row, &is_word)
                && (row.cells.len() == width || row.cells.iter().all(is_number))
        };
        let is_gap = |row: &Row| {
            !row.is_comment
                && row.cells.len() == width
                && !in_numeric(row, &|cell| !is_missing(cell))
                && (numeric[0] || !is_title(row))
        };
        let mut first = rows.iter().position(is_clean).ok_or((1, "no row is all numbers".to_owned()))?;
        while first > 0 && is_gap(&rows[first - 1]) {
            first -= 1;
        }
        if width > 1 && first > 0 && rows[first].cells.iter().all(|cell| cell == "-") {
            let cause = "these dashes may be units or missing values; remove the row, or write `NA` for each";
            return Err((rows[first].line, cause.to_owned()));
        }
        let last = rows.iter().rposition(|row| {
            (has_numbers(row) && (row.cells.len() == width || is_number(&row.cells[0]))) || is_gap(row)
        });
        let last = last.unwrap_or(first).max(first);

        let looks_like_data = |row: &&Row| {
            !row.is_comment && row.cells.len() == width && in_numeric(row, &|cell| is_meant_as_value(cell))
        };
        let neighbours = rows[..first].last().into_iter().chain(rows.get(last + 1));
        if let Some(row) = { neighbours }.find(looks_like_data) {
            let word = row.cells.iter().zip(&numeric).find(|(cell, numeric)| **numeric && is_word(cell));
            let word = excerpt(word.map_or("", |(word, _)| word));
            return Err((
                row.line,
                format!(
                    "`{word}` is not a number; write `NA` for a missing value, or start a title or a note with `#`"
                ),
            ));
        }
        let headers = rows[..first].iter().rev().filter_map(|row| header(row, width)).collect();
        let rows: Vec<Row> = rows.drain(first..=last).filter(|row| !row.is_comment).collect();
        for row in &rows {
            if row.cells.len() != width {
                return Err((
                    row.line,
                    format!("this row has {} cells, and most have {width}", row.cells.len()),
                ));
            } else if rows.len() > 1
                && ["total", "sum", "mean", "average"]
                    .iter()
                    .any(|label| row.cells[0].eq_ignore_ascii_case(label))
            {
                return Err((
                    row.line,
                    format!(
                        "`{}` looks like a spreadsheet's own row; remove it, or start it with `#`",
                        row.cells[0]
                    ),
                ));
            }
        }
        Ok(Self { headers, rows, numeric })
    }
}

/// Such as `12 m`, `~0.1` or `#DIV/0!`, which make a row neither a header nor a note.
fn is_meant_as_value(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['<', '>', '=', '≤', '≥', '~', '+', '-', '.', ' ']);
    bare.starts_with(|c: char| c.is_ascii_digit())
        || ["inf", "infinity", "n.d."].iter().any(|word| bare.eq_ignore_ascii_case(word))
        || begins_with_error(cell)
}

/// Words in the first cell alone. A date or a number there marks a row whose values are missing.
fn is_title(row: &Row) -> bool {
    row.cells[0].starts_with(char::is_alphabetic) && row.cells[1..].iter().all(String::is_empty)
}

fn header(row: &Row, width: usize) -> Option<Vec<String>> {
    match width.checked_sub(row.cells.len())? {
        0 => Some(row.cells.clone()),
        // R leaves its row names without a heading.
        1 if row.cells.len() > 1 || width == 2 => Some([&[String::new()], &row.cells[..]].concat()),
        _ => None,
    }
}
