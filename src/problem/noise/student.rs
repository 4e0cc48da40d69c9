//! Student's distribution at unit scale.

use rand::RngExt;
use rand_distr::StudentT;
use statrs::function::beta::checked_beta_reg;

use super::data::Datum;
use super::propagation::NormalPart;
use crate::base::math::stats::{self, FARTHEST};
use crate::base::seed::Rng;

/// The nodes of the polynomial that stands in for `to_normal` along a series. It is then right to 1e-5 or better.
const NODES: usize = 16;

/// NaN if `df` is 0.
pub fn draw(df: f64, rng: &mut Rng) -> f64 {
    StudentT::new(df).map_or(f64::NAN, |student| rng.sample(student))
}

/// A normal variable whose precision is gamma distributed, by the trapezoidal rule in the logarithm of that.
pub fn as_mixture(df: f64) -> Vec<NormalPart> {
    let step = (1.1 / df.sqrt()).min(0.7);
    let part = |node: i32| {
        let log = step * f64::from(node);
        NormalPart { log_weight: 0.5 * df * (log - log.exp_m1()), variance: (-log).exp(), is_outlier: false }
    };
    // The wide parts carry the far tail, so much less likely ones are kept than on the other side.
    let is_needed = |part: &NormalPart| part.log_weight > if part.variance > 1.0 { -40.0 } else { -14.0 };
    let mut parts: Vec<NormalPart> = (-24..8).map(part).filter(is_needed).collect();
    let total = stats::log_sum_exp(&parts.iter().map(|part| part.log_weight).collect::<Vec<_>>());
    parts.iter_mut().for_each(|part| part.log_weight -= total);
    parts
}

/// The log density at 0.
pub fn log_height(df: f64) -> f64 {
    libm::lgamma(0.5 * (df + 1.0)) - libm::lgamma(0.5 * df) - 0.5 * (df * std::f64::consts::PI).ln()
}

/// The log density, less that at 0.
pub fn log_fall(df: f64, t: f64) -> f64 {
    -0.5 * (df + 1.0) * (1.0 + t * t / df).ln()
}

/// The normal score with the same probability below it.
pub fn to_normal(df: f64, t: f64) -> f64 {
    let tail = 0.5 * checked_beta_reg(0.5 * df, 0.5, df / (df + t * t)).unwrap_or(f64::NAN);
    stats::normal_quantile(tail).abs().clamp(0.0, FARTHEST).copysign(t)
}

/// The log density of independent errors, apart from those that are missing. One logarithm serves several.
pub fn log_density_of_all(df: f64, errors: &[Datum]) -> f64 {
    let (mut count, mut logs, inverse) = (0.0, 0.0, df.recip());
    for some in errors.chunks(8) {
        let mut product = 1.0;
        for error in some.iter().filter(|error| !error.value.is_nan()) {
            product *= 1.0 + error.value * error.value * inverse;
            count += 1.0;
        }
        logs += if product.is_finite() { product.ln() } else { f64::MAX_EXP as f64 };
    }
    count * log_height(df) - 0.5 * (df + 1.0) * logs
}

/// Turns errors into normal scores, and returns the log of that map's Jacobian.
///
/// `to_normal` is expensive. But as a function of u = √ln(1 + t²/df), z/u is nearly constant, so a series interpolates it.
pub fn to_normal_scores(df: f64, errors: &mut [Datum]) -> f64 {
    let us: Vec<f64> =
        errors.iter().map(|error| (1.0 + error.value * error.value / df).ln().sqrt()).collect();
    let widest = us.iter().copied().fold(1e-3, f64::max);
    let ratio = |u: f64| to_normal(df, (df * (u * u).exp_m1()).sqrt()) / u;
    // Past `FARTHEST` the map is cut off, and no longer smooth.
    let is_smooth = errors.len() > 2 * NODES && widest * ratio(widest) < 0.99 * FARTHEST;
    let ratios = is_smooth.then(|| interpolate(|place| ratio(place * widest), us.iter().map(|u| u / widest)));
    let (height, mut total) = (log_height(df), 0.0);
    for (index, (error, u)) in errors.iter_mut().zip(&us).enumerate().filter(|(_, (_, u))| !u.is_nan()) {
        error.value = match &ratios {
            Some(ratios) => (u * ratios[index]).copysign(error.value),
            None => to_normal(df, error.value),
        };
        total += height - 0.5 * (df + 1.0) * u * u - stats::normal_log_density(error.value);
    }
    total
}

/// A smooth function on (0, 1) at many places, from its values at Chebyshev's nodes, by Clenshaw's recurrence.
fn interpolate(function: impl Fn(f64) -> f64, places: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut coefficients = [0.0; NODES];
    for node in 0..NODES {
        let x = (std::f64::consts::PI * (node as f64 + 0.5) / NODES as f64).cos();
        let (value, mut own, mut next) = (function(0.5 * (x + 1.0)), 1.0, x);
        for coefficient in &mut coefficients {
            *coefficient += 2.0 / NODES as f64 * value * own;
            (own, next) = (next, 2.0 * x * next - own);
        }
    }
    let at = |place: f64| {
        let (x, mut last, mut before) = (2.0 * place - 1.0, 0.0, 0.0);
        for coefficient in coefficients[1..].iter().rev() {
            (last, before) = (coefficient - before + 2.0 * x * last, last);
        }
        0.5 * coefficients[0] - before + x * last
    };
    places.map(at).collect()
}

/// The inverse of `to_normal`, by Newton's method in a coordinate in which the map is nearly linear.
pub fn from_normal(df: f64, z: f64) -> f64 {
    let t_at = |u: f64| (df * (u * u).exp_m1()).sqrt();
    let mut u = z.abs() / df.sqrt();
    for _ in 0..if z == 0.0 { 0 } else { 30 } {
        let (t, reached) = (t_at(u), to_normal(df, t_at(u)));
        let derivative =
            (log_height(df) + log_fall(df, t) - stats::normal_log_density(reached)).exp() * u * (df + t * t)
                / t;
        let step = (z.abs() - reached) / derivative;
        u = (u + step).max(0.5 * u);
        if step.abs() < 1e-12 * u {
            break;
        }
    }
    t_at(u).copysign(z)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_has_the_scores_and_density_of_its_values_one_by_one() {
        for df in [1.0, 2.5, 4.0, 30.0] {
            let values: Vec<f64> = (-40..60).map(|step| f64::from(step).powi(3) / 8000.0).collect();
            let mut errors: Vec<Datum> = values.iter().copied().chain([f64::NAN]).map(Datum::from).collect();
            let exact: f64 = values.iter().map(|t| log_height(df) + log_fall(df, *t)).sum();
            assert!((log_density_of_all(df, &errors) - exact).abs() < 1e-9);
            let mut total = to_normal_scores(df, &mut errors);
            for (error, t) in errors.iter().zip(&values) {
                assert!((error.value - to_normal(df, *t)).abs() < 1e-5, "df {df}, t {t}");
                total += stats::normal_log_density(error.value);
            }
            assert!((total - exact).abs() < 1e-9 && errors[100].value.is_nan());
        }
    }
}
