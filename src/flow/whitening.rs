//! The flow's affine part: each column, less its regression on earlier ones, scaled to unit variance.
//!
//! The columns are θ and then the encoded outputs, so this is a sparse Cholesky whitening of (θ, x).
//! An output looks back over a fixed window. What lies further back reaches it through a few *pools*,
//! running sums along the noise's principal directions, so the cost is linear in the number of outputs.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::dependence::Dependence;
use super::regression::{LeastSquares, sparse_coefficients};
use crate::matrix::Matrix;
use crate::stats;

const WINDOW: usize = 32;
const MOST_POOLS: usize = 4;
/// Outputs between updates of the pools.
const POOL_SPAN: usize = 8;
/// Earlier columns, apart from θ, that one output's networks may read.
pub const MOST_PARENTS: usize = 10;
const MOST_SCORES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Context(usize),
    /// By position among the modelled outputs.
    Output(usize),
    /// No data of its own: the residual is its value.
    Pool,
}

/// value = (source - centre) / spread; residual = (value - Σ coefficient × earlier value) / scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Its position among the columns.
    pub index: usize,
    pub source: Source,
    centre: f64,
    spread: f64,
    terms: Vec<(usize, f64)>,
    scale: f64,
    /// The columns whose residuals this output's networks read.
    pub inputs: Vec<usize>,
}

impl Column {
    /// The residual that `raw` would have, given the prediction.
    pub fn residual(&self, raw: f64, prediction: f64) -> f64 {
        ((raw - self.centre) / self.spread - prediction) / self.scale
    }

    pub fn raw(&self, residual: f64, prediction: f64) -> f64 {
        (residual * self.scale + prediction) * self.spread + self.centre
    }

    /// The earlier columns that it depends on.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.0).chain(self.inputs.iter().copied())
    }

    /// Raw units in one unit of residual.
    pub fn unit(&self) -> f64 {
        self.spread * self.scale
    }
}

/// Columns worked out so far, for some rows.
pub struct Whitened {
    rows: usize,
    values: Vec<f64>,
    /// The residuals as the networks read them.
    inputs: Vec<f32>,
    /// Some columns in units of their own learnt mean and sd, which the networks read too.
    scores: Vec<(usize, Vec<f32>)>,
}

impl Whitened {
    pub fn new(rows: usize) -> Self {
        Self { rows, values: Vec::new(), inputs: Vec::new(), scores: Vec::new() }
    }

    fn values(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    fn inputs(&self, column: usize) -> &[f32] {
        &self.inputs[column * self.rows..][..self.rows]
    }

    /// Each input of a column's networks, with a value for each row.
    pub fn lines(&self, column: &Column) -> impl Iterator<Item = &[f32]> {
        let scores =
            self.scores.iter().rev().filter(|(scored, _)| column.inputs.contains(scored)).take(MOST_SCORES);
        column.inputs.iter().map(|input| self.inputs(*input)).chain(scores.map(|(_, scores)| &scores[..]))
    }

    pub fn push_scores(&mut self, column: &Column, scores: impl Iterator<Item = f64>) {
        self.scores.push((column.index, scores.map(squash).collect()));
    }

    pub fn predict(&self, column: &Column) -> Vec<f64> {
        let mut prediction = vec![0.0; self.rows];
        for &(earlier, coefficient) in &column.terms {
            prediction
                .iter_mut()
                .zip(self.values(earlier))
                .for_each(|(sum, value)| *sum += coefficient * value);
        }
        prediction
    }

    /// Appends the next column. A pool ignores `raw`.
    pub fn push(&mut self, column: &Column, prediction: &[f64], raw: impl Fn(usize) -> f64) {
        let start = self.values.len();
        let (per_spread, per_scale) = (column.spread.recip(), column.scale.recip());
        if column.source == Source::Pool {
            self.values.extend(prediction);
            self.inputs.extend(prediction.iter().map(|value| squash(value * per_scale)));
        } else {
            self.values.extend(
                (0..self.rows).map(|row| ((raw(row) - column.centre) * per_spread).clamp(-1e12, 1e12)),
            );
            self.inputs.extend(
                self.values[start..].iter().zip(prediction).map(|(v, p)| squash((v - p) * per_scale)),
            );
        }
    }
}

/// Logarithmic beyond ±3, so that an outlier does not send a network far from where it has been.
pub fn squash(residual: f64) -> f32 {
    let (residual, size) = (residual as f32, residual.abs() as f32);
    if size <= 3.0 { residual } else { (3.0 + (size - 2.0).min(1e30).ln()).copysign(residual) }
}

/// Fits the columns to the context and to the centres of the outputs' cells.
///
/// `floors` holds each output's least residual variance, which keeps a discrete one from being fitted exactly.
pub fn fit(
    context: &Matrix,
    outputs: &[Vec<f64>],
    floors: &[f64],
    dependences: &[Dependence],
    independent: usize,
) -> (Vec<Column>, Whitened) {
    let mut fit = Fit {
        columns: Vec::new(),
        table: Whitened::new(context.height()),
        products: HashMap::new(),
        independent,
    };
    let thetas: Vec<usize> = (0..context.width()).collect();
    for &theta in &thetas {
        fit.regress(Source::Context(theta), &context.column(theta), &thetas[..theta], 0.0);
    }
    let directions =
        if outputs.len() > MOST_PARENTS + 1 && dependences.iter().any(|dependence| dependence.is_broad) {
            shared_noise(context, outputs)
        } else {
            Vec::new()
        };
    let (mut earlier, mut pools): (Vec<usize>, Vec<usize>) = (Vec::new(), Vec::new());
    for (output, values) in outputs.iter().enumerate() {
        if output > 0 && output.is_multiple_of(POOL_SPAN) {
            let span = output - POOL_SPAN..output;
            pools = (directions.iter().enumerate())
                .map(|(k, weights)| {
                    fit.pool(pools.get(k).copied(), &earlier[span.clone()], &weights[span.clone()], &thetas)
                })
                .collect();
        }
        let Dependence { parents, is_broad } = &dependences[output];
        let read: Vec<usize> = parents.iter().take(MOST_PARENTS).map(|parent| earlier[*parent]).collect();
        let (pools, window) = if *is_broad {
            (&pools[..], &earlier[output.saturating_sub(WINDOW)..])
        } else {
            (&[][..], &[][..])
        };
        let distant: Vec<usize> = read.iter().copied().filter(|column| !window.contains(column)).collect();
        let index = fit.regress(
            Source::Output(output),
            values,
            &[&thetas, pools, &distant, window].concat(),
            floors[output],
        );
        fit.columns[index].inputs = [&thetas, pools, &read].concat();
        earlier.push(index);
    }
    (fit.columns, fit.table)
}

struct Fit {
    columns: Vec<Column>,
    table: Whitened,
    /// Mean products of pairs of columns; neighbouring outputs need mostly the same ones.
    products: HashMap<(usize, usize), f64>,
    independent: usize,
}

impl Fit {
    fn product(&mut self, a: usize, b: usize) -> f64 {
        let table = &self.table;
        let compute = || stats::dot(table.values(a), table.values(b)) / table.rows as f64;
        *self.products.entry((a.min(b), a.max(b))).or_insert_with(compute)
    }

    fn terms(&mut self, response: &[f64], predictors: &[usize]) -> Vec<(usize, f64)> {
        let size = predictors.len();
        let gram = DMatrix::from_fn(size, size, |a, b| self.product(predictors[a], predictors[b]));
        let cross = DVector::from_fn(size, |a, _| {
            stats::dot(self.table.values(predictors[a]), response) / response.len() as f64
        });
        let coefficients = sparse_coefficients(&gram, &cross, self.independent);
        predictors.iter().copied().zip(coefficients.iter().copied()).filter(|term| term.1 != 0.0).collect()
    }

    fn regress(&mut self, source: Source, raw: &[f64], predictors: &[usize], floor: f64) -> usize {
        let (centre, spread) =
            (stats::mean(raw), Some(stats::sd(raw)).filter(|sd| sd.is_normal()).unwrap_or(1.0));
        let values: Vec<f64> = raw.iter().map(|value| (value - centre) / spread).collect();
        let terms = self.terms(&values, predictors);
        let mut column = Column {
            index: self.columns.len(),
            source,
            centre,
            spread,
            terms,
            scale: 1.0,
            inputs: Vec::new(),
        };
        let prediction = self.table.predict(&column);
        let squares = values.iter().zip(&prediction).map(|(value, predicted)| (value - predicted).powi(2));
        // The fit's own error adds to the noise that a new row will show.
        let spent = (column.terms.len() as f64 + 1.0) / self.independent as f64;
        let variance = squares.sum::<f64>() / raw.len() as f64 * (1.0 + spent) / (1.0 - spent).max(0.1);
        column.scale = variance.max(floor / (spread * spread)).sqrt().max(1e-9);
        self.table.push(&column, &prediction, |row| raw[row]);
        self.columns.push(column);
        self.columns.len() - 1
    }

    /// The pool `before`, plus the weighted outputs, less what θ explains of the sum.
    fn pool(&mut self, before: Option<usize>, outputs: &[usize], weights: &[f64], thetas: &[usize]) -> usize {
        let carried = before.map(|pool| (pool, 1.0));
        let terms = outputs.iter().copied().zip(weights.iter().copied()).chain(carried).collect();
        let mut column = Column {
            index: self.columns.len(),
            source: Source::Pool,
            centre: 0.0,
            spread: 1.0,
            terms,
            scale: 1.0,
            inputs: Vec::new(),
        };
        let sum = self.table.predict(&column);
        let spread = stats::sd(&sum).max(1e-12);
        let explained = self.terms(&stats::standardised(&sum), thetas);
        column.terms.extend(explained.into_iter().map(|(theta, coefficient)| (theta, -coefficient * spread)));
        let values = self.table.predict(&column);
        column.scale = stats::sd(&values).max(1e-12);
        self.table.push(&column, &values, |_| 0.0);
        self.columns.push(column);
        self.columns.len() - 1
    }
}

/// Weights on the standardised outputs for each principal direction of their noise that chance does not explain.
fn shared_noise(context: &Matrix, outputs: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let design = LeastSquares::new(context);
    let residuals = |values: &Vec<f64>| {
        design.residuals(&stats::standardised(&design.rows().map(|row| values[row]).collect::<Vec<_>>()))
    };
    let mut noise: Vec<Vec<f64>> = outputs.iter().map(residuals).collect();
    let spreads: Vec<f64> = noise.iter().map(|values| stats::sd(values).max(1e-9)).collect();
    noise.iter_mut().for_each(|values| *values = stats::standardised(values));
    let rows = noise[0].len();
    // Marchenko and Pastur's edge: the largest eigenvalue that independent noise gives.
    let chance = (1.0 + (outputs.len() as f64 / rows as f64).sqrt()).powi(2);
    let mut directions = Vec::new();
    while directions.len() < MOST_POOLS {
        let mut loadings: Vec<f64> = (0..outputs.len()).map(|output| 0.5 + (output as f64).sin()).collect();
        let mut scores = Vec::new();
        for _ in 0..12 {
            scores = vec![0.0; rows];
            for (values, loading) in noise.iter().zip(&loadings) {
                scores.iter_mut().zip(values).for_each(|(score, value)| *score += loading * value);
            }
            scores = stats::standardised(&scores);
            loadings = noise.iter().map(|values| stats::dot(values, &scores) / rows as f64).collect();
        }
        if stats::dot(&loadings, &loadings) < 1.5 * chance {
            break;
        }
        for (values, loading) in noise.iter_mut().zip(&loadings) {
            values.iter_mut().zip(&scores).for_each(|(value, score)| *value -= loading * score);
        }
        let norm = stats::dot(&loadings, &loadings);
        directions
            .push(loadings.iter().zip(&spreads).map(|(loading, spread)| loading / (norm * spread)).collect());
    }
    directions
}
