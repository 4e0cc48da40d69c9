//! Noise that gives counts: Poisson, negative binomial and binomial.

use rand::RngExt;
use rand_distr::{Binomial, Gamma, Poisson};
use statrs::function::beta::checked_beta_reg;
use statrs::function::factorial::ln_factorial;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

use super::data::{Datum, OutputData, Side, WithOutliers};
use super::setting::NoiseSetting;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::outliers::OutlierLaw;

/// Past this the incomplete beta function converges slowly, and the count is as good as normal.
const LARGE: f64 = 1e4;

pub enum Counts {
    Poisson,
    /// The setting is the dispersion.
    NegativeBinomial(NoiseSetting),
    /// The setting is the number of trials.
    Binomial(NoiseSetting),
}

/// The distribution of one value.
#[derive(Clone, Copy)]
enum CountLaw {
    Poisson { mean: f64 },
    NegativeBinomial { mean: f64, dispersion: f64 },
    Binomial { trials: f64, chance: f64 },
}

struct Tails {
    /// The probability of a count or less.
    up_to: f64,
    above: f64,
}

impl Counts {
    pub(super) fn binomial(trials: NoiseSetting) -> Result<Self, String> {
        match trials.0.iter().find(|trials| trials.fract() != 0.0) {
            Some(bad) => Err(format!("its `n` is {bad}, which is not a whole number")),
            None => Ok(Self::Binomial(trials)),
        }
    }

    /// `None` unless it is binomial.
    pub fn most_trials(&self) -> Option<f64> {
        if let Self::Binomial(trials) = self { Some(stats::range(&trials.0).1) } else { None }
    }

    /// `None` if the clean value is out of range.
    fn around(&self, index: usize, mean: f64) -> Option<CountLaw> {
        let count = match self {
            Self::Binomial(_) if mean > 1.0 => return None,
            Self::Binomial(trials) => CountLaw::Binomial { trials: trials[index], chance: mean },
            Self::NegativeBinomial(dispersion) if dispersion[index] > 1e-12 => {
                CountLaw::NegativeBinomial { mean, dispersion: dispersion[index] }
            }
            Self::Poisson | Self::NegativeBinomial(_) => CountLaw::Poisson { mean },
        };
        (mean >= 0.0 && mean.is_finite()).then_some(count)
    }

    pub(super) fn draw(&self, clean: &[f64], rng: &mut Rng) -> Vec<f64> {
        clean
            .iter()
            .enumerate()
            .map(|(index, value)| {
                self.around(index, *value).and_then(|count| count.draw(rng)).unwrap_or(f64::NAN)
            })
            .collect()
    }

    pub(super) fn log_probability(&self, clean: &[f64], data: &OutputData) -> f64 {
        let term = |(index, datum): (usize, &Datum)| match self.around(index, clean[index]) {
            _ if datum.value.is_nan() => 0.0,
            count => count.map_or(f64::NEG_INFINITY, |count| count.log_chance(*datum)),
        };
        data.values.iter().enumerate().map(term).sum()
    }

    pub(super) fn with_outliers(&self, clean: &[f64], data: &OutputData, law: OutlierLaw) -> WithOutliers {
        let mixed = |(index, datum): (usize, &Datum)| match self.around(index, clean[index]) {
            _ if datum.value.is_nan() => None,
            Some(count) => {
                Some(law.mix(count.log_chance(*datum), count.log_chance_if_wider(*datum, law.scale)))
            }
            None => Some(law.mix(f64::NEG_INFINITY, f64::NEG_INFINITY)),
        };
        WithOutliers::of_each(0.0, data.values.iter().enumerate().map(mixed))
    }

    pub(super) fn gradients(&self, clean: &[f64], data: &OutputData) -> Option<Vec<f64>> {
        let derivative = |(index, &Datum { value, censored }): (usize, &Datum)| {
            let per_clean = if let Self::Binomial(trials) = self { trials[index] } else { 1.0 };
            // Each of these is an exponential family.
            let count =
                self.around(index, clean[index]).filter(|count| !value.is_nan() && count.variance() > 0.0);
            censored
                .is_none()
                .then(|| count.map_or(0.0, |count| per_clean * (value - count.mean()) / count.variance()))
        };
        data.values.iter().enumerate().map(derivative).collect()
    }

    pub(super) fn forward(&self, clean: &[f64], data: &OutputData) -> Vec<f64> {
        let score = |(index, &Datum { value, censored }): (usize, &Datum)| {
            let count = self.around(index, clean[index]).filter(|_| !value.is_nan())?;
            let low = count.tails(if censored == Some(Side::Below) { -1.0 } else { value - 1.0 });
            let high = if censored == Some(Side::Above) {
                Tails { up_to: 1.0, above: 0.0 }
            } else {
                count.tails(value)
            };
            Some(stats::normal_score(0.5 * (low.up_to + high.up_to), 0.5 * (low.above + high.above)))
        };
        data.values.iter().enumerate().map(|entry| score(entry).unwrap_or(f64::NAN)).collect()
    }

    pub(super) fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        (0..clean.len())
            .map(|index| self.around(index, clean[index]).map_or(f64::NAN, |count| count.quantile(z[index])))
            .collect()
    }

    /// The count's sd, in the units of the clean value.
    pub(super) fn sd_of_clean(&self, index: usize, clean: f64) -> f64 {
        match self.around(index, clean) {
            Some(count @ CountLaw::Binomial { trials, .. }) => count.variance().sqrt() / trials,
            count => count.map_or(f64::NAN, |count| count.variance().sqrt()),
        }
    }
}

/// x ln y, which is 0 when x is.
fn times_log(x: f64, y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * y.ln() }
}

impl CountLaw {
    fn mean(self) -> f64 {
        match self {
            Self::Poisson { mean } | Self::NegativeBinomial { mean, .. } => mean,
            Self::Binomial { trials, chance } => trials * chance,
        }
    }

    fn variance(self) -> f64 {
        match self {
            Self::Poisson { mean } => mean,
            Self::NegativeBinomial { mean, dispersion } => mean + dispersion * mean * mean,
            Self::Binomial { trials, chance } => trials * chance * (1.0 - chance),
        }
    }

    fn draw(self, rng: &mut Rng) -> Option<f64> {
        let mean = match self {
            Self::Binomial { trials, chance } => {
                return Some(rng.sample(Binomial::new(trials as u64, chance).ok()?) as f64);
            }
            Self::NegativeBinomial { mean, dispersion } => {
                mean * rng.sample(Gamma::new(dispersion.recip(), dispersion).ok()?)
            }
            Self::Poisson { mean } => mean,
        };
        if mean == 0.0 { Some(0.0) } else { Some(rng.sample(Poisson::new(mean).ok()?)) }
    }

    fn log_chance(self, Datum { value, censored }: Datum) -> f64 {
        let own = self.log_probability(value);
        match censored {
            None => own,
            // The one term keeps a far tail from vanishing.
            Some(Side::Below) => self.tails(value).up_to.ln().max(own),
            Some(Side::Above) => self.tails(value - 1.0).above.ln().max(own),
        }
    }

    /// Under a negative binomial of the same mean, and `scale` times the sd. It is cut at a binomial's `n`.
    fn log_chance_if_wider(self, datum: Datum, scale: f64) -> f64 {
        let mean = self.mean().max(f64::MIN_POSITIVE.cbrt());
        let dispersion =
            ((scale * scale * self.variance().max(mean.min(1.0)) - mean) / (mean * mean)).max(1e-9);
        let wider = Self::NegativeBinomial { mean, dispersion };
        let kept = if let Self::Binomial { trials, .. } = self { wider.tails(trials).up_to } else { 1.0 };
        (wider.log_chance(datum) - kept.ln()).min(0.0)
    }

    fn log_probability(self, count: f64) -> f64 {
        let log_factorial = |value: f64| ln_factorial(value as u64);
        match self {
            Self::Poisson { mean } => times_log(count, mean) - mean - log_factorial(count),
            Self::NegativeBinomial { mean, dispersion } => {
                let size = dispersion.recip();
                libm::lgamma(count + size)
                    - libm::lgamma(size)
                    - log_factorial(count)
                    - size * (dispersion * mean).ln_1p()
                    + times_log(count, mean / (size + mean))
            }
            Self::Binomial { trials, .. } if count > trials => f64::NEG_INFINITY,
            Self::Binomial { trials, chance } => {
                log_factorial(trials) - log_factorial(count) - log_factorial(trials - count)
                    + times_log(count, chance)
                    + times_log(trials - count, 1.0 - chance)
            }
        }
    }

    fn tails(self, count: f64) -> Tails {
        let normal = || {
            let z = (count + 0.5 - self.mean()) / self.variance().sqrt();
            Some(Tails { up_to: stats::normal_cdf(z), above: stats::normal_cdf(-z) })
        };
        let beta = |a: f64, b: f64, x: f64, rest: f64| {
            if a.min(b) > LARGE {
                return normal();
            }
            Some(Tails { up_to: checked_beta_reg(a, b, x).ok()?, above: checked_beta_reg(b, a, rest).ok()? })
        };
        let gamma = |mean: f64| {
            Some(Tails {
                up_to: checked_gamma_ur(count + 1.0, mean).ok()?,
                above: checked_gamma_lr(count + 1.0, mean).ok()?,
            })
        };
        let tails = match self {
            _ if count < 0.0 => Some(Tails { up_to: 0.0, above: 1.0 }),
            Self::Poisson { mean } if mean > LARGE * LARGE => normal(),
            Self::Poisson { mean } => gamma(mean),
            Self::NegativeBinomial { mean, dispersion } => {
                let odds = dispersion * mean;
                beta(dispersion.recip(), count + 1.0, 1.0 / (1.0 + odds), odds / (1.0 + odds))
            }
            Self::Binomial { trials, chance } => beta(trials - count, count + 1.0, 1.0 - chance, chance),
        };
        // The functions refuse a mean of 0, and a count that is all of the trials.
        tails.unwrap_or(Tails { up_to: 1.0, above: 0.0 })
    }

    /// The least count whose distribution function reaches that of the normal score `z`.
    fn quantile(self, z: f64) -> f64 {
        let tail = stats::normal_cdf(-z.abs());
        let reaches = |count: f64| {
            if z < 0.0 { self.tails(count).up_to >= tail } else { self.tails(count).above <= tail }
        };
        let (mut short, mut enough) = (-1.0, self.mean().ceil());
        while !reaches(enough) && enough < 1e15 {
            (short, enough) = (enough, 2.0 * enough + 1.0);
        }
        while enough - short > 1.0 && enough < 1e15 {
            let middle = (0.5 * (short + enough)).floor();
            if reaches(middle) {
                enough = middle;
            } else {
                short = middle;
            }
        }
        enough
    }
}
