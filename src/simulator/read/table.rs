//! Takes columns from rows of text, by number or by name, and rows by key.

use std::ops::Range;

use super::fields::unbracketed;
use super::key::{Column, Key};
use super::{Reading, Splitter, pattern};
use crate::problem::{Cause, Failure};

/// A line and its number, from 1.
pub(super) type Line<'a> = (usize, &'a str);

/// What is taken from rows of text.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub splitter: Splitter,
    pub columns: Vec<Column>,
    pub key: Option<Key>,
}

impl Selection {
    fn names(&self) -> impl Iterator<Item = &str> {
        let of_key = self.key.iter().flat_map(|key| &key.parts).map(|part| &part.column);
        self.columns.iter().chain(of_key).filter_map(Column::name)
    }

    pub(super) fn has_named_columns(&self) -> bool {
        self.names().next().is_some()
    }
}

/// One way to read a header line, and the rows below it.
struct Header {
    names: Vec<String>,
    splitter: Splitter,
}

pub(super) struct TableSelector<'a> {
    selection: &'a Selection,
    header_line: Option<String>,
    /// Where each name stands in that line, if some have spaces within them and wider gaps between.
    spaced_names: Vec<(String, Range<usize>)>,
    /// Spaces may divide names or lie within them; each row's number of fields decides.
    headers: Vec<Header>,
    keyed: Vec<Option<Reading>>,
    first_line: Option<usize>,
}

impl<'a> TableSelector<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let keyed = vec![None; selection.key.as_ref().map_or(0, |key| key.firsts.len())];
        Self {
            selection,
            header_line: None,
            spaced_names: Vec::new(),
            headers: Vec::new(),
            keyed,
            first_line: None,
        }
    }

    /// Whether the line is the header, comes before it, or repeats it after a page break.
    pub fn takes_as_header(&mut self, line: &str) -> bool {
        match &self.header_line {
            _ if !self.selection.has_named_columns() => return false,
            Some(header) => return header == line.trim(),
            None => {}
        }
        let (own, bare) = (&self.selection.splitter, line.trim().trim_start_matches(['#', '%', '!', '|']));
        let mut readings: Vec<(Vec<&str>, Splitter)> = Vec::new();
        if let Some(cells) = own.cells(line) {
            readings.push((cells, own.clone()));
        } else {
            for separator in [',', ';', '\t'].into_iter().filter(|separator| bare.contains(*separator)) {
                let splitter = Splitter { separator: Some(separator), ..own.clone() };
                readings.extend(
                    splitter.cells(line.trim_start_matches(['#', '%', '!'])).map(|cells| (cells, splitter)),
                );
            }
            for gap in ["|", "\t", "  ", " "] {
                let names = bare
                    .split(gap)
                    .flat_map(|part| part.split('\t'))
                    .map(|name| name.trim().trim_matches('"'))
                    .map(|name| if gap == " " { unbracketed(name) } else { name });
                readings.push((names.filter(|name| !name.is_empty()).collect(), own.clone()));
            }
        }
        let headers = readings.into_iter().map(|(names, splitter)| Header {
            names: names.into_iter().map(str::to_owned).collect(),
            splitter,
        });
        self.headers = headers
            .filter(|header| self.selection.names().all(|name| !header.positions(name).is_empty()))
            .collect();
        self.header_line = (!self.headers.is_empty()).then(|| line.trim().to_owned());
        let is_by_spaces = own.cells(line).is_none() && !line.contains([',', ';', '\t', '|']);
        let names = spans(line, "  ").into_iter().map(|span| (line[span.clone()].to_owned(), span));
        self.spaced_names = names.filter(|_| is_by_spaces && self.header_line.is_some()).collect();
        self.spaced_names.retain(|(name, _)| name.contains(char::is_alphanumeric));
        if self.spaced_names.len() < 3 || !self.spaced_names.iter().any(|(name, _)| name.contains(' ')) {
            self.spaced_names.clear();
        }
        true
    }

    pub fn add(&mut self, (number, line): Line, reading: &mut Reading) -> Result<(), Failure> {
        self.first_line.get_or_insert(number);
        let unreadable = |cause: String| Cause::Unreadable.because(format!("line {number}: {cause}"));
        let fitting = |header: &'_ Header| {
            header.splitter.fields(line, number).ok().filter(|fields| fields.len() == header.names.len())
        };
        let (header, fields) = match self.headers.iter().find_map(|header| Some((header, fitting(header)?))) {
            Some((header, fields)) => (Some(header), fields),
            None if self.headers.is_empty() => (None, self.selection.splitter.fields(line, number)?),
            None => {
                let advice = "end the table with `until` or `rows`, pass over lines with `ignore`, or number the columns";
                return Err(unreadable(format!(
                    "`{}` does not line up with the header; {advice}",
                    crate::base::error::excerpt(line.trim())
                )));
            }
        };
        let field = |column: &Column| match column {
            Column::Numbered(position) => pattern::offset(*position, fields.len())
                .map(|offset| fields[offset])
                .ok_or_else(|| unreadable(format!("there is no column {position} among {}", fields.len()))),
            Column::Named(name) => {
                match header.map(|header| header.positions(name)).unwrap_or_default()[..] {
                    [only] if let Some(under) = stands_over(&self.spaced_names, name, line, only) => {
                        Err(unreadable(format!(
                            "`{name}` is ambiguous: it is word {} of the header, and stands over field {}; give the `column` by its number",
                            only + 1,
                            under + 1
                        )))
                    }
                    [only] => Ok(fields[only]),
                    _ => Err(unreadable(format!("more than one column is named `{name}`; give its number"))),
                }
            }
        };
        let target = match &self.selection.key {
            None => reading,
            Some(key) => {
                let found: Vec<_> =
                    key.parts.iter().map(|part| field(&part.column)).collect::<Result<_, _>>()?;
                let Some(index) = key.position(&found) else {
                    return Ok(());
                };
                if self.keyed[index].is_some() {
                    let advice =
                        "list a further `column` of the key, or end the table with `until` or `rows`";
                    return Err(unreadable(format!(
                        "a second row has the key `{}`; {advice}",
                        key.describe(index)
                    )));
                }
                self.keyed[index].insert(Reading::default())
            }
        };
        if self.selection.columns.is_empty() {
            return fields.iter().try_for_each(|field| target.push(field.number(number)?, number));
        }
        self.selection
            .columns
            .iter()
            .try_for_each(|column| target.push(field(column)?.number(number)?, number))
    }

    pub fn finish(self, reading: &mut Reading) -> Result<(), Failure> {
        if self.selection.has_named_columns() && self.header_line.is_none() {
            let names = self.selection.names().collect::<Vec<_>>().join("` and `");
            return Err(Cause::Missing.because(format!("no line is a header with `{names}`")));
        }
        let Some(key) = &self.selection.key else { return Ok(()) };
        let among = self.first_line.map(|line| format!(", from line {line} on")).unwrap_or_default();
        for first in &key.firsts {
            let missing =
                || Cause::Missing.because(format!("no row has the key `{}`{among}", key.describe(*first)));
            let row = self.keyed[*first].as_ref().ok_or_else(missing)?;
            row.values.iter().zip(&row.lines).try_for_each(|(value, line)| reading.push(*value, *line))?;
        }
        Ok(())
    }
}

/// Where the parts of a line are, between gaps of at least `gap`.
fn spans(line: &str, gap: &str) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |part: &str| {
        let start = end + part.len() - part.trim_start().len();
        end += part.len() + gap.len();
        start..start + part.trim().len()
    };
    line.split(gap).map(span).filter(|span| !span.is_empty()).collect()
}

impl Header {
    /// Letter case counts only where it tells columns apart.
    fn positions(&self, name: &str) -> Vec<usize> {
        let matching = |test: &dyn Fn(&str) -> bool| {
            (0..self.names.len()).filter(|at| test(&self.names[*at])).collect::<Vec<_>>()
        };
        Some(matching(&|own| own == name))
            .filter(|exact| !exact.is_empty())
            .unwrap_or_else(|| matching(&|own| own.eq_ignore_ascii_case(name)))
    }
}

/// The field that stands under a name, if every name has one of its own and that is not the one `counted`.
fn stands_over(
    spaced_names: &[(String, Range<usize>)],
    name: &str,
    line: &str,
    counted: usize,
) -> Option<usize> {
    let own = spaced_names.iter().position(|(own, _)| own.eq_ignore_ascii_case(name))?;
    let fields = spans(line, " ");
    let overlaps =
        |name: &Range<usize>, field: &Range<usize>| name.start < field.end && field.start < name.end;
    let under = |(_, name): &(String, Range<usize>)| fields.iter().position(|field| overlaps(name, field));
    let all: Vec<usize> = spaced_names.iter().map(under).collect::<Option<_>>()?;
    let is_elsewhere = !overlaps(&spaced_names[own].1, fields.get(counted)?);
    (is_elsewhere && all.is_sorted_by(|a, b| a < b)).then_some(all[own])
}
