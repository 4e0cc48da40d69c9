//! The statistical problem, with no I/O: parameters and their prior, the measurement, and the data.
//!
//! A simulation's *inputs* are θ, then the conditions of one trial. Its *outputs* become x by the measurement.

mod domain;
mod groups;
mod joint;
mod measurement;
pub mod noise;
mod observation;
mod prior;
mod simulation;

pub use domain::{Domain, Levels, as_cell};
pub use groups::{Grouping, Groups, Labels};
pub use joint::{Joint, Quantity, Variable};
pub use measurement::{Kind, Measurement, Observable, RawOutput, column_names};
pub use noise::{Datum, Noise, Side};
pub use observation::{Censored, Observation, Trial};
pub use prior::{Declaration, Factor, Family, Law, Marginal, Prior, Refusal, Standardiser, Support};
pub use simulation::{Cause, Failure, FailurePolicy, Job, Simulation};

use crate::expression::Expression;

#[derive(Clone)]
pub struct Problem {
    pub prior: Prior,
    /// The columns of one trial's θ.
    pub parameters: Vec<String>,
    /// Known values that differ between trials.
    pub conditions: Vec<String>,
    /// One for each input.
    pub domains: Vec<Domain>,
    pub derived: Vec<Derived>,
    pub measurement: Measurement,
}

/// A function of θ that is reported beside it.
#[derive(Clone, Debug)]
pub struct Derived {
    pub name: String,
    pub expression: Expression,
    pub length: usize,
}

impl Problem {
    /// The names of a simulation's inputs.
    pub fn inputs(&self) -> Vec<String> {
        [&self.parameters[..], &self.conditions].concat()
    }

    /// The value of an input that need not be given.
    pub fn default_for(&self, input: usize) -> Option<f64> {
        self.prior.has_default(input).then(|| self.prior.typical()[input])
    }

    pub fn standardiser(&self) -> Standardiser {
        self.prior.standardiser(&self.domains[self.parameters.len()..])
    }
}
