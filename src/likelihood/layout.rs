//! Which columns of x a likelihood models. Learnt summaries count as further columns, after x's own.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::problem::ValueName;

/// Why an output has no part in the likelihood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Omission {
    Constant(f64),
    /// Differs from this value too seldom to learn when.
    AlmostConstant(f64),
    /// Follows from this earlier output, perhaps with others.
    Copy(usize),
    Uninformative,
    /// Part of a series, whose learnt summaries are modelled in its place.
    Summarised,
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Omitted {
    pub column: usize,
    pub reason: Omission,
}

impl Omitted {
    /// From a reason for each column that has one.
    pub fn each(reasons: &[Option<Omission>]) -> Vec<Self> {
        reasons
            .iter()
            .enumerate()
            .filter_map(|(column, reason)| Some(Self { column, reason: (*reason)? }))
            .collect()
    }

    /// Whether `x` has another value where every simulation had the same.
    pub fn is_contradicted_by(&self, x: &[f64]) -> bool {
        matches!(self.reason, Omission::Constant(value) if (x[self.column] - value).abs() > 1e-4 * value.abs())
    }
}

#[derive(Clone, Debug)]
pub struct Modelled {
    pub column: usize,
    /// How, in a user's words.
    pub kind: String,
}

/// The summaries that stand for one series.
#[derive(Clone, Copy, Debug)]
pub struct LearntSummaries {
    /// The series' first column.
    pub series: usize,
    pub count: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The modelled columns, in the order of z.
    pub modelled: Vec<Modelled>,
    pub omitted: Vec<Omitted>,
    pub summaries: Vec<LearntSummaries>,
}

impl Layout {
    pub fn modelled_columns(&self) -> impl Iterator<Item = usize> {
        self.modelled.iter().map(|modelled| modelled.column)
    }

    /// The columns that are left out for a reason that passes the test, in increasing order.
    pub fn omitted_as(&self, test: impl Fn(Omission) -> bool) -> Vec<usize> {
        self.omitted.iter().filter(|omitted| test(omitted.reason)).map(|omitted| omitted.column).collect()
    }

    /// The copies that `x` has in place of modelled values that it lacks, and which therefore tell something.
    pub fn needed_copies(&self, x: &[f64]) -> Vec<usize> {
        let is_missing = |column: usize| x.get(column).is_some_and(|value| value.is_nan());
        let is_needed = |omitted: &&Omitted| {
            let follows_gap =
                || self.modelled_columns().any(|column| column < omitted.column && is_missing(column));
            matches!(omitted.reason, Omission::Copy(_)) && !is_missing(omitted.column) && follows_gap()
        };
        self.omitted.iter().filter(is_needed).map(|omitted| omitted.column).collect()
    }

    /// The names of x's own columns, then those of the learnt summaries.
    pub fn names(&self, own: &[ValueName]) -> Vec<ValueName> {
        let learnt = self.summaries.iter().flat_map(|summaries| {
            let series = own[summaries.series].name.rsplit_once('[').map_or("", |(stem, _)| stem);
            (1..=summaries.count).map(move |position| format!("{series}_learnt[{position}]").into())
        });
        own.iter().cloned().chain(learnt).collect()
    }

    /// Standard normal rows, for `Likelihood::inverse` to make draws of.
    pub fn draw_z(&self, rows: usize, seed: Seed) -> Matrix {
        let (mut rng, width) = (seed.rng(), self.modelled.len());
        Matrix::from_values(width, (0..rows * width).map(|_| rng.sample(StandardNormal)).collect())
    }

    /// Makes whole rows of x from their modelled columns. One that is left out has its constant value, or else NaN.
    pub fn complete(&self, rows: usize, modelled: &Matrix) -> Matrix {
        let mut blank = vec![f64::NAN; self.modelled.len() + self.omitted.len()];
        for Omitted { column, reason } in &self.omitted {
            if let Omission::Constant(value) | Omission::AlmostConstant(value) = reason {
                blank[*column] = *value;
            }
        }
        let mut x = Matrix::from_values(blank.len(), blank.repeat(rows));
        for (row, values) in modelled.rows().enumerate() {
            self.modelled_columns().zip(values).for_each(|(column, value)| x.row_mut(row)[column] = *value);
        }
        x
    }
}
