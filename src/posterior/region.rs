//! Where a likelihood was trained, and whether a point lies there.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;
use crate::stats;

const LANDMARKS: usize = 400;
/// The share of a range by which a point may lie beyond it.
const SLACK: f64 = 0.02;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    /// Whether simulations far from one observation's posterior were left out.
    pub focused: bool,
    pub simulations: usize,
    /// The range of each column of the context, and of x.
    bounds: Vec<(f64, f64)>,
    pub outputs: Vec<(f64, f64)>,
    /// Some of the contexts, whitened by `whitening`.
    landmarks: Vec<Vec<f64>>,
    whitening: Vec<Vec<f64>>,
    /// A point that is further than this from every landmark lies in a gap.
    reach: f64,
}

fn ranges(table: &Matrix) -> Vec<(f64, f64)> {
    (0..table.width()).map(|column| stats::range(&table.column(column))).collect()
}

impl Region {
    /// `contexts` are those that were trained on; `x` holds every simulation that succeeded.
    pub fn of(contexts: &Matrix, x: &Matrix) -> Self {
        let (size, rows) = (contexts.width(), contexts.height());
        let sample = contexts.select((0..rows).step_by(rows.div_ceil(LANDMARKS)));
        let columns: Vec<Vec<f64>> = (0..size).map(|column| sample.column(column)).collect();
        let scaled: Vec<Vec<f64>> = columns.iter().map(|column| stats::standardised(column)).collect();
        let correlation = DMatrix::from_fn(size, size, |a, b| {
            stats::dot(&scaled[a], &scaled[b]) / sample.height() as f64 + if a == b { 1e-6 } else { 0.0 }
        });
        let scales = DMatrix::from_diagonal(&DVector::from_fn(size, |column, _| {
            Some(stats::sd(&columns[column]).recip()).filter(|scale| scale.is_finite()).unwrap_or(0.0)
        }));
        let whitening = correlation
            .cholesky()
            .and_then(|factor| factor.l().solve_lower_triangular(&scales))
            .unwrap_or(scales);
        let mut region = Self {
            focused: rows < x.height(),
            simulations: rows,
            bounds: ranges(contexts),
            outputs: ranges(x),
            landmarks: Vec::new(),
            whitening: whitening.row_iter().map(|row| row.iter().copied().collect()).collect(),
            reach: 0.0,
        };
        region.landmarks = sample.rows().map(|context| region.whitened(context)).collect();
        let gaps: Vec<f64> = region
            .landmarks
            .iter()
            .map(|point| region.distances(point).filter(|gap| *gap > 0.0).fold(1e30, f64::min))
            .collect();
        region.reach = 1.5 * stats::quantile(&stats::sorted(&gaps), 0.99);
        region
    }

    fn whitened(&self, context: &[f64]) -> Vec<f64> {
        self.whitening.iter().map(|weights| stats::dot(weights, context)).collect()
    }

    fn distances(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        self.landmarks.iter().map(move |landmark| {
            landmark.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
        })
    }

    /// Whether the first columns of a context, perhaps all, lie within the ranges that were trained on.
    pub fn spans(&self, context: &[f64]) -> bool {
        context.iter().zip(&self.bounds).all(|(value, (low, high))| {
            (low - SLACK * (high - low)..=high + SLACK * (high - low)).contains(value)
        })
    }

    /// The share of these contexts that lie beyond the simulations, or in a gap between them.
    pub fn share_outside(&self, contexts: &Matrix) -> f64 {
        let is_inside = |context: &&[f64]| {
            self.spans(context)
                && self.distances(&self.whitened(context)).any(|distance| distance <= self.reach)
        };
        let sample = || contexts.rows().step_by(contexts.height().div_ceil(1000).max(1));
        1.0 - sample().filter(is_inside).count() as f64 / sample().count() as f64
    }
}
