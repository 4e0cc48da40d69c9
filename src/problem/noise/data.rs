//! What a noise is evaluated on: observed values, and its own settings.

use std::ops::Index;

use super::transform::Transform;
use crate::problem::expression::{Expression, Inputs};

/// Where a censored value lies, beside the limit that stands for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Side {
    Below,
    Above,
}

impl Side {
    /// Turns a value that lies on this side of a limit into one that lies below it.
    pub fn sign(self) -> f64 {
        match self {
            Self::Below => 1.0,
            Self::Above => -1.0,
        }
    }
}

/// One observed value. NaN is missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Datum {
    pub value: f64,
    pub censored: Option<Side>,
}

impl From<f64> for Datum {
    fn from(value: f64) -> Self {
        Self { value, censored: None }
    }
}

/// One output's values in one trial.
pub struct OutputData {
    pub values: Vec<Datum>,
    /// Under the noise's transform, if that is fixed.
    pub transformed: Option<TransformedData>,
}

#[derive(Clone)]
pub struct TransformedData {
    pub values: Vec<Datum>,
    /// The log of the transform's derivative, summed over the values that are neither missing nor censored.
    pub log_derivative: f64,
}

impl TransformedData {
    pub fn new(values: &[Datum], transform: Transform) -> Self {
        let mut log_derivative = 0.0;
        let apply = |&Datum { value, mut censored }: &Datum| {
            if value == 0.0 && transform.reaches_zero() {
                censored.get_or_insert(Side::Below);
            } else if censored.is_none() && !value.is_nan() {
                log_derivative += transform.log_derivative(value);
            }
            Datum { value: transform.apply(value), censored }
        };
        let values = values.iter().map(apply).collect();
        Self { values, log_derivative }
    }
}

impl OutputData {
    pub fn new(values: Vec<Datum>, transform: Option<Transform>) -> Self {
        Self { transformed: transform.map(|transform| TransformedData::new(&values, transform)), values }
    }
}

/// One number for a whole output, or one for each of its values.
#[derive(Clone, Debug)]
pub struct NoiseSetting(pub Vec<f64>);

impl NoiseSetting {
    pub fn of(name: &str, expression: &Expression, inputs: Inputs, length: usize) -> Result<Self, String> {
        let mut values = expression.evaluate(inputs)?;
        let has_gaps = |list: &[f64]| list.iter().any(|value| value.is_nan());
        if ![1, length].contains(&values.len()) {
            return Err(format!("its {name} has {} values, and the output has {length}", values.len()));
        }
        if values.len() > 1 && has_gaps(&values) && expression.lists().into_iter().any(has_gaps) {
            // A file of error bars has gaps where the data do, and nothing is compared there.
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        }
        match values.iter().find(|value| !(0.0..f64::INFINITY).contains(*value)) {
            Some(bad) => Err(format!("its {name} is {bad}")),
            None => Ok(Self(values)),
        }
    }
}

impl Index<usize> for NoiseSetting {
    type Output = f64;

    fn index(&self, position: usize) -> &f64 {
        &self.0[position.min(self.0.len() - 1)]
    }
}
