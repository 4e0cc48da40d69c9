//! The observed data, after the same summaries as the simulations.

use std::collections::BTreeMap;
use std::ops::Range;

use super::measurement::{Measurement, column_names};
use crate::matrix::Matrix;
use crate::stats::bits;

/// A row of x with its conditions, and how often the two were observed together.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub conditions: &'a [f64],
    pub x: &'a [f64],
    pub count: f64,
}

#[derive(Clone, Debug)]
pub struct Observation {
    /// Trials × the columns of x. NaN is missing.
    pub trials: Matrix,
    /// Each trial's conditions, which may be none.
    pub conditions: Vec<Vec<f64>>,
    /// The length of each observable.
    pub lengths: Vec<usize>,
    /// The length of each output, or 0 if only its summaries were given.
    pub output_lengths: Vec<usize>,
}

impl Observation {
    /// Makes a simulation of any other length a failure.
    pub fn fix_lengths(&self, measurement: &mut Measurement) {
        measurement
            .observables
            .iter_mut()
            .zip(&self.lengths)
            .for_each(|(observable, length)| observable.length = Some(*length));
    }

    pub fn column_names(&self, measurement: &Measurement) -> Vec<String> {
        measurement
            .observables
            .iter()
            .zip(&self.lengths)
            .flat_map(|(observable, length)| column_names(&observable.name, *length))
            .collect()
    }

    /// Each observable's columns of x.
    pub fn columns(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    pub fn is_absent(&self) -> bool {
        self.trials.values().iter().all(|value| value.is_nan())
    }

    /// Whether each column of x is missing from every trial. None is, if nothing is observed.
    pub fn lacking(&self) -> Vec<bool> {
        let is_absent = self.is_absent();
        (0..self.trials.width())
            .map(|column| !is_absent && self.trials.rows().all(|x| x[column].is_nan()))
            .collect()
    }

    pub fn select(&self, trials: impl IntoIterator<Item = usize> + Clone) -> Self {
        Self {
            trials: self.trials.select(trials.clone()),
            conditions: trials.into_iter().map(|trial| self.conditions[trial].clone()).collect(),
            lengths: self.lengths.clone(),
            output_lengths: self.output_lengths.clone(),
        }
    }

    pub fn without_empty_trials(self) -> Self {
        let has_values = |trial: &usize| self.trials.row(*trial).iter().any(|value| !value.is_nan());
        if self.is_absent() { self } else { self.select((0..self.trials.height()).filter(has_values)) }
    }

    /// The trials that have any value, with equal ones merged, and those of equal conditions side by side.
    pub fn distinct_trials(&self) -> Vec<Trial<'_>> {
        let mut distinct = BTreeMap::new();
        for (x, conditions) in self.trials.rows().zip(&self.conditions) {
            if x.iter().any(|value| !value.is_nan()) {
                distinct
                    .entry([bits(conditions), bits(x)])
                    .or_insert(Trial { conditions, x, count: 0.0 })
                    .count += 1.0;
            }
        }
        distinct.into_values().collect()
    }
}
