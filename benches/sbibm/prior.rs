//! The tasks' priors, as a workflow spells them and as maps from a standard normal.

use nalgebra::{DMatrix, DVector};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::Fallible;

pub enum Prior {
    Uniform { count: usize, bound: f64 },
    Normal { count: usize, sd: f64 },
    LogNormal { mu: Vec<f64>, sigma: Vec<f64> },
    Correlated { covariance: DMatrix<f64>, factor: DMatrix<f64> },
}

impl Prior {
    pub fn correlated(covariance: DMatrix<f64>) -> Fallible<Self> {
        let factor = covariance.clone().cholesky().ok_or("the prior's covariance has no factor")?.l();
        Ok(Self::Correlated { covariance, factor })
    }

    pub fn dimension(&self) -> usize {
        match self {
            Self::Uniform { count, .. } | Self::Normal { count, .. } => *count,
            Self::LogNormal { mu, .. } => mu.len(),
            Self::Correlated { factor, .. } => factor.nrows(),
        }
    }

    /// The entries of a workflow's `parameters`.
    pub fn yaml(&self) -> String {
        let priors = match self {
            Self::Uniform { count, bound } => {
                vec![format!("uniform: {{min: -{bound}, max: {bound}}}"); *count]
            }
            Self::Normal { count, sd } => vec![format!("normal: {{mean: 0, sd: {sd}}}"); *count],
            Self::LogNormal { mu, sigma } => mu
                .iter()
                .zip(sigma)
                .map(|(mu, sigma)| format!("lognormal: {{mu: {mu}, sigma: {sigma}}}"))
                .collect(),
            Self::Correlated { covariance, .. } => {
                let rows: Vec<Vec<f64>> =
                    covariance.row_iter().map(|row| row.iter().copied().collect()).collect();
                vec![format!(
                    "multivariate_normal: {{mean: {:?}, covariance: {rows:?}}}",
                    vec![0.0; rows.len()]
                )]
            }
        };
        priors.iter().enumerate().map(|(index, prior)| format!("  theta{index}: {{{prior}}}\n")).collect()
    }

    pub fn constrain(&self, z: &[f64]) -> Vec<f64> {
        match self {
            Self::Uniform { bound, .. } => {
                z.iter().map(|z| bound * (2.0 * Normal::standard().cdf(*z) - 1.0)).collect()
            }
            Self::Normal { sd, .. } => z.iter().map(|z| sd * z).collect(),
            Self::LogNormal { mu, sigma } => {
                (0..z.len()).map(|axis| (mu[axis] + sigma[axis] * z[axis]).exp()).collect()
            }
            Self::Correlated { factor, .. } => (factor * DVector::from_column_slice(z)).data.into(),
        }
    }
}
