//! The measurement noise that the user declares: its draws, and its exact density.
//!
//! A *clean* value is the simulator's, before noise. Every noise is also a bijection between the noisy values and
//! independent standard normal scores z.

mod additive;
mod autoregression;
mod correlated;
mod counts;
mod data;
mod student;
mod support;
#[cfg(test)]
mod tests;
mod transform;

use std::borrow::Cow;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

pub use additive::{Additive, AdditiveAt, AdditiveFamily, ErrorLaw};
pub use correlated::Covariance;
use counts::Counts;
pub use data::{Datum, OutputData, Side};
pub use transform::Transform;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::expression::{Expression, Inputs};

/// A solver's error, as a share of the largest value of its output, or of 1.
const ROUNDING: f64 = 1e-4;
/// A mean count this near zero is none, whatever the other values are.
const NO_COUNT: f64 = 1e-2;

/// Each setting has one value, or one for each value of the output.
#[derive(Clone, Debug)]
pub enum Noise {
    Additive(Additive),
    MultivariateNormal(Arc<Covariance>),
    Poisson,
    /// Variance = mean + dispersion × mean².
    NegativeBinomial {
        dispersion: Expression,
    },
    /// The clean value is the chance of each success.
    Binomial {
        trials: Expression,
    },
}

/// A noise with its settings worked out, for one θ.
pub enum NoiseAt<'a> {
    Additive(AdditiveAt),
    MultivariateNormal(&'a Covariance),
    Counts(Counts),
}

impl Noise {
    /// The noise's name in a workflow.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Additive(additive) => additive.name(),
            Self::MultivariateNormal(_) => "multivariate_normal",
            Self::Poisson => "poisson",
            Self::NegativeBinomial { .. } => "negative_binomial",
            Self::Binomial { .. } => "binomial",
        }
    }

    pub fn settings(&self) -> Vec<&Expression> {
        match self {
            Self::Additive(additive) => additive.settings(),
            Self::NegativeBinomial { dispersion: only } | Self::Binomial { trials: only } => vec![only],
            Self::MultivariateNormal(_) | Self::Poisson => Vec::new(),
        }
    }

    /// The scale on which it adds to the clean value, if that is the same for every θ.
    pub fn fixed_transform(&self) -> Option<Transform> {
        match self {
            Self::Additive(additive) => additive.fixed_transform(),
            Self::MultivariateNormal(_) => Some(Transform::Identity),
            Self::Poisson | Self::NegativeBinomial { .. } | Self::Binomial { .. } => None,
        }
    }

    pub fn gives_counts(&self) -> bool {
        matches!(self, Self::Poisson | Self::NegativeBinomial { .. } | Self::Binomial { .. })
    }

    /// Whether no clean value above zero could have given this one.
    pub fn rules_out(&self, Datum { value, censored }: Datum) -> bool {
        match self.fixed_transform() {
            _ if value.is_nan() || censored == Some(Side::Above) => false,
            _ if self.gives_counts() => value < 0.0 || value.fract() != 0.0,
            Some(transform) => !transform.apply(value).is_finite(),
            None => value < 0.0,
        }
    }

    /// The noise with its settings worked out, for an output of this length.
    pub fn at(&self, inputs: Inputs, length: usize) -> Result<NoiseAt<'_>, String> {
        Ok(match self {
            Self::Additive(additive) => NoiseAt::Additive(additive.at(inputs, length)?),
            Self::MultivariateNormal(covariance) if covariance.size() != length => {
                return Err(format!(
                    "its covariance has {} rows, and the output has {length} values",
                    covariance.size()
                ));
            }
            Self::MultivariateNormal(covariance) => NoiseAt::MultivariateNormal(covariance),
            Self::Poisson => NoiseAt::Counts(Counts::Poisson),
            Self::NegativeBinomial { dispersion } => NoiseAt::Counts(Counts::NegativeBinomial(
                data::NoiseSetting::of("dispersion", dispersion, inputs, length)?,
            )),
            Self::Binomial { trials } => {
                NoiseAt::Counts(Counts::binomial(data::NoiseSetting::of("`n`", trials, inputs, length)?)?)
            }
        })
    }

    /// Observed values, ready for many evaluations.
    pub fn prepare(&self, values: Vec<Datum>) -> PreparedData {
        let data = OutputData::new(values, self.fixed_transform());
        let factor = match self {
            Self::MultivariateNormal(covariance) => Some(covariance.of_observed(&data)),
            _ => None,
        };
        PreparedData { data, factor }
    }
}

/// One output's observed values, with whatever its noise can work out from them once.
pub struct PreparedData {
    pub data: OutputData,
    pub factor: Option<correlated::ObservedFactor>,
}

impl NoiseAt<'_> {
    /// The clean values, with those that a solver's rounding has left just outside the noise's range moved to its edge.
    fn rounded_to_edge<'b>(&self, clean: &'b [f64]) -> Cow<'b, [f64]> {
        let (high, least_slack) = match self {
            Self::Counts(Counts::Binomial(_)) => (1.0, ROUNDING),
            Self::Counts(_) => (f64::INFINITY, NO_COUNT),
            Self::Additive(additive) if additive.transform != Transform::Identity => {
                (f64::INFINITY, ROUNDING)
            }
            Self::Additive(_) | Self::MultivariateNormal(_) => return clean.into(),
        };
        if clean.iter().all(|value| (0.0..=high).contains(value)) {
            return clean.into();
        }
        let slack = least_slack.max(ROUNDING * stats::range(clean).1.min(high));
        let moved = |value: &f64| {
            if (-slack..=high + slack).contains(value) { value.clamp(0.0, high) } else { *value }
        };
        clean.iter().map(moved).collect()
    }

    pub fn draw(&self, clean: &[f64], rng: &mut Rng) -> Result<Vec<f64>, String> {
        let clean = &*self.rounded_to_edge(clean);
        let noisy = match self {
            Self::Counts(counts) => counts.draw(clean, rng),
            Self::Additive(AdditiveAt { law: ErrorLaw::Student { df }, scale, rho: 0.0, .. }) => (0..clean
                .len())
                .map(|index| clean[index] + scale[index] * student::draw(df[index], rng))
                .collect(),
            _ => self.inverse(clean, &clean.iter().map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>()),
        };
        match noisy.iter().position(|value| value.is_nan()) {
            Some(index) if matches!(self, Self::Counts(Counts::Binomial(_))) => {
                Err(format!("binomial noise needs a chance from 0 to 1, and the value is {}", clean[index]))
            }
            Some(index) => Err(format!("it is not defined around the value {}", clean[index])),
            None => Ok(noisy),
        }
    }

    /// The log density of the values that are there, or the log probability of a count or a censored value.
    pub fn log_density(&self, clean: &[f64], observed: &PreparedData) -> f64 {
        let clean = &*self.rounded_to_edge(clean);
        match (self, &observed.factor) {
            (Self::Additive(additive), _) => {
                additive.log_density(&additive.transform.apply_all(clean), &observed.data)
            }
            (Self::Counts(counts), _) => counts.log_probability(clean, &observed.data),
            (Self::MultivariateNormal(_), factor) => {
                factor.as_ref().map_or(f64::NAN, |factor| factor.log_density(clean, &observed.data))
            }
        }
    }

    /// The derivative of that by each clean value. `None` unless the values are independent, and none is censored.
    pub fn gradients(&self, clean: &[f64], observed: &PreparedData) -> Option<Vec<f64>> {
        match self {
            Self::Additive(additive) => additive.gradients(clean, &observed.data),
            Self::Counts(counts) => counts.gradients(clean, &observed.data),
            Self::MultivariateNormal(_) => None,
        }
    }

    /// z for each value, and NaN for one that is missing. A count or a censored value has the middle of its range.
    pub fn forward(&self, clean: &[f64], observed: &PreparedData) -> Vec<f64> {
        let clean = &*self.rounded_to_edge(clean);
        match (self, &observed.factor) {
            (Self::Additive(additive), _) => additive.forward(clean, &observed.data),
            (Self::Counts(counts), _) => counts.forward(clean, &observed.data),
            (Self::MultivariateNormal(_), factor) => {
                factor.as_ref().map_or(Vec::new(), |factor| factor.forward(clean, &observed.data))
            }
        }
    }

    /// The values that `forward` maps to `z`; NaN where the noise is not defined.
    pub fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        let clean = &*self.rounded_to_edge(clean);
        match self {
            Self::Additive(additive) => additive.inverse(clean, z),
            Self::Counts(counts) => counts.inverse(clean, z),
            Self::MultivariateNormal(covariance) => covariance.inverse(clean, z),
        }
    }

    /// The clean value around which this is the typical one.
    pub fn clean_for(&self, position: usize, value: f64) -> f64 {
        match self {
            Self::Counts(Counts::Binomial(trials)) => value / trials[position],
            _ => value,
        }
    }

    /// The noise's sd about each clean value, to first order.
    pub fn sds(&self, clean: &[f64]) -> Vec<f64> {
        let sd = |(index, value): (usize, &f64)| match self {
            Self::Additive(additive) => additive.scale[index] / additive.transform.derivative(*value),
            Self::Counts(counts) => counts.sd_of_clean(index, *value),
            Self::MultivariateNormal(covariance) => covariance.sd(index),
        };
        clean.iter().enumerate().map(sd).collect()
    }

    /// Rows of errors in units of `sds`, with the noise's correlation taken out.
    pub fn decorrelate(&self, mut rows: Matrix) -> Matrix {
        match self {
            Self::Additive(additive) => {
                rows.rows_mut().for_each(|row| autoregression::to_innovations(row, additive.rho))
            }
            Self::MultivariateNormal(covariance) => return covariance.decorrelate(rows),
            Self::Counts(_) => {}
        }
        rows
    }
}
