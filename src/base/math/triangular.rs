//! A covariance as L Lᵀ, however L is stored.

use super::linalg::Cholesky;
use super::matrix::Matrix;

pub trait Triangular: Send + Sync {
    /// Of the covariance.
    fn log_determinant(&self) -> f64;

    /// L x.
    fn times(&self, x: Vec<f64>) -> Vec<f64>;

    /// Lᵀ x.
    fn transposed_times(&self, x: Vec<f64>) -> Vec<f64>;

    /// L⁻¹ x.
    fn solve(&self, x: Vec<f64>) -> Vec<f64>;

    /// L⁻ᵀ x.
    fn solve_transposed(&self, x: Vec<f64>) -> Vec<f64>;

    /// The diagonal of the covariance's inverse.
    fn precisions(&self) -> Vec<f64>;
}

impl Triangular for Cholesky {
    fn log_determinant(&self) -> f64 {
        Self::log_determinant(self)
    }

    fn times(&self, x: Vec<f64>) -> Vec<f64> {
        self.colour_rows(&Matrix::from_values(x.len(), x)).values().to_vec()
    }

    fn transposed_times(&self, x: Vec<f64>) -> Vec<f64> {
        Self::transposed_times(self, &x)
    }

    fn solve(&self, x: Vec<f64>) -> Vec<f64> {
        self.whiten_rows(Matrix::from_values(x.len(), x)).values().to_vec()
    }

    fn solve_transposed(&self, x: Vec<f64>) -> Vec<f64> {
        Self::solve_transposed(self, x)
    }

    fn precisions(&self) -> Vec<f64> {
        self.inverse().rows().enumerate().map(|(index, row)| row[index]).collect()
    }
}

/// The sds of independent values.
pub struct Diagonal(pub Vec<f64>);

impl Triangular for Diagonal {
    fn log_determinant(&self) -> f64 {
        2.0 * self.0.iter().map(|sd| sd.ln()).sum::<f64>()
    }

    fn times(&self, x: Vec<f64>) -> Vec<f64> {
        x.iter().zip(&self.0).map(|(value, sd)| value * sd).collect()
    }

    fn transposed_times(&self, x: Vec<f64>) -> Vec<f64> {
        self.times(x)
    }

    fn solve(&self, x: Vec<f64>) -> Vec<f64> {
        x.iter().zip(&self.0).map(|(value, sd)| value / sd).collect()
    }

    fn solve_transposed(&self, x: Vec<f64>) -> Vec<f64> {
        self.solve(x)
    }

    fn precisions(&self) -> Vec<f64> {
        self.0.iter().map(|sd| sd.powi(-2)).collect()
    }
}
