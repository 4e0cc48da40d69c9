//! Independent priors, as a workflow spells them and as maps from a standard normal.

use std::fmt;

use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Gamma, Normal};

use crate::Rng;

#[derive(Clone, Copy)]
pub enum Prior {
    Uniform { min: f64, max: f64 },
    LogUniform { min: f64, max: f64 },
    Normal { mean: f64, sd: f64 },
    PositiveNormal { mean: f64, sd: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Exponential { rate: f64 },
    HalfCauchy { scale: f64 },
    Gamma { shape: f64, rate: f64 },
}

impl Prior {
    pub fn named(self, name: impl Into<String>) -> Parameter {
        Parameter { name: name.into(), prior: self }
    }

    /// The value at the same quantile as `z` has in a standard normal.
    fn constrain(self, z: f64) -> f64 {
        let normal = Normal::standard();
        match self {
            Self::Uniform { min, max } => min + (max - min) * normal.cdf(z),
            Self::LogUniform { min, max } => min * (max / min).powf(normal.cdf(z)),
            Self::Normal { mean, sd } => mean + sd * z,
            Self::PositiveNormal { mean, sd } => {
                mean - sd * normal.inverse_cdf(normal.sf(z) * normal.cdf(mean / sd))
            }
            Self::LogNormal { mu, sigma } => (mu + sigma * z).exp(),
            Self::Exponential { rate } => -normal.sf(z).ln() / rate,
            Self::HalfCauchy { scale } => scale * (std::f64::consts::FRAC_PI_2 * normal.cdf(z)).tan(),
            Self::Gamma { shape, rate } => {
                Gamma::new(shape, rate).map_or(f64::NAN, |gamma| gamma.inverse_cdf(normal.cdf(z)))
            }
        }
    }
}

impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Uniform { min, max } => write!(f, "{{uniform: {{min: {min}, max: {max}}}}}"),
            Self::LogUniform { min, max } => write!(f, "{{loguniform: {{min: {min}, max: {max}}}}}"),
            Self::Normal { mean, sd } => write!(f, "{{normal: {{mean: {mean}, sd: {sd}}}}}"),
            Self::PositiveNormal { mean, sd } => write!(f, "{{normal: {{mean: {mean}, sd: {sd}, min: 0}}}}"),
            Self::LogNormal { mu, sigma } => write!(f, "{{lognormal: {{mu: {mu}, sigma: {sigma}}}}}"),
            Self::Exponential { rate } => write!(f, "{{exponential: {{rate: {rate}}}}}"),
            Self::HalfCauchy { scale } => {
                write!(f, "{{student_t: {{df: 1, loc: 0, scale: {scale}, min: 0}}}}")
            }
            Self::Gamma { shape, rate } => write!(f, "{{gamma: {{shape: {shape}, rate: {rate}}}}}"),
        }
    }
}

pub struct Parameter {
    pub name: String,
    pub prior: Prior,
}

/// θ from the unconstrained space, in which the prior is a standard normal.
pub fn constrain(parameters: &[Parameter], z: &[f64]) -> Vec<f64> {
    parameters.iter().zip(z).map(|(parameter, &z)| parameter.prior.constrain(z)).collect()
}

/// The log prior density in the unconstrained space, up to a constant.
pub fn log_density(z: &[f64]) -> f64 {
    -0.5 * z.iter().map(|z| z * z).sum::<f64>()
}

/// Up to a constant. `None` unless θ lies within priors that are all uniform or log-uniform.
pub fn log_box_density(parameters: &[Parameter], theta: &[f64]) -> Option<f64> {
    let term = |(parameter, value): (&Parameter, &f64)| match parameter.prior {
        Prior::Uniform { min, max } if (min..max).contains(value) => Some(0.0),
        Prior::LogUniform { min, max } if (min..max).contains(value) => Some(-value.ln()),
        _ => None,
    };
    parameters.iter().zip(theta).map(term).sum()
}

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn normals(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| normal(rng)).collect()
}

pub fn sample(parameters: &[Parameter], rng: &mut Rng) -> Vec<f64> {
    constrain(parameters, &normals(parameters.len(), rng))
}

/// A draw from the middle 80% of each prior, since users leave a margin around the values that they expect.
pub fn sample_interior(parameters: &[Parameter], rng: &mut Rng) -> Vec<f64> {
    let z: Vec<f64> =
        parameters.iter().map(|_| Normal::standard().inverse_cdf(rng.random_range(0.1..0.9))).collect();
    constrain(parameters, &z)
}
