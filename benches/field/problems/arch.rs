//! A first-order autoregression from zero, with ARCH(2) errors (Engle 1982).

use super::sequence::Sequence;
use crate::case::Case;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const LENGTH: usize = 1000;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: -0.9, max: 0.9 }.named("phi"),
        Prior::LogUniform { min: 0.1, max: 2.0 }.named("omega"),
        Prior::Uniform { min: 0.0, max: 0.6 }.named("alpha1"),
        Prior::Uniform { min: 0.0, max: 0.4 }.named("alpha2"),
    ];
    Sequence { parameters, outputs: &["returns"], simulate, log_likelihood }.observe(rng)
}

#[derive(Default)]
struct Past {
    value: f64,
    /// The latest first.
    errors: [f64; 2],
}

impl Past {
    fn mean(&self, theta: &[f64]) -> f64 {
        theta[0] * self.value
    }

    fn sd(&self, theta: &[f64]) -> f64 {
        (theta[1] + theta[2] * self.errors[0].powi(2) + theta[3] * self.errors[1].powi(2)).sqrt()
    }

    fn push(&mut self, theta: &[f64], value: f64) {
        *self = Self { value, errors: [value - self.mean(theta), self.errors[0]] };
    }
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let mut past = Past::default();
    let next = |_| {
        past.push(theta, past.mean(theta) + past.sd(theta) * prior::normal(rng));
        past.value
    };
    (0..LENGTH).map(next).collect()
}

fn log_likelihood(theta: &[f64], values: &[f64]) -> f64 {
    let mut past = Past::default();
    let term = |&value: &f64| {
        let density = noise::normal(value, past.mean(theta), past.sd(theta));
        past.push(theta, value);
        density
    };
    values.iter().map(term).sum()
}
