//! From a simulation's outputs to x, the row whose likelihood is learnt: noise, then summaries.

use std::ops::Range;
use std::sync::Arc;

use super::catalogue::Portion;
use super::coordinates::Coordinates;
use super::field::Field;
use super::names::ValueName;
use super::noise::Noise;
use super::outliers::Outliers;
use super::simulation::{Cause, Failure, Job, Simulation};
use crate::base::math::stats::Interval;
use crate::base::seed::Seed;
use crate::problem::expression::{Expression, Gaps, Inputs};

/// It stands in where there is no value, since every noise takes it.
const ANY_VALUE: f64 = 0.5;

fn lacks_some(values: &[f64]) -> bool {
    values.iter().any(|value| value.is_nan())
}

/// A kind that the user may impose on an observable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Real,
    Positive,
    HeavyTailed,
    Count,
    Label,
    ZeroInflated,
    /// Replaced by learnt summaries.
    Series,
    Ignored,
}

/// A named list of numbers that the simulator gives.
#[derive(Clone, Debug)]
pub struct RawOutput {
    pub name: String,
    pub noise: Option<Noise>,
    pub coordinates: Arc<Coordinates>,
    /// What lies beyond a value's limits is reported as the limit. Empty unless some of the data are censored.
    pub limits: Vec<Interval>,
    /// The positions that no trial has, where the noise need not be defined.
    pub unobserved: Vec<usize>,
    /// The positions that its summaries pass over, since the data lack them. Absent until the data are known.
    pub gaps: Option<Vec<usize>>,
}

impl RawOutput {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            noise: None,
            coordinates: Arc::default(),
            limits: Vec::new(),
            unobserved: Vec::new(),
            gaps: None,
        }
    }

    /// With a value in their place that every noise takes.
    fn without_unobserved(&self, clean: &[f64]) -> Vec<f64> {
        let mut values = clean.to_vec();
        self.unobserved
            .iter()
            .filter(|position| **position < clean.len())
            .for_each(|position| values[*position] = ANY_VALUE);
        values
    }
}

/// A named stretch of x: an output as it is, a summary, or a part of a catalogue.
#[derive(Clone, Debug)]
pub struct Observable {
    pub name: String,
    pub expression: Expression,
    pub kind: Option<Kind>,
    /// The observation's length, once that is known.
    pub length: Option<usize>,
    pub portion: Portion,
}

impl Observable {
    pub fn new(name: &str, expression: Expression, kind: Option<Kind>) -> Self {
        Self { name: name.to_owned(), expression, kind, length: None, portion: Portion::Whole }
    }

    /// Whether it is this output as it is.
    pub fn is_output(&self, output: usize) -> bool {
        self.portion == Portion::Whole && self.expression.is_output(output)
    }

    pub fn is_catalogue(&self) -> bool {
        matches!(self.portion, Portion::Rows(_))
    }
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub outputs: Vec<RawOutput>,
    pub observables: Vec<Observable>,
    /// They are the data's alone, so no simulation is given any.
    pub outliers: Option<Outliers>,
}

impl Measurement {
    pub fn adds_noise(&self) -> bool {
        self.outputs.iter().any(|output| output.noise.is_some())
    }

    /// A simulation's outputs, without the predictions.
    pub fn outputs_of<'a>(&self, simulation: &'a Simulation) -> &'a [Vec<f64>] {
        &simulation.outputs[..self.outputs.len().min(simulation.outputs.len())]
    }

    pub fn output_lengths(&self, simulation: &Simulation) -> Vec<usize> {
        self.outputs_of(simulation).iter().map(Vec::len).collect()
    }

    /// Whether a setting of a noise or of `outliers` reads this input.
    pub fn noise_uses(&self, column: usize) -> bool {
        let noises = self.outputs.iter().filter_map(|output| output.noise.as_ref());
        noises.flat_map(Noise::settings).any(|setting| setting.uses_parameter(column))
            || self.outliers.as_ref().is_some_and(|outliers| outliers.uses_parameter(column))
    }

    /// Whether the density of x is known once the outputs are: x is the outputs themselves, each with its noise.
    /// If not, the error says why.
    pub fn has_known_density(&self) -> Result<(), String> {
        if let Some(catalogue) = self.catalogue() {
            return Err(format!("`{}` is a catalogue", catalogue.name));
        }
        let is_plain = |(index, observable): (usize, &Observable)| {
            observable.is_output(index) && observable.name == self.outputs[index].name
        };
        if self.observables.len() != self.outputs.len() || !self.observables.iter().enumerate().all(is_plain)
        {
            return Err("`summaries` hide the noise".to_owned());
        }
        let mut compared = self
            .outputs
            .iter()
            .zip(&self.observables)
            .filter(|(_, observable)| observable.kind != Some(Kind::Ignored));
        match compared.find(|(output, _)| output.noise.is_none()) {
            Some((output, _)) => Err(format!("`{}` has no `noise`", output.name)),
            None if !self.adds_noise() => Err("no output has `noise`".to_owned()),
            None => Ok(()),
        }
    }

    /// A simulation's row of x under this noise and these summaries, whatever it was first measured by. It has
    /// NaN for what a partial run cannot give.
    pub fn of_simulation(&self, simulation: &Simulation, copy: usize) -> Result<Vec<f64>, Failure> {
        match &simulation.failure {
            Some(failure) if simulation.outputs.is_empty() => Err(failure.cause.because(&failure.detail)),
            _ if let Some(x) = simulation.measured.get(copy) => x.clone(),
            _ => self.measure(&simulation.job, &simulation.outputs, copy),
        }
    }

    /// Each `copy` of one simulation has noise of its own.
    pub fn measure(&self, job: &Job, outputs: &[Vec<f64>], copy: usize) -> Result<Vec<f64>, Failure> {
        if self.outputs.iter().any(|output| output.noise.is_some() || !output.limits.is_empty()) {
            self.summarise(&self.add_noise(job, outputs, copy)?)
        } else {
            self.summarise(outputs)
        }
    }

    fn add_noise(&self, job: &Job, outputs: &[Vec<f64>], copy: usize) -> Result<Vec<Vec<f64>>, Failure> {
        let mut rng = Seed::new(job.seed.into()).child("noise", copy).rng();
        let inputs = Inputs { theta: &job.theta, seed: 0, outputs };
        let is_partial = outputs.iter().take(self.outputs.len()).any(|values| lacks_some(values));
        let noisy = |(output, clean): (&RawOutput, &Vec<f64>)| {
            let failed =
                |cause| Cause::Measurement.because(format!("cannot add noise to `{}`: {cause}", output.name));
            let mut values = match &output.noise {
                None => clean.clone(),
                Some(noise) if is_partial => {
                    let reads_lacking = |setting: &&Expression| {
                        (0..outputs.len())
                            .any(|other| setting.uses_output(other) && lacks_some(&outputs[other]))
                    };
                    let filled: Vec<f64> =
                        clean.iter().map(|value| if value.is_nan() { ANY_VALUE } else { *value }).collect();
                    let drawn = match clean.iter().all(|value| value.is_nan())
                        || noise.settings().iter().any(reads_lacking)
                    {
                        true => vec![f64::NAN; clean.len()],
                        false => noise
                            .at(inputs, clean.len())
                            .and_then(|noise| noise.draw(&filled, &mut rng))
                            .map_err(failed)?,
                    };
                    drawn
                        .into_iter()
                        .zip(clean)
                        .map(|(drawn, clean)| if clean.is_nan() { *clean } else { drawn })
                        .collect()
                }
                Some(noise) => noise
                    .at(inputs, clean.len())
                    .and_then(|noise| {
                        noise
                            .draw(clean, &mut rng)
                            .or_else(|_| noise.draw(&output.without_unobserved(clean), &mut rng))
                    })
                    .map_err(failed)?,
            };
            values
                .iter_mut()
                .zip(&output.limits)
                .filter(|(value, _)| !value.is_nan())
                .for_each(|(value, limits)| *value = value.max(limits.low).min(limits.high));
            Ok(values)
        };
        self.outputs.iter().zip(outputs).map(noisy).collect()
    }

    /// The outputs with the data's gaps. `None` if there are none.
    pub fn with_gaps(&self, outputs: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        self.outputs.iter().flat_map(|output| &output.gaps).flatten().next()?;
        let mut outputs = outputs.to_vec();
        for (values, output) in outputs.iter_mut().zip(&self.outputs) {
            let length = values.len();
            output.gaps.iter().flatten().filter(|gap| **gap < length).for_each(|gap| values[*gap] = f64::NAN);
        }
        Some(outputs)
    }

    /// Whether x has summaries of this output, and not the output itself.
    pub fn is_summarised(&self, output: usize) -> bool {
        !self.observables.iter().any(|observable| observable.is_output(output))
    }

    /// Whether some column of x mixes this output's positions, so that a limit must hold for them all.
    pub fn pools_positions(&self, output: usize) -> bool {
        self.observables.iter().any(|one| {
            one.expression.uses_output(output) && (!one.is_output(output) || one.kind == Some(Kind::Series))
        })
    }

    /// Whether the output may have no values at all, as a list of events may: its summaries are then still defined.
    pub fn allows_empty(&self, output: usize) -> bool {
        let mut outputs = vec![vec![1.0, 2.0]; self.outputs.len()];
        outputs[output].clear();
        let is_defined = |observable: &Observable| {
            let values = observable.expression.evaluate(Inputs { outputs: &outputs, ..Inputs::default() });
            values.is_ok_and(|values| !values.is_empty() && values.iter().all(|value| value.is_finite()))
        };
        let summaries = self.observables.iter().filter(|observable| observable.portion == Portion::Whole);
        summaries.filter(|observable| observable.expression.uses_output(output)).all(is_defined)
    }

    fn summarise(&self, outputs: &[Vec<f64>]) -> Result<Vec<f64>, Failure> {
        let (mut x, with_gaps) = (Vec::new(), self.with_gaps(outputs));
        let partial: Vec<usize> =
            (0..self.outputs.len().min(outputs.len())).filter(|list| lacks_some(&outputs[*list])).collect();
        for observable @ Observable { name, expression, length, portion, .. } in &self.observables {
            if let Some(&list) = partial.iter().find(|list| expression.uses_output(**list)) {
                let (own, length) = (&outputs[list], length.unwrap_or(outputs[list].len()));
                let is_as_read = observable.is_output(list) && own.len() == length;
                x.extend((0..length).map(|at| if is_as_read { own[at] } else { f64::NAN }));
                continue;
            }
            let failed = |cause| Cause::Measurement.because(format!("cannot work out `{name}`: {cause}"));
            let mut values = expression.evaluate(Inputs { outputs, ..Inputs::default() }).map_err(failed)?;
            if *portion != Portion::Whole {
                x.extend(portion.of(values, *length));
                continue;
            } else if let Some(outputs) = &with_gaps {
                let passing_over = expression
                    .evaluate_with(Inputs { outputs, ..Inputs::default() }, Gaps::PassOver)
                    .map_err(failed)?;
                // What the gaps leave undefined is not observed, and any value will do.
                values
                    .iter_mut()
                    .zip(passing_over)
                    .filter(|(_, own)| !own.is_nan())
                    .for_each(|(value, own)| *value = own);
            }
            if let Some(length) = length.filter(|length| *length != values.len()) {
                let detail =
                    format!("gave {} values for `{name}`, and the observation has {length}", values.len());
                return Err(Cause::Length.because(detail));
            }
            if let Some(bad) = values.iter().find(|value| !value.is_finite()) {
                return Err(failed(format!("it holds {bad}")));
            }
            x.extend(values);
        }
        Ok(x)
    }

    /// The first that is compared as one.
    pub fn catalogue(&self) -> Option<&Observable> {
        self.observables.iter().find(|observable| observable.is_catalogue())
    }

    /// Each observable with its columns of x. Their lengths are known.
    pub fn columns(&self) -> impl Iterator<Item = (&Observable, Range<usize>)> {
        self.observables.iter().scan(0, |end, observable| {
            let first = std::mem::replace(end, *end + observable.length.unwrap_or(1));
            Some((observable, first..*end))
        })
    }

    /// Whether a row of x lacks a value. The end of a catalogue is no such lack.
    pub fn is_incomplete(&self, x: &[f64]) -> bool {
        self.columns().any(|(observable, columns)| !observable.is_catalogue() && lacks_some(&x[columns]))
    }

    pub fn field_of(&self, observable: &Observable, length: usize) -> Field {
        Field::of(&self.coordinates_of(observable), length)
    }

    /// An output's, if the observable is that output as it is, or its rows.
    pub fn coordinates_of(&self, observable: &Observable) -> Arc<Coordinates> {
        let is_count = matches!(observable.portion, Portion::Count(_));
        let output =
            (0..self.outputs.len()).find(|output| !is_count && observable.expression.is_output(*output));
        output.map(|output| self.outputs[output].coordinates.clone()).unwrap_or_default()
    }

    /// The number of columns of x.
    pub fn width(&self) -> usize {
        self.observables.iter().map(|observable| observable.length.unwrap_or(1)).sum()
    }

    /// The name of each column of x.
    pub fn value_names(&self) -> Vec<ValueName> {
        let names = |one: &Observable| self.coordinates_of(one).names(&one.name, one.length.unwrap_or(1));
        self.observables.iter().flat_map(names).collect()
    }

    pub fn output_names(&self) -> Vec<&str> {
        self.outputs.iter().map(|output| output.name.as_str()).collect()
    }
}
