//! A population that grows from a few founders under theta-logistic regulation, with lognormal process noise.

use super::sequence::Sequence;
use crate::case::Case;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const YEARS: usize = 120;
const FOUNDERS: f64 = 20.0;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.1, max: 0.8 }.named("growth"),
        Prior::LogUniform { min: 100.0, max: 1000.0 }.named("capacity"),
        Prior::LogUniform { min: 0.3, max: 2.5 }.named("theta"),
        Prior::LogUniform { min: 0.03, max: 0.3 }.named("sigma"),
    ];
    Sequence { parameters, outputs: &["population"], simulate, log_likelihood }.observe(rng)
}

fn next_median(theta: &[f64], population: f64) -> f64 {
    let [growth, capacity, exponent] = std::array::from_fn(|index| theta[index]);
    population * (growth * (1.0 - (population / capacity).powf(exponent))).exp()
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let next = |&last: &f64| Some(next_median(theta, last) * (theta[3] * prior::normal(rng)).exp());
    std::iter::successors(Some(FOUNDERS), next).skip(1).take(YEARS).collect()
}

fn log_likelihood(theta: &[f64], populations: &[f64]) -> f64 {
    let years = populations.iter().zip([&FOUNDERS].into_iter().chain(populations));
    years.map(|(&now, &last)| noise::lognormal(now, next_median(theta, last), theta[3])).sum()
}
