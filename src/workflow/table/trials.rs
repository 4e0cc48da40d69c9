//! A table whose rows are trials or simulations: which column holds which value.

use super::headings::{stem, without_unit};
use super::matching::{Matching, TableSeries};
use super::{Table, TableCell};
use crate::base::error::{Error, Result, excerpt, first_few};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::problem::{
    Coordinates, KeyColumn, KeyIndex, KeyKind, KeyPair, KeyRole, Replicated, RowMatch, RowOrder,
    column_names, proper_shape,
};

/// An output or a summary that is sought in a table.
pub struct WantedList<'a> {
    pub name: &'a str,
    pub length: usize,
    /// Fitted to that length.
    pub coordinates: Coordinates,
}

/// A list of cells for each output.
type TrialCells = Vec<Vec<TableCell>>;

impl Table {
    /// The key that a heading gives a value of this list: all of it, or `W1` of `head[W1]`. A bare number in brackets is a position.
    fn key_in<'a>(heading: &'a str, name: &str) -> Option<&'a str> {
        match heading.strip_suffix(']').and_then(|open| open.split_once('[')) {
            Some((stem, key)) if stem.eq_ignore_ascii_case(name) && key.parse::<usize>().is_err() => {
                Some(key.strip_prefix("at=").unwrap_or(key))
            }
            Some((_, key)) if key.parse::<usize>().is_ok() => None,
            _ => Some(heading).filter(|heading| !heading.is_empty()),
        }
    }

    pub fn has_chosen_columns(&self) -> bool {
        !self.options.chosen.is_empty()
    }

    /// Whether some heading is of the form `name[key]`.
    pub fn has_keyed_columns(&self, name: &str) -> bool {
        (0..self.layout.numeric.len()).filter(|column| self.is_keyed(*column, name)).count() > 1
    }

    fn is_keyed(&self, column: usize, name: &str) -> bool {
        self.heading(column)
            .is_some_and(|heading| Self::key_in(heading, name).is_some_and(|key| key != heading))
    }

    /// The headings of the columns of numbers apart from `others`, as keys of the one list that a row holds.
    pub fn keys_across(&self, name: &str, others: &[&str]) -> Option<KeyColumn> {
        let others: Vec<usize> = others.iter().flat_map(|other| self.headings.find(other)).collect();
        let own = self.data_columns().into_iter().filter(|column| !others.contains(column));
        let texts: Vec<String> = own
            .map(|column| Some(Self::key_in(self.heading(column)?, name)?.to_owned()))
            .collect::<Option<_>>()?;
        let key = KeyColumn { headings: Vec::new(), texts, role: KeyRole::Label, is_declared: false };
        (key.texts.len() > 1 && self.options.chosen.is_empty()).then_some(key)
    }

    /// Lets the columns that are headed by a list's keys be found as `name[1]`, `name[2]` and so on.
    pub fn label_columns(&mut self, name: &str, coordinates: &Coordinates) -> Result<()> {
        let Some(wanted) =
            coordinates.keys.first().filter(|key| key.texts.len() > 1 && coordinates.width.unwrap_or(1) == 1)
        else {
            let own = self
                .data_columns()
                .into_iter()
                .filter(|column| self.is_keyed(*column, name))
                .collect::<Vec<_>>();
            if coordinates.order == RowOrder::Lost {
                self.labelled.push(name.to_owned());
            } else if own.len() > 1 {
                self.headings = self.headings.renamed(own.iter().copied().zip(column_names(name, own.len())));
            }
            return Ok(());
        };
        if (self.length_of(name).is_some() && !self.has_keyed_columns(name))
            || !self.options.chosen.is_empty()
            || self.options.key.as_ref().is_some_and(Vec::is_empty)
        {
            return Ok(());
        }
        let index = KeyIndex::new(&wanted.texts);
        let is_key = |cell: &&String| index.of_cell(cell).is_some();
        self.could_have_header |= self.may_lack_header()
            && self.layout.rows[0].cells.iter().filter(is_key).count() >= wanted.texts.len();

        let is_free = |column: &usize| {
            self.heading(*column).is_some_and(|heading| self.headings.find(heading).contains(column))
        };
        let headed = |column: usize| {
            let key = Self::key_in(self.heading(column)?, name)?;
            let known = [key, without_unit(key).trim()].into_iter().find(|key| index.of_cell(key).is_some());
            Some((column, known.unwrap_or(key).to_owned()))
        };
        let (columns, texts): (Vec<usize>, Vec<String>) =
            self.data_columns().into_iter().filter(is_free).filter_map(headed).unzip();
        let given = KeyColumn::of_labels(texts);
        let found = RowMatch::new(&[KeyPair { wanted, given: &given }], Replicated::Nothing);
        let absent = found.absent();
        if absent.is_empty() {
            let renamed = found
                .sources
                .iter()
                .flatten()
                .map(|source| columns[*source])
                .zip(column_names(name, wanted.texts.len()));
            self.headings = self.headings.renamed(renamed);
        } else if absent.len() < wanted.texts.len() {
            let others = first_few(found.strays.iter().map(|stray| given.texts[*stray].clone()));
            return Err(self.fail(format!(
                "no column is headed {}, which `{}` has; {}",
                first_few(absent.iter().map(|row| wanted.texts[*row].clone())),
                excerpt(name),
                if others.is_empty() {
                    "add any that was not measured, with `NA`".to_owned()
                } else {
                    format!("the other headings are {others}")
                }
            )));
        } else if wanted.kind() == KeyKind::Word || wanted.kind() == given.kind() {
            self.labelled.push(name.to_owned());
        }
        Ok(())
    }

    /// Lets columns of other names stand for a list's values in order, though those have labels.
    pub fn allow_other_names(&mut self, name: &str) {
        self.labelled.retain(|own| own != name);
    }

    /// The column for each output, if the header names them all.
    fn output_columns(&self, names: &[&str]) -> Result<Option<Vec<usize>>> {
        if self.layout.headers.is_empty() {
            return Ok(None);
        }
        names.iter().map(|name| self.column_named(name)).collect()
    }

    /// The column for each name. Those that the header lacks take the other columns in order, where nothing could be swapped.
    /// The names before `first_output` are inputs.
    fn columns_for(&self, names: &[&str], first_output: usize, rest: OtherColumns) -> Result<Vec<usize>> {
        let chosen = &self.options.chosen;
        if rest == OtherColumns::None && !chosen.is_empty() {
            if chosen.len() != names.len() {
                let cause = format!(
                    "`column` has {} columns, and {} are wanted: {}",
                    chosen.len(),
                    names.len(),
                    quoted(names)
                );
                return Err(self.fail(cause));
            }
            return chosen.iter().map(|column| self.position_of(column)).collect();
        }
        let named: Vec<Option<usize>> =
            names.iter().map(|name| self.column_named(name)).collect::<Result<_>>()?;
        let unnamed: Vec<&str> =
            names.iter().zip(&named).filter(|(_, column)| column.is_none()).map(|(name, _)| *name).collect();
        let mut others = self.data_columns();
        others.retain(|column| !named.contains(&Some(*column)));
        let fits = match rest {
            OtherColumns::None => others.len() == unnamed.len(),
            OtherColumns::Follow => others.len() > unnamed.len() && self.layout.headers.is_empty(),
        };
        let headings: Vec<&str> = others.iter().filter_map(|column| self.heading(*column)).collect();
        // The positions in one list need no names, but two different things could be swapped.
        let is_one_list = || {
            let list = &names[first_output..];
            unnamed == list && list.iter().all(|name| stem(name) == stem(list[0]))
        };
        if let Some(absent) = unnamed.first().filter(|_| !fits) {
            let wanted =
                format!("it has {} columns of numbers, and {} are wanted", self.width(), quoted(names));
            return Err(self.fail(format!("no column is named `{}`; {wanted}", excerpt(absent))));
        } else if let Some(absent) = unnamed.first().filter(|_| !headings.is_empty()) {
            let is_labelled = self.labelled.iter().any(|own| own == stem(absent));
            if is_labelled || !is_one_list() {
                let what =
                    if is_labelled { format!("the labels of `{}`", stem(absent)) } else { quoted(&unnamed) };
                return Err(self.fail(format!(
                    "its headings {} are not {what}; rename them, or list the columns of {} in that order as `column`, beside `file`",
                    quoted(&headings),
                    quoted(names)
                )));
            }
        }
        let mut others = others.into_iter();
        Ok(named.iter().filter_map(|column| column.or_else(|| others.next())).collect())
    }

    /// These columns, of which the first `complete` must have a value in every row.
    pub(super) fn matrix(&self, names: &[&str], first_output: usize, complete: usize) -> Result<Matrix> {
        self.filled(names, &self.columns_for(names, first_output, OtherColumns::None)?, complete)
    }

    fn filled(&self, names: &[&str], columns: &[usize], complete: usize) -> Result<Matrix> {
        let matrix = self.numbers(columns)?;
        for (row, values) in matrix.rows().enumerate() {
            if let Some(gap) = values[..complete].iter().position(|value| value.is_nan()) {
                return Err(Error::input(self.place(row), format!("`{}` is missing", excerpt(names[gap]))));
            }
        }
        Ok(matrix)
    }

    /// Each row's values of these columns, which then no longer count as data. With no header, they come first.
    pub fn take_columns(&mut self, names: &[&str]) -> Result<Vec<Vec<f64>>> {
        let columns = self.columns_for(names, 0, OtherColumns::Follow)?;
        let taken = self.filled(names, &columns, names.len())?.rows().map(<[f64]>::to_vec).collect();
        columns.iter().for_each(|column| self.layout.numeric[*column] = false);
        Ok(taken)
    }

    /// Finds, before any simulation, the cells that no reading of the table could use.
    pub fn check_gaps(&self, names: &[&str]) -> Result<()> {
        let named = self.output_columns(names).ok().flatten();
        let columns = named.unwrap_or_else(|| self.data_columns());
        let values = self.values(&self.layout.rows, &columns)?;
        let gaps = values
            .chunks(columns.len().max(1))
            .map(|row| row.iter().map(|cell| cell.number().is_nan()).collect::<Vec<_>>());
        if gaps.collect::<std::collections::HashSet<_>>().len() > limits::GAP_PATTERNS {
            return Err(self.fail(format!(
                "its rows have more patterns of missing values than the limit of {}",
                limits::GAP_PATTERNS
            )));
        }
        Ok(())
    }

    /// The one trial of a table in which each list runs down a column, or along a row that has its name.
    fn trial_of_series(&self, lists: &[WantedList]) -> Result<Option<TrialCells>> {
        let chosen = &self.options.chosen;
        let mut trial = Vec::new();
        for (at, WantedList { name, length, coordinates }) in lists.iter().enumerate() {
            let is_whole_table = lists.len() == 1
                && self.is_grid(coordinates)
                && self.width() * self.layout.rows.len() == *length;
            let series = if chosen.len() == lists.len() {
                self.series(&chosen[at..=at], name, coordinates)?
            } else if chosen.is_empty()
                && (self.has_series(name) || is_whole_table || lists.len() == 1 && self.width() == 1)
            {
                self.series(&[], name, coordinates)?
            } else {
                return Ok(None);
            };
            if *length == 1 && series.cells.len() > 1 {
                return Ok(None);
            }
            let by_names = by_value_names(&series, &column_names(name, *length))
                .filter(|_| series.names_positions(name));
            trial.push(series.matched(name, by_names.as_ref().unwrap_or(coordinates), Matching::Observed)?);
        }
        Ok(trial.iter().map(Vec::len).eq(lists.iter().map(|list| list.length)).then_some(trial))
    }

    /// Each trial's lists.
    pub fn trials(&self, lists: &[WantedList]) -> Result<Vec<TrialCells>> {
        if let Some(trial) = self.trial_of_series(lists)? {
            return Ok(vec![trial]);
        }
        let names: Vec<String> = lists.iter().flat_map(|list| column_names(list.name, list.length)).collect();
        let headings: Vec<&str> = names.iter().map(String::as_str).collect();
        let (rows, total) = (&self.layout.rows, names.len());
        if let ([only], [_, each @ ..]) = (lists, &self.shape[..]) {
            only.coordinates
                .check_shape(each)
                .map_err(|cause| self.fail(format!("in each trial, {cause}")))?;
        }
        let values = match self.output_columns(&headings)?.filter(|_| self.options.chosen.is_empty()) {
            Some(columns) => self.values(rows, &columns)?,
            None if self.width() == total || !self.options.chosen.is_empty() => {
                self.values(rows, &self.columns_for(&headings, 0, OtherColumns::None)?)?
            }
            None if self.width() == 1 && rows.len() == total => {
                let series = self.series(&[], "", &Coordinates::default())?;
                let by_names = by_value_names(&series, &names).unwrap_or_default();
                series.matched("the outputs", &by_names, Matching::Observed)?
            }
            None if self.shape.len() == 1 && total == 1 => self.values(rows, &self.data_columns())?,
            None => {
                return Err(self.fail(format!(
                    "it has {} row(s) of {} number(s), and the simulator gave {total}; each row must hold all outputs in order{}. \
                     To take one column, write `observed: {{{}: {{file: ..., column: ...}}}}`",
                    rows.len(), self.width(), self.comma_hint(), excerpt(lists[0].name)
                )));
            }
        };
        let divide = |mut trial: &[TableCell]| {
            lists.iter().map(|list| trial.split_off(..list.length).unwrap_or_default().to_vec()).collect()
        };
        Ok(values.chunks(total).map(divide).collect())
    }

    /// Whether all of its rows and columns could be one list.
    pub(super) fn is_grid(&self, wanted: &Coordinates) -> bool {
        let is_matrix = self.layout.rows.len() > 1 && self.width() > 1;
        !proper_shape(&self.shape).is_empty() || (is_matrix && !proper_shape(&wanted.shape).is_empty())
    }
}

/// What a table may have besides the columns that are sought.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OtherColumns {
    None,
    Follow,
}

fn quoted(names: &[&str]) -> String {
    first_few(names.iter().map(|name| (*name).to_owned()))
}

/// The values' own names as keys, for a series whose rows are labelled by words.
fn by_value_names(series: &TableSeries, names: &[String]) -> Option<Coordinates> {
    let key = KeyColumn::of_labels(names.to_vec());
    let has_words = series.own_keys().iter().any(|own| own.kind() == KeyKind::Word);
    has_words.then(|| Coordinates { keys: vec![key], ..Coordinates::default() })
}
