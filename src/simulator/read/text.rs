//! Chooses the lines of a text that hold an output.

use super::table::{Line, Selection, TableSelector};
use super::{Pattern, Reading, Which};
use crate::problem::{Cause, Failure};

#[derive(Clone, Debug, Default)]
pub struct TextSelector {
    pub find: Option<Pattern>,
    pub which: Which,
    /// Lines from the match, or from the first line, down to the first row.
    pub offset: Option<isize>,
    pub rows: Option<usize>,
    pub until: Option<Pattern>,
    pub ignore: Vec<Pattern>,
    pub selection: Selection,
}

impl TextSelector {
    pub(super) fn read(&self, text: &str) -> Result<Reading, Failure> {
        let mut reading = Reading::default();
        let Some(find) = &self.find else {
            let skipped = self.offset.unwrap_or(0);
            let skipped = if skipped < 0 {
                text.lines().count().saturating_add_signed(skipped)
            } else {
                skipped.unsigned_abs()
            };
            self.read_rows((1..).zip(text.lines()), skipped + 1, self.rows, &mut reading)?;
            return Ok(reading);
        };
        super::within_limit(text.lines().count())?;
        let lines: Vec<Line> = (1..).zip(text.lines()).collect();
        let matches: Vec<Line> =
            lines.iter().copied().filter(|line| find.is_in(line.1) && !self.ignores(line.1)).collect();
        let is_table = self.rows.is_some()
            || self.until.is_some()
            || self.selection.key.is_some()
            || self.selection.has_named_columns();
        for index in self.which.take(matches.len(), find)? {
            let (number, line) = matches[index];
            let offset = self.offset.unwrap_or(isize::from(is_table));
            if offset == 0 && !is_table {
                self.read_match(find, (number, line), &mut reading)?;
                continue;
            }
            let above_the_top =
                || Cause::Missing.because(format!("there is no line {} above line {number}", -offset));
            let first =
                number.checked_add_signed(offset).filter(|first| *first > 0).ok_or_else(above_the_top)?;
            // With every match taken, one block ends where the next begins.
            let next = matches
                .get(index + 1)
                .filter(|next| self.which == Which::Every && next.0 > first && self.until.is_none());
            let block = &lines[first.min(number) - 1..next.map_or(lines.len(), |next| next.0 - 1)];
            self.read_rows(
                block.iter().copied(),
                first,
                self.rows.or((!is_table).then_some(1)),
                &mut reading,
            )?;
        }
        Ok(reading)
    }

    fn ignores(&self, line: &str) -> bool {
        self.ignore.iter().any(|pattern| pattern.is_in(line))
    }

    /// Reads a pattern's groups, or else the rest of its line.
    fn read_match(&self, find: &Pattern, (number, line): Line, reading: &mut Reading) -> Result<(), Failure> {
        let mut table = TableSelector::new(&self.selection);
        if find.has_groups() {
            for groups in find.regex.captures_iter(line) {
                let parts: Vec<&str> = groups.iter().skip(1).flatten().map(|group| group.as_str()).collect();
                table.add((number, &parts.join(" ")), reading)?;
            }
        } else if self.selection.splitter.widths.is_empty() {
            let rest = &line[find.regex.find(line).map_or(0, |found| found.end())..];
            let rest = rest.trim_start().trim_start_matches(['=', ':', ',', ';']);
            if rest.trim().is_empty() {
                let advice = "for the lines below it, add `offset`, `rows` or `until`";
                return Err(
                    Cause::Missing.because(format!("line {number}: nothing follows {find}; {advice}"))
                );
            }
            table.add((number, rest), reading)?;
        } else {
            table.add((number, line), reading)?;
        }
        table.finish(reading)
    }

    /// Reads `count` rows from line `first` on. The header of named columns may stand above that line.
    fn read_rows<'a>(
        &self,
        lines: impl Iterator<Item = Line<'a>>,
        first: usize,
        count: Option<usize>,
        reading: &mut Reading,
    ) -> Result<(), Failure> {
        let (mut table, mut rows, mut ended) = (TableSelector::new(&self.selection), 0, false);
        // With no selector, every token must be a number.
        let is_selective = self.find.is_some()
            || first > 1
            || count.is_some()
            || self.until.is_some()
            || self.selection.key.is_some()
            || !self.selection.columns.is_empty()
            || !self.ignore.is_empty();
        let rules = if is_selective { "-=_+|" } else { "" };
        for (number, line) in lines {
            if table.takes_as_header(line) || number < first {
                continue;
            }
            let is_decoration =
                line.chars().all(|character| character.is_whitespace() || rules.contains(character));
            // Blank lines and rules above the first row do not end a table.
            ended =
                self.until.as_ref().is_some_and(|until| until.is_in(line)) && (rows > 0 || !is_decoration);
            if !ended && !is_decoration && !self.ignores(line) {
                table.add((number, line), reading)?;
                rows += 1;
            }
            if ended || Some(rows) == count {
                break;
            }
        }
        table.finish(reading)?;
        match (count, &self.until) {
            (Some(count), _) if rows < count => {
                Err(Cause::Missing.because(format!("{rows} rows from line {first} on, not {count}")))
            }
            (None, Some(until)) if !ended && !until.is_in("") => {
                Err(Cause::Missing.because(format!("the end marker {until} is not there")))
            }
            _ => Ok(()),
        }
    }
}
