//! Tells a file's data from its titles and header. Below the header, a record is data, an error, or passed over by name.

use std::collections::BTreeMap;

use super::Options;
use super::columns::{Columns, begins_with_digit};
use super::dialect::{Fault, bare, is_number};
use super::headings::Headings;
use super::records::{Mark, Row};
use crate::base::error::excerpt;

/// Rows of units or formats that may stand between the header and the data.
const MOST_UNIT_ROWS: usize = 2;

pub struct TableLayout {
    /// Rows above the data, nearest first, that have a cell for each column.
    pub headers: Vec<Vec<String>>,
    /// All of one width.
    pub rows: Vec<Row>,
    /// The one among the headers that names the columns.
    pub heading: Option<Vec<String>>,
    /// Whether each column holds numbers, and not dates or labels.
    pub numeric: Vec<bool>,
    pub passed_over: Vec<PassedOver>,
}

pub struct PassedOver {
    pub row: Row,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Title,
    Comment,
    Units,
    Note,
}

impl TableLayout {
    /// `names` are columns that are sought in it.
    pub fn of(mut rows: Vec<Row>, separator: char, names: &[&str], options: &Options) -> Result<Self, Fault> {
        let is_missing = &|cell: &str| options.is_missing(cell);
        let named = rows.iter().position(|row| names_a_column(row, names));
        let width = usual_width(&rows[named.map_or(0, |at| at + 1)..], is_missing)
            .or_else(|| usual_width(&rows, is_missing));
        let Some(width) = width else { return Self::of_words(rows, named) };
        let width = named.and_then(|at| width_by_header(&rows[at..], names, width)).unwrap_or(width);
        drop_padding(&mut rows, named.map_or(0, |at| at + 1), width);
        fill_short_header(&mut rows, width, names, options.row_names)?;
        let is_full = |row: &Row| row.cells.len() == width;
        let stated = rows
            .iter()
            .position(|row| is_full(row) && !row.is_comment())
            .filter(|_| options.header == Some(true));
        let named = rows.iter().position(|row| is_full(row) && names_a_column(row, names)).or(stated);
        unmark_labels(&mut rows[named.map_or(0, |at| at + 1)..], width);
        // Facts above a header of words, such as `Station,4711`, may look like data.
        let has_data_below = |at: &usize| {
            rows[*at].numbers() == 0
                && rows[*at].used() == width
                && rows[at + 1..].iter().any(|row| row.numbers() > 0)
        };
        let start =
            named.filter(|at| width > 1 && has_data_below(at)).or(stated.map(|at| at + 1)).unwrap_or(0);
        let columns =
            Columns { numeric: numeric_columns(&rows[start..], width, is_missing), separator, is_missing };

        let clean = (start..rows.len()).find(|at| columns.is_clean(&rows[*at]));
        // A name below the first data is a label.
        let named = named.filter(|named| clean.is_none_or(|clean| *named < clean));
        let example =
            rows.iter().skip(named.map_or(0, |at| at + 1)).find(|row| !row.is_comment() && row.numbers() > 0);
        let example = clean
            .map(|clean| &rows[clean])
            .or(example)
            .ok_or((1, "no row is all numbers".to_owned()))?
            .clone();
        let top = match named {
            Some(named) => named + 1,
            None => top_of_data(&rows, clean.ok_or((1, "no row is all numbers".to_owned()))?, &columns)?,
        };
        let below = || (top..rows.len()).filter(|at| !rows[*at].is_comment());
        let is_units = |at: &usize| top > 0 && columns.is_units(&rows[*at], &example);
        let first = below().take(MOST_UNIT_ROWS).take_while(is_units).last().map_or(top, |last| last + 1);
        let last = below().rfind(|at| !columns.is_note(&rows[*at], &example)).unwrap_or(first);
        let headers: Vec<Vec<String>> =
            rows[..first].iter().rev().flat_map(|row| spellings(row, width)).collect();
        let heading = named.or_else(|| rows[..top].iter().rposition(is_full));

        let heading_cells = heading.and_then(|at| spellings(&rows[at], width));
        let (mut data, mut passed_over) = (Vec::new(), Vec::new());
        for (at, row) in rows.into_iter().enumerate().filter(|(at, _)| Some(*at) != heading) {
            let role = match at {
                _ if row.is_comment() => Role::Comment,
                _ if at < top => Role::Title,
                _ if at < first => Role::Units,
                _ if at > last => Role::Note,
                _ if row.cells.len() != width => return Err(ragged(&row, width)),
                _ if data.is_empty() && top > 0 && width > 1 && row.cells.iter().all(|cell| cell == "-") => {
                    return Err((
                        row.line,
                        "these dashes may be units or missing values; remove the row, or write `NA` for each"
                            .to_owned(),
                    ));
                }
                _ => {
                    data.push(row);
                    continue;
                }
            };
            passed_over.push(PassedOver { row, role });
        }
        match data.is_empty() {
            true => Err((1, "there are no numbers below its header".to_owned())),
            false => Ok(Self {
                headers,
                rows: data,
                heading: heading_cells,
                numeric: columns.numeric,
                passed_over,
            }),
        }
    }

    /// The highest full header, since units stand below names.
    pub fn titles(&self) -> Vec<String> {
        let full = self.headers.iter().take(2).rev().find(|header| !header.contains(&String::new()));
        let has_units = self.passed_over.iter().any(|one| one.role == Role::Units);
        self.heading
            .as_ref()
            .filter(|_| has_units)
            .or(full)
            .or(self.headers.first())
            .cloned()
            .unwrap_or_default()
    }

    /// A file of labels or dates alone, whose header is the row `named`.
    fn of_words(mut rows: Vec<Row>, named: Option<usize>) -> Result<Self, Fault> {
        let named = named.filter(|at| rows[at + 1..].iter().any(|row| !row.is_comment()));
        let below = rows.split_off(named.ok_or((1, "there are no numbers in it".to_owned()))? + 1);
        let (heading, (comments, data)): (_, (Vec<Row>, Vec<Row>)) = (
            rows.pop().map(|row| row.cells).unwrap_or_default(),
            below.into_iter().partition(Row::is_comment),
        );
        if let Some(row) = data.iter().find(|row| row.cells.len() != heading.len()) {
            return Err(ragged(row, heading.len()));
        }
        let titles = rows.into_iter().map(|row| PassedOver { row, role: Role::Title });
        let passed_over =
            titles.chain(comments.into_iter().map(|row| PassedOver { row, role: Role::Comment })).collect();
        Ok(Self {
            numeric: vec![false; heading.len()],
            headers: vec![heading.clone()],
            rows: data,
            heading: Some(heading),
            passed_over,
        })
    }
}

fn ragged(row: &Row, width: usize) -> Fault {
    (
        row.line,
        format!(
            "this row has {} cells, and most have {width}; quote a label that holds the separator, or start a note with `#`",
            row.cells.len()
        ),
    )
}

/// A name that only begins a row of numbers is that row's label.
fn names_a_column(row: &Row, names: &[&str]) -> bool {
    let is_labelled = row.cells.len() > 1
        && row.numbers() > 0
        && row.cells[1..].iter().all(|cell| is_number(cell) || super::is_missing(cell));
    let headings = || Headings::new(vec![row.cells.clone()]);
    row.numbers() * 2 < row.cells.len()
        && !is_labelled
        && names.iter().take(50).any(|name| !headings().find(name).is_empty())
}

/// A title with a number in it must not outvote a single row of data.
fn usual_width(rows: &[Row], is_missing: &dyn Fn(&str) -> bool) -> Option<usize> {
    let vote = |counts: fn(&Row) -> bool| {
        let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
        for row in rows.iter().filter(|row| counts(row) && row.numbers() > 0) {
            let is_pure = row.cells.iter().all(|cell| is_number(cell) || is_missing(cell));
            *votes.entry(row.cells.len()).or_default() +=
                if is_pure { 4 } else { 2 + usize::from(is_number(&row.cells[row.used() - 1])) };
        }
        votes.into_iter().max_by_key(|vote| vote.1).map(|(width, _)| width)
    };
    vote(|row| !row.is_comment()).or_else(|| vote(|row| row.mark != Some(Mark::Apart) && row.cells.len() > 1))
}

/// The width of the header that `rows` begin with, where that is surer than the `usual` one.
fn width_by_header(rows: &[Row], names: &[&str], usual: usize) -> Option<usize> {
    let (own, below) = (rows[0].cells.len(), || rows[1..].iter().filter(|row| row.mark != Some(Mark::Apart)));
    // A separator at the end of each row makes no column, or the header would pass for one of R's.
    let is_padded = own < usual && below().all(|row| row.used() <= own);
    let fits_first = below().next().is_some_and(|first| first.cells.len() == own && first.numbers() > 0);
    let is_only_header = own > 1 && rows[0].numbers() == 0 && !below().any(|row| names_a_column(row, names));
    (is_only_header && (is_padded || (fits_first && !rows[0].is_comment()))).then_some(own)
}

/// Spreadsheets pad some rows with separators. The data begin at `first`, if that is known.
fn drop_padding(rows: &mut [Row], first: usize, width: usize) {
    let is_exact =
        |row: &&Row| row.mark != Some(Mark::Apart) && row.cells.len() == width && row.numbers() > 0;
    let exact = || rows[first..].iter().filter(is_exact);
    let (has_exact, may_end_empty) =
        (exact().next().is_some(), exact().any(|row| !is_number(&row.cells[width - 1])));
    for row in rows.iter_mut().filter(|row| row.used() <= width) {
        // A stray separator in a label would push an empty last cell out, and shift the others.
        let has_hole = row.cells[..row.used()].iter().any(String::is_empty);
        if row.numbers() == 0 || !(may_end_empty || (has_exact && has_hole)) {
            row.cells.truncate(width);
        }
    }
}

/// In a first column of labels, a mark such as the one in `#1` is part of the label.
fn unmark_labels(rows: &mut [Row], width: usize) {
    let is_full = |row: &Row| row.cells.len() == width && row.cells[1..].iter().any(|cell| is_number(cell));
    let plain = || rows.iter().filter(|row| !row.is_comment() && is_full(row));
    // Before a number or a date, it takes a row out.
    if plain().next().is_some() && plain().all(begins_with_digit) {
        return;
    }
    for row in rows.iter_mut().filter(|row| is_full(row)) {
        if let Some(Mark::Joined(mark)) = row.mark {
            row.cells[0].insert_str(0, mark);
            row.mark = None;
        }
    }
}

fn numeric_columns(rows: &[Row], width: usize, is_missing: &dyn Fn(&str) -> bool) -> Vec<bool> {
    let full: Vec<&Row> = rows
        .iter()
        .filter(|row| !row.is_comment() && row.cells.len() == width && row.numbers() > 0)
        .collect();
    let is_numeric = |column: usize| {
        let count = |test: &dyn Fn(&str) -> bool| full.iter().filter(|row| test(&row.cells[column])).count();
        let censored = count(&|cell| is_number(cell) && bare(cell) != cell);
        let (exact, words) =
            (count(&is_number) - censored, count(&|cell| !is_number(cell) && !is_missing(cell)));
        // Classes such as `<18` and `>65`, with no plain number among them, are labels.
        if exact == 0 && censored > 0 && words > 0 { false } else { exact + censored >= words }
    };
    (0..width).map(is_numeric).collect()
}

/// Where the rows below the header begin, if no name shows the header. `clean` is the first that is data beyond doubt.
fn top_of_data(rows: &[Row], clean: usize, columns: &Columns) -> Result<usize, Fault> {
    let is_data =
        |row: &Row| columns.is_gap(row) || columns.is_ragged(row) && row.cells.len() != columns.width();
    let above = rows[..clean].iter().rposition(|row| !is_data(row) && !row.is_comment());
    if let Some(row) = above
        .map(|above| &rows[above])
        .filter(|row| columns.has_value(row) && !columns.is_units(row, &rows[clean]))
    {
        let word =
            row.cells.iter().zip(&columns.numeric).find(|(cell, numeric)| **numeric && columns.is_word(cell));
        let advice = "write `NA` for a missing value, or start a title or a note with `#`";
        return Err((
            row.line,
            format!("`{}` is not a number; {advice}", excerpt(word.map_or("", |(word, _)| word))),
        ));
    }
    let first =
        (above.map_or(0, |above| above + 1)..clean).find(|at| !rows[*at].is_comment()).unwrap_or(clean);
    // Words above a row of units are the header, and so are the nearest words above a row that is neither.
    let is_words = |row: &Row| {
        !row.is_comment() && row.numbers() == 0 && row.used() == columns.width() && !columns.is_gap(row)
    };
    let heading = rows[..first].iter().rposition(is_words).filter(|_| columns.width() > 1);
    let has_more =
        |heading: &usize| rows[heading + 1..first].iter().any(|row| !row.is_comment() && row.numbers() > 0);
    Ok(heading.filter(has_more).map_or(first, |heading| heading + 1))
}

/// Gives a header that is one name short an empty one. R leaves its row names without a heading, and quotes both.
fn fill_short_header(
    rows: &mut [Row],
    width: usize,
    names: &[&str],
    row_names: Option<bool>,
) -> Result<(), Fault> {
    let has_header = rows.iter().any(|row| row.cells.len() == width && names_a_column(row, names));
    let first = rows.iter().position(|row| row.cells.len() == width && row.numbers() > 0).unwrap_or(0);
    let is_short = |row: &Row| row.cells.len() + 1 == width && row.numbers() == 0;
    let named = rows[..first].iter().rposition(|row| is_short(row) && names_a_column(row, names));
    let nearest = first.checked_sub(1).filter(|above| is_short(&rows[*above]));
    let Some(at) = named.or(nearest).filter(|_| !has_header) else { return Ok(()) };
    match row_names.or((rows[at].is_quoted && rows[first].is_quoted).then_some(true)) {
        Some(true) => rows[at].cells.insert(0, String::new()),
        Some(false) => rows[at].cells.push(String::new()),
        None if named.is_some() => {
            let cause = format!(
                "this header is ambiguous: it has {} name(s) for {width} columns, so either the first column or the last has none; \
                 beside `file`, add `row_names: true` for the first, or `row_names: false` for the last",
                width - 1
            );
            return Err((rows[at].line, cause));
        }
        None => {}
    }
    Ok(())
}

/// The row as a header, without any remark at its end. Spaces do not divide the heading of a single column.
fn spellings(row: &Row, width: usize) -> Option<Vec<String>> {
    let whole = (width == 1 && row.cells.len() == 2 && row.cells[1].starts_with(['(', '[']))
        .then(|| vec![row.cells.join(" ")]);
    let mut cells = (row.cells.len() == width).then(|| row.cells.clone()).or(whole)?;
    let last = cells.last_mut()?;
    last.truncate(last.find(" # ").unwrap_or(last.len()));
    Some(cells)
}
