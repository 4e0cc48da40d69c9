//! The kinds of prior, and how the values of their settings make distributions.

use std::sync::Arc;

use super::discrete::Discrete;
use super::distribution::Distribution;
use super::scalar::{Family, Invalid, Scalar, positive};
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::Interval;
use crate::problem::domain::Levels;

/// Shares of each variance that may be added, since a smooth field's covariance is singular to the digits of a file.
const JITTERS: [f64; 4] = [0.0, 1e-10, 1e-8, 1e-6];

/// Each variant says what its settings are.
#[derive(Clone, Debug)]
pub enum Law {
    /// None. It has a level for each element.
    Fixed(Vec<Arc<Levels>>),
    /// The family's own, then `min` and `max`.
    Scalar(fn(&[f64]) -> Family),
    /// `min` and `max`.
    Integer,
    /// `rate`, `min` and `max`.
    Poisson,
    /// `min` and `max`.
    Periodic,
    /// The list of probabilities.
    Categorical(Arc<Levels>),
    /// The list `alpha`.
    Dirichlet,
    /// The mean. It holds the covariance's lower Cholesky factor.
    MultivariateNormal(Arc<Matrix>),
}

impl Law {
    pub fn multivariate_normal(covariance: &Matrix) -> Result<Self, String> {
        let (size, entry) = (covariance.width(), |row: usize, column: usize| covariance.row(row)[column]);
        linalg::check_covariance(covariance)?;
        let jittered = |jitter: f64| {
            Matrix::from_fn(size, size, |i, j| entry(i, j) * (1.0 + jitter * f64::from(i == j)))
        };
        let factor = JITTERS.into_iter().find_map(|jitter| Cholesky::of(&jittered(jitter)));
        let factor = factor.ok_or("`covariance` is not positive definite")?;
        let root = Matrix::from_fn(size, size, |i, j| if j <= i { factor.lower(i, j) } else { 0.0 });
        Ok(Self::MultivariateNormal(Arc::new(root)))
    }

    /// Whether it is one distribution over several columns.
    pub fn is_joint(&self) -> bool {
        matches!(self, Self::Dirichlet | Self::MultivariateNormal(_))
    }

    /// The columns that settings of these values call for.
    pub fn natural_width(&self, settings: &[Vec<f64>]) -> usize {
        match self {
            Self::Fixed(levels) => levels.len(),
            Self::Categorical(_) => 1,
            Self::MultivariateNormal(root) => root.width(),
            _ => settings.iter().map(Vec::len).max().unwrap_or(1),
        }
    }

    /// A distribution for each element, or one that serves them all.
    pub(super) fn distributions(&self, settings: &[Vec<f64>]) -> Result<Vec<Distribution>, Invalid> {
        let each = |make: &dyn Fn(&[f64]) -> Result<Distribution, Invalid>| {
            let element = |at: usize| {
                make(&settings.iter().map(|values| values[at % values.len()]).collect::<Vec<_>>())
            };
            (0..self.natural_width(settings)).map(element).collect()
        };
        let refused = |cause: String| Err(Invalid::Setting(cause));
        match self {
            Self::Fixed(levels) => {
                Ok(levels.iter().map(|level| Distribution::Fixed(level.values[0])).collect())
            }
            Self::Scalar(family) => each(&|values| {
                let (min, max) = (values[values.len() - 2], values[values.len() - 1]);
                Scalar::new(family(values), Some(min), Some(max)).map(Distribution::Scalar)
            }),
            Self::Integer => {
                each(&|values| Discrete::integer(values[0], values[1]).map(Distribution::Discrete))
            }
            Self::Poisson => {
                each(&|values| Discrete::poisson(values[0], values[1], values[2]).map(Distribution::Discrete))
            }
            Self::Periodic => each(&|values| {
                Scalar::new(Family::Uniform, Some(values[0]), Some(values[1]))?;
                Ok(Distribution::Periodic(Interval { low: values[0], high: values[1] }))
            }),
            Self::Categorical(levels) => {
                Ok(vec![Distribution::Discrete(Discrete::categorical(levels, &settings[0])?)])
            }
            Self::Dirichlet if settings[0].len() < 2 => {
                refused("`alpha` needs a value for each of two or more shares".to_owned())
            }
            Self::Dirichlet => {
                let alpha = settings[0].iter().map(|alpha| positive("alpha", *alpha));
                Ok(vec![Distribution::Dirichlet(alpha.collect::<Result<_, _>>()?)])
            }
            Self::MultivariateNormal(root) => match settings[0].len() {
                _ if !settings[0].iter().all(|mean| mean.is_finite()) => {
                    refused("`mean` lacks a value".to_owned())
                }
                size if size == 1 || size == root.width() => {
                    let mean = settings[0].iter().copied().cycle().take(root.width()).collect();
                    Ok(vec![Distribution::MultivariateNormal { mean, root: root.clone() }])
                }
                size => refused(format!(
                    "`mean` has {size} values, so `covariance` must have {size} rows of {size}"
                )),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_covariance_is_refused_and_a_singular_one_is_not() {
        let law = |rows: &[[f64; 2]]| Law::multivariate_normal(&Matrix::from_rows(2, rows));
        assert!(law(&[[1.0, 2.0], [2.0, 1.0]]).unwrap_err().contains("positive definite"));
        assert!(law(&[[1.0, 0.1], [0.2, 1.0]]).unwrap_err().contains("symmetric"));
        assert!(law(&[[1.0, 0.0]]).unwrap_err().contains("square"));
        assert!(law(&[[1.0, 1.0], [1.0, 1.0]]).is_ok());
    }
}
