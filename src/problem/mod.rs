//! The statistical problem, with no I/O: parameters and their prior, the measurement, and the data.
//!
//! A simulation's *inputs* are θ, then the conditions of one trial. Its *outputs* become x by the measurement.

mod measurement;
pub mod noise;
mod observation;
mod prior;
mod simulation;

pub use measurement::{Kind, Measurement, Observable, RawOutput, column_names};
pub use noise::{Datum, Noise, Side};
pub use observation::{Censored, Observation, Trial};
pub use prior::{Factor, Family, Prior, Scalar, Standardiser};
pub use simulation::{Cause, Failure, FailurePolicy, Job, Simulation};

use crate::expression::{Expression, Inputs};

#[derive(Clone, Debug)]
pub struct Problem {
    pub prior: Prior,
    /// The columns of θ.
    pub parameters: Vec<String>,
    /// Known values that differ between trials.
    pub conditions: Vec<String>,
    pub derived: Vec<Derived>,
    pub measurement: Measurement,
}

/// A function of θ that is reported beside it.
#[derive(Clone, Debug)]
pub struct Derived {
    pub expression: Expression,
    pub columns: Vec<String>,
}

impl Problem {
    /// The names of a simulation's inputs.
    pub fn inputs(&self) -> Vec<String> {
        [&self.parameters[..], &self.conditions].concat()
    }

    /// The columns of the posterior: the parameters, then the derived values.
    pub fn quantities(&self) -> Vec<String> {
        self.parameters
            .iter()
            .chain(self.derived.iter().flat_map(|derived| &derived.columns))
            .cloned()
            .collect()
    }

    /// θ, followed by its derived values.
    pub fn with_derived(&self, mut row: Vec<f64>) -> Vec<f64> {
        for Derived { expression, columns } in &self.derived {
            match expression.evaluate(Inputs { theta: &row, ..Inputs::default() }) {
                Ok(values) if values.len() == columns.len() => row.extend(values),
                _ => row.extend(vec![f64::NAN; columns.len()]),
            }
        }
        row
    }
}
