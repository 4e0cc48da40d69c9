//! The prior over θ, and the three coordinates in which a θ is written.
//!
//! - *Constrained* values are in the user's own units, as the simulator sees them. A θ is one of these.
//! - *Unconstrained* points are what the samplers see: each maps to a θ inside the prior's bounds.
//! - *Standard units* are what a regression on θ sees: of order 1, and logarithmic where the prior is.

mod scalar;

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

pub use scalar::{Family, Scalar};

use crate::matrix::Matrix;
use crate::seed::Rng;
use crate::stats;

/// The prior of one named parameter.
#[derive(Clone, Debug)]
pub enum Factor {
    Scalar(Scalar),
    /// θ = mean + cholesky × a standard normal vector, which is its unconstrained coordinates.
    MultivariateNormal {
        mean: DVector<f64>,
        cholesky: DMatrix<f64>,
    },
}

impl Factor {
    pub fn multivariate_normal(mean: Vec<f64>, covariance: &[Vec<f64>]) -> Result<Self, String> {
        let size = mean.len();
        if size == 0 || covariance.len() != size || covariance.iter().any(|row| row.len() != size) {
            return Err(format!("`mean` has {size} values, so `covariance` must have {size} rows of {size}"));
        }
        if !mean.iter().chain(covariance.iter().flatten()).all(|value| value.is_finite()) {
            return Err("`mean` and `covariance` must be finite".to_owned());
        }
        let matrix = DMatrix::from_fn(size, size, |row, column| covariance[row][column]);
        let lopsided = |(i, j): (usize, usize)| {
            (matrix[(i, j)] - matrix[(j, i)]).abs() > 1e-6 * (matrix[(i, i)] * matrix[(j, j)]).abs().sqrt()
        };
        if let Some((i, j)) = (0..size).flat_map(|i| (0..i).map(move |j| (i, j))).find(|&pair| lopsided(pair))
        {
            return Err(format!("`covariance` is not symmetric in row {}, column {}", i + 1, j + 1));
        }
        let cholesky = matrix.cholesky().ok_or("`covariance` is not positive definite")?.unpack();
        Ok(Self::MultivariateNormal { mean: mean.into(), cholesky })
    }

    pub fn dimension(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::MultivariateNormal { mean, .. } => mean.len(),
        }
    }
}

/// Independent factors, in the workflow's order.
#[derive(Clone, Debug)]
pub struct Prior {
    factors: Vec<Factor>,
    /// Each column's own distribution.
    marginals: Vec<Scalar>,
}

impl Prior {
    pub fn new(factors: Vec<Factor>) -> Self {
        let mut marginals = Vec::new();
        for factor in &factors {
            match factor {
                Factor::Scalar(scalar) => marginals.push(scalar.clone()),
                Factor::MultivariateNormal { mean, cholesky } => marginals.extend(
                    mean.iter().zip(cholesky.row_iter()).map(|(mean, row)| Scalar::normal(*mean, row.norm())),
                ),
            }
        }
        Self { factors, marginals }
    }

    pub fn dimension(&self) -> usize {
        self.marginals.len()
    }

    pub fn marginals(&self) -> &[Scalar] {
        &self.marginals
    }

    pub fn median(&self) -> Vec<f64> {
        self.marginals.iter().map(|marginal| marginal.quantile(0.5)).collect()
    }

    /// A constrained draw.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        self.constrain(&self.draw_unconstrained(rng))
    }

    /// The θ that these independent uniform values stand for.
    pub fn quantiles(&self, probabilities: &[f64]) -> Vec<f64> {
        let mut point = Vec::with_capacity(self.dimension());
        for (factor, part) in self.split(probabilities) {
            match factor {
                Factor::Scalar(scalar) => point.push(scalar.unconstrained_quantile(part[0])),
                Factor::MultivariateNormal { .. } => {
                    point.extend(part.iter().copied().map(stats::normal_quantile))
                }
            }
        }
        self.constrain(&point)
    }

    pub fn draw_unconstrained(&self, rng: &mut Rng) -> Vec<f64> {
        let mut point = Vec::with_capacity(self.dimension());
        for factor in &self.factors {
            match factor {
                Factor::Scalar(scalar) => point.push(scalar.draw_unconstrained(rng)),
                vector => point.extend((0..vector.dimension()).map(|_| rng.sample::<f64, _>(StandardNormal))),
            }
        }
        point
    }

    fn split<'a>(&'a self, mut point: &'a [f64]) -> impl Iterator<Item = (&'a Factor, &'a [f64])> {
        self.factors.iter().map(move |factor| {
            let (part, rest) = point.split_at(factor.dimension());
            point = rest;
            (factor, part)
        })
    }

    /// The normalised log density of the unconstrained coordinates.
    pub fn unconstrained_log_density(&self, point: &[f64]) -> f64 {
        let terms = self.split(point).map(|(factor, part)| match factor {
            Factor::Scalar(scalar) => scalar.unconstrained_log_density(part[0]),
            Factor::MultivariateNormal { .. } => part.iter().copied().map(stats::normal_log_density).sum(),
        });
        terms.sum()
    }

    /// The log density of constrained values, up to a constant.
    pub fn log_density(&self, theta: &[f64]) -> f64 {
        let terms = self.split(theta).map(|(factor, part)| match factor {
            Factor::Scalar(scalar) => scalar.log_density(part[0]),
            Factor::MultivariateNormal { mean, cholesky } => {
                -0.5 * cholesky
                    .solve_lower_triangular_unchecked(&(DVector::from_column_slice(part) - mean))
                    .norm_squared()
            }
        });
        terms.sum()
    }

    pub fn constrain(&self, point: &[f64]) -> Vec<f64> {
        let mut theta = Vec::with_capacity(point.len());
        for (factor, part) in self.split(point) {
            match factor {
                Factor::Scalar(scalar) => theta.push(scalar.constrain(part[0])),
                Factor::MultivariateNormal { mean, cholesky } => theta.extend(
                    (0..part.len())
                        .map(|i| mean[i] + (0..=i).map(|j| cholesky[(i, j)] * part[j]).sum::<f64>()),
                ),
            }
        }
        theta
    }

    pub fn constrain_rows(&self, points: &Matrix) -> Matrix {
        Matrix::from_rows(points.width(), points.rows().map(|point| self.constrain(point)))
    }

    pub fn standardiser(&self) -> Standardiser {
        Standardiser(self.marginals.as_slice().into())
    }
}

/// The map to one prior's standard units. A model keeps the one that it was trained with, whatever the prior becomes.
#[derive(Clone, Debug)]
pub struct Standardiser(Arc<[Scalar]>);

impl Standardiser {
    /// Conditions that follow θ stay as they are.
    pub fn row(&self, inputs: &[f64]) -> Vec<f64> {
        let standard = self.0.iter().zip(inputs).map(|(marginal, value)| marginal.to_standard(*value));
        standard.chain(inputs[self.0.len()..].iter().copied()).collect()
    }

    /// For each of that many inputs, how fast its logarithm grows with its standard units; 0 if those are linear.
    pub fn growth_rates(&self, inputs: usize) -> Vec<f64> {
        (0..inputs).map(|input| self.0.get(input).map_or(0.0, Scalar::growth_rate)).collect()
    }

    pub fn rows(&self, inputs: &Matrix) -> Matrix {
        Matrix::from_rows(inputs.width(), inputs.rows().map(|row| self.row(row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::Seed;

    #[test]
    fn a_multivariate_normal_has_its_covariance() {
        let factor = Factor::multivariate_normal(vec![1.0, -1.0], &[vec![4.0, 1.2], vec![1.2, 1.0]]).unwrap();
        let prior = Prior::new(vec![factor]);
        let mut rng = Seed::new(1).rng();
        let products: Vec<f64> = (0..40_000)
            .map(|_| prior.draw(&mut rng))
            .map(|theta| (theta[0] - 1.0) * (theta[1] + 1.0))
            .collect();
        assert!((stats::mean(&products) - 1.2).abs() < 4.0 * stats::sd(&products) / 200.0);
    }

    #[test]
    fn a_bad_covariance_is_refused() {
        let refusal = |rows: &[Vec<f64>]| Factor::multivariate_normal(vec![0.0; 2], rows).unwrap_err();
        assert!(refusal(&[vec![1.0, 2.0], vec![2.0, 1.0]]).contains("positive definite"));
        assert!(refusal(&[vec![1.0, 0.1], vec![0.2, 1.0]]).contains("symmetric"));
        assert!(refusal(&[vec![1.0, 0.0]]).contains("2 rows"));
    }
}
