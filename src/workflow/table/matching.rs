//! A list as a file has it, and how it is put in the order of an output's coordinates.

use std::collections::HashSet;

use super::cell::TableCell;
use super::headings::is_named;
use crate::base::error::{Error, Result, excerpt, first_few};
use crate::problem::{
    Coordinates, KeyColumn, KeyIndex, KeyKind, KeyPair, KeyRole, Replicated, RowMatch, RowOrder, Timeline,
    distinct_rows,
};

#[derive(Clone, Debug)]
pub struct TableSeries {
    /// Where it was read, for messages.
    pub place: String,
    /// Row by row.
    pub cells: Vec<TableCell>,
    pub width: usize,
    /// One for each value in a row, or none.
    pub headings: Vec<String>,
    /// The other columns, which may hold keys.
    pub candidates: Vec<KeyColumn>,
    /// Those of them that tell its rows apart, judged by the file alone.
    pub own: Vec<usize>,
    pub choice: KeyChoice,
    /// Empty for a plain list.
    pub shape: Vec<usize>,
}

/// What the `key` beside a file says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyChoice {
    /// There is none, so the keys are found among the candidates.
    Found,
    /// The candidates are the columns that it names.
    Stated,
    Position,
}

/// What becomes of the rows that only one side has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// Each value must be used once, and an output's row that has none is a gap.
    Observed,
    /// As observed values are, but they are expected to have gaps.
    HeldBack,
    /// Such as error bars: a row serves all replicates, and the file may cover more than the output.
    Setting,
    /// As a setting, but each of the output's rows must have one.
    Complete,
}

/// How many of a candidate's keys are among the wanted ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlap {
    None,
    Some,
    /// Over half, and no two of them the same.
    Most,
    Same,
}

impl TableSeries {
    pub fn plain(place: &str, cells: Vec<TableCell>) -> Self {
        let (headings, candidates, own, shape) = Default::default();
        Self {
            place: place.to_owned(),
            cells,
            width: 1,
            headings,
            candidates,
            own,
            choice: KeyChoice::Found,
            shape,
        }
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.width
    }

    pub fn own_keys(&self) -> Vec<&KeyColumn> {
        self.own.iter().map(|at| &self.candidates[*at]).collect()
    }

    /// Why its rows cannot be taken in their order for those of `name`, if they have times that do not rise.
    pub fn disorder(&self, name: &str) -> Option<String> {
        let is_series = |key: &&KeyColumn| key.role == KeyRole::Time && distinct_rows([*key]) == self.rows();
        let key = self.own_keys().into_iter().find(is_series).filter(|_| self.choice == KeyChoice::Found)?;
        let row = Timeline::of_texts("", &key.texts)?.times.windows(2).position(|pair| pair[1] < pair[0])?;
        Some(format!(
            "in {}, {} follows {}, and nothing says at which times the program gives `{name}`. Sort the rows, or give the output \
             `times` in the program's order; or, if that is the file's, add `key: []` beside `file`",
            self.place,
            key.describe(row + 1),
            key.describe(row)
        ))
    }

    /// Whether its rows are labelled `name[1]`, `name[2]` and so on.
    pub fn names_positions(&self, name: &str) -> bool {
        self.own_keys().iter().any(|key| key.texts[0].starts_with(&format!("{name}[")))
    }

    /// The column for each key that it has one for. Each sign is tried for all keys before a weaker one.
    pub fn pairs<'a>(&'a self, coordinates: &'a Coordinates) -> Vec<KeyPair<'a>> {
        let is_alike = coordinates.width.is_none_or(|width| width == self.width);
        if self.choice == KeyChoice::Position || !is_alike || (coordinates.rows() == 1 && self.rows() > 1) {
            return Vec::new();
        }
        let kinds: Vec<KeyKind> = self.candidates.iter().map(KeyColumn::kind).collect();
        let mut signs = Vec::new();
        for (key, wanted) in coordinates.keys.iter().enumerate() {
            let (index, kind) = (KeyIndex::new(&wanted.texts), wanted.kind());
            for (at, given) in self.candidates.iter().enumerate() {
                let is_headed =
                    wanted.headings.iter().any(|name| given.heading().is_some_and(|own| is_named(own, name)));
                // A date in a spelling that is not read must not pass for no key at all.
                let are_dates =
                    [kind, kinds[at]].contains(&KeyKind::Date) && may_be_dates(wanted) && may_be_dates(given);
                let is_comparable = are_dates || ![kind, kinds[at]].contains(&KeyKind::Date);
                let strength = match overlap(&index, wanted, given) {
                    Overlap::Same if is_headed => 0,
                    Overlap::Same if self.own.contains(&at) || kind != KeyKind::Number => 1,
                    found if is_headed && (is_comparable || found != Overlap::None) => 2,
                    Overlap::Same | Overlap::Most | Overlap::Some if kind != KeyKind::Number => 3,
                    Overlap::Same if self.rows() > 2 => 3,
                    Overlap::Most
                        if wanted.role == KeyRole::Label && self.rows() > 1 && !is_row_count(given) =>
                    {
                        3
                    }
                    _ if self.own.contains(&at)
                        && (kind == kinds[at] || are_dates)
                        && !is_row_count(given) =>
                    {
                        WEAK
                    }
                    _ if self.choice == KeyChoice::Stated => WEAK + 1,
                    _ => continue,
                };
                signs.push((strength, key, at));
            }
        }
        signs.sort_unstable();
        let (mut pairs, mut keys, mut columns) = (Vec::<KeyPair>::new(), HashSet::new(), HashSet::new());
        for (strength, key, at) in signs {
            let is_needed = || {
                strength < WEAK || distinct_rows(pairs.iter().map(|pair| pair.wanted)) < coordinates.rows()
            };
            if !keys.contains(&key) && !columns.contains(&at) && is_needed() {
                pairs.push(KeyPair { wanted: &coordinates.keys[key], given: &self.candidates[at] });
                keys.insert(key);
                columns.insert(at);
            }
        }
        pairs
    }

    /// Its own row for each row of the list `name`. `None` if there is nothing to go by but position.
    pub fn sources(
        &self,
        name: &str,
        coordinates: &Coordinates,
        matching: Matching,
    ) -> Result<Option<Vec<Option<usize>>>> {
        let (pairs, name) = (self.pairs(coordinates), excerpt(name));
        if pairs.is_empty() {
            if coordinates.order == RowOrder::Lost
                && self.choice != KeyChoice::Position
                && !self.own.is_empty()
            {
                return Err(self.fail(format!(
                    "its rows cannot be matched, since the file that had the keys of `{name}` is gone or has changed. Put that back; \
                     or, if these rows are in its order, add `--set observed.key=[]`"
                )));
            }
            if coordinates.order == RowOrder::OfFolder && self.choice != KeyChoice::Position {
                return Err(self.fail(format!(
                    "it has no keys, and those of `{name}` are now in another order than the run folder's; add a column of them"
                )));
            }
            return Ok(None);
        }
        let replicated = match matching {
            Matching::Observed | Matching::HeldBack => Replicated::Nothing,
            Matching::Setting | Matching::Complete => Replicated::LastRow,
        };
        let found = RowMatch::new(&pairs, replicated);
        let has_value = |row: &usize| self.row(*row).iter().any(|cell| !cell.number().is_nan());
        let (strays, absent): (Vec<usize>, _) =
            (found.strays.iter().copied().filter(has_value).collect(), found.absent());
        let describe = |rows: &[usize], side: fn(&KeyPair, usize) -> String| {
            first_few(
                rows.iter()
                    .map(|row| pairs.iter().map(|pair| side(pair, *row)).collect::<Vec<_>>().join(", ")),
            )
        };
        let lacking = describe(&absent, |pair, row| pair.wanted.describe(row));
        let is_refused = match matching {
            Matching::Observed | Matching::HeldBack => !strays.is_empty(),
            Matching::Setting => !absent.is_empty() && !strays.is_empty(),
            Matching::Complete => !absent.is_empty(),
        };
        if is_refused {
            let surplus = describe(&strays, |pair, row| pair.given.describe(row));
            let differences = [
                (surplus, format!("`{name}` has no value for its rows")),
                (lacking, "it has no row for".to_owned()),
            ];
            let differences: Vec<String> = differences
                .iter()
                .filter(|(rows, _)| !rows.is_empty())
                .map(|(rows, words)| format!("{words} {rows}"))
                .collect();
            return Err(self.fail(format!(
                "its rows do not match those of `{name}`: {}. Values at other labels or times need a run of their own. Beside `file`, \
                 `where` leaves rows out, `key` names the column to match by, and `key: []` says that the rows are the same ones in the same order",
                differences.join(", and ")
            )));
        } else if matching == Matching::Observed && !absent.is_empty() {
            tracing::warn!("{}: it has no row for {lacking}, so `{name}` has a gap there", self.place);
        }
        Ok(Some(found.sources))
    }

    /// Its values in the order of the list `name`. NaN for a row that it lacks.
    pub fn matched(
        &self,
        name: &str,
        coordinates: &Coordinates,
        matching: Matching,
    ) -> Result<Vec<TableCell>> {
        coordinates.check_shape(&self.shape).map_err(|cause| self.fail(cause))?;
        let columns = self.columns_in_order(coordinates).unwrap_or_else(|| (0..self.width).collect());
        let sources = self
            .sources(name, coordinates, matching)?
            .unwrap_or_else(|| (0..self.rows()).map(Some).collect());
        let cell = |row: Option<usize>, column: usize| {
            row.map_or(TableCell::Exact(f64::NAN), |row| self.row(row)[column])
        };
        Ok(sources.into_iter().flat_map(|row| columns.iter().map(move |column| cell(row, *column))).collect())
    }

    /// If its headings are the names of the list's own columns, or its keys.
    fn columns_in_order(&self, coordinates: &Coordinates) -> Option<Vec<usize>> {
        let as_keys = |texts: &[String]| KeyColumn::of_labels(texts.to_vec());
        let (given, columns) = (as_keys(&self.headings), as_keys(&coordinates.timeline.columns));
        let by = |wanted: &KeyColumn| {
            RowMatch::new(&[KeyPair { wanted, given: &given }], Replicated::Nothing).permutation()
        };
        let keys = [&columns].into_iter().chain(&coordinates.keys);
        keys.filter(|key| {
            self.width > 1 && key.texts.len() == self.width && self.choice != KeyChoice::Position
        })
        .find_map(by)
    }

    fn row(&self, row: usize) -> &[TableCell] {
        &self.cells[row * self.width..][..self.width]
    }

    fn fail(&self, cause: String) -> Error {
        Error::input(&self.place, cause)
    }
}

/// From this strength on, a column is taken for a key only because it is the file's own, of the same kind.
const WEAK: u8 = 4;

fn overlap(index: &KeyIndex, wanted: &KeyColumn, given: &KeyColumn) -> Overlap {
    let found: HashSet<Option<usize>> = given.texts.iter().map(|text| index.of_cell(text)).collect();
    if !found.iter().any(Option::is_some) {
        Overlap::None
    } else if found.contains(&None) || wanted.texts.iter().any(|text| !found.contains(&index.of_cell(text))) {
        if 2 * found.iter().flatten().count() > given.texts.len() { Overlap::Most } else { Overlap::Some }
    } else {
        Overlap::Same
    }
}

/// Words that have several numbers in them, or numbers as large as a spreadsheet's count of days.
fn may_be_dates(key: &KeyColumn) -> bool {
    key.texts.iter().all(|text| match text.parse::<f64>() {
        Ok(number) => number > 10_000.0,
        Err(_) => text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).count() > 1,
    })
}

/// A column that only counts the rows says no more than their position.
fn is_row_count(key: &KeyColumn) -> bool {
    let counts_from =
        |first: usize| key.texts.iter().zip(first..).all(|(text, row)| *text == row.to_string());
    key.role == KeyRole::Label && (counts_from(0) || counts_from(1))
}
