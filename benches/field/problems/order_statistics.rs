//! A sorted sample from a log-logistic distribution.

use rand::RngExt;
use rand::distr::Open01;

use super::sequence::Sequence;
use crate::Rng;
use crate::case::Case;
use crate::prior::Prior;

const SIZE: usize = 30;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 0.5, max: 20.0 }.named("scale"),
        Prior::Uniform { min: 1.0, max: 8.0 }.named("shape"),
    ];
    Sequence { parameters, outputs: &["lifetimes"], simulate, log_likelihood }.observe(rng)
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let quantile = |probability: f64| theta[0] * (probability / (1.0 - probability)).powf(theta[1].recip());
    let mut values: Vec<f64> = rng.sample_iter(Open01).take(SIZE).map(quantile).collect();
    values.sort_by(f64::total_cmp);
    values
}

fn log_likelihood(theta: &[f64], values: &[f64]) -> f64 {
    let (scale, shape) = (theta[0], theta[1]);
    let term = |value: &f64| {
        let odds = (value / scale).powf(shape);
        (shape * odds / value).ln() - 2.0 * odds.ln_1p()
    };
    values.iter().map(term).sum()
}
