//! One prior with its settings known, and its map from unconstrained coordinates.

use std::f64::consts::{LN_2, TAU};
use std::sync::Arc;

use rand::RngExt;
use rand::distr::Open01;
use rand_distr::{Gamma, StandardNormal};

use super::discrete::Discrete;
use super::scalar::Scalar;
use crate::base::math::circular;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Interval};
use crate::base::seed::Rng;

/// Half of a periodic parameter's squared radius is gamma with this shape, which keeps it from the centre.
const RADIUS_SHAPE: f64 = 4.0;
/// By how much shares that were written in few digits may miss a sum of 1.
const SHARES_ROUNDING: f64 = 0.05;

#[derive(Clone, Debug)]
pub enum Distribution {
    /// It has no coordinate.
    Fixed(f64),
    Scalar(Scalar),
    Discrete(Discrete),
    /// The direction of a point in the plane, so that a sampler meets no edge.
    Periodic(Interval),
    /// The coordinates are the logarithms of the shares, over the last.
    Dirichlet(Vec<f64>),
    /// θ = mean + root × a standard normal vector. `root` is lower triangular.
    MultivariateNormal {
        mean: Vec<f64>,
        root: Arc<Matrix>,
    },
}

/// A draw's logarithm, which does not underflow for a small shape.
fn log_gamma_draw(shape: f64, rng: &mut Rng) -> f64 {
    let boosted = Gamma::new(shape + 1.0, 1.0).map_or(1.0, |gamma| rng.sample(gamma));
    boosted.ln() + rng.sample::<f64, _>(Open01).ln() / shape
}

fn log_beta(alpha: &[f64]) -> f64 {
    alpha.iter().copied().map(libm::lgamma).sum::<f64>() - libm::lgamma(alpha.iter().sum())
}

fn log_shares(point: &[f64]) -> Vec<f64> {
    let logs = [point, &[0.0]].concat();
    let total = stats::log_sum_exp(&logs);
    logs.iter().map(|log| log - total).collect()
}

impl Distribution {
    /// The number of columns of θ.
    pub fn width(&self) -> usize {
        match self {
            Self::Dirichlet(alpha) => alpha.len(),
            Self::MultivariateNormal { mean, .. } => mean.len(),
            _ => 1,
        }
    }

    /// The number of unconstrained coordinates.
    pub fn dimension(&self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Periodic(_) => 2,
            Self::Dirichlet(alpha) => alpha.len() - 1,
            _ => self.width(),
        }
    }

    pub fn draw_unconstrained(&self, rng: &mut Rng, point: &mut Vec<f64>) {
        match self {
            Self::Scalar(scalar) => point.push(scalar.draw_unconstrained(rng)),
            Self::Periodic(_) => {
                let radius = (0.5 * (LN_2 + log_gamma_draw(RADIUS_SHAPE, rng))).exp();
                let (sin, cos) = (TAU * rng.random::<f64>()).sin_cos();
                point.extend([radius * cos, radius * sin]);
            }
            Self::Dirichlet(alpha) => {
                let last = log_gamma_draw(alpha[alpha.len() - 1], rng);
                point.extend(alpha[..alpha.len() - 1].iter().map(|alpha| log_gamma_draw(*alpha, rng) - last));
            }
            Self::Fixed(_) | Self::Discrete(_) | Self::MultivariateNormal { .. } => {
                point.extend((0..self.dimension()).map(|_| rng.sample::<f64, _>(StandardNormal)));
            }
        }
    }

    /// Appends the values that independent uniform ones stand for, one for each column.
    pub fn quantiles(&self, probabilities: &[f64], theta: &mut Vec<f64>) {
        match self {
            Self::Fixed(value) => theta.push(*value),
            Self::Scalar(scalar) => theta.push(scalar.quantile(probabilities[0])),
            Self::Discrete(discrete) => theta.push(discrete.quantile(probabilities[0])),
            Self::Periodic(circle) => theta.push(circular::value_at(*circle, TAU * probabilities[0])),
            Self::Dirichlet(alpha) => {
                let gamma = |(shape, probability): (&f64, &f64)| {
                    let gamma =
                        Scalar::new(super::scalar::Family::Gamma { shape: *shape, rate: 1.0 }, None, None);
                    gamma.map_or(1.0, |gamma| gamma.quantile(*probability))
                };
                let draws: Vec<f64> = alpha.iter().zip(probabilities).map(gamma).collect();
                let total: f64 = draws.iter().sum();
                theta.extend(draws.iter().map(|draw| draw / total));
            }
            Self::MultivariateNormal { .. } => {
                let point: Vec<f64> = probabilities.iter().copied().map(stats::normal_quantile).collect();
                self.constrain(&point, theta);
            }
        }
    }

    /// Appends its values at `point`.
    pub fn constrain(&self, point: &[f64], theta: &mut Vec<f64>) {
        match self {
            Self::Fixed(value) => theta.push(*value),
            Self::Scalar(scalar) => theta.push(scalar.constrain(point[0])),
            Self::Discrete(discrete) => theta.push(discrete.quantile(stats::normal_cdf(point[0]))),
            Self::Periodic(circle) => theta.push(circular::value_at(*circle, point[1].atan2(point[0]))),
            Self::Dirichlet(_) => {
                theta.extend(log_shares(point).iter().map(|log| log.exp().max(f64::MIN_POSITIVE)))
            }
            Self::MultivariateNormal { mean, root } => {
                let value = |at: usize| mean[at] + stats::dot(&root.row(at)[..=at], &point[..=at]);
                theta.extend((0..mean.len()).map(value));
            }
        }
    }

    pub fn unconstrained_log_density(&self, point: &[f64]) -> f64 {
        match self {
            Self::Scalar(scalar) => scalar.unconstrained_log_density(point[0]),
            Self::Periodic(_) => {
                let half_square = 0.5 * stats::dot(point, point);
                (RADIUS_SHAPE - 1.0) * half_square.ln() - half_square - libm::lgamma(RADIUS_SHAPE) - TAU.ln()
            }
            Self::Dirichlet(alpha) => stats::dot(alpha, &log_shares(point)) - log_beta(alpha),
            Self::Fixed(_) | Self::Discrete(_) | Self::MultivariateNormal { .. } => {
                point.iter().copied().map(stats::normal_log_density).sum()
            }
        }
    }

    /// The normalised log density of constrained values, and -∞ for those that it cannot give.
    pub fn log_density(&self, values: &[f64]) -> f64 {
        let log = match self {
            Self::Fixed(value) if values[0] == *value => 0.0,
            Self::Scalar(scalar) if scalar.contains(values[0]) => scalar.log_density(values[0]),
            Self::Discrete(discrete) => discrete.probability(values[0]).ln(),
            Self::Periodic(circle) if circle.contains(values[0]) => -circle.width().ln(),
            Self::Dirichlet(alpha) if (values.iter().sum::<f64>() - 1.0).abs() < SHARES_ROUNDING => {
                let terms = alpha.iter().zip(values).map(|(alpha, share)| (alpha - 1.0) * share.ln());
                terms.sum::<f64>() - log_beta(alpha)
            }
            Self::MultivariateNormal { mean, root } => {
                let (mut scores, mut total) = (Vec::with_capacity(mean.len()), 0.0);
                for (at, row) in root.rows().enumerate() {
                    scores.push((values[at] - mean[at] - stats::dot(&row[..at], &scores)) / row[at]);
                    total += stats::normal_log_density(scores[at]) - row[at].ln();
                }
                total
            }
            _ => f64::NAN,
        };
        if log.is_finite() { log } else { f64::NEG_INFINITY }
    }

    /// The gradient, at `point`, of its unconstrained log density plus the product of `by_values` and its values.
    pub fn pull_back(&self, point: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        match self {
            Self::Fixed(_) => {}
            Self::Scalar(scalar) => gradient[0] = scalar.pull_back(point[0], values[0], by_values[0]),
            Self::Discrete(_) => gradient[0] = -point[0],
            Self::Periodic(circle) => {
                let square = stats::dot(point, point);
                let (outward, along) =
                    (2.0 * (RADIUS_SHAPE - 1.0) / square - 1.0, by_values[0] * circle.width() / TAU / square);
                gradient.copy_from_slice(&[
                    outward * point[0] - along * point[1],
                    outward * point[1] + along * point[0],
                ]);
            }
            Self::Dirichlet(alpha) => {
                let common = alpha.iter().sum::<f64>() + stats::dot(by_values, values);
                for (at, derivative) in gradient.iter_mut().enumerate() {
                    *derivative = alpha[at] + values[at] * (by_values[at] - common);
                }
            }
            Self::MultivariateNormal { root, .. } => {
                gradient.iter_mut().zip(point).for_each(|(derivative, coordinate)| *derivative = -coordinate);
                for (at, (row, by_value)) in root.rows().zip(by_values).enumerate() {
                    stats::add_scaled(&mut gradient[..=at], *by_value, row);
                }
            }
        }
    }
}
