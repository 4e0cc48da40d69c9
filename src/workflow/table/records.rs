//! Splits a file into records of cells, and works out what divides them.

use super::dialect::{self, Fault, begins_with_error, is_missing, is_number};
use crate::base::limits;
use crate::simulator::read::unbracketed;

/// Lines from which the separator is judged.
const SAMPLE: usize = 200;
const COMMENT_MARKS: [&str; 4] = ["#", "%", "!", "//"];

#[derive(Clone, Debug)]
pub struct Row {
    pub line: usize,
    /// Further lines that a quoted cell runs over.
    pub more_lines: usize,
    /// What makes it look like a comment. The first cell is without it.
    pub mark: Option<Mark>,
    /// Whether its first cell is in quotes.
    pub is_quoted: bool,
    pub cells: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// A space follows it.
    Apart,
    /// It touches what follows, and so may begin a label.
    Joined(&'static str),
}

impl Row {
    pub fn is_comment(&self) -> bool {
        self.mark.is_some()
    }

    /// Up to the last cell that is not empty.
    pub fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn numbers(&self) -> usize {
        self.cells.iter().filter(|cell| is_number(cell)).count()
    }
}

fn marked(line: &str) -> (Option<Mark>, &str) {
    let start = line.trim_start();
    match COMMENT_MARKS.iter().find_map(|mark| Some((mark, start.strip_prefix(mark)?))) {
        Some((_, rest)) if rest.starts_with(char::is_whitespace) => (Some(Mark::Apart), rest),
        Some((mark, rest)) if !begins_with_error(start) => (Some(Mark::Joined(mark)), rest),
        _ => (None, line),
    }
}

/// `text` has only `\n` between its lines. The rows are without the empty ones. A space stands for any run of blanks.
pub fn split(text: &str, separator: char) -> Result<Vec<Row>, Fault> {
    let (mut rows, mut rest, mut line, mut count) = (Vec::new(), text, 1, 0);
    while !rest.is_empty() {
        let own = rest.split('\n').next().unwrap_or_default();
        let (mark, content) = marked(own);
        count += if separator == ' ' {
            content.split_whitespace().count()
        } else {
            content.split(separator).count()
        };
        if count > limits::VALUES {
            return Err((line, format!("there are more values than the limit of {}", limits::VALUES)));
        }
        let (cells, length) = match mark {
            None if separator != ' ' && own.contains('"') => {
                quoted_record(rest, separator).map_err(|cause| (line, cause))?
            }
            _ => (cells(content, separator), own.len()),
        };
        let more_lines = rest[..length].matches('\n').count();
        let is_blank = content.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c)) && more_lines == 0;
        // In a table of one column, that is how pandas and the csv module write a gap.
        let is_gap = own == "\"\"" && rows.last().is_some_and(|row: &Row| row.cells.len() == 1);
        let is_quoted = own.starts_with('"');
        if is_gap {
            rows.push(Row { line, more_lines, mark, is_quoted, cells: vec![String::new()] });
        } else if !is_blank && !own.trim_start().starts_with("sep=") {
            rows.push(Row { line, more_lines, mark, is_quoted, cells: without_remark(cells, separator) });
        }
        (rest, line) = (rest.get(length + 1..).unwrap_or_default(), line + 1 + more_lines);
    }
    Ok(rows)
}

/// The first record's cells, and its length in bytes.
fn first_record(text: &str, separator: char) -> (Vec<String>, usize) {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).delimiter(separator as u8).buffer_capacity(256);
    let (mut reader, mut record) = (builder.from_reader(text.as_bytes()), csv::StringRecord::new());
    reader.read_record(&mut record).ok();
    // The crate takes quotes that follow a space for text.
    let text_of = |cell: &str| {
        let padded = cell.strip_prefix(' ').and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
        padded.unwrap_or(cell).trim().replace('\n', " ")
    };
    let cells = record.iter().map(text_of).collect();
    let read = &text[..text.floor_char_boundary(reader.position().byte() as usize)];
    (cells, read.strip_suffix('\n').unwrap_or(read).len())
}

/// A stray quote would swallow the rows below it, so a record of several lines must be quoted exactly.
fn quoted_record(text: &str, separator: char) -> Result<(Vec<String>, usize), String> {
    let (cells, length) = first_record(text, separator);
    let raw = &text[..length];
    let pieces: Vec<&str> = raw.split('"').collect();
    let is_closed = |after: &&str| after.is_empty() || after.trim_start_matches(' ').starts_with(separator);
    if raw.contains('\n')
        && (pieces.len().is_multiple_of(2) || !pieces.iter().skip(2).step_by(2).all(is_closed))
    {
        return Err("a quote opens a cell here, and none closes it; write a quote within a cell twice, as in `\"5\"\" pipe\"`".to_owned());
    }
    Ok((cells, length))
}

fn cells(line: &str, separator: char) -> Vec<String> {
    let line = if separator == ' ' { line.trim().replace('\t', " ") } else { line.to_owned() };
    let cells: Vec<String> = match line.contains('"') {
        true => first_record(&line, separator).0,
        false => line.split(separator).map(|cell| cell.trim().to_owned()).collect(),
    };
    if separator != ' ' {
        return cells;
    }
    cells.iter().map(|cell| unbracketed(cell).to_owned()).filter(|cell| !cell.is_empty()).collect()
}

/// A `#` begins a remark if a value stands before it, with only a space between. In a label it is text.
fn without_remark(mut cells: Vec<String>, separator: char) -> Vec<String> {
    let is_value = |cell: &str| is_number(cell) || (!cell.is_empty() && is_missing(cell));
    if separator == ' ' {
        let begins = |at: &usize| {
            cells[*at] == "#"
                || (cells[*at].starts_with('#')
                    && !begins_with_error(&cells[*at])
                    && is_value(&cells[at - 1]))
        };
        cells.truncate((1..cells.len()).find(begins).unwrap_or(cells.len()));
    } else if let Some((at, value)) = (1..cells.len())
        .find_map(|at| Some((at, cells[at].split_once(" #")?.0.trim())).filter(|found| is_value(found.1)))
    {
        cells[at] = value.to_owned();
        // Numbers further on are data, and no part of a remark.
        if !cells[at + 1..].iter().any(|cell| is_number(cell)) {
            cells.truncate(at + 1);
        }
    }
    cells
}

/// The separator that sets a name apart in the header, or else that under which the most cells are numbers. `names` are columns that are sought in the file.
pub fn separator(text: &str, decimal_comma: Option<bool>, names: &[&str]) -> char {
    let sample = |with_joined: bool| -> Vec<&str> {
        let lines = text
            .split('\n')
            .map(marked)
            .filter(|(mark, _)| mark.is_none_or(|mark| with_joined && mark != Mark::Apart));
        let lines = lines.map(|(_, line)| {
            line[..line.floor_char_boundary(SAMPLE * 50)].split(" # ").next().unwrap_or_default()
        });
        lines
            .filter(|line| !line.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c)))
            .take(SAMPLE)
            .collect()
    };
    let plain = sample(false);
    let has_rows = plain.iter().any(|line| line.split([' ', '\t', ',', ';', '|', '"']).any(is_number));
    let lines = if has_rows { plain } else { sample(true) };
    let with_digits = || lines.iter().filter(|line| line.contains(|c: char| c.is_ascii_digit()));
    let divides = |separator: char| {
        let divided = with_digits()
            .map(|line| cells(line, separator))
            .filter(|cells| cells.len() > 1 && cells.iter().any(|cell| is_number(cell)));
        divided.count()
    };
    let is_name = |cell: &String| names.iter().take(50).any(|name| name.eq_ignore_ascii_case(cell));
    let shows_name = |separator: &char| {
        let header = lines
            .iter()
            .map(|line| cells(line, *separator))
            .find(|cells| cells.len() > 1 && cells.iter().any(is_name));
        let divided = with_digits().filter(|line| line.contains(*separator)).count();
        // Lines within quotes have no separator.
        header.is_some() && (2 * divided >= with_digits().count() || text.contains(&format!("\"{separator}")))
    };
    if let Some(of_header) = [';', '\t', '|', ','].into_iter().find(shows_name) {
        return of_header;
    }
    let commas = divides(',');
    // `1,5 2,5` is two numbers, and `1, 5, 2` is three.
    let is_decimal = |word: &str| {
        word.contains(',')
            && !word.ends_with(',')
            && dialect::parse_number(dialect::bare(word), true).is_some()
    };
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
