//! Normal noise with a covariance matrix.

use super::data::OutputData;
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, LN_SQRT_2PI};

/// Fixed points from which the joint chance of several censored values is worked out.
const POINTS: usize = 64;

#[derive(Debug)]
pub struct Covariance {
    matrix: Matrix,
    factor: Cholesky,
}

/// The covariance of the values that one trial has: first the exact ones, then the censored.
pub struct ObservedFactor {
    pub order: Vec<usize>,
    pub exact: usize,
    pub factor: Cholesky,
}

impl Covariance {
    pub fn new(matrix: Matrix) -> Result<Self, String> {
        linalg::check_covariance(&matrix)?;
        let factor = Cholesky::of(&matrix)
            .ok_or("the covariance is not positive definite; if it was rounded, save more digits")?;
        Ok(Self { matrix, factor })
    }

    pub fn size(&self) -> usize {
        self.matrix.width()
    }

    pub(super) fn sd(&self, index: usize) -> f64 {
        self.matrix.row(index)[index].sqrt()
    }

    pub(super) fn of_observed(&self, data: &OutputData) -> ObservedFactor {
        let present =
            (0..self.size().min(data.values.len())).filter(|index| !data.values[*index].value.is_nan());
        let (mut order, censored): (Vec<usize>, Vec<usize>) =
            present.partition(|index| data.values[*index].censored.is_none());
        let exact = order.len();
        order.extend(censored);
        let part = || Cholesky::of(&self.matrix.select(order.iter().copied()).select_columns(&order));
        let factor = (exact < self.size()).then(part).flatten().unwrap_or_else(|| self.factor.clone());
        ObservedFactor { order, exact, factor }
    }

    pub(super) fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        let errors = self.factor.colour_rows(&Matrix::of_row(z));
        clean.iter().zip(errors.values()).map(|(value, error)| value + error).collect()
    }

    pub(super) fn decorrelate(&self, mut rows: Matrix) -> Matrix {
        for row in rows.rows_mut() {
            row.iter_mut().enumerate().for_each(|(index, error)| *error *= self.sd(index));
        }
        self.factor.whiten_rows(rows)
    }
}

impl ObservedFactor {
    /// The scores of the exact values.
    fn scores(&self, clean: &[f64], data: &OutputData) -> Vec<f64> {
        let errors: Vec<f64> =
            self.order[..self.exact].iter().map(|index| data.values[*index].value - clean[*index]).collect();
        if errors.is_empty() {
            errors
        } else {
            self.factor.whiten_rows(Matrix::of_row(&errors)).values().to_vec()
        }
    }

    /// The log density of the exact values, when their scores are all zero.
    pub fn log_height(&self) -> f64 {
        -(0..self.exact).map(|index| self.factor.lower(index, index).ln() + LN_SQRT_2PI).sum::<f64>()
    }

    pub(super) fn log_density(&self, clean: &[f64], data: &OutputData) -> f64 {
        let scores = self.scores(clean, data);
        self.log_height() - 0.5 * stats::dot(&scores, &scores)
            + self.log_chance_of_censored(clean, data, &scores)
    }

    /// The censored values are left out.
    pub(super) fn forward(&self, clean: &[f64], data: &OutputData) -> Vec<f64> {
        let mut z = vec![f64::NAN; clean.len()];
        self.order.iter().zip(self.scores(clean, data)).for_each(|(index, score)| z[*index] = score);
        z
    }

    /// Given the exact values, by the method of Genz (1992) on a fixed lattice. It is exact for one.
    fn log_chance_of_censored(&self, clean: &[f64], data: &OutputData, scores: &[f64]) -> f64 {
        let rows = self.exact..self.order.len();
        let explained = |row: usize, first: usize, scores: &[f64]| {
            scores
                .iter()
                .enumerate()
                .map(|(offset, score)| self.factor.lower(row, first + offset) * score)
                .sum::<f64>()
        };
        let room = |row: usize| {
            data.values[self.order[row]].value - clean[self.order[row]] - explained(row, 0, scores)
        };
        let rooms: Vec<f64> = rows.clone().map(room).collect();
        // Square roots of primes share no rational multiple.
        let primes = (2_usize..).filter(|number| (2..=number.isqrt()).all(|divisor| number % divisor != 0));
        let steps: Vec<f64> = primes.take(rows.len()).map(|prime| (prime as f64).sqrt()).collect();
        let log_chance = |point: usize| {
            let (mut drawn, mut total) = (Vec::new(), 0.0);
            for ((row, room), step) in rows.clone().zip(&rooms).zip(&steps) {
                let sign = data.values[self.order[row]].censored.map_or(1.0, |side| side.sign());
                let limit = sign * (room - explained(row, self.exact, &drawn)) / self.factor.lower(row, row);
                let log_chance = stats::normal_log_cdf(limit);
                let position = ((point / 2 + 1) as f64 * step).fract();
                let below =
                    log_chance.exp() * if point.is_multiple_of(2) { position } else { 1.0 - position };
                drawn.push(sign * stats::normal_score(below, 1.0 - below).min(limit));
                total += log_chance;
            }
            total
        };
        let points = if rows.len() > 1 { POINTS } else { 1 };
        stats::log_sum_exp(&(0..points).map(log_chance).collect::<Vec<_>>()) - (points as f64).ln()
    }
}
