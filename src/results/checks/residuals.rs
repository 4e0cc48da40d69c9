//! Whether the residuals at the posterior look like the noise that was declared.
//!
//! If they do, their scores z are independent and standard normal. A fault here is the model's or the noise's, and more
//! simulations would not mend it.

use super::neighbours::Neighbours;
use super::{CheckResult, NormalScores};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::likelihood::Profile;
use crate::posterior::Posterior;
use crate::problem::noise::{Additive, AdditiveFamily};
use crate::problem::{Geometry, Noise, ValueList};

/// Values of x, over all trials, that are looked at for each draw.
const MOST_VALUES: usize = 20_000;
/// Standard errors past which a difference is real.
const SIGNIFICANT: f64 = 3.5;
/// Places are fewer than times as a rule, and a fit leaves less correlation among them than chance would. Only a positive
/// one counts.
const SIGNIFICANT_IN_SPACE: f64 = 2.0;
/// Real differences that are smaller than these do not matter.
const MOST_CORRELATION: f64 = 0.2;
const MOST_EXCESS_KURTOSIS: f64 = 1.2;
const MOST_SPREAD: f64 = 1.25;
/// Residuals this many times too large make the posterior useless.
pub const GROSS_SPREAD: f64 = 2.5;

/// One output's scores at each of several draws from the posterior: a row for each trial.
struct ResidualScores<'a> {
    name: &'a str,
    noise: &'a Noise,
    draws: Vec<Matrix>,
    /// Whether a few values have been found to pull the posterior.
    has_suspects: bool,
}

/// Checks each output that has noise and is modelled as it is. `thetas` are draws from the posterior.
pub fn test(posterior: &Posterior, thetas: &Matrix, has_suspects: bool) -> Result<Vec<CheckResult>> {
    let measurement = &posterior.joint.problem.measurement;
    let (likelihood, observation) = (&posterior.surrogate.likelihood, posterior.observation);
    let scores =
        measurement.adds_noise().then(|| NormalScores::new(&**likelihood, &posterior.joint, MOST_VALUES));
    let Some(scores) = scores.flatten() else { return Ok(Vec::new()) };
    let draws = scores.at(thetas)?;

    let mut results = Vec::new();
    for (observable, columns) in measurement.observables.iter().zip(observation.columns()) {
        let own = measurement.outputs.iter().enumerate().find(|(index, _)| observable.is_output(*index));
        let Some(noise) = own.and_then(|(_, output)| output.noise.as_ref()) else { continue };
        let columns: Vec<usize> = columns.collect();
        let scores = ResidualScores {
            name: &observable.name,
            noise,
            has_suspects,
            draws: draws.iter().map(|z| z.select_columns(&columns)).collect(),
        };
        if present(&scores.draws[0]).is_empty() {
            continue;
        }
        let coordinates = measurement.coordinates_of(observable);
        let geometry = Geometry::of(&[ValueList { coordinates: &coordinates, length: columns.len() }]);
        let is_mapped = coordinates.places.is_some() || geometry.line.is_none();
        results.extend(is_mapped.then(|| scores.by_place(&geometry)).flatten());
        results.extend(
            (!is_mapped || coordinates.timeline.is_known()).then(|| scores.by_time(&geometry)).flatten(),
        );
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

const OUTLIERS: &str = "add `outliers: {share: 0.05}`";

impl ResidualScores<'_> {
    fn median(&self, statistic: impl Fn(&Matrix) -> f64) -> f64 {
        stats::quantile(&stats::sorted(&self.draws.iter().map(statistic).collect::<Vec<_>>()), 0.5)
    }

    fn count(&self) -> f64 {
        present(&self.draws[0]).len() as f64
    }

    /// The correlation of neighbours, and the least that is real. `None` if they are too few to tell.
    fn correlation(&self, neighbours: &Neighbours, significant: f64) -> Option<[f64; 2]> {
        let pairs = Some(neighbours.worth(&self.draws[0])).filter(|pairs| *pairs > significant.powi(2))?;
        let found = self.median(|z| neighbours.covariance(z) / moment(z, 2).max(1e-12));
        Some([found, MOST_CORRELATION.max(significant / pairs.sqrt())])
    }

    fn correlated(&self, which: &str, found: f64, advice: &str) -> String {
        format!(
            "The residuals of `{}` are correlated: {which} by {found:.2} more than its noise allows. This is the posterior of the stated model, \
             but it counts each value as fresh evidence, so its width is not to be trusted. {advice}",
            self.name
        )
    }

    fn by_time(&self, geometry: &Geometry) -> Option<CheckResult> {
        let [found, limit] = self.correlation(&Neighbours::in_time(geometry), SIGNIFICANT)?;
        let advice = match self.noise.additive() {
            Some(Additive { family: AdditiveFamily::MultivariateNormal(_), .. }) => {
                "Its `covariance` lacks this correlation. If the model misses something slow, add a `discrepancy`."
            }
            Some(additive) if additive.discrepancy().is_some() => {
                "Make the `sd` and `range` of its `discrepancy` parameters, with wide priors; or try another `kernel`."
            }
            Some(Additive { ar1: None, .. }) => {
                "Add `ar1: rho` to its noise, with a prior for `rho` such as uniform from 0 to 0.99. If it is the model that errs, a \
                 `discrepancy` carries that into the predictions too."
            }
            Some(_) => {
                "Make its `ar1` a parameter, or widen that prior; if that is not enough, add a `discrepancy`."
            }
            None => {
                "The model misses something slow. For large counts, `box_cox` noise with `lambda: 0.5` takes `ar1` or a `discrepancy`."
            }
        };
        let measure = format!("correlation of neighbouring residuals of {}", self.name);
        Some(CheckResult::new(
            Code::ResidualsCorrelated,
            &measure,
            found.abs(),
            limit,
            self.correlated("neighbours", found, advice),
        ))
    }

    fn by_place(&self, geometry: &Geometry) -> Option<CheckResult> {
        let z = &self.draws[0];
        let present: Vec<usize> =
            (0..z.width()).filter(|value| z.rows().any(|row| !row[*value].is_nan())).collect();
        let neighbours = Neighbours::in_space(geometry, &present);
        let [found, limit] = self.correlation(&neighbours, SIGNIFICANT_IN_SPACE)?;
        let widest = (0..geometry.points.width())
            .map(|axis| stats::Interval::spanning(&geometry.points.column(axis)).width());
        let [least, most] = [0.5 * neighbours.typical_distance(geometry), widest.fold(0.0, f64::hypot)]
            .map(|end| stats::rounded(end, 2));
        let advice = match self.noise.additive().map(Additive::discrepancy) {
            Some(None) => format!(
                "Add `discrepancy: {{sd: tau, range: reach}}` to it, with log-uniform priors: for `tau` from below the noise to well above the \
                 misfit, and for `reach` from {least} to {most}. That reuses every run."
            ),
            Some(Some(_)) => format!("Make the `sd` and `range` of its `discrepancy` parameters, the `range` from {least} to {most}; or try another `kernel`."),
            None => "The model misses something smooth. For large counts, `box_cox` noise with `lambda: 0.5` takes a `discrepancy`.".to_owned(),
        };
        let measure = format!("correlation of the residuals of {} at neighbouring places", self.name);
        Some(CheckResult::new(
            Code::ResidualsCorrelated,
            &measure,
            found,
            limit,
            self.correlated("those of neighbouring places", found, &advice),
        ))
    }

    fn tails(&self) -> Option<CheckResult> {
        let count = Some(self.count()).filter(|count| *count >= 10.0)?;
        let (name, found) =
            (self.name, self.median(|z| moment(z, 4) / moment(z, 2).max(1e-12).powi(2) - 3.0));
        let advice = match self.noise {
            Noise::Additive(additive) => match additive.family {
                AdditiveFamily::Normal => {
                    "use `student_t` noise, or `lognormal` or `box_cox` if the errors grow with the values"
                }
                AdditiveFamily::StudentT { .. } => "lower its `df`, or make that a parameter",
                AdditiveFamily::LogNormal | AdditiveFamily::BoxCox { .. } => {
                    "try `box_cox` noise with `lambda` as a parameter"
                }
                AdditiveFamily::MultivariateNormal(_) => "check its `covariance`",
            },
            Noise::Poisson => "use `negative_binomial` noise",
            Noise::NegativeBinomial { .. } | Noise::Binomial { .. } => "check those values",
        };
        let advice = format!("If they are mistakes or rare events, {OUTLIERS}; otherwise {advice}.");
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
        let (name, mut found) = (self.name, self.median(|z| moment(z, 2).sqrt()));
        if let Some(Additive { family: AdditiveFamily::StudentT { .. }, .. }) = self.noise.additive() {
            // A few values that are far out do no harm under it.
            let typical = |z: &Matrix| {
                stats::band(present(z).iter().map(|z| z.abs())).map_or(f64::NAN, |band| band[2] / 0.6745)
            };
            found = found.min(self.median(typical));
        }
        let advice = match self.noise {
            _ if self.has_suspects => format!("A few values may be the cause, so first {OUTLIERS}."),
            Noise::Additive(additive) => format!(
                "Raise its `{}`, or make that a parameter with a prior that reaches higher; if it is the model that errs, add a `discrepancy`.",
                additive.scale_name()
            ),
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
