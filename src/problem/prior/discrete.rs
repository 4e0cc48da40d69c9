//! Priors over whole numbers and categories.
//!
//! The unconstrained coordinate is standard normal, and the value is the quantile at its probability.

use std::sync::Arc;

use statrs::function::factorial::ln_factorial;

use super::scalar::{Invalid, positive};
use crate::base::limits;
use crate::problem::domain::Levels;

/// Whole numbers up to this size are exact, and are written in full.
const LARGEST: f64 = 1e14;
/// A Poisson distribution is cut off this many sd, and as many counts, from its mean.
const REACH: f64 = 10.0;
/// Rounded probabilities, such as three of 0.33, may miss 1 by this much.
const ROUNDING: f64 = 0.021;

#[derive(Clone, Debug)]
pub enum Discrete {
    /// Equally likely, with both ends.
    Integer {
        min: f64,
        max: f64,
    },
    Counts {
        first: f64,
        chances: Chances,
    },
    Categorical {
        levels: Arc<Levels>,
        chances: Chances,
    },
}

/// The probability of each position, and of those up to it.
#[derive(Clone, Debug)]
pub struct Chances {
    each: Vec<f64>,
    cumulative: Vec<f64>,
}

impl Chances {
    fn of(weights: &[f64]) -> Self {
        let total: f64 = weights.iter().sum();
        let each: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        let running = each.iter().scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        Self { cumulative: running.collect(), each }
    }

    /// Never a position that has no chance.
    fn quantile(&self, probability: f64) -> usize {
        let probability = probability.clamp(f64::MIN_POSITIVE, self.cumulative[self.each.len() - 1]);
        self.cumulative.partition_point(|up_to| *up_to < probability)
    }
}

fn whole(name: &str, value: f64) -> Result<f64, Invalid> {
    if value.fract() == 0.0 && value.abs() <= LARGEST {
        Ok(value)
    } else {
        Err(Invalid::Setting(format!("`{name}` must be a whole number within ±{LARGEST:e}, not {value}")))
    }
}

impl Discrete {
    pub fn integer(min: f64, max: f64) -> Result<Self, Invalid> {
        if whole("min", min)? > whole("max", max)? {
            return Err(Invalid::Setting(format!("`min` ({min}) must not be above `max` ({max})")));
        }
        Ok(Self::Integer { min, max })
    }

    /// `min` and `max` may be infinite.
    pub fn poisson(rate: f64, min: f64, max: f64) -> Result<Self, Invalid> {
        if positive("rate", rate)? > limits::POISSON_RATE {
            return Err(Invalid::Setting(format!("`rate` is above the limit of {}", limits::POISSON_RATE)));
        }
        let reach = REACH * (rate.sqrt() + 1.0);
        let (first, last) = ((rate - reach).max(min).max(0.0).ceil(), (rate + reach).min(max).floor());
        let counts = (0..).map(|offset| first + f64::from(offset)).take_while(|count| *count <= last);
        let weights: Vec<f64> =
            counts.map(|count| (count * rate.ln() - rate - ln_factorial(count as u64)).exp()).collect();
        if weights.iter().sum::<f64>() < 1e-12 {
            return Err(Invalid::Empty);
        }
        Ok(Self::Counts { first, chances: Chances::of(&weights) })
    }

    pub fn categorical(levels: &Arc<Levels>, probabilities: &[f64]) -> Result<Self, Invalid> {
        let (count, total) = (levels.values.len(), probabilities.iter().sum::<f64>());
        let cause = if probabilities.len() != count {
            format!("there are {count} `values`, and {} `probabilities`", probabilities.len())
        } else if !probabilities.iter().all(|probability| *probability >= 0.0) {
            "`probabilities` must not be negative".to_owned()
        } else if (total - 1.0).abs() > ROUNDING {
            format!("`probabilities` must add up to 1, not {}", crate::base::math::stats::rounded(total, 3))
        } else {
            return Ok(Self::Categorical { levels: levels.clone(), chances: Chances::of(probabilities) });
        };
        Err(Invalid::Setting(cause))
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        match self {
            Self::Integer { min, max } => (min + (probability * (max - min + 1.0)).floor()).min(*max),
            Self::Counts { first, chances } => first + chances.quantile(probability) as f64,
            Self::Categorical { levels, chances } => levels.values[chances.quantile(probability)],
        }
    }

    pub fn probability(&self, value: f64) -> f64 {
        let is_from = |first: &f64| value.fract() == 0.0 && value >= *first;
        match self {
            Self::Integer { min, max } if is_from(min) && value <= *max => (max - min + 1.0).recip(),
            Self::Counts { first, chances } if is_from(first) => {
                chances.each.get((value - first) as usize).copied().unwrap_or(0.0)
            }
            Self::Categorical { levels, chances } => {
                levels.position(value).map_or(0.0, |at| chances.each[at])
            }
            Self::Integer { .. } | Self::Counts { .. } => 0.0,
        }
    }
}
