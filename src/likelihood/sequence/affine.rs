//! The linear part of the sequence form: whitened inputs, and a regression whose residual the networks model.

use std::ops::Range;

use crate::base::math::stats;
use crate::base::math::whitening::{Moments, Whitening};
use crate::likelihood::nn::squash;

/// A column is dropped if those before it leave less than this share of its variance.
const LEAST_NEW: f64 = 1e-5;

/// With fewer, as for a single number beside a series, the regression keeps to its first columns, or it would fit noise.
const ROWS_FOR_A_TERM: usize = 20;

/// The whitening of some columns.
pub fn whitening(moments: &Moments, columns: Range<usize>) -> Whitening {
    Whitening::of(&moments.of_columns(columns), LEAST_NEW)
}

/// Centred values as the networks read them.
pub fn inputs(whitening: &Whitening, centred: &[f64]) -> impl Iterator<Item = f32> {
    whitening.whitened(centred).map(squash)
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
    /// The columns are `of_context` of the context, then the features, and last the response. The residuals' variance is
    /// taken to be at least `floor`.
    pub fn fit(moments: &Moments, of_context: usize, floor: f64) -> Self {
        let (width, count) = (moments.centre.len() - 1, moments.count as f64);
        let (whitening, intercept) = (whitening(moments, 0..width), moments.centre[width]);
        let cross: Vec<f64> = moments.products.row(width).iter().map(|sum| sum / count).collect();
        let (mut slopes, variance) = (vec![0.0; width], cross[width]);
        let (terms, mut explained) = (whitening.width().min((moments.count / ROWS_FOR_A_TERM).max(1)), 0.0);
        for (weights, coefficient) in whitening.rows.iter().zip(whitening.whitened(&cross)).take(terms) {
            slopes.iter_mut().zip(weights).for_each(|(slope, weight)| *slope += coefficient * weight);
            explained += coefficient * coefficient;
        }
        let left = (variance - explained) * count / (count - terms as f64 - 1.0).max(1.0);
        let feature_slopes = slopes.split_off(of_context);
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
