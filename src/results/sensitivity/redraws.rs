//! Draws one input again, given the others. Inputs that depend on each other do so through a Gaussian copula.

use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::smoother::{centred, rank_scores};
use crate::base::math::stats;
use crate::problem::Prior;

/// Added to each variance of the scores, as a share, for inputs that fix each other.
const RIDGE: f64 = 1e-6;

pub struct Redraws<'a> {
    draws: &'a Matrix,
    prior: &'a Prior,
    dependent: Vec<usize>,
    /// These have a column for each dependent input: its normal scores, and what the others leave unexplained of them.
    scores: Matrix,
    residuals: Matrix,
    sorted: Vec<Vec<f64>>,
}

impl<'a> Redraws<'a> {
    pub fn new(draws: &'a Matrix, dependent: Vec<usize>, prior: &'a Prior) -> Self {
        let (count, size) = (draws.height(), dependent.len());
        let mut own = Self {
            draws,
            prior,
            dependent,
            scores: Matrix::default(),
            residuals: Matrix::default(),
            sorted: Vec::new(),
        };
        if size == 0 {
            return own;
        }
        let columns = own.dependent.iter().map(|column| draws.column(*column));
        own.sorted = columns.clone().map(|values| stats::sorted(&values)).collect();
        own.scores =
            linalg::transposed(&Matrix::from_rows(count, columns.map(|values| rank_scores(&values))));
        let scores = centred(own.scores.clone());
        let gram = linalg::column_products(&scores, &scores).plus_diagonal(|_| RIDGE * count as f64);
        let precision = Cholesky::of(&gram).map_or(Matrix::identity(size), |factor| factor.inverse());
        let unscaled = linalg::product(&scores, &precision);
        // The regression on the others has been fitted to these very draws.
        let inflation = (count as f64 / count.saturating_sub(size).max(1) as f64).sqrt();
        own.residuals =
            Matrix::from_fn(count, size, |row, at| inflation * unscaled.row(row)[at] / precision.row(at)[at]);
        own
    }

    pub fn is_dependent(&self, column: usize) -> bool {
        self.dependent.contains(&column)
    }

    /// These draws, each with another value in one column. One that the prior would rule out stays as it is.
    pub fn of(&self, rows: std::ops::Range<usize>, column: usize) -> Matrix {
        let (count, position) = (self.draws.height(), self.dependent.iter().position(|own| *own == column));
        let is_free = column >= self.prior.width() || self.prior.may_vary_alone(column);
        let mut moved = self.draws.select(rows.clone());
        for (row, inputs) in rows.zip(moved.rows_mut()) {
            let (other, before) = ((row + count / 2) % count, inputs[column]);
            inputs[column] = position.map_or(self.draws.row(other)[column], |at| {
                let score =
                    self.scores.row(row)[at] + self.residuals.row(other)[at] - self.residuals.row(row)[at];
                self.sorted[at][((stats::normal_cdf(score) * count as f64) as usize).min(count - 1)]
            });
            if !is_free && !self.prior.admits(inputs) {
                inputs[column] = before;
            }
        }
        moved
    }
}
