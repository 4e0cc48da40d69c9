//! Finds a row that a spreadsheet has made from those above it, whatever it is called.

use super::columns::shape;
use super::dialect::{Fault, is_number, parse_number};
use super::layout::TableLayout;
use super::records::Row;
use crate::base::error::excerpt;
use crate::base::math::stats;

/// A row that has one of these for its whole label is no observation, wherever it stands.
const NAMES: [&str; 4] = ["total", "sum", "mean", "average"];
/// In a label, these are a strong sign. Other languages are left to the arithmetic.
const WORDS: [&str; 26] = [
    "total",
    "totals",
    "totale",
    "totaal",
    "gesamt",
    "sum",
    "summe",
    "somme",
    "suma",
    "mean",
    "average",
    "avg",
    "mittel",
    "mittelwert",
    "moyenne",
    "media",
    "promedio",
    "gemiddelde",
    "median",
    "sd",
    "std",
    "stdev",
    "min",
    "max",
    "minimum",
    "maximum",
];
/// Such rows are among the last few.
const LAST_ROWS: usize = 6;
/// What a value counts for that lies outside all those above it.
const OUTLYING: f64 = 0.01;

/// How far a row differs from those above it, apart from its values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Oddness {
    None,
    /// Its label is a new word, as theirs may all be.
    NewWord,
    /// Its label breaks their pattern, or an empty row sets it apart.
    Unlike,
    /// Its label names a statistic, or stands where they have a number.
    Named,
}

fn value(cell: &str) -> Option<f64> {
    parse_number(cell, false).or_else(|| parse_number(cell, true))
}

/// Half of its last digit.
fn rounding(cell: &str) -> f64 {
    let decimals = cell
        .split_once(['.', ','])
        .map_or(0, |(_, digits)| digits.bytes().take_while(u8::is_ascii_digit).count());
    if cell.contains(['e', 'E', 'd', 'D']) { 0.0 } else { 0.5 * 0.1_f64.powi(decimals as i32) }
}

/// One cell of a row, and the values above it.
struct PossibleTotal {
    own: f64,
    reach: f64,
    above: Vec<f64>,
}

impl PossibleTotal {
    fn of(row: &Row, above: &[Row], column: usize) -> Option<Self> {
        let (own, cell) = (value(&row.cells[column])?, &row.cells[column]);
        let above: Vec<f64> = above.iter().filter_map(|row| value(&row.cells[column])).collect();
        (above.len() >= 2).then(|| Self { own, reach: rounding(cell) + 1e-9 * own.abs(), above })
    }

    /// How likely a value of the data was to be as near their sum or mean as this one is. `None` if it is neither.
    fn coincidence(&self) -> Option<f64> {
        let Self { own, reach, ref above } = *self;
        let ((low, high), sum) = (stats::range(above), above.iter().sum::<f64>());
        let is_outlying = (own - high).max(low - own) > 0.5 * (high - low).max(reach);
        // A sum may be of the values before they were rounded.
        let reach_of_sum = if is_outlying { reach * (1.0 + (above.len() as f64).sqrt()) } else { reach };
        // Each term of a doubling series is the sum of those before, so that is no surprise.
        let is_doubling = above.len() > 2 && (sum - 2.0 * above[above.len() - 1]).abs() <= reach;
        let chance = |reach: f64| (2.0 * reach / (high - low)).min(1.0);
        match (own - sum).abs() <= reach_of_sum {
            true if is_doubling => Some(1.0),
            true => Some(chance(reach_of_sum) * if is_outlying { OUTLYING } else { 1.0 }),
            false => ((own - stats::mean(above)).abs() <= reach).then(|| chance(reach)),
        }
    }

    fn is_some_statistic(&self) -> bool {
        let (sorted, count, sd) =
            (stats::sorted(&self.above), self.above.len() as f64, stats::sd(&self.above));
        let others = [
            sorted[0],
            sorted[sorted.len() - 1],
            stats::quantile(&sorted, 0.5),
            sd,
            sd / count.sqrt(),
            sd * sd,
            count,
        ];
        self.coincidence().is_some()
            || others.iter().any(|other| (self.own - other).abs() <= 2.0 * self.reach)
    }
}

impl TableLayout {
    /// `is_kept` says which rows will be read.
    pub fn refuse_totals(&self, is_kept: &[bool]) -> Result<(), Fault> {
        let rows: Vec<Row> = self
            .rows
            .iter()
            .zip(is_kept)
            .filter(|(_, is_kept)| **is_kept)
            .map(|(row, _)| row.clone())
            .collect();
        let is_named = |row: &&Row| {
            NAMES.iter().any(|name| row.cells[0].trim_end_matches(':').eq_ignore_ascii_case(name))
        };
        let named = rows.iter().find(is_named).filter(|_| rows.len() > 1);
        let of_all =
            || self.first_total(&self.rows).filter(|total| rows.iter().any(|row| row.line == total.line));
        let Some(row) = self.first_total(&rows).or_else(of_all).or(named) else { return Ok(()) };
        let label = row.cells.iter().find(|cell| !cell.is_empty() && !is_number(cell));
        let what = label.map_or("this".to_owned(), |label| format!("`{}`", excerpt(label)));
        let advice = "remove it, or start it with `# `. If it is an observation, label it as the others are, or move it up";
        Err((
            row.line,
            format!(
                "{what} looks like a spreadsheet's own row, such as the sum or mean of those above it; {advice}"
            ),
        ))
    }

    fn first_total<'a>(&self, rows: &'a [Row]) -> Option<&'a Row> {
        (rows.len().saturating_sub(LAST_ROWS).max(2)..rows.len())
            .find(|at| self.is_total(&rows[*at..], &rows[..*at]))
            .map(|at| &rows[at])
    }

    fn labels_of<'a>(&self, row: &'a Row) -> Vec<&'a str> {
        let words =
            row.cells.iter().zip(&self.numeric).filter(|(cell, numeric)| !**numeric && !cell.is_empty());
        words.map(|(cell, _)| cell.as_str()).collect()
    }

    /// Whether the first of `rest` is a row of totals.
    fn is_total(&self, rest: &[Row], above: &[Row]) -> bool {
        let candidates = |row: &Row| -> Vec<PossibleTotal> {
            (0..row.cells.len())
                .filter(|column| self.numeric[*column])
                .filter_map(|column| PossibleTotal::of(row, above, column))
                .collect()
        };
        let has_statistic = |row: &Row| candidates(row).iter().any(PossibleTotal::is_some_statistic);
        let chances: Vec<Option<f64>> = candidates(&rest[0]).iter().map(PossibleTotal::coincidence).collect();
        let of_all = chances.iter().copied().product::<Option<f64>>().unwrap_or(1.0);
        let least = chances.iter().flatten().copied().fold(1.0, f64::min);
        match self.oddness(&rest[0], above) {
            // No statistic stands twice, and a subject may well be called Max.
            _ if rest[1..].iter().any(|row| self.labels_of(row) == self.labels_of(&rest[0]))
                && !self.labels_of(&rest[0]).is_empty() =>
            {
                false
            }
            Oddness::Named
                if self
                    .labels_of(&rest[0])
                    .iter()
                    .any(|label| ["max", "min"].contains(&&*label.to_lowercase())) =>
            {
                let is_greatest =
                    self.labels_of(&rest[0]).iter().any(|label| label.eq_ignore_ascii_case("max"));
                let is_extreme = |one: &PossibleTotal| {
                    let (low, high) = stats::range(&one.above);
                    (one.own - if is_greatest { high } else { low }).abs() <= one.reach
                };
                candidates(&rest[0]).iter().all(is_extreme)
            }
            Oddness::Named => has_statistic(&rest[0]),
            // Observations do not follow a total.
            _ if !rest[1..].iter().all(has_statistic) => of_all < 1e-8 && above.len() > 2,
            Oddness::Unlike => of_all < 0.3 || least < 1e-3,
            Oddness::NewWord if above.len() > 2 => of_all < 0.01 || least < 1e-4,
            Oddness::NewWord => of_all < 1e-5,
            Oddness::None => of_all < 1e-5 && above.len() > 2,
        }
    }

    fn oddness(&self, row: &Row, above: &[Row]) -> Oddness {
        let of_column = |column: usize| {
            let (label, first) = (&row.cells[column], &above[0].cells[column]);
            let others = || above.iter().map(|other| &other.cells[column]);
            let has_word =
                || label.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| WORDS.contains(&word));
            let is_letter = label.len() == 1;
            if others().any(|other| other == label)
                || label.contains(|c: char| c.is_ascii_digit())
                || is_letter
            {
                Oddness::None
            } else if has_word()
                || (column == 0
                    && self.numeric[0]
                    && label.contains(char::is_alphabetic)
                    && !super::is_missing(label))
            {
                Oddness::Named
            } else if self.numeric[column] {
                // A gap is no label, though a total leaves the rows' numbering blank.
                if column == 0 && label.is_empty() { Oddness::NewWord } else { Oddness::None }
            } else if others().all(|other| shape(other) == shape(first)) && shape(label) != shape(first) {
                Oddness::Unlike
            } else {
                Oddness::NewWord
            }
        };
        let is_apart = |row: &Row, before: &Row| row.line > before.line + before.more_lines + 1;
        let is_set_apart = is_apart(row, &above[above.len() - 1])
            && !above.windows(2).any(|pair| is_apart(&pair[1], &pair[0]));
        (0..row.cells.len())
            .map(of_column)
            .chain(is_set_apart.then_some(Oddness::Unlike))
            .max()
            .unwrap_or(Oddness::None)
    }
}
