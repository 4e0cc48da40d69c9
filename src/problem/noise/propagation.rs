//! The density of correlated Gaussian errors, to each of which an independent one of another law is added.
//!
//! Censored values, Student's errors and outliers are each stood for by a normal variable, which expectation propagation
//! (Minka 2001) matches to them in turn. It is exact where there is at most one, or they are far apart.

use super::covariance::{ErrorCovariance, Factored};
use super::data::Datum;
use crate::base::math::stats;

const MOST_SWEEPS: usize = 12;
/// The first sweeps take whole steps, and the later ones half, which ends any swing between two readings.
const UNDAMPED_SWEEPS: usize = 3;
/// In nats.
const TOLERANCE: f64 = 1e-3;
/// A value that tells nothing, or less, still gets this share of the precision that the others give it.
const LEAST_PRECISION: f64 = 1e-3;

/// One centred normal distribution of a mixture.
#[derive(Clone, Copy)]
pub struct NormalPart {
    pub log_weight: f64,
    /// In units of the value's squared scale.
    pub variance: f64,
    pub is_outlier: bool,
}

/// The law of one value's own error.
#[derive(Clone, Copy)]
pub struct OwnError<'a> {
    pub scale: f64,
    pub parts: &'a [NormalPart],
    /// Its variance to begin with, in the units of the errors.
    pub variance: f64,
}

/// Normal errors that stand for the true ones.
pub struct Matched {
    pub errors: Vec<f64>,
    /// Of the independent part of each. NaN in a gap.
    pub variances: Vec<f64>,
    pub factored: Factored,
    pub log_density: f64,
    /// That each value is an outlier.
    pub chances: Vec<f64>,
}

/// A value's density given the others, with the first two derivatives of its logarithm by what those expect.
struct Tilted {
    log_density: f64,
    slope: f64,
    /// Less the second derivative.
    precision: f64,
    chance: f64,
}

impl OwnError<'_> {
    /// `miss` is the error less what the others expect, and `unknown` the variance of that.
    fn tilted(&self, miss: Datum, unknown: f64) -> Tilted {
        let (mut top, mut sums) = (f64::MIN, [0.0; 4]);
        for part in self.parts {
            let sd = (unknown + part.variance * self.scale * self.scale).sqrt();
            let z = miss.value / sd;
            let (log, slope, bend) = match miss.censored.map(|side| side.sign()) {
                None => (stats::normal_log_density(z) - sd.ln(), z, z * z - 1.0),
                Some(sign) => {
                    let log = stats::normal_log_cdf(sign * z);
                    let hazard = (stats::normal_log_density(z) - log).exp();
                    (log, -sign * hazard, -sign * z * hazard)
                }
            };
            let log = log + part.log_weight;
            if log > top {
                sums = sums.map(|sum| sum * (top - log).exp());
                top = log;
            }
            let terms = [1.0, slope / sd, bend / (sd * sd), f64::from(part.is_outlier)];
            stats::add_scaled(&mut sums, (log - top).exp(), &terms);
        }
        let [_, slope, bend, chance] = sums.map(|sum| sum / sums[0]);
        Tilted { log_density: top + sums[0].ln(), slope, precision: slope * slope - bend, chance }
    }
}

/// `None` if an error is infinite, or the covariance singular.
pub fn propagate<'a>(
    covariance: ErrorCovariance,
    data: &[Datum],
    own: impl Fn(usize) -> OwnError<'a>,
) -> Option<Matched> {
    data.iter().all(|datum| !datum.value.is_infinite()).then_some(())?;
    let is_odd = |value: &usize| {
        !data[*value].value.is_nan() && (data[*value].censored.is_some() || own(*value).parts.len() > 1)
    };
    let odd: Vec<usize> = (0..data.len()).filter(is_odd).collect();
    let first_variance = |(value, datum): (usize, &Datum)| match datum.censored {
        _ if datum.value.is_nan() => f64::NAN,
        Some(_) => own(value).variance + covariance.variance(value),
        None => own(value).variance,
    };
    let mut variances: Vec<f64> = data.iter().enumerate().map(first_variance).collect();
    let mut errors: Vec<f64> = data.iter().map(|datum| datum.value).collect();
    let (mut chances, mut last) = (vec![0.0; data.len()], f64::NAN);
    for sweep in 1.. {
        let factored = covariance.factored(&variances)?;
        let mut log_density = factored.log_density(&errors);
        let (mut next_errors, mut next_variances) = (Vec::new(), Vec::new());
        if !odd.is_empty() {
            let (slopes, precisions) = (factored.solve(&errors), factored.precisions());
            let step = if sweep <= UNDAMPED_SWEEPS { 1.0 } else { 0.5 };
            (next_errors, next_variances) = (errors.clone(), variances.clone());
            for &value in &odd {
                let (slope, precision) = (slopes[value], precisions[value]);
                let expected = errors[value] - slope / precision;
                let unknown = (precision.recip() - variances[value]).max(1e-12 / precision);
                let tilted =
                    own(value).tilted(Datum { value: data[value].value - expected, ..data[value] }, unknown);
                log_density += tilted.log_density
                    + 0.5 * (slope * slope / precision - precision.ln())
                    + stats::LN_SQRT_2PI;
                chances[value] = tilted.chance;

                let wanted = tilted
                    .precision
                    .max(LEAST_PRECISION / (unknown + own(value).variance))
                    .min(unknown.recip());
                let precision = precision + step * (wanted - precision);
                next_errors[value] = expected + (slope + step * (tilted.slope - slope)) / precision;
                next_variances[value] = (precision.recip() - unknown).max(0.0);
            }
        }
        if odd.is_empty() || (log_density - last).abs() < TOLERANCE || sweep == MOST_SWEEPS {
            return Some(Matched { errors, variances, factored, log_density, chances });
        }
        (errors, variances, last) = (next_errors, next_variances, log_density);
    }
    None
}
