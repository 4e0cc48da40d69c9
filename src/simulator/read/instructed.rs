//! Follows PEST's instructions through a program's output.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::Reading;
use super::instructions::{CursorMove, Extent, Instruction, Instructions};
use crate::base::error::{excerpt, suggest};
use crate::problem::{Cause, Failure};
use crate::simulator::number;

/// Columns may leave out the last digits of a number, up to this share of it.
const SPARE_DIGITS: f64 = 1e-4;

/// Some of the values that an instruction file names.
#[derive(Clone, Debug)]
pub struct Instructed {
    pub instructions: Arc<Instructions>,
    /// Those that are taken, in order.
    pub labels: Vec<String>,
    /// Their positions among the file's names.
    picks: Vec<usize>,
    /// What divides two words.
    blanks: Vec<u8>,
}

/// A number's text, and its line.
type Found<'a> = (&'a [u8], usize);

impl Instructed {
    /// `separators` divide words, as spaces and commas do.
    pub fn new(instructions: Instructions, separators: &str) -> Self {
        Self {
            labels: instructions.names.values().cloned().collect(),
            picks: (0..instructions.names.len()).collect(),
            blanks: [b" \t,", separators.as_bytes()].concat(),
            instructions: Arc::new(instructions),
        }
    }

    /// With only these values.
    pub fn taking(&self, labels: Vec<String>) -> Result<Self, String> {
        let Instructions { names, file, .. } = &*self.instructions;
        let position = |label: &String| {
            let advice = || suggest(label, names.values().map(String::as_str));
            let unknown = || format!("{file} reads no `{}`; {}", excerpt(label), advice());
            names.get_index_of(&label.to_lowercase()).ok_or_else(unknown)
        };
        Ok(Self { picks: labels.iter().map(position).collect::<Result<_, _>>()?, labels, ..self.clone() })
    }

    pub(super) fn read(&self, output: &[u8]) -> Result<Reading, Failure> {
        let output = output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output);
        let mut cursor = OutputCursor { rest: output, line: &[], number: 0, column: 0, blanks: &self.blanks };
        let mut found: Vec<(Found, &Instruction)> = Vec::new();
        let needed = self.picks.iter().max().map_or(0, |last| last + 1);
        for line in &self.instructions.lines {
            let markers = line.iter().take_while(|one| matches!(one.action, CursorMove::Marker(_))).count();
            if markers > 0 && found.len() < needed {
                cursor
                    .search(&line[..markers])
                    .map_err(|cause| self.failure(&line[0], Cause::Missing, &cause))?;
            }
            for (position, one) in line.iter().enumerate().skip(markers) {
                // What follows may be a prediction, whose lack fails no run.
                if found.len() == needed {
                    break;
                }
                let text = cursor.follow(&one.action, line.get(position + 1).map(|next| &next.action));
                let text = text.map_err(|cause| self.failure(one, Cause::Missing, &cause))?;
                if matches!(one.action, CursorMove::Read(_, Some(_))) {
                    found.push(((text, cursor.number), one));
                }
            }
        }
        let mut reading = Reading::default();
        for ((text, line), instruction) in self.picks.iter().map(|pick| found[*pick]) {
            let value = number_in(text).ok_or_else(|| {
                let cause = format!("line {line} has `{}` there, which is not a number", shown(text));
                self.failure(instruction, Cause::Unreadable, &cause)
            })?;
            reading.push(value, line)?;
        }
        Ok(reading)
    }

    fn failure(&self, Instruction { typed, line, .. }: &Instruction, cause: Cause, detail: &str) -> Failure {
        cause.because(format!(
            "at `{}` on line {line} of {}: {detail}",
            excerpt(typed),
            self.instructions.file
        ))
    }
}

fn shown(text: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(text))
}

fn number_in(text: &[u8]) -> Option<f64> {
    let text = std::str::from_utf8(text).ok().filter(|text| text.is_ascii())?;
    number::parse(text, false).or_else(|| number::parse_field(text, false))
}

/// It only moves forward.
struct OutputCursor<'a> {
    rest: &'a [u8],
    line: &'a [u8],
    /// Of that line, from 1.
    number: usize,
    /// The bytes of it that have been passed.
    column: usize,
    blanks: &'a [u8],
}

impl<'a> OutputCursor<'a> {
    fn next_line(&mut self) -> bool {
        if self.rest.is_empty() {
            return false;
        }
        let end = memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len());
        let line = &self.rest[..end];
        self.rest = self.rest.get(end + 1..).unwrap_or_default();
        (self.line, self.number, self.column) =
            (line.strip_suffix(b"\r").unwrap_or(line), self.number + 1, 0);
        true
    }

    fn pass(&mut self, marker: &[u8]) -> bool {
        let found = memmem::find(&self.line[self.column..], marker);
        found.inspect(|start| self.column += start + marker.len()).is_some()
    }

    /// Goes to the next line that has all of these markers, in order.
    fn search(&mut self, markers: &[Instruction]) -> Result<(), String> {
        let first = self.number + 1;
        while self.next_line() {
            if markers.iter().all(|one| matches!(&one.action, CursorMove::Marker(text) if self.pass(text))) {
                return Ok(());
            }
        }
        let others = if markers.len() > 1 { ", with the markers that follow it" } else { "" };
        Err(format!("nothing from line {first} to the last, line {}, has it{others}", self.number))
    }

    /// The first column from this one on that is blank, or is not.
    fn first(&self, from: usize, is_blank: bool) -> usize {
        let mut columns = from..self.line.len();
        columns.find(|at| self.blanks.contains(&self.line[*at]) == is_blank).unwrap_or(self.line.len())
    }

    fn lacks(&self, what: &str) -> String {
        match self.number {
            0 => "no line has been read yet; begin with `l1` or a marker".to_owned(),
            number => format!("line {number} has {what}: `{}`", shown(self.line)),
        }
    }

    /// Returns any text that is read.
    fn follow(&mut self, action: &CursorMove, next: Option<&CursorMove>) -> Result<&'a [u8], String> {
        let column = self.column;
        match action {
            CursorMove::Lines(count) if (0..*count).all(|_| self.next_line()) => {}
            CursorMove::Lines(_) => return Err(format!("the output ends at line {}", self.number)),
            CursorMove::Marker(text) if self.pass(text) => {}
            CursorMove::Marker(_) => return Err(self.lacks(&format!("no such text after column {column}"))),
            CursorMove::Whitespace => {
                self.column = self.first(self.first(column, true), false);
                if self.column == self.line.len() {
                    return Err(self.lacks(&format!("no further word after column {column}")));
                }
            }
            CursorMove::Tab(to) if (column..=self.line.len()).contains(to) => self.column = *to,
            CursorMove::Tab(_) => return Err(self.lacks(&format!("no such column after column {column}"))),
            CursorMove::Read(extent, _) => {
                let columns = self.columns_of(extent, next);
                if columns.is_empty() {
                    return Err(self.lacks("nothing there"));
                } else if columns.start < column {
                    return Err(self.lacks(&format!(
                        "been read up to column {column}, and instructions only go forward"
                    )));
                }
                if let (Extent::Fixed(_), CursorMove::Read(_, Some(_))) = (extent, action) {
                    self.check_whole(columns.clone(), next)?;
                }
                self.column = columns.end;
                return Ok(&self.line[columns]);
            }
        }
        Ok(&[])
    }

    /// Columns that cut through a number give another one. Digits that the instructions pass or read are another field's.
    fn check_whole(&self, columns: Range<usize>, next: Option<&CursorMove>) -> Result<(), String> {
        let before =
            (self.column..columns.start).rev().take_while(|at| !self.blanks.contains(&self.line[*at]));
        let is_followed =
            matches!(next, Some(CursorMove::Read(Extent::Fixed(next), _)) if next.start <= columns.end);
        let end = if is_followed { columns.end } else { self.first(columns.end, true) };
        let (word, part) = (&self.line[columns.start - before.count()..end], &self.line[columns]);
        match number_in(word).zip(number_in(part)) {
            Some((whole, own)) if (whole - own).abs() > SPARE_DIGITS * whole.abs() => Err(format!(
                "on line {} those columns cut `{}` out of `{}`; widen them, or read the digits beside them as `[dum]`",
                self.number,
                shown(part),
                shown(word)
            )),
            _ => Ok(()),
        }
    }

    fn columns_of(&self, extent: &Extent, next: Option<&CursorMove>) -> Range<usize> {
        let line = self.line;
        match extent {
            Extent::Fixed(columns) => {
                let end = columns.end.min(line.len());
                let text = line.get(columns.start..end).unwrap_or_default().trim_ascii_start();
                end - text.len()..end - text.len() + text.trim_ascii_end().len()
            }
            Extent::SemiFixed(columns) => {
                let inside = self.first(columns.start, false);
                if inside >= columns.end.min(line.len()) {
                    return 0..0;
                }
                let before =
                    (self.column..inside).rev().take_while(|at| !self.blanks.contains(&line[*at])).count();
                inside - before..self.first(inside, true)
            }
            Extent::Free => {
                let start = self.first(self.column, false);
                let end = self.first(start, true);
                let Some(CursorMove::Marker(marker)) = next.filter(|_| start < end) else {
                    return start..end;
                };
                // The next marker ends the word, unless that is a whole number with the marker still to come.
                let is_whole =
                    number_in(&line[start..end]).is_some() && memmem::find(&line[end..], marker).is_some();
                let cut = memmem::find(&line[start + 1..], marker).filter(|_| !is_whole);
                start..cut.map_or(end, |cut| end.min(start + 1 + cut))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(instructions: &str, output: &str) -> Result<Vec<f64>, String> {
        let parsed = Instructions::parse("m.ins", format!("pif ~\n{instructions}").as_bytes());
        let parsed = parsed.map_err(|(line, cause)| format!("{line}: {cause}"))?;
        Ok(Instructed::new(parsed, "|").read(output.as_bytes()).map_err(|failure| failure.detail)?.values)
    }

    #[test]
    fn each_instruction_moves_as_in_pest() {
        let cases: [(&str, &str, &[f64]); 12] = [
            ("l2 w w !a! !b!", "title\n  day 1.5 2D1\n", &[1.5, 20.0]),
            ("l1 w !a!\nL1 !DUM! !b!", "x,1\r\ny|2\r\n", &[1.0, 2.0]),
            ("~time~ ~flux~\nl1 !a!", "time\n1\nflux time\n2\ntime flux\n3\n", &[3.0]),
            ("~h =~ !a!\n~h =~ !b!", "h = 1 h = 2\nh = 3", &[1.0, 3.0]),
            ("l1 [a]1:4 [b]5:9 [c]10:30", "1.25-2.50 0.5-100", &[1.25, -2.5, 0.5e-100]),
            ("l1 [dum]1:2 [a]3:4 [dum]5:6", "123456", &[34.0]),
            ("l1 [a]1:7", "1.608431", &[1.60843]),
            ("l1 (a)4:5 (b)8:12", " 123.5    77.25", &[123.5, 77.25]),
            ("l1 t5 ~=~ !a!", "a=1, b=2", &[2.0]),
            ("l1 !a! ~%(~ !b! ~)~", "12.5%(3)", &[12.5, 3.0]),
            ("l1 !a! ~-~ !b!", "1e-3 - 4", &[1e-3, 4.0]),
            ("~a~\n& ~b~ !a!\n& !b!", "a 1\na b 2 3", &[2.0, 3.0]),
        ];
        for (instructions, output, values) in cases {
            assert_eq!(read(instructions, output).as_deref(), Ok(values), "{instructions}");
        }
    }

    #[test]
    fn a_failure_names_both_lines() {
        for (instructions, output, cause) in [
            ("l1\nl2 w !a!", "\n\nx ****", "`!a!` on line 3 of m.ins: line 3 has `****` there"),
            ("l1 !a! ~=~ !b!", "1 2\n= 3", "`~=~` on line 2 of m.ins: line 1 has no such text"),
            ("l1 !a!\n~top~ !b!", "1 top 2\n", "on line 3 of m.ins: nothing from line 2"),
            ("l1 [a]3:3 [b]1:1", "1 2", "only go forward"),
            ("l1 [a]2:4", " 1.608431", "cut `1.6` out of `1.608431`"),
            ("l1 [a]3:6", " 12.50 7", "cut `2.50` out of `12.50`"),
            ("l3 !a!", "1\n2\n", "the output ends at line 2"),
            ("l1 !a!\nl1 !A!", "", "3: `A` is read twice"),
            ("l1 [a]5:2", "", "2: `[a]5:2` is no instruction"),
        ] {
            let failure = read(instructions, output).unwrap_err();
            assert!(failure.contains(cause), "{failure}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(500))]
        #[test]
        fn every_way_of_pointing_at_a_number_reads_it(
            rows in prop::collection::vec((-1e6..1e6_f64, 0..4_usize, 1..6_usize, 0..5_usize), 1..10),
        ) {
            let (mut instructions, mut output) = (String::new(), String::new());
            for (row, (value, skipped, gap, way)) in rows.iter().enumerate() {
                let line = format!("row{row}:{}{value:e}", " ".repeat(*gap));
                let (first, last, lines) = (line.find(':').unwrap() + 2, line.len(), skipped + 1);
                output += &format!("{}{line} 9\n", "other 1\n".repeat(*skipped));
                instructions += &[
                    format!("l{lines} w !v{row}!\n"),
                    format!("~row{row}~ ~:~ !v{row}!\n"),
                    format!("l{lines} [v{row}]{first}:{last}\n"),
                    format!("l{lines} (v{row}){last}:{last}\n"),
                    format!("l{lines} t{first} !v{row}!\n"),
                ][*way];
            }
            prop_assert_eq!(read(&instructions, &output), Ok(rows.iter().map(|row| row.0).collect()));
        }

        #[test]
        fn any_instructions_give_values_or_a_line(
            words in prop::collection::vec(prop::sample::select(vec![
                "l1", "w", "t3", "~1~", "~é~", "!a!", "!dum!", "[b]2:4", "(c)3:9", "\n", "\n&", "~",
            ]), 0..10),
            output in "[12é ,.e\n-]{0,30}",
        ) {
            let named = words.iter().filter(|word| word.contains(['a', 'b', 'c'])).count();
            match read(&words.join(" "), &output) {
                Ok(values) => prop_assert!(values.len() <= named),
                Err(cause) => prop_assert!(cause.contains("of m.ins") || cause.starts_with(char::is_numeric)),
            }
        }
    }
}
