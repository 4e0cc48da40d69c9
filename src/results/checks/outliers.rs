//! The probability that each unit of the data is an outlier, where the workflow allows for some.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{DiscreteCDF, Poisson};

use super::CheckResult;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, bits};
use crate::base::warning::{Code, Note, Warning};
use crate::posterior::Posterior;
use crate::problem::DataUnit;

const DRAWS: usize = 512;
/// summary.json and the report list at most so many, of those above this probability.
const MOST_LISTED: usize = 50;
const NOTABLE: f64 = 0.25;
const MOST_NAMED: usize = 10;
/// With a greater share of outliers than this, and than chance explains, it is the model that is wrong.
const MOST_SHARE: f64 = 1.0 / 3.0;
const FALSE_ALARM: f64 = 0.01;

/// A trial, or a value of the only trial, that may have come from the broad law of `outliers`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outlier {
    /// As in `head[3]` or `trial 17`.
    pub name: String,
    /// A value's label or time, or a trial's group. It may be empty.
    pub label: String,
    /// The posterior probability that it did.
    pub probability: f64,
}

/// Every unit that has a value, in the order of the data.
pub struct OutlierTable {
    pub rows: Vec<Outlier>,
    units: Vec<DataUnit>,
    /// The mean of `share`.
    share: f64,
}

/// For each trial, with NaN for one that has no value.
fn of_trials(posterior: &Posterior, thetas: &Matrix) -> Result<Vec<f64>> {
    let of_cell = |cell: usize| posterior.outlier_chances(cell, thetas);
    let chances: Vec<Vec<f64>> =
        (0..posterior.cells.len()).into_par_iter().map(of_cell).collect::<Result<_>>()?;
    let mut known = HashMap::new();
    for (cell, chances) in chances.iter().enumerate() {
        for (trial, chance) in posterior.cells[cell].trials.iter().zip(chances) {
            known.insert((cell, bits(trial.conditions), bits(trial.x)), *chance);
        }
    }
    let observation = posterior.observation;
    let chance = |(trial, x): (usize, &[f64])| {
        let key = (observation.groups.cell_of(trial), bits(&observation.conditions[trial]), bits(x));
        known.get(&key).copied().unwrap_or(f64::NAN)
    };
    Ok(observation.trials.rows().enumerate().map(chance).collect())
}

impl OutlierTable {
    /// `None` unless the workflow has `outliers`. `posterior` has all trials, and `thetas` are its draws.
    pub fn of(posterior: &Posterior, thetas: &Matrix) -> Result<Option<Self>> {
        let (measurement, observation) = (&posterior.joint.problem.measurement, posterior.observation);
        let Some(outliers) = measurement.outliers.as_ref().filter(|_| !observation.is_absent()) else {
            return Ok(None);
        };
        let thetas = thetas.select(0..thetas.height().min(DRAWS));
        let shares = posterior
            .in_cell(&thetas, 0)
            .rows()
            .filter_map(|theta| Some(outliers.at(theta)?.share))
            .collect::<Vec<_>>();
        let mut table = Self { rows: Vec::new(), units: Vec::new(), share: stats::mean(&shares) };
        let mut add = |unit: DataUnit, name: String, label: String, probability: f64| {
            if !probability.is_nan() {
                table.rows.push(Outlier { name, label, probability: (probability * 1e4).round() / 1e4 });
                table.units.push(unit);
            }
        };
        if observation.trials.height() > 1 {
            for (trial, chance) in of_trials(posterior, &thetas)?.into_iter().enumerate() {
                let (groups, unit) = (&observation.groups, DataUnit { trial, column: None });
                let labels = groups.groupings.iter().zip(&groups.cells[groups.cell_of(trial)]);
                let label =
                    labels.map(|(grouping, label)| &*grouping.labels[*label]).collect::<Vec<_>>().join(", ");
                add(unit, format!("trial {}", trial + 1), label, chance);
            }
            return Ok(Some(table));
        }
        let (x, chances) = (observation.trials.row(0), posterior.outlier_chances(0, &thetas)?);
        let ranges = &posterior.surrogate.region.outputs;
        for (column, value) in observation.value_names(measurement).into_iter().enumerate() {
            // A value that the likelihood leaves out, and that no simulation came near, can only be one.
            let is_far =
                ranges.get(column).is_some_and(|range| !range.padded(range.width()).contains(x[column]));
            let is_left_out =
                chances[column].is_nan() && posterior.surrogate.likelihood.emulation().is_none();
            let chance = if is_left_out && is_far { 1.0 } else { chances[column] };
            if !x[column].is_nan() {
                add(DataUnit { trial: 0, column: Some(column) }, value.name, value.label, chance);
            }
        }
        Ok(Some(table))
    }

    /// Those that are more likely to be outliers than not.
    pub fn likely(&self) -> Vec<DataUnit> {
        self.units
            .iter()
            .zip(&self.rows)
            .filter(|(_, row)| row.probability > 0.5)
            .map(|(unit, _)| *unit)
            .collect()
    }

    /// The most probable first.
    pub fn notable(&self) -> Vec<Outlier> {
        let mut rows: Vec<Outlier> =
            self.rows.iter().filter(|row| row.probability > NOTABLE).cloned().collect();
        rows.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        rows.truncate(MOST_LISTED);
        rows
    }

    pub fn note(&self) -> Warning {
        let (count, name) = (self.likely().len(), |row: &Outlier| match row.label.is_empty() {
            true => format!("`{}`", row.name),
            false => format!("`{}` ({})", row.name, row.label),
        });
        let named: Vec<String> = self.notable().iter().take(count.min(MOST_NAMED)).map(name).collect();
        let which = match count {
            0 => String::new(),
            1..=MOST_NAMED => format!(": {}", named.join(", ")),
            _ => format!(", among them {}", named.join(", ")),
        };
        let units = if self.units.iter().any(|unit| unit.column.is_some()) { "values" } else { "trials" };
        let message = format!(
            "{count} of the {} {units} are probably outliers{which}. outliers.csv has the probability of each.",
            self.rows.len()
        );
        Warning::note(Note::Outliers, message)
    }

    /// The broad law takes any data, and would otherwise hide a model that fits none.
    pub fn check(&self) -> CheckResult {
        let (count, found) = (self.rows.len() as f64, self.likely().len());
        let poisson = Poisson::new(count * self.share).ok();
        let by_chance = poisson.map_or(0, |poisson| poisson.inverse_cdf(1.0 - FALSE_ALARM)) as f64;
        let message = format!(
            "{found} of the {count} values or trials are taken for outliers, so the model fits too little of the data for its posterior \
             to be trusted. Check the observation's units and order, the priors' ranges and the noise."
        );
        let limit = by_chance.max(MOST_SHARE * count).min(count - 0.5).max(1.0);
        CheckResult::new(
            Code::Misspecified,
            "values or trials that are taken for outliers",
            found as f64,
            limit,
            message,
        )
    }
}
