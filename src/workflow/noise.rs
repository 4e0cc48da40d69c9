//! `noise` and `discrepancy`, the errors of the measurement and of the model in one output; and `outliers`.

use std::sync::Arc;

use super::entry::Entry;
use super::lists::{ListReader, Owner};
use super::parameters::Names;
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::expression::{Expression, Inputs, Scope};
use crate::problem::noise::{Additive, AdditiveFamily, Covariance, Discrepancy, Smoothness};
use crate::problem::{Coordinates, Noise, Outliers};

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

const KERNELS: [(&str, Smoothness); 3] = [
    ("exponential", Smoothness::Exponential),
    ("matern32", Smoothness::Matern32),
    ("gaussian", Smoothness::Gaussian),
];
const USUAL_SHARE: f64 = 0.05;
const USUAL_WIDENING: f64 = 10.0;

/// The values that a setting may have. One that depends on θ is checked at each simulation.
#[derive(Clone, Copy)]
enum Allowed {
    Positive,
    Whole,
    Correlation,
    OneNumber,
    Range,
    Share,
    Widening,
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
            Self::Range if !matches!(values, [range] if *range > 0.0) => {
                Err("this must be one number above 0, or `inf`")
            }
            Self::Share if !matches!(values, [share] if (0.0..1.0).contains(share)) => {
                Err("this must be one number from 0 up to 1, such as 0.05")
            }
            Self::Widening if !matches!(values, [scale] if *scale > 1.0 && scale.is_finite()) => {
                Err("this must be one number above 1")
            }
            _ => Ok(()),
        }
    }
}

/// Reads the settings of one output or prediction.
pub struct NoiseReader<'a> {
    pub scope: &'a Scope,
    pub names: &'a Names,
    pub files: &'a ListReader<'a>,
    pub name: &'a str,
    pub coordinates: &'a Arc<Coordinates>,
}

fn checked(typed: &Entry, expression: Expression, names: &Names, allowed: Allowed) -> Result<Expression> {
    names.refuse_population(&expression).map_err(|cause| typed.fail(cause))?;
    if expression.is_constant() {
        let values = expression.evaluate(Inputs::default()).map_err(|cause| typed.fail(cause))?;
        allowed.check(&values).map_err(|cause| typed.fail(cause))?;
    }
    Ok(expression)
}

impl NoiseReader<'_> {
    fn owner(&self) -> Owner<'_> {
        Owner { name: self.name, coordinates: self.coordinates }
    }

    fn setting(&self, settings: &Entry, key: &str, allowed: Allowed) -> Result<Expression> {
        let typed = settings.require(key)?;
        let expression = match typed.bound() {
            Ok(f64::INFINITY) => Expression::numbers(vec![f64::INFINITY]),
            _ if typed.value.is_object() => {
                Expression::numbers(self.files.column_for(&typed, key, self.owner())?)
            }
            _ => typed.expression(&self.files.scope_for(&typed, self.scope, self.owner())?)?,
        };
        checked(&typed, expression, self.names, allowed)
    }

    /// An output's `noise`, with its `discrepancy`.
    pub fn of_output(&self, output: &Entry) -> Result<Option<Noise>> {
        let noise = output.optional("noise", |entry| self.noise(entry))?;
        let Some(entry) = output.get("discrepancy") else { return Ok(noise) };
        match noise {
            Some(Noise::Additive(additive)) if is_student_series(&additive) => Err(entry.fail(
                "`student_t` noise with `ar1` takes none; drop `ar1`, since a discrepancy with `kernel: exponential` does its work",
            )),
            Some(Noise::Additive(additive)) => {
                Ok(Some(Noise::Additive(additive.with_discrepancy(Some(self.discrepancy(&entry)?)))))
            }
            Some(counts) => Err(entry.fail(format!(
                "it is added on the scale of the noise, and {} noise has none; for large counts, use `box_cox` with `lambda: 0.5`",
                counts.name()
            ))),
            None => Err(entry.fail("it is added on the scale of the `noise`, so the output needs one")),
        }
    }

    pub fn discrepancy(&self, entry: &Entry) -> Result<Discrepancy> {
        entry.allow(&["sd", "range", "kernel"])?;
        Ok(Discrepancy {
            sd: self.setting(entry, "sd", Allowed::Positive)?,
            range: self.setting(entry, "range", Allowed::Range)?,
            smoothness: entry
                .optional("kernel", |kernel| kernel.choice(&KERNELS))?
                .unwrap_or(Smoothness::Matern32),
        })
    }

    pub fn noise(&self, entry: &Entry) -> Result<Noise> {
        if entry.value == "poisson" {
            return Ok(Noise::Poisson);
        }
        let (family, settings) = entry.variant(&FAMILIES)?;
        let setting = |key: &str, allowed: Allowed| self.setting(&settings, key, allowed);
        let additive = |family: AdditiveFamily, scale: Expression| {
            let ar1 = settings.optional("ar1", |_| setting("ar1", Allowed::Correlation))?;
            Ok(Noise::Additive(Additive::new(family, scale, ar1, self.coordinates.clone())))
        };
        match family {
            "normal" => {
                settings.allow(&["sd", "ar1"])?;
                additive(AdditiveFamily::Normal, setting("sd", Allowed::Positive)?)
            }
            "lognormal" => {
                settings.allow(&["sigma", "ar1"])?;
                additive(AdditiveFamily::LogNormal, setting("sigma", Allowed::Positive)?)
            }
            "box_cox" => {
                settings.allow(&["lambda", "sd", "ar1"])?;
                let family = AdditiveFamily::BoxCox { lambda: setting("lambda", Allowed::OneNumber)? };
                additive(family, setting("sd", Allowed::Positive)?)
            }
            "student_t" => {
                settings.allow(&["df", "scale", "ar1"])?;
                let family = AdditiveFamily::StudentT { df: setting("df", Allowed::Positive)? };
                additive(family, setting("scale", Allowed::Positive)?)
            }
            "multivariate_normal" => {
                let typed = settings.allow(&["covariance"])?.require("covariance")?;
                let matrix = self.files.covariance(&typed, limits::PREDICTED, self.owner())?;
                let covariance = Covariance::new(matrix).map_err(|cause| typed.fail(cause))?;
                let sds = Expression::numbers(covariance.sds.clone());
                additive(AdditiveFamily::MultivariateNormal(Arc::new(covariance)), sds)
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
}

/// Its errors are no sum of a Gaussian part and an independent one.
fn is_student_series(noise: &Additive) -> bool {
    matches!(noise.family, AdditiveFamily::StudentT { .. }) && noise.ar1.is_some()
}

/// `noises` are those of the outputs.
pub fn outliers<'a>(
    entry: &Entry,
    names: &Names,
    noises: impl Iterator<Item = &'a Noise>,
) -> Result<Outliers> {
    entry.allow(&["share", "scale"])?;
    if noises.filter_map(Noise::additive).any(is_student_series) {
        return Err(
            entry.fail("`student_t` noise with `ar1` takes none; use `normal` noise with `ar1` beside them")
        );
    }
    let setting = |key: &str, allowed: Allowed, usual: f64| {
        let Some(typed) = entry.get(key) else { return Ok(Expression::numbers(vec![usual])) };
        let (expression, width) = (typed.expression(&names.scope)?, names.parameters.len());
        if (width..width + names.conditions.len()).any(|column| expression.uses_parameter(column)) {
            return Err(typed.fail("this may depend on the parameters, and not on a condition"));
        }
        let typical = expression.evaluate(Inputs { theta: names.prior.typical(), ..Inputs::default() });
        allowed.check(&typical.map_err(|cause| typed.fail(cause))?).map_err(|cause| typed.fail(cause))?;
        checked(&typed, expression, names, allowed)
    };
    Ok(Outliers {
        share: setting("share", Allowed::Share, USUAL_SHARE)?,
        scale: setting("scale", Allowed::Widening, USUAL_WIDENING)?,
    })
}
