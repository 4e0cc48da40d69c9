//! One-dimensional priors, each with optional bounds.
//!
//! Every family is a unit-scale `Base` distribution, shifted, scaled and perhaps exponentiated, so
//! parameters near 1e-20 or 1e20 lose no precision.

use rand::RngExt;
use rand::distr::Open01;
use statrs::distribution::{Beta, Continuous, ContinuousCDF, Gamma, StudentsT};

use crate::base::math::stats;
use crate::base::seed::Rng;

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Uniform,
    LogUniform,
    Normal { mean: f64, sd: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Gamma { shape: f64, rate: f64 },
    Beta { alpha: f64, beta: f64 },
    StudentT { df: f64, loc: f64, scale: f64 },
}

#[derive(Clone, Debug)]
enum Base {
    Uniform,
    Normal,
    Gamma(Gamma),
    Beta(Beta),
    StudentT(StudentsT),
}

impl Base {
    fn support(&self) -> (f64, f64) {
        match self {
            Self::Uniform | Self::Beta(_) => (0.0, 1.0),
            Self::Gamma(_) => (0.0, f64::INFINITY),
            Self::Normal | Self::StudentT(_) => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    fn cdf(&self, base: f64) -> f64 {
        match self {
            _ if base.is_infinite() => f64::from(base > 0.0),
            Self::Uniform => base,
            Self::Normal => stats::normal_cdf(base),
            Self::Gamma(gamma) => gamma.cdf(base),
            Self::Beta(beta) => beta.cdf(base),
            Self::StudentT(student) => student.cdf(base),
        }
    }

    fn log_density(&self, base: f64) -> f64 {
        match self {
            Self::Uniform => 0.0,
            Self::Normal => stats::normal_log_density(base),
            Self::Gamma(gamma) => gamma.ln_pdf(base),
            Self::Beta(beta) => beta.ln_pdf(base),
            Self::StudentT(student) => student.ln_pdf(base),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Scalar {
    base: Base,
    shift: f64,
    scale: f64,
    logarithmic: bool,
    /// The bounds, in the parameter's own units.
    bounds: (f64, f64),
    base_bounds: (f64, f64),
    /// The base probability below the lower bound, and between the bounds.
    below: f64,
    mass: f64,
}

/// Why some settings make no distribution.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Invalid {
    #[error("{0}")]
    Setting(String),
    #[error("`min` and `max` leave almost none of the distribution")]
    Empty,
}

pub(super) fn positive(name: &str, value: f64) -> Result<f64, Invalid> {
    if value > 0.0 && value.is_finite() {
        Ok(value)
    } else {
        Err(Invalid::Setting(format!("`{name}` must be above 0, not {value}")))
    }
}

impl Scalar {
    pub fn new(family: Family, min: Option<f64>, max: Option<f64>) -> Result<Self, Invalid> {
        let (min, max) = (min.unwrap_or(f64::NEG_INFINITY), max.unwrap_or(f64::INFINITY));
        if min >= max || min.is_nan() || max.is_nan() {
            return Err(Invalid::Setting(format!("`min` ({min}) must be below `max` ({max})")));
        }
        let text = |error: &dyn std::error::Error| Invalid::Setting(error.to_string());
        let (base, shift, scale) = match family {
            Family::Uniform | Family::LogUniform if !(max - min).is_finite() => {
                return Err(Invalid::Setting("this prior needs a finite `min` and `max`".to_owned()));
            }
            Family::Uniform => (Base::Uniform, min, max - min),
            Family::LogUniform => (Base::Uniform, positive("min", min)?.ln(), max.ln() - min.ln()),
            Family::Normal { mean, sd } => (Base::Normal, mean, positive("sd", sd)?),
            Family::LogNormal { mu, sigma } => (Base::Normal, mu, positive("sigma", sigma)?),
            Family::Gamma { shape, rate } => {
                let gamma = Gamma::new(positive("shape", shape)?, 1.0).map_err(|e| text(&e))?;
                (Base::Gamma(gamma), 0.0, positive("rate", rate)?.recip())
            }
            Family::Beta { alpha, beta } => {
                let beta =
                    Beta::new(positive("alpha", alpha)?, positive("beta", beta)?).map_err(|e| text(&e))?;
                (Base::Beta(beta), 0.0, 1.0)
            }
            Family::StudentT { df, loc, scale } => {
                let student = StudentsT::new(0.0, 1.0, positive("df", df)?).map_err(|e| text(&e))?;
                (Base::StudentT(student), loc, positive("scale", scale)?)
            }
        };
        if !shift.is_finite() || !scale.is_finite() {
            return Err(Invalid::Setting("the prior's centre and scale must be finite".to_owned()));
        }
        let logarithmic = matches!(family, Family::LogUniform | Family::LogNormal { .. });
        let mut scalar =
            Self { base, shift, scale, logarithmic, bounds: (min, max), ..Self::normal(0.0, 1.0) };
        let (lowest, highest) = scalar.base.support();
        let (low, high) = (scalar.to_base(min).max(lowest), scalar.to_base(max).min(highest));
        // Beside a bound that is far out and cuts off nothing, the values that matter would be lost to rounding.
        let is_idle = |bound: f64, tail: f64| bound.abs() > 1e3 && tail < 1e-15;
        let low = if lowest.is_infinite() && is_idle(low, scalar.base.cdf(low)) { lowest } else { low };
        let high = if highest.is_infinite() && is_idle(high, 1.0 - scalar.base.cdf(high.max(lowest))) {
            highest
        } else {
            high
        };
        scalar.base_bounds = (low, high);
        scalar.below = scalar.base.cdf(low.min(highest));
        scalar.mass = scalar.base.cdf(high.max(lowest)) - scalar.below;
        if scalar.mass.is_nan() || scalar.mass < 1e-12 {
            return Err(Invalid::Empty);
        }
        Ok(scalar)
    }

    pub(super) fn normal(mean: f64, sd: f64) -> Self {
        let (base, bounds) = (Base::Normal, (f64::NEG_INFINITY, f64::INFINITY));
        Self {
            base,
            shift: mean,
            scale: sd,
            logarithmic: false,
            bounds,
            base_bounds: bounds,
            below: 0.0,
            mass: 1.0,
        }
    }

    /// Whether a simulator may be given this value.
    pub fn contains(&self, value: f64) -> bool {
        let (base, (lowest, highest)) = (self.to_base(value), self.base.support());
        let supported = matches!(self.base, Base::Uniform) || (lowest < base && base < highest);
        supported && (self.bounds.0..=self.bounds.1).contains(&value)
    }

    pub fn cdf(&self, value: f64) -> f64 {
        let base = self.to_base(value).clamp(self.base_bounds.0, self.base_bounds.1);
        ((self.base.cdf(base) - self.below) / self.mass).clamp(0.0, 1.0)
    }

    /// The ends of its range in own units, where it has any. A logarithmic prior does not end at 0.
    pub fn ends(&self) -> [Option<f64>; 2] {
        [(self.base_bounds.0, f64::MIN), (self.base_bounds.1, f64::MAX)]
            .map(|(base, far)| base.is_finite().then(|| self.constrain(far)))
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        self.constrain(self.unconstrained_quantile(probability))
    }

    pub(super) fn draw_unconstrained(&self, rng: &mut Rng) -> f64 {
        self.unconstrained_quantile(rng.sample(Open01))
    }

    pub(super) fn unconstrained_quantile(&self, probability: f64) -> f64 {
        let target = self.below + probability * self.mass;
        match self.base {
            Base::Uniform => stats::normal_quantile(probability),
            Base::Normal if self.mass == 1.0 && self.base_bounds == self.base.support() => {
                stats::normal_quantile(probability)
            }
            _ => {
                let (mut low, mut high) = (-700.0, 700.0);
                for _ in 0..52 {
                    let middle = 0.5 * (low + high);
                    *(if self.base.cdf(self.base_at(middle)) < target { &mut low } else { &mut high }) =
                        middle;
                }
                0.5 * (low + high)
            }
        }
    }

    /// The base's value at an unconstrained coordinate.
    fn base_at(&self, point: f64) -> f64 {
        let (low, high) = self.base_bounds;
        match (low.is_finite(), high.is_finite()) {
            (true, true) => (low + (high - low) * stats::normal_cdf(point)).min(high),
            (true, false) => low + point.exp(),
            (false, true) => high - (-point).exp(),
            _ if matches!(self.base, Base::StudentT(_)) => point.sinh(),
            _ => point,
        }
    }

    /// The logarithm of that map's derivative.
    fn log_derivative_at(&self, point: f64) -> f64 {
        let (low, high) = self.base_bounds;
        match (low.is_finite(), high.is_finite()) {
            (true, true) => (high - low).ln() + stats::normal_log_density(point),
            (true, false) => point,
            (false, true) => -point,
            _ if matches!(self.base, Base::StudentT(_)) => point.cosh().ln(),
            _ => 0.0,
        }
    }

    pub(super) fn unconstrained_log_density(&self, point: f64) -> f64 {
        if matches!(self.base, Base::Uniform) {
            return stats::normal_log_density(point);
        }
        let density =
            self.base.log_density(self.base_at(point)) + self.log_derivative_at(point) - self.mass.ln();
        // A density that is infinite at a bound, reached by rounding, would trap a chain.
        if density.is_finite() { density } else { f64::NEG_INFINITY }
    }

    /// In own units, for a value that it contains.
    pub(super) fn log_density(&self, value: f64) -> f64 {
        let stretch = self.scale * self.mass * if self.logarithmic { value } else { 1.0 };
        self.base.log_density(self.to_base(value)) - stretch.ln()
    }

    /// The derivative, by the unconstrained coordinate, of its log density plus `by_value` times the value there.
    pub(super) fn pull_back(&self, point: f64, value: f64, by_value: f64) -> f64 {
        const STEP: f64 = 1e-5;
        let is_normal = matches!(self.base, Base::Normal) && self.base_bounds == self.base.support();
        let own = if is_normal || matches!(self.base, Base::Uniform) {
            -point
        } else {
            let [above, below] = [STEP, -STEP].map(|step| self.unconstrained_log_density(point + step));
            (above - below) / (2.0 * STEP)
        };
        own + by_value
            * self.scale
            * self.log_derivative_at(point).exp()
            * if self.logarithmic { value } else { 1.0 }
    }

    pub(super) fn constrain(&self, point: f64) -> f64 {
        let linear = self.shift + self.scale * self.base_at(point);
        (if self.logarithmic { linear.exp() } else { linear }).clamp(self.bounds.0, self.bounds.1)
    }

    fn to_base(&self, value: f64) -> f64 {
        ((if self.logarithmic { value.max(0.0).ln() } else { value }) - self.shift) / self.scale
    }

    /// How much the logarithm grows for each unit of the standardised feature; 0 if that is not logarithmic.
    pub(super) fn growth_rate(&self) -> f64 {
        if self.logarithmic { self.scale } else { 0.0 }
    }

    pub(super) fn to_standard(&self, value: f64) -> f64 {
        let base = self.to_base(value);
        match self.base {
            // The cube root of a gamma variable is close to normal (Wilson and Hilferty).
            Base::Gamma(_) => base.cbrt(),
            Base::StudentT(_) => (base / 3.0).asinh(),
            Base::Uniform | Base::Normal | Base::Beta(_) => base,
        }
    }

    /// The derivative of `to_standard`.
    pub(super) fn standard_derivative(&self, value: f64) -> f64 {
        let base = self.to_base(value);
        let by_base = match self.base {
            Base::Gamma(_) => base.cbrt() / (3.0 * base),
            Base::StudentT(_) => base.hypot(3.0).recip(),
            Base::Uniform | Base::Normal | Base::Beta(_) => 1.0,
        };
        by_base / (self.scale * if self.logarithmic { value } else { 1.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;

    /// Each prior with its exact mean.
    fn cases() -> Vec<(Scalar, f64)> {
        let case = |family, min, max, mean| (Scalar::new(family, min, max).unwrap(), mean);
        vec![
            case(Family::Uniform, Some(1e-20), Some(3e-20), 2e-20),
            case(Family::LogUniform, Some(1.0), Some(100.0), 99.0 / 100_f64.ln()),
            case(Family::Normal { mean: 1e20, sd: 1e18 }, None, None, 1e20),
            case(Family::Normal { mean: 3.0, sd: 1.0 }, Some(-1e20), Some(1e20), 3.0),
            case(Family::Normal { mean: 0.0, sd: 2.0 }, Some(0.0), None, 1.595_769),
            case(Family::Normal { mean: 0.0, sd: 1.0 }, None, Some(-5.0), -5.186_504),
            case(Family::LogNormal { mu: 1.0, sigma: 0.5 }, None, None, 1.125_f64.exp()),
            case(Family::Gamma { shape: 1.0, rate: 5.0 }, Some(1.0), None, 1.2),
            case(Family::Gamma { shape: 0.4, rate: 2.0 }, None, None, 0.2),
            case(Family::Beta { alpha: 2.0, beta: 6.0 }, None, None, 0.25),
            case(Family::StudentT { df: 5.0, loc: 3.0, scale: 2.0 }, None, None, 3.0),
            case(Family::StudentT { df: 1.0, loc: 0.0, scale: 1.0 }, Some(0.0), Some(1.0), 0.441_271),
        ]
    }

    #[test]
    fn draws_stay_in_bounds_and_have_the_exact_mean() {
        for (prior, mean) in cases() {
            let mut rng = Seed::new(5).rng();
            let draws: Vec<f64> =
                (0..10_000).map(|_| prior.constrain(prior.draw_unconstrained(&mut rng))).collect();
            assert!(draws.iter().all(|draw| prior.contains(*draw)), "{prior:?}");
            assert!((stats::mean(&draws) - mean).abs() < 4.0 * stats::sd(&draws) / 100.0, "{prior:?}");
        }
    }

    #[test]
    fn the_unconstrained_density_integrates_to_one_and_to_the_exact_mean() {
        for (prior, mean) in cases() {
            let grid = (-60_000..20_000).map(|step| f64::from(step) * 1e-3);
            let weighted = grid
                .map(|point| (prior.unconstrained_log_density(point).exp() * 1e-3, prior.constrain(point)));
            let (mass, moment) = weighted.fold((0.0, 0.0), |(m0, m1), (w, theta)| (m0 + w, m1 + w * theta));
            assert!(
                (mass - 1.0).abs() < 1e-6 && (moment / mean - 1.0).abs() < 1e-5,
                "{prior:?}: {mass} {moment}"
            );
        }
    }
}
