//! The observed values that a noise is evaluated on.

use super::covariance::Factored;
use super::transform::Transform;
use crate::problem::outliers::Mixed;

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

    /// Each value less its location, in its own unit.
    pub fn less(&self, locations: &[f64], unit: impl Fn(usize) -> f64) -> Vec<Datum> {
        let error = |(index, (datum, location)): (usize, (&Datum, &f64))| {
            // An error that cannot be worked out is no gap.
            let error = (datum.value - location) / unit(index);
            Datum {
                value: if error.is_nan() && !datum.value.is_nan() { f64::INFINITY } else { error },
                ..*datum
            }
        };
        self.values.iter().zip(locations).enumerate().map(error).collect()
    }
}

impl OutputData {
    pub fn new(values: Vec<Datum>, transform: Option<Transform>) -> Self {
        Self { transformed: transform.map(|transform| TransformedData::new(&values, transform)), values }
    }
}

/// One output's observed values, with whatever its noise can work out from them once.
pub struct PreparedData {
    pub data: OutputData,
    /// If their errors are Gaussian and taken together, with a covariance that no θ changes.
    pub factored: Option<Factored>,
}

/// The density of values of which some may be outliers.
pub struct WithOutliers {
    pub log_density: f64,
    /// That each is one; 0 in a gap.
    pub chances: Vec<f64>,
}

impl WithOutliers {
    /// Of independent values.
    pub fn of_each(constant: f64, values: impl Iterator<Item = Option<Mixed>>) -> Self {
        let mut all = Self { log_density: constant, chances: Vec::with_capacity(values.size_hint().0) };
        for Mixed { log_density, chance } in
            values.map(|one| one.unwrap_or(Mixed { log_density: 0.0, chance: 0.0 }))
        {
            all.log_density += log_density;
            all.chances.push(chance);
        }
        all
    }
}
