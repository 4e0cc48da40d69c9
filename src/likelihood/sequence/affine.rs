//! The linear part of the sequence form: whitened inputs, and a regression whose residual the networks model.

use crate::linalg;
use crate::matrix::Matrix;
use crate::nn::squash;
use crate::stats;

/// A column is dropped if those before it leave less than this share of its variance.
const LEAST_NEW: f64 = 1e-5;

/// With fewer, as for a single number beside a series, the regression keeps to its first columns, or it would fit noise.
const ROWS_FOR_A_TERM: usize = 20;

/// Each column less its regression on those before it, scaled to unit variance.
#[derive(Clone, Debug)]
pub struct Whitening {
    pub centre: Vec<f64>,
    /// The weights of each column that is kept, up to its own.
    pub rows: Vec<Vec<f64>>,
}

impl Whitening {
    pub fn of(table: &Matrix) -> Self {
        let (count, width) = (table.height() as f64, table.width());
        let centre: Vec<f64> = (0..width).map(|column| stats::mean(&table.column(column))).collect();
        let centred =
            Matrix::from_fn(table.height(), width, |row, column| table.row(row)[column] - centre[column]);
        let products = linalg::column_products(&centred, &centred);
        let covariance = |a: &[f64], b: &[f64]| {
            a.iter()
                .zip(products.rows())
                .map(|(weight, row)| weight * stats::dot(&row[..b.len()], b))
                .sum::<f64>()
                / count
        };
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for column in 0..width {
            let mut weights = vec![0.0; column + 1];
            weights[column] = 1.0;
            let own = covariance(&weights, &weights);
            for earlier in &rows {
                let shared = covariance(&weights, earlier);
                weights.iter_mut().zip(earlier).for_each(|(weight, along)| *weight -= shared * along);
            }
            let left = covariance(&weights, &weights);
            // A constant's variance is its rounding error.
            if left > LEAST_NEW * own && own.sqrt() > 1e-11 * centre[column].abs() {
                rows.push(weights.iter().map(|weight| weight / left.sqrt()).collect());
            }
        }
        Self { centre, rows }
    }

    pub fn width(&self) -> usize {
        self.rows.len()
    }

    pub fn centred(&self, values: &[f64]) -> Vec<f64> {
        stats::difference(values, &self.centre)
    }

    pub fn whitened(&self, centred: &[f64]) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|weights| stats::dot(weights, &centred[..weights.len()]))
    }

    /// As the networks read them.
    pub fn inputs(&self, centred: &[f64]) -> impl Iterator<Item = f32> {
        self.whitened(centred).map(squash)
    }
}

/// Least squares on the context and the features, each less its mean.
#[derive(Clone, Debug)]
pub struct Regression {
    pub intercept: f64,
    pub context_slopes: Vec<f64>,
    pub feature_slopes: Vec<f64>,
    /// The sd of its residuals.
    pub unit: f64,
}

impl Regression {
    /// The residuals' variance is taken to be at least `floor`.
    pub fn fit(context: &Matrix, features: &Matrix, response: &[f64], floor: f64) -> Self {
        let joined =
            context.rows().zip(features.rows()).map(|(context, features)| [context, features].concat());
        let table = Matrix::from_rows(context.width() + features.width(), joined);
        let (whitening, intercept, count) =
            (Whitening::of(&table), stats::mean(response), response.len() as f64);
        let mut cross = vec![0.0; table.width()];
        for (row, value) in table.rows().zip(response) {
            cross
                .iter_mut()
                .zip(whitening.centred(row))
                .for_each(|(sum, own)| *sum += own * (value - intercept) / count);
        }
        let (mut slopes, variance) = (vec![0.0; table.width()], stats::variance(response));
        let (terms, mut explained) = (whitening.width().min((response.len() / ROWS_FOR_A_TERM).max(1)), 0.0);
        for (weights, coefficient) in whitening.rows.iter().zip(whitening.whitened(&cross)).take(terms) {
            slopes.iter_mut().zip(weights).for_each(|(slope, weight)| *slope += coefficient * weight);
            explained += coefficient * coefficient;
        }
        let left =
            (variance * (count - 1.0) / count - explained) * count / (count - terms as f64 - 1.0).max(1.0);
        let feature_slopes = slopes.split_off(context.width());
        let unit = left.max(floor).max(1e-14 * variance).sqrt().max(f64::MIN_POSITIVE);
        Self { intercept, context_slopes: slopes, feature_slopes, unit }
    }

    /// What it expects at the mean context.
    pub fn of_features(&self, centred: &[f64]) -> f64 {
        self.intercept + stats::dot(&self.feature_slopes, centred)
    }

    /// What another context adds to that.
    pub fn of_context(&self, centred: &[f64]) -> f64 {
        stats::dot(&self.context_slopes, centred)
    }
}
