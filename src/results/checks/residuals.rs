//! Whether the residuals at the posterior look like the noise that was declared.
//!
//! If they do, their scores z are independent and standard normal. A fault here is the model's or the noise's, and more
//! simulations would not mend it.

use super::{CheckResult, NormalScores};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::likelihood::Profile;
use crate::posterior::Posterior;
use crate::problem::noise::AdditiveFamily;
use crate::problem::{Measurement, Noise};

/// Values of x, over all trials, that are looked at for each draw.
const MOST_VALUES: usize = 20_000;
/// Standard errors past which a difference is real.
const SIGNIFICANT: f64 = 3.5;
/// Real differences that are smaller than these do not matter.
const MOST_CORRELATION: f64 = 0.2;
const MOST_EXCESS_KURTOSIS: f64 = 1.2;
const MOST_SPREAD: f64 = 1.25;
/// Residuals this many times too large make the posterior useless.
const GROSS_SPREAD: f64 = 2.5;

/// One output's scores at each of several draws from the posterior: a row for each trial.
struct ResidualScores<'a> {
    name: &'a str,
    noise: &'a Noise,
    draws: Vec<Matrix>,
}

/// Checks each output that has noise and is modelled as it is. `thetas` are draws from the posterior.
pub fn test(posterior: &Posterior, measurement: &Measurement, thetas: &Matrix) -> Result<Vec<CheckResult>> {
    let (likelihood, observation) = (&posterior.surrogate.likelihood, posterior.observation);
    let scores =
        measurement.adds_noise().then(|| NormalScores::new(&**likelihood, &posterior.joint, MOST_VALUES));
    let Some(scores) = scores.flatten() else { return Ok(Vec::new()) };
    let draws = scores.at(thetas)?;

    let mut results = Vec::new();
    for (observable, columns) in measurement.observables.iter().zip(observation.columns()) {
        let own =
            measurement.outputs.iter().enumerate().find(|(index, _)| observable.expression.is_output(*index));
        let Some(noise) = own.and_then(|(_, output)| output.noise.as_ref()) else { continue };
        let columns: Vec<usize> = columns.collect();
        let scores = ResidualScores {
            name: &observable.name,
            noise,
            draws: draws.iter().map(|z| z.select_columns(&columns)).collect(),
        };
        if present(&scores.draws[0]).is_empty() {
            continue;
        }
        results.extend(scores.correlation());
        results.extend(scores.tails());
        results.push(scores.spread(likelihood.profile()));
    }
    Ok(results)
}

fn present(z: &Matrix) -> Vec<f64> {
    z.values().iter().copied().filter(|score| !score.is_nan()).collect()
}

fn moment(z: &Matrix, power: i32) -> f64 {
    stats::mean(&present(z).iter().map(|score| score.powi(power)).collect::<Vec<_>>())
}

fn neighbour_products(z: &Matrix) -> Vec<f64> {
    z.rows()
        .flat_map(|row| row.windows(2))
        .map(|pair| pair[0] * pair[1])
        .filter(|product| !product.is_nan())
        .collect()
}

impl ResidualScores<'_> {
    fn median(&self, statistic: impl Fn(&Matrix) -> f64) -> f64 {
        stats::quantile(&stats::sorted(&self.draws.iter().map(statistic).collect::<Vec<_>>()), 0.5)
    }

    fn count(&self) -> f64 {
        present(&self.draws[0]).len() as f64
    }

    fn correlation(&self) -> Option<CheckResult> {
        let pairs = Some(neighbour_products(&self.draws[0]).len() as f64)
            .filter(|pairs| *pairs > SIGNIFICANT.powi(2))?;
        let (name, found) =
            (self.name, self.median(|z| stats::mean(&neighbour_products(z)) / moment(z, 2).max(1e-12)));
        let advice = match self.noise {
            Noise::Additive(additive) if additive.ar1.is_none() => {
                "Add `ar1: rho` to its noise, with a prior for `rho` such as uniform from 0 to 0.99."
            }
            Noise::Additive(_) => {
                "Make its `ar1` a parameter, or widen that prior; if that is not enough, the model misses something slow."
            }
            Noise::MultivariateNormal(_) => {
                "Its `covariance` lacks this correlation, or the model misses something slow."
            }
            _ => {
                "The model misses something slow. For large counts, `box_cox` noise with `lambda: 0.5` takes `ar1`."
            }
        };
        let message = format!(
            "The residuals of `{name}` are correlated: neighbours by {found:.2} more than its noise allows. This is the posterior of the stated model, \
             but it counts each value as fresh evidence, so its width is not to be trusted. {advice}"
        );
        let limit = MOST_CORRELATION.max(SIGNIFICANT / pairs.sqrt());
        Some(CheckResult::new(
            Code::ResidualsCorrelated,
            &format!("correlation of neighbouring residuals of {name}"),
            found.abs(),
            limit,
            message,
        ))
    }

    fn tails(&self) -> Option<CheckResult> {
        let count = Some(self.count()).filter(|count| *count >= 10.0)?;
        let (name, found) =
            (self.name, self.median(|z| moment(z, 4) / moment(z, 2).max(1e-12).powi(2) - 3.0));
        let advice = match self.noise {
            Noise::Additive(additive) => match additive.family {
                AdditiveFamily::Normal => {
                    "Use `student_t` noise, or `lognormal` or `box_cox` if the errors grow with the values."
                }
                AdditiveFamily::StudentT { .. } => "Lower its `df`, or make that a parameter.",
                AdditiveFamily::LogNormal | AdditiveFamily::BoxCox { .. } => {
                    "Try `box_cox` noise with `lambda` as a parameter, or `student_t` noise."
                }
            },
            Noise::Poisson => "Use `negative_binomial` noise.",
            _ => "Look for outliers in the data; for large values, `student_t` noise allows them.",
        };
        let message = format!(
            "The residuals of `{name}` are heavy-tailed: their excess kurtosis is {found:.1}, where its noise gives 0. A few values pull the posterior \
             more than they should. {advice}"
        );
        // The kurtosis of a sample is skewed, so it is allowed more standard errors.
        let limit = MOST_EXCESS_KURTOSIS.max(1.4 * SIGNIFICANT * (24.0 / count).sqrt());
        Some(CheckResult::new(
            Code::ResidualsHeavyTailed,
            &format!("excess kurtosis of the residuals of {name}"),
            found,
            limit,
            message,
        ))
    }

    fn spread(&self, profile: Profile) -> CheckResult {
        let (name, found) = (self.name, self.median(|z| moment(z, 2).sqrt()));
        let advice = match self.noise {
            Noise::Additive(additive) => format!(
                "Raise its `{}`, or make that a parameter with a prior that reaches higher.",
                additive.scale_name()
            ),
            Noise::MultivariateNormal(_) => "Raise its `covariance`.".to_owned(),
            Noise::Poisson => "Use `negative_binomial` noise, with `dispersion` as a parameter.".to_owned(),
            Noise::NegativeBinomial { .. } => {
                "Raise its `dispersion`, or make that a parameter with a prior that reaches higher."
                    .to_owned()
            }
            Noise::Binomial { .. } => "Check its `n`; the trials may not be independent.".to_owned(),
        };
        let message = format!(
            "The residuals of `{name}` are too large: {} times what its noise allows, so the posterior is too narrow or in the wrong place. Check the \
             observation's units and the priors' ranges. {advice}",
            stats::rounded(found, 2)
        );
        let limit = MOST_SPREAD.max(1.0 + 1.1 * SIGNIFICANT / (2.0 * self.count()).sqrt());
        // A flow has its own test of whether the data can be matched at all.
        let code = if found > GROSS_SPREAD && profile.has_exact_noise {
            Code::Misspecified
        } else {
            Code::ResidualsLarge
        };
        CheckResult::new(
            code,
            &format!("size of the residuals of {name}, in units of its noise"),
            found,
            limit,
            message,
        )
    }
}
