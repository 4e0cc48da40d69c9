//! Linear regressions: least squares of many responses, and sparse coefficients.

use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;

/// Least squares of many responses on one design, using a sample of its rows.
#[derive(Clone)]
pub struct LeastSquares {
    height: usize,
    most_rows: usize,
    /// Centred, orthonormal columns that span the design.
    basis: Vec<Vec<f64>>,
}

impl LeastSquares {
    /// Enough for choices that hinge on a hundredth of a nat.
    const MOST_ROWS: usize = 4000;

    pub fn new(design: &Matrix) -> Self {
        Self::on_rows(design, Self::MOST_ROWS)
    }

    pub fn on_rows(design: &Matrix, most_rows: usize) -> Self {
        let mut fit = Self { height: design.height(), most_rows, basis: Vec::new() };
        for column in 0..design.width() {
            fit.add(&fit.rows().map(|row| design.row(row)[column]).collect::<Vec<_>>());
        }
        fit
    }

    /// Powers of each column up to the third, as far as the rows allow.
    pub fn polynomial(design: &Matrix) -> Self {
        let mut fit = Self::new(design);
        let terms = (2..=3).flat_map(|power| (0..design.width()).map(move |column| (column, power)));
        for (column, power) in terms.take(design.height() / 10) {
            let values: Vec<f64> = fit.rows().map(|row| design.row(row)[column]).collect();
            fit.add(&stats::standardised(&values).iter().map(|value| value.powi(power)).collect::<Vec<_>>());
        }
        fit
    }

    /// The design's rows that are used. Every slice passed in has one value for each.
    pub fn rows(&self) -> impl Iterator<Item = usize> + use<> {
        stratified(self.height, self.most_rows)
    }

    pub fn basis(&self) -> &[Vec<f64>] {
        &self.basis
    }

    /// Adds a column to the design, unless the design spans it already.
    pub fn add(&mut self, column: &[f64]) {
        let residuals = self.residuals(&stats::standardised(column));
        let norm = stats::dot(&residuals, &residuals).sqrt();
        if norm > 1e-6 {
            self.basis.push(residuals.iter().map(|value| value / norm).collect());
        }
    }

    pub fn residuals(&self, response: &[f64]) -> Vec<f64> {
        let centre = stats::mean(response);
        let mut residuals: Vec<f64> = response.iter().map(|value| value - centre).collect();
        for direction in &self.basis {
            let projection = stats::dot(direction, &residuals);
            residuals.iter_mut().zip(direction).for_each(|(value, along)| *value -= projection * along);
        }
        residuals
    }

    pub fn residual_sd(&self, response: &[f64]) -> f64 {
        stats::sd(&self.residuals(response))
    }
}

/// Regression coefficients, with those that the data do not support set to zero.
///
/// `gram` and `cross` are the correlations among the predictors and with the response. Each pass is
/// a ridge regression whose penalty on a coefficient is 1 / its last value squared (adaptive ridge):
/// a coefficient within about two standard errors of zero goes to zero, and a large one is left alone.
pub fn sparse_coefficients(gram: &Matrix, cross: &[f64], rows: usize) -> Vec<f64> {
    let size = cross.len();
    let (mut penalties, mut coefficients) =
        (vec![if rows > 2 * size { 1e-12 } else { 0.1 }; size], vec![0.0; size]);
    for _ in 0..16 {
        let Some(factor) = Cholesky::of(&gram.clone().plus_diagonal(|index| penalties[index])) else {
            penalties.iter_mut().for_each(|penalty| *penalty += 1e-8);
            continue;
        };
        coefficients = factor.solve_vector(cross.to_vec());
        let fitted = stats::dot(&coefficients, &linalg::times(gram, &coefficients));
        let unexplained = (1.0 - 2.0 * stats::dot(&coefficients, cross) + fitted).max(1e-14);
        let noise = unexplained / rows.saturating_sub(size).max(1) as f64;
        penalties = coefficients.iter().map(|own| (noise / (own * own)).min(1e12) + 1e-14).collect();
    }
    coefficients.iter().zip(penalties).map(|(own, penalty)| if penalty < 1e3 { *own } else { 0.0 }).collect()
}

/// A sum of squared standard normals as one normal score (Wilson and Hilferty).
pub fn chi_squared_score(squares: &[f64]) -> f64 {
    let variance = 2.0 / (9.0 * squares.len() as f64);
    (stats::mean(squares).cbrt() - 1.0 + variance) / variance.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_of_a_grid_spans_it() {
        let grid = Matrix::from_rows(2, (0..8000).map(|row| [f64::from(row / 2), f64::from(row % 2)]));
        assert_eq!(LeastSquares::new(&grid).basis().len(), 2);
    }
}
