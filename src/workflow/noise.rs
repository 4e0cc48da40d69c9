//! `noise`: the error of the measurement of one output.

use std::sync::Arc;

use super::entry::Entry;
use super::lists::{ListReader, Owner};
use super::parameters::Names;
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::Noise;
use crate::problem::expression::{Expression, Inputs, Scope};
use crate::problem::noise::{Additive, AdditiveFamily, Covariance};

const FAMILIES: [&str; 8] = [
    "normal",
    "lognormal",
    "box_cox",
    "student_t",
    "multivariate_normal",
    "poisson",
    "negative_binomial",
    "binomial",
];

/// The values that a setting may have. One that depends on θ is checked at each simulation.
#[derive(Clone, Copy)]
enum Allowed {
    Positive,
    Whole,
    Correlation,
    OneNumber,
}

impl Allowed {
    fn check(self, values: &[f64]) -> Result<(), &'static str> {
        // A list from a file has gaps where the data do.
        let mut present = values.iter().filter(|value| !value.is_nan() || values.len() == 1);
        match self {
            Self::Positive if !present.all(|value| *value > 0.0 && value.is_finite()) => {
                Err("this must be above 0")
            }
            Self::Whole if !present.all(|value| *value >= 0.0 && value.fract() == 0.0) => {
                Err("this must be a whole number, and not negative")
            }
            Self::Correlation if !matches!(values, [rho] if rho.abs() < 1.0) => {
                Err("this must be one number between -1 and 1")
            }
            Self::OneNumber if !matches!(values, [only] if only.is_finite()) => {
                Err("this must be one number")
            }
            _ => Ok(()),
        }
    }
}

pub fn noise(entry: &Entry, scope: &Scope, names: &Names, files: &ListReader, owner: Owner) -> Result<Noise> {
    if entry.value == "poisson" {
        return Ok(Noise::Poisson);
    }
    let (family, settings) = entry.variant(&FAMILIES)?;
    let setting = |key: &str, allowed: Allowed| {
        let typed = settings.require(key)?;
        let expression = if typed.value.is_object() {
            Expression::numbers(files.column_for(&typed, key, owner)?)
        } else {
            typed.expression(&files.scope_for(&typed, scope, owner)?)?
        };
        names.refuse_population(&expression).map_err(|cause| typed.fail(cause))?;
        if expression.is_constant() {
            let values = expression.evaluate(Inputs::default()).map_err(|cause| typed.fail(cause))?;
            allowed.check(&values).map_err(|cause| typed.fail(cause))?;
        }
        Ok(expression)
    };
    let additive = |family: AdditiveFamily, scale: &str| {
        let ar1 = settings.optional("ar1", |_| setting("ar1", Allowed::Correlation))?;
        Ok(Noise::Additive(Additive { family, scale: setting(scale, Allowed::Positive)?, ar1 }))
    };
    match family {
        "normal" => {
            settings.allow(&["sd", "ar1"])?;
            additive(AdditiveFamily::Normal, "sd")
        }
        "lognormal" => {
            settings.allow(&["sigma", "ar1"])?;
            additive(AdditiveFamily::LogNormal, "sigma")
        }
        "box_cox" => {
            settings.allow(&["lambda", "sd", "ar1"])?;
            additive(AdditiveFamily::BoxCox { lambda: setting("lambda", Allowed::OneNumber)? }, "sd")
        }
        "student_t" => {
            settings.allow(&["df", "scale", "ar1"])?;
            additive(AdditiveFamily::StudentT { df: setting("df", Allowed::Positive)? }, "scale")
        }
        "multivariate_normal" => {
            covariance(&settings.allow(&["covariance"])?.require("covariance")?, files, owner)
        }
        "negative_binomial" => {
            settings.allow(&["dispersion"])?;
            Ok(Noise::NegativeBinomial { dispersion: setting("dispersion", Allowed::Positive)? })
        }
        "binomial" => {
            settings.allow(&["n"])?;
            Ok(Noise::Binomial { trials: setting("n", Allowed::Whole)? })
        }
        "poisson" if settings.value.is_null() || settings.all_entries()?.is_empty() => Ok(Noise::Poisson),
        "poisson" => Err(settings.fail("Poisson noise has no settings; write `noise: poisson`")),
        other => unreachable!("`{other}` is in FAMILIES, and has no reader"),
    }
}

fn covariance(entry: &Entry, files: &ListReader, owner: Owner) -> Result<Noise> {
    let covariance = Covariance::new(files.covariance(entry, limits::OUTPUTS, owner)?);
    Ok(Noise::MultivariateNormal(Arc::new(covariance.map_err(|cause| entry.fail(cause))?)))
}
