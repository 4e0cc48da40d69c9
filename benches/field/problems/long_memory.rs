//! Stationary Gaussian series whose distant past matters, by the Durbin-Levinson recursion.

use super::sequence::Sequence;
use crate::case::{Case, Reference};
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// A latent AR(2) that oscillates, under noise of about four times its innovations.
pub fn oscillator(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 8.0, max: 25.0 }.named("period"),
        Prior::Uniform { min: 0.85, max: 0.98 }.named("persistence"),
        Prior::LogUniform { min: 0.5, max: 2.0 }.named("process_sd"),
        Prior::LogUniform { min: 2.5, max: 6.5 }.named("noise_sd"),
    ];
    let sequence = Sequence {
        parameters,
        outputs: &["x"],
        simulate: |theta, rng| simulate(&oscillations(theta), rng),
        log_likelihood: |theta, values| log_density(&oscillations(theta), values),
    };
    Case { reference: Reference::Importance, ..sequence.observe(rng) }
}

pub fn fractional_noise(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.2, max: 0.95 }.named("hurst"),
        Prior::LogUniform { min: 0.5, max: 2.0 }.named("sd"),
    ];
    let sequence = Sequence {
        parameters,
        outputs: &["x"],
        simulate: |theta, rng| simulate(&increments(theta), rng),
        log_likelihood: |theta, values| log_density(&increments(theta), values),
    };
    Case { reference: Reference::Importance, ..sequence.observe(rng) }
}

/// The autocovariance, by the Yule-Walker equations.
fn oscillations(theta: &[f64]) -> Vec<f64> {
    let [period, persistence, process_sd, noise_sd] = std::array::from_fn(|index| theta[index]);
    let (first, second) = (2.0 * persistence * (std::f64::consts::TAU / period).cos(), -persistence.powi(2));
    let variance =
        process_sd.powi(2) * (1.0 - second) / ((1.0 + second) * ((1.0 - second).powi(2) - first.powi(2)));
    let mut covariances = vec![variance, variance * first / (1.0 - second)];
    for lag in 2..300 {
        covariances.push(first * covariances[lag - 1] + second * covariances[lag - 2]);
    }
    covariances[0] += noise_sd.powi(2);
    covariances
}

/// The autocovariance of the steps of a fractional Brownian motion.
fn increments(theta: &[f64]) -> Vec<f64> {
    let power = |lag: i32| f64::from(lag.abs()).powf(2.0 * theta[0]);
    (0..500)
        .map(|lag| 0.5 * theta[1].powi(2) * (power(lag + 1) - 2.0 * power(lag) + power(lag - 1)))
        .collect()
}

/// Calls `next` with the mean and sd of each value given the earlier ones, and takes the value from it.
fn predict(covariances: &[f64], mut next: impl FnMut(usize, f64, f64) -> f64) -> Vec<f64> {
    let backwards = |weights: &[f64], terms: &[f64]| -> f64 {
        weights.iter().zip(terms.iter().rev()).map(|(weight, term)| weight * term).sum()
    };
    let (mut weights, mut variance) = (Vec::new(), covariances[0]);
    let mut values = vec![next(0, 0.0, variance.sqrt())];
    for time in 1..covariances.len() {
        let partial = (covariances[time] - backwards(&weights, &covariances[..time])) / variance;
        let updated =
            weights.iter().zip(weights.iter().rev()).map(|(own, mirrored)| own - partial * mirrored);
        weights = updated.chain([partial]).collect();
        variance *= 1.0 - partial * partial;
        values.push(next(time, backwards(&weights, &values), variance.sqrt()));
    }
    values
}

fn simulate(covariances: &[f64], rng: &mut Rng) -> Vec<f64> {
    predict(covariances, |_, mean, sd| mean + sd * prior::normal(rng))
}

fn log_density(covariances: &[f64], values: &[f64]) -> f64 {
    let mut total = 0.0;
    predict(covariances, |time, mean, sd| {
        total += noise::normal(values[time], mean, sd);
        values[time]
    });
    total
}
