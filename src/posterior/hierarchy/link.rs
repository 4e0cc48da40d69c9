//! A map from a real parameter's support to the whole line, which is the same whatever its parents are.

use crate::problem::{Prior, Support};

#[derive(Clone, Copy)]
pub struct Link {
    is_logarithmic: bool,
    /// The bounds, after any logarithm, as is `spread`.
    ends: [Option<f64>; 2],
    /// The unit, if there is no end.
    spread: f64,
}

impl Link {
    pub fn new(prior: &Prior, column: usize) -> Self {
        let Support { ends, is_logarithmic, .. } = prior.supports[column];
        let warp = |value: f64| if is_logarithmic { value.ln() } else { value };
        let [low, high] = [0.25, 0.75].map(|probability| warp(prior.marginal(column).quantile(probability)));
        let spread = Some(high - low).filter(|spread| spread.is_normal()).unwrap_or(1.0);
        Self { is_logarithmic, ends: ends.map(|end| end.map(warp)), spread }
    }

    fn warp(self, value: f64) -> f64 {
        if self.is_logarithmic { value.ln() } else { value }
    }

    pub fn apply(self, value: f64) -> f64 {
        let warped = self.warp(value);
        match self.ends {
            [None, None] => warped / self.spread,
            [low, high] => {
                low.map_or(0.0, |low| (warped - low).ln()) - high.map_or(0.0, |high| (high - warped).ln())
            }
        }
    }

    pub fn invert(self, point: f64) -> f64 {
        let warped = match self.ends {
            [None, None] => point * self.spread,
            [Some(low), None] => low + point.exp(),
            [None, Some(high)] => high - (-point).exp(),
            [Some(low), Some(high)] => low + (high - low) / (1.0 + (-point).exp()),
        };
        if self.is_logarithmic { warped.exp() } else { warped }
    }

    /// The derivative of `invert`, where it gives this value.
    pub fn derivative(self, value: f64) -> f64 {
        let warped = self.warp(value);
        let of_warped = match self.ends {
            [None, None] => self.spread,
            [Some(low), None] => warped - low,
            [None, Some(high)] => high - warped,
            [Some(low), Some(high)] => (warped - low) * (high - warped) / (high - low),
        };
        if self.is_logarithmic { of_warped * value } else { of_warped }
    }
}

/// A real column of the joint θ.
#[derive(Clone, Copy)]
pub struct Linked {
    pub column: usize,
    /// The column in one trial's θ.
    pub source: usize,
    pub link: Link,
}

/// The values of these columns, mapped to the whole line.
pub fn read(columns: &[Linked], theta: &[f64]) -> Vec<f64> {
    columns.iter().map(|one| one.link.apply(theta[one.column])).collect()
}

/// Sets them, and returns the logarithm of the factor by which that stretches a density on the line.
pub fn write(columns: &[Linked], point: &[f64], theta: &mut [f64]) -> f64 {
    let before = log_derivative(columns, theta);
    columns.iter().zip(point).for_each(|(one, point)| theta[one.column] = one.link.invert(*point));
    log_derivative(columns, theta) - before
}

pub fn log_derivative(columns: &[Linked], theta: &[f64]) -> f64 {
    columns.iter().map(|one| one.link.derivative(theta[one.column]).ln()).sum()
}
