//! Noise that adds to a transform of the clean value: normal, lognormal, Box-Cox and Student's.
//!
//! With `ar1` the errors' normal scores are an AR(1) series. So each error keeps its marginal distribution.

use std::borrow::Cow;

use super::data::{Datum, NoiseSetting, OutputData, TransformedData};
use super::transform::Transform;
use super::{autoregression, student};
use crate::base::math::stats;
use crate::problem::expression::{Expression, Inputs};

#[derive(Clone, Debug)]
pub struct Additive {
    pub family: AdditiveFamily,
    pub scale: Expression,
    pub ar1: Option<Expression>,
}

#[derive(Clone, Debug)]
pub enum AdditiveFamily {
    Normal,
    LogNormal,
    BoxCox { lambda: Expression },
    StudentT { df: Expression },
}

pub struct AdditiveAt {
    pub transform: Transform,
    pub scale: NoiseSetting,
    pub law: ErrorLaw,
    pub rho: f64,
}

/// The distribution of an error, in units of its scale.
pub enum ErrorLaw {
    Normal,
    Student { df: NoiseSetting },
}

fn one_number(name: &str, expression: &Expression, inputs: Inputs) -> Result<f64, String> {
    match expression.evaluate(inputs)?[..] {
        [only] => Ok(only),
        ref values => Err(format!("its `{name}` must be one number, and has {} values", values.len())),
    }
}

impl Additive {
    pub fn name(&self) -> &'static str {
        match self.family {
            AdditiveFamily::Normal => "normal",
            AdditiveFamily::LogNormal => "lognormal",
            AdditiveFamily::BoxCox { .. } => "box_cox",
            AdditiveFamily::StudentT { .. } => "student_t",
        }
    }

    /// The key of its scale in a workflow.
    pub fn scale_name(&self) -> &'static str {
        match self.family {
            AdditiveFamily::Normal | AdditiveFamily::BoxCox { .. } => "sd",
            AdditiveFamily::LogNormal => "sigma",
            AdditiveFamily::StudentT { .. } => "scale",
        }
    }

    pub(super) fn settings(&self) -> Vec<&Expression> {
        let shape = match &self.family {
            AdditiveFamily::BoxCox { lambda: shape } | AdditiveFamily::StudentT { df: shape } => Some(shape),
            AdditiveFamily::Normal | AdditiveFamily::LogNormal => None,
        };
        [&self.scale].into_iter().chain(shape).chain(&self.ar1).collect()
    }

    fn transform(&self, inputs: Inputs) -> Result<Transform, String> {
        Ok(match &self.family {
            AdditiveFamily::Normal | AdditiveFamily::StudentT { .. } => Transform::Identity,
            AdditiveFamily::LogNormal => Transform::Log,
            AdditiveFamily::BoxCox { lambda } => Transform::box_cox(one_number("lambda", lambda, inputs)?),
        })
    }

    pub(super) fn fixed_transform(&self) -> Option<Transform> {
        match &self.family {
            AdditiveFamily::BoxCox { lambda } if !lambda.is_constant() => None,
            _ => self.transform(Inputs::default()).ok(),
        }
    }

    pub(super) fn at(&self, inputs: Inputs, length: usize) -> Result<AdditiveAt, String> {
        let rho = self.ar1.as_ref().map_or(Ok(0.0), |rho| one_number("ar1", rho, inputs))?;
        if rho.is_nan() || rho.abs() >= 1.0 {
            return Err(format!("its `ar1` is {rho}, and must lie between -1 and 1"));
        }
        let law = match &self.family {
            AdditiveFamily::StudentT { df } => {
                ErrorLaw::Student { df: NoiseSetting::of("`df`", df, inputs, length)? }
            }
            AdditiveFamily::Normal | AdditiveFamily::LogNormal | AdditiveFamily::BoxCox { .. } => {
                ErrorLaw::Normal
            }
        };
        Ok(AdditiveAt {
            transform: self.transform(inputs)?,
            scale: NoiseSetting::of("scale", &self.scale, inputs, length)?,
            law,
            rho,
        })
    }
}

impl AdditiveAt {
    fn transformed<'a>(&self, data: &'a OutputData) -> Cow<'a, TransformedData> {
        data.transformed
            .as_ref()
            .map_or_else(|| Cow::Owned(TransformedData::new(&data.values, self.transform)), Cow::Borrowed)
    }

    /// Each error in units of its scale.
    fn errors(&self, locations: &[f64], observed: &TransformedData) -> Vec<Datum> {
        let error = |(index, (datum, location)): (usize, (&Datum, &f64))| {
            // An error that cannot be worked out is no gap.
            let error = (datum.value - location) / self.scale[index];
            Datum {
                value: if error.is_nan() && !datum.value.is_nan() { f64::INFINITY } else { error },
                ..*datum
            }
        };
        observed.values.iter().zip(locations).enumerate().map(error).collect()
    }

    fn to_normal(&self, errors: &mut [Datum]) {
        match &self.law {
            ErrorLaw::Normal => {}
            ErrorLaw::Student { df } => {
                errors
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, error)| error.value = student::to_normal(df[index], error.value));
            }
        }
    }

    /// `locations` are the clean values under the transform.
    pub fn log_density(&self, locations: &[f64], data: &OutputData) -> f64 {
        let observed = self.transformed(data);
        let mut errors = self.errors(locations, &observed);
        let is_exact = |index: &usize| {
            observed.values[*index].censored.is_none() && !observed.values[*index].value.is_nan()
        };
        let exact = || (0..observed.values.len()).filter(is_exact);
        let mut total = observed.log_derivative - sum_over(&self.scale, exact(), f64::ln);
        let is_plain = |error: &Datum| error.censored.is_none() && !error.value.is_infinite();
        match &self.law {
            ErrorLaw::Normal => {}
            ErrorLaw::Student { df } if df.0.len() == 1 && errors.iter().all(is_plain) => {
                if self.rho == 0.0 {
                    return total + student::log_density_of_all(df[0], &errors);
                }
                total += student::to_normal_scores(df[0], &mut errors);
            }
            ErrorLaw::Student { df } => {
                total += sum_over(df, exact(), student::log_height);
                total += exact().map(|index| student::log_fall(df[index], errors[index].value)).sum::<f64>();
                if self.rho == 0.0 {
                    exact().for_each(|index| errors[index].value = f64::NAN);
                }
                // What is left to add is the copula, and the chance of the censored values.
                self.to_normal(&mut errors);
                let scores = exact().map(|index| errors[index].value).filter(|score| !score.is_nan());
                total -= scores.map(stats::normal_log_density).sum::<f64>();
            }
        }
        autoregression::filter(&errors, self.rho, |term| total += term.log_density);
        total
    }

    pub(super) fn gradients(&self, clean: &[f64], data: &OutputData) -> Option<Vec<f64>> {
        let errors = self.errors(&self.transform.apply_all(clean), &self.transformed(data));
        let derivative = |(index, &Datum { value, censored }): (usize, &Datum)| {
            let pull = match &self.law {
                ErrorLaw::Normal => value,
                ErrorLaw::Student { df } => (df[index] + 1.0) * value / (df[index] + value * value),
            };
            let derivative = if value.is_nan() {
                0.0
            } else {
                pull * self.transform.derivative(clean[index]) / self.scale[index]
            };
            (self.rho == 0.0 && censored.is_none()).then_some(derivative)
        };
        errors.iter().enumerate().map(derivative).collect()
    }

    pub(super) fn forward(&self, clean: &[f64], data: &OutputData) -> Vec<f64> {
        let mut errors = self.errors(&self.transform.apply_all(clean), &self.transformed(data));
        self.to_normal(&mut errors);
        let mut z = vec![f64::NAN; clean.len()];
        autoregression::filter(&errors, self.rho, |term| z[term.position] = term.score);
        z
    }

    pub(super) fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        let mut scores = z.to_vec();
        autoregression::from_innovations(&mut scores, self.rho);
        let noisy = |(index, (&value, score)): (usize, (&f64, f64))| {
            let error = self.scale[index]
                * match &self.law {
                    ErrorLaw::Normal => score,
                    ErrorLaw::Student { df } => student::from_normal(df[index], score),
                };
            match self.transform {
                Transform::Log if value >= 0.0 => value * error.exp(),
                // A negative λ has no value for an image past -1 / λ, as a positive one has none below it.
                transform @ Transform::BoxCox(_) => match transform.invert(transform.apply(value) + error) {
                    f64::INFINITY => 0.0,
                    noisy => noisy,
                },
                transform => transform.invert(transform.apply(value) + error),
            }
        };
        clean.iter().zip(scores).enumerate().map(noisy).collect()
    }
}

/// The sum of a function of a setting over these positions.
fn sum_over(setting: &NoiseSetting, positions: impl Iterator<Item = usize>, function: fn(f64) -> f64) -> f64 {
    match setting.0[..] {
        [shared] => positions.count() as f64 * function(shared),
        _ => positions.map(|position| function(setting[position])).sum(),
    }
}
