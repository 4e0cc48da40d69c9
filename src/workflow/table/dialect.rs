//! Works out how a data file divides its cells and writes its numbers, and splits it.

use crate::error::excerpt;
use crate::limits;
use crate::problem::Side;
use crate::simulator::number;

/// Lines from which the separator is judged.
const SAMPLE: usize = 200;
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "nan", ".nan", "null", "none", "-", "?", "."];
/// Cells that a spreadsheet writes, whose `#` begins no comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

/// A cause, and the line that it is on.
pub type Fault = (usize, String);

#[derive(Clone, Debug)]
pub struct Row {
    pub line: usize,
    pub is_comment: bool,
    pub cells: Vec<String>,
}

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

fn is_number(cell: &str) -> bool {
    parse_number(bare(cell), false).or_else(|| parse_number(bare(cell), true)).is_some()
}

/// The rows, without the empty ones. `names` are columns that are sought in the file.
pub fn split(text: &str, decimal_comma: Option<bool>, names: &[&str]) -> Result<Vec<Row>, Fault> {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n");
    if text.contains('\0') {
        return Err((1, "this is not UTF-8 text; save it as CSV in UTF-8".to_owned()));
    }
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let start = line.trim_start();
        let comment = ["#", "%", "!", "//"]
            .iter()
            .find_map(|mark| start.strip_prefix(mark))
            .filter(|_| !begins_with_error(start));
        let content = comment
            .unwrap_or_else(|| line.split(" #").next().filter(|_| !line.contains('"')).unwrap_or(line));
        if !content.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c)) && !start.starts_with("sep=") {
            lines.push((number, comment.is_some(), content));
        }
        if lines.len() > limits::VALUES {
            return Err((number, format!("there are more values than the limit of {}", limits::VALUES)));
        }
    }
    let data =
        lines.iter().filter(|line| !line.1).map(|line| &line.2[..line.2.floor_char_boundary(SAMPLE * 50)]);
    let separator = separator(&data.take(SAMPLE).collect::<Vec<_>>(), decimal_comma, names);
    let mut count = 0;
    for &(line, _, content) in &lines {
        count += if separator == ' ' {
            content.split_whitespace().count()
        } else {
            content.split(separator).count()
        };
        if count > limits::VALUES {
            return Err((line, format!("there are more values than the limit of {}", limits::VALUES)));
        }
    }
    Ok(lines
        .into_iter()
        .map(|(line, is_comment, content)| Row { line, is_comment, cells: cells(content, separator) })
        .collect())
}

fn cells(line: &str, separator: char) -> Vec<String> {
    let line = if separator == ' ' { line.trim().replace('\t', " ") } else { line.to_owned() };
    let cells: Vec<String> = if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .delimiter(separator as u8)
            .from_reader(line.as_bytes());
        reader
            .records()
            .flatten()
            .next()
            .iter()
            .flatten()
            .map(|cell| cell.trim().trim_matches('"').to_owned())
            .collect()
    } else {
        line.split(separator).map(|cell| cell.trim().to_owned()).collect()
    };
    cells.into_iter().filter(|cell| separator != ' ' || !cell.is_empty()).collect()
}

/// The separator under which the most cells are numbers; a space stands for any run of blanks.
fn separator(lines: &[&str], decimal_comma: Option<bool>, names: &[&str]) -> char {
    let with_digits = || lines.iter().filter(|line| line.contains(|c: char| c.is_ascii_digit()));
    let divides = |separator: char| {
        let divided = with_digits()
            .map(|line| cells(line, separator))
            .filter(|cells| cells.len() > 1 && cells.iter().any(|cell| is_number(cell)));
        divided.count()
    };
    let commas = divides(',');
    // `1,5 2,5` is two numbers, and `1, 5, 2` is three.
    let is_decimal =
        |word: &str| word.contains(',') && !word.ends_with(',') && parse_number(bare(word), true).is_some();
    let spaced = with_digits()
        .filter(|line| line.split_whitespace().count() > 1 && line.split_whitespace().any(is_decimal));
    let is_one_column =
        lines.iter().any(|line| names.iter().any(|name| name.eq_ignore_ascii_case(line.trim())))
            && with_digits().all(|line| line.matches(',').count() < 2 && !line.contains('.'));
    let has_decimal_commas = decimal_comma.unwrap_or(is_one_column || 2 * spaced.count() > commas);
    let most = with_digits().count().div_ceil(2).max(1);
    match [';', '\t', '|'].into_iter().find(|separator| divides(*separator) >= most.min(commas.max(1))) {
        Some(separator) => separator,
        None if commas > 0 && !has_decimal_commas && commas >= divides(' ').min(most) => ',',
        None if with_digits().any(|line| line.contains("\",") || line.contains(",\"")) => ',',
        None => ' ',
    }
}

/// Whether the comma is the decimal mark, which it is if any cell can be read in no other way.
pub fn has_decimal_commas(rows: &[Row], text: &str) -> Result<bool, Fault> {
    let cells = || {
        rows.iter()
            .filter(|row| !row.is_comment)
            .flat_map(|row| row.cells.iter().map(|cell| (row.line, cell.as_str())))
    };
    let marked = |mark: char| {
        cells()
            .filter(move |(_, cell)| cell.contains(mark) && parse_number(bare(cell), mark == ',').is_some())
    };
    let may_be_thousands = |cell: &str| {
        let parts = cell.trim_start_matches('-').split_once([',', '.']);
        parts.is_some_and(|(whole, part)| {
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && part.len() == 3
        })
    };
    let ambiguous = |(line, cell): (usize, &str), why: &str| {
        Err((
            line,
            format!(
                "`{}` is ambiguous: {why}; remove any thousands marks, or set `decimal` to `comma` or `point`",
                excerpt(cell)
            ),
        ))
    };
    match (marked(',').next(), marked('.').next()) {
        (None, _) => Ok(false),
        (Some(cell), Some(_)) => ambiguous(cell, "other numbers have a decimal point"),
        (Some(cell), None) if !text.contains(';') && marked(',').all(|(_, cell)| may_be_thousands(cell)) => {
            ambiguous(cell, "its comma may mark thousands")
        }
        (Some(_), None) => Ok(true),
    }
}
