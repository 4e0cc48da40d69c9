//! Keys tell the rows of a list apart: labels, times or places. Two lists are matched by them.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::domain::from_cell;
use super::timeline::Timeline;
use crate::base::dates;

/// A number that was rounded for print is still its key, up to this share of the least gap between keys.
const ROUNDING: f64 = 1e-3;
/// A time that was summed in single precision is off in its seventh digit.
const SINGLE_PRECISION: f64 = 1e-6;

const SERIAL_OF_1970: f64 = 25_569.0;

/// One key for each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyColumn {
    /// What it is called in the workflow and its files. There may be no name.
    pub headings: Vec<String>,
    /// Numbers have a decimal point, and dates are as in ISO 8601.
    pub texts: Vec<String>,
    pub role: KeyRole,
    /// Whether the workflow states it, and not only the observed file.
    pub is_declared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyRole {
    Label,
    Time,
    Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Word,
    Number,
    Date,
}

fn number(text: &str) -> Option<f64> {
    text.replace(['d', 'D'], "e").parse().ok().filter(|value: &f64| value.is_finite())
}

impl KeyColumn {
    pub fn declared(role: KeyRole, headings: Vec<String>, texts: Vec<String>) -> Self {
        Self { headings, texts, role, is_declared: true }
    }

    /// Labels that have no heading.
    pub fn of_labels(texts: Vec<String>) -> Self {
        Self::declared(KeyRole::Label, Vec::new(), texts)
    }

    pub fn of_times(timeline: &Timeline, headings: Vec<String>) -> Self {
        Self::declared(
            KeyRole::Time,
            headings,
            timeline.times.iter().map(|time| timeline.text(*time)).collect(),
        )
    }

    pub fn heading(&self) -> Option<&str> {
        self.headings.first().map(String::as_str)
    }

    pub fn kind(&self) -> KeyKind {
        if self.texts.iter().all(|text| number(text).is_some()) {
            KeyKind::Number
        } else if self.texts.iter().all(|text| dates::is_date(text)) {
            KeyKind::Date
        } else {
            KeyKind::Word
        }
    }

    /// A bare number would pass for a position, so it follows its heading.
    pub fn describe(&self, row: usize) -> String {
        let text = &self.texts[row];
        match number(text) {
            Some(value) => {
                let short: f64 = format!("{value:.11e}").parse().unwrap_or(value);
                let shown = if self.role == KeyRole::Label { text.clone() } else { short.to_string() };
                format!("{} {shown}", self.heading().unwrap_or("at"))
            }
            None => text.clone(),
        }
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let texts = rows.into_iter().map(|row| self.texts[row].clone()).collect();
        Self { headings: self.headings.clone(), texts, ..*self }
    }
}

/// How many different rows these columns make together.
pub fn distinct_rows<'a>(columns: impl IntoIterator<Item = &'a KeyColumn>) -> usize {
    let columns: Vec<&KeyColumn> = columns.into_iter().collect();
    let row = |row: usize| columns.iter().map(|column| &column.texts[row]).collect::<Vec<_>>();
    (0..columns.first().map_or(0, |first| first.texts.len())).map(row).collect::<HashSet<_>>().len()
}

/// Finds the first position of a key, however its number or its instant is spelt.
#[derive(Clone, Debug, Default)]
pub struct KeyIndex {
    typed: HashMap<String, usize>,
    spelt: HashMap<String, usize>,
    /// Letter case counts only where it tells keys apart, and those have no entry.
    lower_case: HashMap<String, Option<usize>>,
    /// In rising order.
    numbers: Vec<(f64, usize)>,
    rounding: f64,
}

fn spelling(text: &str) -> String {
    let of_number = number(text).map(|number| (number + 0.0).to_string());
    of_number.or_else(|| dates::parse(text).map(dates::text)).unwrap_or_else(|| from_cell(text).to_owned())
}

impl KeyIndex {
    pub fn new(texts: &[String]) -> Self {
        let mut index = Self::default();
        for (position, text) in texts.iter().enumerate() {
            index.typed.entry(text.clone()).or_insert(position);
            if *index.spelt.entry(spelling(text)).or_insert(position) == position {
                index
                    .lower_case
                    .entry(text.to_lowercase())
                    .and_modify(|only| *only = None)
                    .or_insert(Some(position));
                index.numbers.extend(number(text).map(|number| (number, position)));
            }
        }
        index.numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        let least_gap = index.numbers.windows(2).map(|pair| pair[1].0 - pair[0].0).reduce(f64::min);
        index.rounding = ROUNDING * least_gap.unwrap_or(0.0);
        index
    }

    /// A key in a table, where `1.1` and `1.10` may be two labels.
    pub fn of_cell(&self, text: &str) -> Option<usize> {
        let rounded = || {
            number(text).and_then(|value| {
                self.nearest(value, self.rounding).or(self.of_digits(value)).or_else(|| self.of_serial(value))
            })
        };
        self.typed.get(text).copied().or_else(|| self.of_word(text)).or_else(rounded)
    }

    pub fn of_word(&self, text: &str) -> Option<usize> {
        self.spelt.get(&spelling(text)).copied().or_else(|| *self.lower_case.get(&text.to_lowercase())?)
    }

    /// A number that a program printed.
    pub fn of_number(&self, value: f64) -> Option<usize> {
        self.nearest(value, SINGLE_PRECISION * value.abs()).or_else(|| self.of_digits(value))
    }

    /// Fortran programs often print a date as 19811231.
    fn of_digits(&self, value: f64) -> Option<usize> {
        let digits = (1e7..1e8).contains(&value).then_some(value as u32)?;
        self.spelt.get(&format!("{}-{:02}-{:02}", digits / 10_000, digits / 100 % 100, digits % 100)).copied()
    }

    /// A spreadsheet shows a date that has lost its format as days since 1899.
    fn of_serial(&self, value: f64) -> Option<usize> {
        let days = (10_000.0..100_000.0).contains(&value).then_some(value - SERIAL_OF_1970)?;
        self.spelt.get(&dates::text((days * 86_400.0).round() / 86_400.0)).copied()
    }

    /// Two whole numbers are never each other's rounding.
    fn nearest(&self, value: f64, reach: f64) -> Option<usize> {
        let above = self.numbers.partition_point(|(key, _)| *key < value);
        let around = &self.numbers[above.saturating_sub(1)..self.numbers.len().min(above + 1)];
        let (key, position) =
            around.iter().min_by(|a, b| (a.0 - value).abs().total_cmp(&(b.0 - value).abs()))?;
        let is_rounded = (value - key).abs() <= reach && (value.fract() != 0.0 || key.fract() != 0.0);
        (value == *key || is_rounded).then_some(*position)
    }
}

/// A column of keys that is wanted, and the one that some list gives for it.
#[derive(Clone, Copy)]
pub struct KeyPair<'a> {
    pub wanted: &'a KeyColumn,
    pub given: &'a KeyColumn,
}

/// What serves a repeated key, once the given rows of that key are used up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replicated {
    Nothing,
    LastRow,
}

pub struct RowMatch {
    /// For each wanted row, the given one.
    pub sources: Vec<Option<usize>>,
    /// The given rows that serve none.
    pub strays: Vec<usize>,
}

impl RowMatch {
    /// Rows of equal keys are matched in their order. There is at least one pair.
    pub fn new(pairs: &[KeyPair], replicated: Replicated) -> Self {
        let indexes: Vec<KeyIndex> = pairs.iter().map(|pair| KeyIndex::new(&pair.wanted.texts)).collect();
        let key_of = |texts: Vec<&String>| -> Option<Vec<usize>> {
            indexes.iter().zip(texts).map(|(index, text)| index.of_cell(text)).collect()
        };
        let mut waiting: HashMap<Vec<usize>, VecDeque<usize>> = HashMap::new();
        let mut is_stray = vec![true; pairs[0].given.texts.len()];
        for row in 0..is_stray.len() {
            if let Some(key) = key_of(pairs.iter().map(|pair| &pair.given.texts[row]).collect()) {
                waiting.entry(key).or_default().push_back(row);
            }
        }
        let source = |row: usize| {
            let rows =
                waiting.get_mut(&key_of(pairs.iter().map(|pair| &pair.wanted.texts[row]).collect())?)?;
            let is_shared = replicated == Replicated::LastRow && rows.len() == 1;
            let source = if is_shared { rows[0] } else { rows.pop_front()? };
            is_stray[source] = false;
            Some(source)
        };
        let sources = (0..pairs[0].wanted.texts.len()).map(source).collect();
        Self { sources, strays: (0..is_stray.len()).filter(|row| is_stray[*row]).collect() }
    }

    /// The wanted rows that none serves.
    pub fn absent(&self) -> Vec<usize> {
        (0..self.sources.len()).filter(|row| self.sources[*row].is_none()).collect()
    }

    /// Each wanted row's source, if the two lists have the same keys.
    pub fn permutation(&self) -> Option<Vec<usize>> {
        self.sources.iter().copied().collect::<Option<_>>().filter(|_| self.strays.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(texts: &str) -> KeyColumn {
        KeyColumn::of_labels(texts.split(',').map(str::to_owned).collect())
    }

    fn sources(wanted: &str, given: &str) -> Vec<Option<usize>> {
        RowMatch::new(&[KeyPair { wanted: &column(wanted), given: &column(given) }], Replicated::Nothing)
            .sources
    }

    #[test]
    fn a_key_is_found_in_any_spelling_that_no_other_key_has() {
        for (wanted, given) in [
            ("north,south", "South,NORTH"),
            ("a,A", "A,a"),
            ("1.1,1.10", "1.10,1.1"),
            ("007,8", "8.0,7"),
            ("2020-06-13,2020-06-14", "43996,43995"),
            ("0.3333333333,0.6666666667", "0.6667,0.3333"),
            ("2020-06-01,2020-06-01T01:00:00", "2020-06-01 03:00+02:00,20200601"),
        ] {
            assert_eq!(sources(wanted, given), [Some(1), Some(0)], "{wanted}");
        }
        assert_eq!(sources("2450000.5,2450001.5", "2450001.0,2450002.0"), [None, None]);
        assert_eq!(sources("a,b,a,a", "b,a,a"), [Some(1), Some(0), Some(2), None]);
    }
}
