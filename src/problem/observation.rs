//! The observed data, after the same summaries as the simulations.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use super::groups::Groups;
use super::measurement::{Kind, Measurement};
use super::names::ValueName;
use super::noise::{Datum, Side};
use super::outliers::DataUnit;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{Interval, bits};
use crate::base::warning::{Code, Warning};

/// A row of x with its conditions, and how often the two were observed together.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub conditions: &'a [f64],
    pub x: &'a [f64],
    pub censored: &'a [Censored],
    pub count: f64,
    /// Whether the data have no other, so that any outliers are single values.
    pub is_alone: bool,
}

impl<'a> Trial<'a> {
    /// A row of x as the model gives it, with nothing censored and no outliers.
    pub fn plain(x: &'a [f64]) -> Self {
        Self { conditions: &[], x, censored: &[], count: 1.0, is_alone: false }
    }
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
    /// The censored values, in the order of the trials.
    pub censored: Vec<Censored>,
    /// For each output, or for none, the positions that every trial lacks and its summaries pass over.
    pub gaps: Vec<Vec<usize>>,
    pub groups: Groups,
}

/// A value of an output that is known only to lie at a limit or beyond it. The limit stands in its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Censored {
    pub trial: usize,
    pub output: usize,
    pub position: usize,
    pub side: Side,
    pub limit: f64,
}

impl Observation {
    /// Makes simulations like these data: of the same lengths, or else failures, with the same gaps, and censored at the same limits.
    pub fn impose_on(&self, measurement: &mut Measurement) {
        for (observable, length) in measurement.observables.iter_mut().zip(&self.lengths) {
            observable.length = Some(*length);
        }
        let lacking = self.lacking();
        for index in 0..measurement.outputs.len() {
            let columns = self.columns_of(index, measurement).unwrap_or_default();
            let limits = self.limits(index, measurement);
            let output = &mut measurement.outputs[index];
            output.limits = limits;
            output.gaps = Some(self.gaps_in(index));
            output.unobserved = columns
                .clone()
                .filter(|column| lacking[*column])
                .map(|column| column - columns.start)
                .collect();
        }
    }

    pub fn gaps_in(&self, output: usize) -> Vec<usize> {
        self.gaps.get(output).cloned().unwrap_or_default()
    }

    /// For each value of an output, the tightest limits at which any trial is censored; empty if none is.
    ///
    /// A summary sees every low value of the data raised to the limit, so the simulations need it at every position.
    pub fn limits(&self, output: usize, measurement: &Measurement) -> Vec<Interval> {
        let (mut limits, is_pooled) = (Vec::new(), measurement.pools_positions(output));
        for censored in self.censored.iter().filter(|censored| censored.output == output) {
            limits.resize(self.output_lengths[output], Interval::EVERYTHING);
            let Interval { low, high } = &mut limits[if is_pooled { 0 } else { censored.position }];
            match censored.side {
                Side::Below => *low = low.max(censored.limit),
                Side::Above => *high = high.min(censored.limit),
            }
        }
        if let Some(whole) = limits.first().copied().filter(|_| is_pooled) {
            limits.fill(whole);
        }
        limits
    }

    pub fn censored_in(&self, trial: usize) -> &[Censored] {
        let first = self.censored.partition_point(|censored| censored.trial < trial);
        &self.censored[first..self.censored.partition_point(|censored| censored.trial <= trial)]
    }

    pub fn value_names(&self, measurement: &Measurement) -> Vec<ValueName> {
        measurement
            .observables
            .iter()
            .zip(&self.lengths)
            .flat_map(|(observable, length)| {
                measurement.coordinates_of(observable).names(&observable.name, *length)
            })
            .collect()
    }

    /// Each observable's columns of x.
    pub fn columns(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// Where x is the outputs themselves.
    pub fn column_of(&self, censored: &Censored) -> usize {
        self.output_lengths[..censored.output].iter().sum::<usize>() + censored.position
    }

    /// Whether a flow can serve these data, if it was trained on simulations that were censored as `trained` is. It has
    /// one limit on each side of each value. The error says what differs.
    pub fn check_limits(&self, trained: &Self, measurement: &Measurement) -> Result<(), String> {
        for (output, raw) in measurement.outputs.iter().enumerate() {
            let limits = trained.limits(output, measurement);
            let at = |position: usize| limits.get(position).copied().unwrap_or(Interval::EVERYTHING);
            let other_limit = self.censored.iter().filter(|one| one.output == output).find(|one| {
                one.limit
                    != if one.side == Side::Below { at(one.position).low } else { at(one.position).high }
            });
            let columns = self
                .columns()
                .zip(&measurement.observables)
                .find(|(_, observable)| observable.is_output(output));
            let is_beyond = |column: usize, position: usize| {
                self.trials.rows().any(|x| x[column] < at(position).low || x[column] > at(position).high)
            };
            let beyond = columns.and_then(|(columns, _)| {
                columns.enumerate().position(|(position, column)| is_beyond(column, position))
            });
            if let Some(position) = other_limit.map(|one| one.position).or(beyond) {
                return Err(format!(
                    "a flow takes one limit for each value, the same in every trial and in the run's own data, and {} has others, \
                     or a value beyond it",
                    raw.coordinates.names(&raw.name, self.output_lengths[output])[position]
                ));
            }
        }
        Ok(())
    }

    /// The columns of x that are this output as it is, if it is compared.
    fn columns_of(&self, output: usize, measurement: &Measurement) -> Option<Range<usize>> {
        let mut observables = self.columns().zip(&measurement.observables);
        let found = observables.find(|(_, one)| one.is_output(output) && one.kind != Some(Kind::Ignored));
        found.map(|(columns, _)| columns)
    }

    /// The values of an output that is compared as it is, if there is one trial. NaN in a gap, and where it is censored.
    pub fn values_of(&self, output: usize, measurement: &Measurement) -> Option<Vec<f64>> {
        let columns = self.columns_of(output, measurement).filter(|_| self.trials.height() == 1)?;
        let mut values = self.trials.row(0)[columns].to_vec();
        self.censored
            .iter()
            .filter(|one| one.output == output)
            .for_each(|one| values[one.position] = f64::NAN);
        Some(values)
    }

    /// The same values, with those that are censored.
    pub fn data_of(&self, output: usize, measurement: &Measurement) -> Option<Vec<Datum>> {
        let mut data: Vec<Datum> =
            self.values_of(output, measurement)?.into_iter().map(Datum::from).collect();
        for one in self.censored.iter().filter(|one| one.output == output) {
            data[one.position] = Datum { value: one.limit, censored: Some(one.side) };
        }
        Some(data)
    }

    /// With gaps in the place of these units, so that the others keep their numbers.
    pub fn without(&self, units: &[DataUnit]) -> Self {
        let mut rest = self.clone();
        for DataUnit { trial, column } in units {
            let row = rest.trials.row_mut(*trial);
            match column {
                Some(column) => row[*column] = f64::NAN,
                None => row.fill(f64::NAN),
            }
        }
        let is_left_out = |one: &Censored| {
            [None, Some(self.column_of(one))]
                .iter()
                .any(|&column| units.contains(&DataUnit { trial: one.trial, column }))
        };
        rest.censored.retain(|one| !is_left_out(one));
        rest
    }

    /// The values of such an output in one trial after another.
    pub fn all_values_of(&self, output: usize, measurement: &Measurement) -> Option<Vec<f64>> {
        let columns = self.columns_of(output, measurement)?;
        Some(self.trials.rows().flat_map(|x| x[columns.clone()].to_vec()).collect())
    }

    /// Whether such an output lacks some of its values.
    pub fn has_gaps_in(&self, output: usize, measurement: &Measurement) -> bool {
        let columns =
            self.columns_of(output, measurement).filter(|_| self.trials.height() == 1 && !self.is_absent());
        columns.is_some_and(|columns| self.trials.row(0)[columns].iter().any(|value| value.is_nan()))
    }

    /// Whether each output's noise could have given its observed values at all. The error names the first that it could not.
    pub fn check_noise(&self, measurement: &Measurement) -> Result<(), String> {
        for (output, raw) in measurement.outputs.iter().enumerate() {
            let Some((noise, columns)) = raw.noise.as_ref().zip(self.columns_of(output, measurement)) else {
                continue;
            };
            let check = noise
                .data_check(columns.len())
                .map_err(|cause| format!("the noise of `{}`: {cause}", raw.name))?;
            for (trial, x) in self.trials.rows().enumerate() {
                let mut data: Vec<Datum> = x[columns.clone()].iter().copied().map(Datum::from).collect();
                let censored = self.censored_in(trial).iter().filter(|one| one.output == output);
                censored.for_each(|one| data[one.position].censored = Some(one.side));
                if let Some((position, why)) =
                    data.iter().enumerate().find_map(|(at, datum)| Some((at, check.objection(at, *datum)?)))
                {
                    let which = if self.trials.height() > 1 {
                        format!(" in trial {}", trial + 1)
                    } else {
                        String::new()
                    };
                    return Err(format!(
                        "{}{which} {why}",
                        raw.coordinates.names(&raw.name, data.len())[position]
                    ));
                }
            }
        }
        Ok(())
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

    /// As `lacking`, but for the room that a catalogue leaves.
    pub fn unobserved(&self, measurement: &Measurement) -> Vec<bool> {
        let mut lacking = self.lacking();
        for (_, columns) in
            measurement.observables.iter().zip(self.columns()).filter(|(one, _)| one.is_catalogue())
        {
            lacking[columns].fill(false);
        }
        lacking
    }

    pub fn select(&self, trials: impl IntoIterator<Item = usize> + Clone) -> Self {
        let renumbered = |(trial, old): (usize, usize)| {
            self.censored_in(old).iter().map(move |censored| Censored { trial, ..*censored })
        };
        Self {
            censored: trials.clone().into_iter().enumerate().flat_map(renumbered).collect(),
            trials: self.trials.select(trials.clone()),
            groups: self.groups.select(trials.clone()),
            conditions: trials.into_iter().map(|trial| self.conditions[trial].clone()).collect(),
            lengths: self.lengths.clone(),
            output_lengths: self.output_lengths.clone(),
            gaps: self.gaps.clone(),
        }
    }

    /// The trials in an order that does not depend on that of the file's rows: by group, then conditions, then values.
    pub fn in_own_order(&self) -> Vec<usize> {
        let values = |trial: usize| self.conditions[trial].iter().chain(self.trials.row(trial));
        let by_values = |a: usize, b: usize| {
            values(a).zip(values(b)).map(|(a, b)| a.total_cmp(b)).find(|order| order.is_ne())
        };
        let mut trials: Vec<usize> = (0..self.trials.height()).collect();
        trials.sort_by(|a, b| {
            self.groups
                .cell_of(*a)
                .cmp(&self.groups.cell_of(*b))
                .then_with(|| by_values(*a, *b).unwrap_or(Ordering::Equal))
        });
        trials
    }

    /// These trials as data of their own, with only the labels that they have.
    pub fn subset(&self, trials: &[usize]) -> Self {
        let selected = self.select(trials.iter().copied());
        Self { groups: selected.groups.without_unused_labels(), ..selected }
    }

    /// The warning for the trials that [`Self::without_empty_trials`] leaves out.
    pub fn empty_trials(&self) -> Option<Warning> {
        let count = self.trials.rows().filter(|x| x.iter().all(|value| value.is_nan())).count();
        let message = format!(
            "{count} of the {} trials have no value, and are left out; other messages number the trials without them. \
             Leaving them out is right if they were lost by accident. If they are failures that were observed, such as \
             responses past a deadline, write a code such as -999 for them, both in the data and in the program's output, \
             and they will count.",
            self.trials.height()
        );
        (count > 0 && !self.is_absent()).then(|| Warning::new(Code::EmptyTrials, message))
    }

    pub fn without_empty_trials(self) -> Self {
        let has_values = |trial: &usize| self.trials.row(*trial).iter().any(|value| !value.is_nan());
        if self.is_absent() { self } else { self.select((0..self.trials.height()).filter(has_values)) }
    }

    /// The trials that have any value, with equal ones merged, and those of equal conditions side by side.
    pub fn distinct_trials(&self) -> Vec<Trial<'_>> {
        self.distinct_among(0..self.trials.height())
    }

    /// The distinct trials of each cell of the groups.
    pub fn trials_by_cell(&self) -> Vec<Vec<Trial<'_>>> {
        let mut members = vec![Vec::new(); self.groups.cells.len()];
        (0..self.trials.height()).for_each(|trial| members[self.groups.cell_of(trial)].push(trial));
        members.into_iter().map(|trials| self.distinct_among(trials)).collect()
    }

    fn distinct_among(&self, trials: impl IntoIterator<Item = usize>) -> Vec<Trial<'_>> {
        let mut distinct = BTreeMap::new();
        for trial in trials {
            let (x, conditions) = (self.trials.row(trial), &self.conditions[trial][..]);
            if x.iter().any(|value| !value.is_nan()) {
                let censored = self.censored_in(trial);
                let sides: Vec<_> = censored.iter().map(|one| (one.output, one.position, one.side)).collect();
                let first =
                    Trial { conditions, x, censored, count: 0.0, is_alone: self.trials.height() == 1 };
                distinct.entry((bits(conditions), bits(x), sides)).or_insert(first).count += 1.0;
            }
        }
        distinct.into_values().collect()
    }
}
