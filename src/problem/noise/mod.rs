//! The measurement noise that the user declares: its draws, and its exact density.
//!
//! A *clean* value is the simulator's, before noise. Every noise is also a bijection between the noisy values and
//! independent standard normal scores z.

mod additive;
pub mod autoregression;
mod counts;
mod covariance;
mod data;
mod density;
mod dependent;
mod discrepancy;
mod propagation;
mod setting;
mod student;
mod support;
#[cfg(test)]
mod tests;
mod transform;

use std::borrow::Cow;

use rand::RngExt;
use rand_distr::StandardNormal;

pub use additive::{Additive, AdditiveAt, AdditiveFamily, ErrorLaw};
use counts::Counts;
pub use covariance::{Covariance, Factored};
pub use data::{Datum, OutputData, PreparedData, Side, WithOutliers};
pub use discrepancy::{Correlogram, Discrepancy, DiscrepancyAt, Smoothness};
use setting::NoiseSetting;
pub use transform::Transform;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::expression::{Expression, Inputs};
use crate::problem::outliers::OutlierLaw;

/// A solver's error, as a share of the largest value of its output, or of 1.
const ROUNDING: f64 = 1e-4;
/// A mean count this near zero is none, whatever the other values are.
const NO_COUNT: f64 = 1e-2;

/// Each setting has one value, or one for each value of the output.
#[derive(Clone, Debug)]
pub enum Noise {
    Additive(Additive),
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
#[allow(clippy::large_enum_variant, reason = "one is made for each θ, and never stored")]
pub enum NoiseAt<'a> {
    Additive(AdditiveAt<'a>),
    Counts(Counts),
}

impl Noise {
    /// The noise's name in a workflow.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Additive(additive) => additive.name(),
            Self::Poisson => "poisson",
            Self::NegativeBinomial { .. } => "negative_binomial",
            Self::Binomial { .. } => "binomial",
        }
    }

    pub fn settings(&self) -> Vec<&Expression> {
        match self {
            Self::Additive(additive) => additive.settings(),
            Self::NegativeBinomial { dispersion: only } | Self::Binomial { trials: only } => vec![only],
            Self::Poisson => Vec::new(),
        }
    }

    /// The scale on which it adds to the clean value, if that is the same for every θ.
    pub fn fixed_transform(&self) -> Option<Transform> {
        match self {
            Self::Additive(additive) => additive.fixed_transform(),
            Self::Poisson | Self::NegativeBinomial { .. } | Self::Binomial { .. } => None,
        }
    }

    pub fn additive(&self) -> Option<&Additive> {
        if let Self::Additive(additive) = self { Some(additive) } else { None }
    }

    pub fn discrepancy(&self) -> Option<&Discrepancy> {
        self.additive()?.discrepancy()
    }

    /// The error of the measurement alone.
    pub fn without_discrepancy(&self) -> Self {
        match self.additive().filter(|additive| additive.discrepancy().is_some()) {
            Some(additive) => Self::Additive(additive.clone().with_discrepancy(None)),
            None => self.clone(),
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
            Self::Poisson => NoiseAt::Counts(Counts::Poisson),
            Self::NegativeBinomial { dispersion } => NoiseAt::Counts(Counts::NegativeBinomial(
                NoiseSetting::of("dispersion", dispersion, inputs, length)?,
            )),
            Self::Binomial { trials } => {
                NoiseAt::Counts(Counts::binomial(NoiseSetting::of("`n`", trials, inputs, length)?)?)
            }
        })
    }

    /// Observed values, ready for many evaluations.
    pub fn prepare(&self, values: Vec<Datum>) -> PreparedData {
        let data = OutputData::new(values, self.fixed_transform());
        let factor = |additive: &Additive| {
            let values = &data.transformed.as_ref()?.values;
            let at = additive.at(Inputs::default(), values.len()).ok()?;
            let is_gaussian =
                matches!(at.law, ErrorLaw::Normal) && values.iter().all(|one| one.censored.is_none());
            (at.is_joint(None) && is_gaussian)
                .then(|| at.factored(values.len(), |value| !values[value].value.is_nan()))?
        };
        PreparedData {
            factored: self.additive().filter(|additive| additive.is_constant()).and_then(factor),
            data,
        }
    }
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
            Self::Additive(_) => return clean.into(),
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
            Self::Additive(additive @ AdditiveAt { law: ErrorLaw::Student { df }, rho: 0.0, .. }) => {
                additive.draw_student(clean, df, rng)
            }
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
        match self {
            Self::Additive(additive) => additive.log_density(&additive.transform.apply_all(clean), observed),
            Self::Counts(counts) => counts.log_probability(clean, &observed.data),
        }
    }

    /// As `log_density`, where each value may have a wider noise.
    pub fn with_outliers(&self, clean: &[f64], observed: &PreparedData, law: OutlierLaw) -> WithOutliers {
        let clean = &*self.rounded_to_edge(clean);
        match self {
            Self::Additive(additive) => additive.with_outliers(clean, observed, law),
            Self::Counts(counts) => counts.with_outliers(clean, &observed.data, law),
        }
    }

    /// The derivative of the log density by each clean value. `None` if there is no formula for it.
    pub fn gradients(
        &self,
        clean: &[f64],
        observed: &PreparedData,
        outliers: Option<OutlierLaw>,
    ) -> Option<Vec<f64>> {
        match self {
            Self::Additive(additive) => additive.gradients(clean, observed, outliers),
            Self::Counts(counts) => counts.gradients(clean, &observed.data).filter(|_| outliers.is_none()),
        }
    }

    /// z for each value, and NaN for one that is missing. A count or a censored value has the middle of its range.
    pub fn forward(&self, clean: &[f64], observed: &PreparedData) -> Vec<f64> {
        let clean = &*self.rounded_to_edge(clean);
        match self {
            Self::Additive(additive) => additive.forward(clean, observed),
            Self::Counts(counts) => counts.forward(clean, &observed.data),
        }
    }

    /// The values that `forward` maps to `z`; NaN where the noise is not defined.
    pub fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        let clean = &*self.rounded_to_edge(clean);
        match self {
            Self::Additive(additive) => additive.inverse(clean, z),
            Self::Counts(counts) => counts.inverse(clean, z),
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
            Self::Additive(additive) => additive.sd(index) / additive.transform.derivative(*value),
            Self::Counts(counts) => counts.sd_of_clean(index, *value),
        };
        clean.iter().enumerate().map(sd).collect()
    }

    /// Rows of errors in units of `sds`, with the noise's correlation taken out.
    pub fn decorrelate(&self, mut rows: Matrix) -> Matrix {
        if let Self::Additive(additive) = self {
            additive.decorrelate(&mut rows);
        }
        rows
    }
}
