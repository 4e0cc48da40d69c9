//! What is to be inferred: the prior, the noise, the summaries and the observation. It does no I/O.
//!
//! A simulation's *inputs* are θ, then the conditions of one trial. Its *outputs* become x by the measurement.
//!
//! It may import `base`.

mod catalogue;
mod condenser;
mod coordinates;
mod domain;
pub mod expression;
mod field;
mod geometry;
mod groups;
mod joint;
mod keys;
mod measurement;
mod names;
pub mod noise;
mod observation;
mod outliers;
mod prediction;
mod prior;
mod simulation;
mod timeline;
mod variogram;

pub use catalogue::{Portion, catalogue_room, catalogue_rows};
pub use condenser::{Condenser, LONGEST_KEPT, MOST_COPIES};
pub use coordinates::{Coordinates, Locations, NamedCoordinates, RowOrder, proper_shape};
pub use domain::{Domain, Levels, as_cell, from_cell};
pub use field::{Channel, Field, Sites, site_beside, squared_distance};
pub use geometry::{Geometry, Lag, TimeSteps, ValueList};
pub use groups::{Grouping, Groups, Labels};
pub use joint::{Joint, Quantity, Variable};
pub use keys::{KeyColumn, KeyIndex, KeyKind, KeyPair, KeyRole, Replicated, RowMatch, distinct_rows};
pub use measurement::{Kind, Measurement, Observable, RawOutput};
pub use names::{ValueName, column_names, name_ranges};
pub use noise::{Datum, Noise, Side};
pub use observation::{Censored, Observation, Trial};
pub use outliers::{DataUnit, OutlierLaw, Outliers};
pub use prediction::{Predictand, PredictandSource};
pub use prior::{
    Declaration, Factor, Family, Law, Marginal, Prior, PriorFault, Spacing, Standardiser, Support,
};
pub use simulation::{Cause, Failure, FailurePolicy, Job, Patience, Simulation, Subject};
pub use timeline::Timeline;
pub use variogram::LagClass;

use std::sync::Arc;

use rayon::prelude::*;

use crate::problem::expression::Expression;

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
    pub predictions: Vec<Predictand>,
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

    /// The outputs, and then the predictions.
    pub fn predictands(&self) -> Vec<Predictand> {
        let of_output = |(index, output): (usize, &RawOutput)| Predictand {
            name: output.name.clone(),
            source: PredictandSource::Read(index),
            noise: output.noise.as_ref().map(Noise::without_discrepancy),
            discrepancy: output.noise.as_ref().and_then(Noise::discrepancy).cloned(),
            coordinates: output.coordinates.clone(),
        };
        self.measurement
            .outputs
            .iter()
            .enumerate()
            .map(of_output)
            .chain(self.predictions.iter().cloned())
            .collect()
    }

    pub fn coordinates(&self) -> NamedCoordinates {
        self.predictands().into_iter().map(|one| (one.name, one.coordinates)).collect()
    }

    /// Without those of a file's rows that have turned out to be trials.
    pub fn coordinates_given(&self, observation: &Observation) -> NamedCoordinates {
        let mut all = self.coordinates();
        for (own, length) in all.values_mut().zip(&observation.output_lengths) {
            if own.keys.first().is_some_and(|key| !key.is_declared) && !own.keys_fit(*length) {
                let own = Arc::make_mut(own);
                own.keys.clear();
                own.timeline = Timeline { columns: own.timeline.columns.clone(), ..Timeline::default() };
            }
        }
        all
    }

    /// Those of an output or a prediction that has `length` values.
    pub fn coordinates_of(&self, name: &str, length: usize) -> Coordinates {
        let outputs = self.measurement.outputs.iter().map(|output| (&output.name, &output.coordinates));
        let mut all = outputs.chain(self.predictions.iter().map(|one| (&one.name, &one.coordinates)));
        all.find(|(own, _)| *own == name).map(|(_, own)| own.clone()).unwrap_or_default().fitted_to(length)
    }

    /// For each simulation, the values of each predictand; none where it could not be read or worked out.
    pub fn predictands_in(&self, simulations: &[&Simulation]) -> Vec<Vec<Vec<f64>>> {
        let (predictands, outputs) = (self.predictands(), self.measurement.outputs.len());
        let evaluate =
            |one: &&Simulation| prediction::evaluate_all(&predictands, outputs, &one.job.theta, &one.outputs);
        simulations.par_iter().map(evaluate).collect()
    }

    /// Why this run gave no value of some prediction, if that is likely to be a mistake in the workflow.
    pub fn mistake_in_predictions(&self, run: &Simulation) -> Option<String> {
        if let Some(failure) = run.failure.as_ref().filter(|failure| failure.is_of_prediction()) {
            return (!matches!(failure.cause, Cause::Range | Cause::Undefined))
                .then(|| failure.detail.clone());
        }
        let (values, first) = (self.predictands_in(&[run]).concat(), self.measurement.outputs.len());
        (first..).zip(&self.predictions).find_map(|(position, one)| {
            let cause = one.evaluate(&run.job.theta, &values[..position], &run.outputs).err()?;
            Some(format!("cannot work out the prediction `{}`: {cause}", one.name))
        })
    }

    pub fn standardiser(&self) -> Standardiser {
        self.prior.standardiser(&self.domains[self.parameters.len()..])
    }
}
