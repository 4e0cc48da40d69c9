//! An emulator of values that have no noise to be measured by, such as predictions. Their own spread is the unit of error.

use rayon::prelude::*;

use super::components::{Components, Reduction, reduce};
use super::hyperparameters::Bending;
use super::process::GaussianProcess;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;

const MOST_RUNS: usize = 600;
const MOST_COMPONENTS: usize = 100;
/// Rows that are predicted at once.
const CHUNK: usize = 256;
/// A column that hardly varies is measured against this share of the largest spread.
const LEAST_SPREAD: f64 = 1e-3;
/// The largest error that is reported, in sd. Draws that are all one value would make any error endless.
const MOST_ERROR: f64 = 1e6;
/// Errors that are below this many sd do not decide between two fits.
const HARMLESS: f64 = 0.01;

#[derive(Clone, Copy, PartialEq)]
enum ResponseScale {
    Identity,
    /// For columns that are positive in every run.
    Logarithm,
    /// As they are, and not rounded, since a mean of whole numbers is none.
    Mean,
}

pub struct ProcessRegression {
    is_logarithmic: Vec<bool>,
    /// Whether a column has no negative value, and no fraction.
    is_unsigned: Vec<bool>,
    is_whole: Vec<bool>,
    components: Components,
    process: GaussianProcess,
    /// What it would give for each of the judges, had it not seen that one.
    pub left_out: Matrix,
}

/// For each column, its sd or a floor.
fn spreads(values: &Matrix) -> Vec<f64> {
    let finite = |column: usize| {
        values.column(column).into_iter().filter(|value| value.is_finite()).collect::<Vec<_>>()
    };
    let sds: Vec<f64> = (0..values.width()).map(|column| stats::sd(&finite(column))).collect();
    let floor = (LEAST_SPREAD * stats::range(&sds).1).max(1e-150);
    sds.iter().map(|sd| sd.max(floor)).collect()
}

/// The typical size of an error, as a share of the sd of its column in `draws`.
pub fn relative_error(found: &Matrix, truth: &Matrix, draws: &Matrix) -> f64 {
    let spreads = spreads(draws);
    let errors = stats::difference(found.values(), truth.values());
    let sizes = errors.iter().zip(spreads.iter().cycle()).map(|(error, spread)| error.abs() / spread);
    // The sd of a normal error.
    (1.25 * stats::mean(&sizes.collect::<Vec<_>>())).clamp(0.0, MOST_ERROR)
}

impl ProcessRegression {
    /// The runs are distinct, and in order of their nearness to where it will be used. `judges` are some that lie there.
    pub fn fit(inputs: &Matrix, values: &Matrix, judges: &[usize]) -> Self {
        let (count, truth) = (inputs.height(), values.select(judges.iter().copied()));
        let fewest = (4 * inputs.width() + 4).max(judges.last().map_or(0, |last| last + 1)).min(count);
        let mut spans = vec![count, (count / 2).max(fewest), (count / 4).max(fewest)];
        spans.dedup();
        let may_be_logarithmic = (0..values.width()).any(|column| values.rows().all(|row| row[column] > 0.0));
        let scales =
            &[ResponseScale::Identity, ResponseScale::Logarithm][..1 + usize::from(may_be_logarithmic)];
        let choices: Vec<(usize, ResponseScale)> =
            spans.iter().flat_map(|span| scales.iter().map(|scale| (*span, *scale))).collect();
        let fits = choices.par_iter().map(|&(span, scale)| {
            let others =
                stratified(span, MOST_RUNS.max(3 * inputs.width())).filter(|run| !judges.contains(run));
            let runs: Vec<usize> = judges.iter().copied().chain(others).collect();
            let fit = Self::on_scale(
                &inputs.select(runs.iter().copied()),
                values.select(runs),
                judges.len(),
                scale,
            );
            (relative_error(&fit.left_out, &truth, &truth).max(HARMLESS), fit)
        });
        let fits: Vec<(f64, Self)> = fits.collect();
        fits.into_iter().min_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).expect("there is always a span").1
    }

    /// Of the mean of random values. The first `judges` rows are theirs.
    pub fn of_mean(inputs: &Matrix, values: Matrix, judges: usize) -> Self {
        Self::on_scale(inputs, values, judges, ResponseScale::Mean)
    }

    /// The first `judges` rows are theirs.
    fn on_scale(inputs: &Matrix, values: Matrix, judges: usize, scale: ResponseScale) -> Self {
        let holds = |test: fn(f64) -> bool| -> Vec<bool> {
            (0..values.width()).map(|column| values.rows().all(|row| test(row[column]))).collect()
        };
        let is_logarithmic =
            holds(if scale == ResponseScale::Logarithm { |value| value > 0.0 } else { |_| false });
        let scaled = Matrix::from_fn(values.height(), values.width(), |row, column| {
            if is_logarithmic[column] { values.row(row)[column].ln() } else { values.row(row)[column] }
        });
        let (units, centre) = (spreads(&scaled.select(0..judges)), scaled.column_means());
        let in_units = |rows: &Matrix| {
            Matrix::from_fn(rows.height(), rows.width(), |row, column| rows.row(row)[column] / units[column])
        };
        let Reduction { components, scores, .. } =
            reduce(scaled, &centre, MOST_COMPONENTS + inputs.width(), in_units);
        let process = GaussianProcess::fit(inputs, &scores, Bending::None);
        let unseen = stats::difference(scores.values(), process.left_out().errors.values());
        let is_unsigned = holds(|value| value >= 0.0);
        let is_whole =
            holds(if scale == ResponseScale::Mean { |_| false } else { |value| value.fract() == 0.0 });
        let fit =
            Self { is_logarithmic, is_unsigned, is_whole, components, process, left_out: Matrix::default() };
        Self { left_out: fit.expand(&Matrix::from_values(scores.width(), unseen).select(0..judges)), ..fit }
    }

    fn expand(&self, scores: &Matrix) -> Matrix {
        let scaled = self.components.expand(scores);
        Matrix::from_fn(scaled.height(), scaled.width(), |row, column| {
            let value = scaled.row(row)[column];
            let value = if self.is_logarithmic[column] { value.exp() } else { value };
            let value = if self.is_unsigned[column] { value.max(0.0) } else { value };
            if self.is_whole[column] { value.round() } else { value }
        })
    }

    pub fn at(&self, inputs: &Matrix) -> Matrix {
        let chunk = |first: usize| {
            self.expand(&self.process.at(&inputs.select(first..inputs.height().min(first + CHUNK))).means())
        };
        let chunks: Vec<Matrix> = (0..inputs.height()).into_par_iter().step_by(CHUNK).map(chunk).collect();
        Matrix::from_rows(self.is_whole.len(), chunks.iter().flat_map(Matrix::rows))
    }
}
