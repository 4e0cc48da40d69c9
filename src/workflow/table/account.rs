//! What was read from a table, in words.

use super::Table;
use super::layout::{PassedOver, Role};
use crate::base::error::excerpt;
use crate::base::math::stats;

const MOST_COLUMNS: usize = 6;
const MOST_LISTED: usize = 12;

/// Such as -999, 9999.9 or -1e30.
fn looks_like_a_code(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    value.abs() >= 1e20 || (value.abs() >= 99.0 || value <= -9.9) && digits.bytes().all(|digit| digit == b'9')
}

fn shortest(value: f64) -> String {
    if value == 0.0 || (1e-5..1e12).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// Line numbers as text, as in `3, 7 to 9`.
fn ranges(lines: &[usize]) -> String {
    let runs: Vec<&[usize]> = lines.chunk_by(|a, b| a + 1 == *b).collect();
    let text = |run: &&[usize]| {
        if let [first, .., last] = run { format!("{first} to {last}") } else { run[0].to_string() }
    };
    let more =
        if runs.len() > MOST_LISTED { format!(" and more, {} in all", lines.len()) } else { String::new() };
    let listed: Vec<String> = runs.iter().take(MOST_LISTED).map(text).collect();
    format!("line{} {}{more}", if lines.len() > 1 { "s" } else { "" }, listed.join(", "))
}

impl Table {
    /// How many the filters left out, if any.
    pub fn unwanted_rows(&self) -> Option<usize> {
        Some(self.unwanted).filter(|count| *count > 0)
    }

    /// Says what was made of the columns that have been read so far. `name` is the file's, as it was typed.
    pub fn account(&self, name: &str) -> String {
        let rows = &self.layout.rows;
        let (first, last) = (rows[0].line, rows[rows.len() - 1].line);
        let mut text =
            format!("Read {} row(s) of {}, from line {first} to {last}", rows.len(), excerpt(name));
        if let Some([from, to]) = self.span_of_dates() {
            text += &format!(" ({from} to {to})");
        }
        if self.unwanted > 0 {
            text += &format!("; `where` left out {}", self.unwanted);
        }
        let columns = self.columns_read();
        let sentences = match columns.len() {
            ..=MOST_COLUMNS => columns.iter().map(|column| self.of_columns(&[*column])).collect(),
            _ => vec![self.of_columns(&columns)],
        };
        [text + "."]
            .into_iter()
            .chain(sentences)
            .chain(self.passed_over(&[Role::Title, Role::Comment, Role::Units, Role::Note]))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn of_columns(&self, columns: &[usize]) -> String {
        let heading = |column: usize| {
            self.heading(column)
                .map_or(format!("Column {}", column + 1), |heading| format!("`{}`", excerpt(heading)))
        };
        let name = if let [only] = columns {
            heading(*only)
        } else {
            format!("The {} columns of values", columns.len())
        };
        let rows = &self.layout.rows;
        let cells = rows.iter().flat_map(|row| {
            columns.iter().filter_map(move |column| Some((row.line, self.value(row, *column).ok()?)))
        });
        let (gaps, present): (Vec<_>, Vec<_>) = cells.partition(|(_, cell)| cell.number().is_nan());
        let values: Vec<f64> = present.iter().map(|(_, cell)| cell.number()).collect();
        let (low, high) = stats::range(&values);
        let mut text = match values.is_empty() {
            true => format!("{name}: no values"),
            false => format!("{name}: from {} to {}", shortest(low), shortest(high)),
        };
        if !gaps.is_empty() {
            let mut lines: Vec<usize> = gaps.iter().map(|gap| gap.0).collect();
            lines.dedup();
            text += &format!(", with {} gap(s), on {}", gaps.len(), ranges(&lines));
        }
        let censored = present.iter().filter(|(_, cell)| cell.exact().is_none()).count();
        text += &if censored > 0 { format!(", and {censored} censored.") } else { ".".to_owned() };
        for code in [low, high].into_iter().filter(|end| looks_like_a_code(*end)) {
            let (own, others): (Vec<f64>, Vec<f64>) = values.iter().partition(|value| **value == code);
            let (low, high) = stats::range(&others);
            if !others.is_empty() && ((low - code).max(code - high) > high - low || code < 0.0 && low >= 0.0)
            {
                let typed = shortest(code);
                text += &format!(
                    " {typed}, which it has {} time(s), looks like a code; if it means no value, add `missing: [{typed}]` beside `file`.",
                    own.len()
                );
            }
        }
        text
    }

    /// A sentence for the lines of each of these roles, for those that continue a quoted cell, and for hidden ones.
    pub fn passed_over(&self, roles: &[Role]) -> Vec<String> {
        let sentence = |role: &Role| {
            let own: Vec<&PassedOver> =
                self.layout.passed_over.iter().filter(|one| one.role == *role).collect();
            let lines: Vec<usize> = own.iter().map(|one| one.row.line).collect();
            let shown = excerpt(own.first()?.row.cells.join(" ").trim()).replace('`', "'");
            let what = match role {
                Role::Title => "titles",
                Role::Comment => "comments",
                Role::Units => "units or formats",
                Role::Note => "notes",
            };
            Some(format!("Passed over as {what}: {}, as in `{shown}`.", ranges(&lines)))
        };
        let continued: Vec<usize> =
            self.layout.rows.iter().flat_map(|row| row.line + 1..=row.line + row.more_lines).collect();
        let continued = (!continued.is_empty())
            .then(|| format!("Within the quotes of a cell above: {}.", ranges(&continued)));
        let hidden = (!self.hidden.is_empty())
            .then(|| format!("Hidden in the sheet, and read all the same: {}.", ranges(&self.hidden)));
        roles.iter().filter_map(sentence).chain(continued).chain(hidden).collect()
    }
}
