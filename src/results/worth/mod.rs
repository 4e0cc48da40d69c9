//! What each measurement is worth to one quantity. docs/method/sensitivity.md has the reasons.

mod candidates;
mod linearised;
mod rows;
mod target;

use rayon::prelude::*;

pub use rows::{ValueWorth, Worth, WorthMethod};

use crate::base::error::{Error, Result, excerpt, first_few};
use crate::base::event::Event;
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::base::warning::{Code, Note, Warning};
use crate::likelihood::Likelihood;
use crate::problem::{Coordinates, DataUnit, Joint, Observation, column_names};
use crate::results::prediction::{Predicted, PredictedSeries};
use candidates::Candidates;
use linearised::LinearisedModel;
use target::{TargetDraws, WorthTarget};

const FEWEST_DRAWS: usize = 100;
/// Where the linear model is not adequate, the posterior is sampled again without each of so many values and outputs,
/// if it has no more parameters than the last number.
const MOST_RESAMPLED: usize = 12;
const MOST_PARAMETERS: usize = 30;
/// A ratio above this is within the Monte Carlo error of two samples.
const NEGLIGIBLE: f64 = 0.95;

/// A posterior for other data than the run's.
pub struct OtherPosterior {
    pub draws: Matrix,
    pub predicted: Option<Predicted>,
    /// Whether much of it lies where there are no simulations.
    pub is_extrapolated: bool,
}

pub struct Appraiser<'a> {
    pub joint: &'a Joint<'a>,
    pub likelihood: &'a dyn Likelihood,
    /// Of the joint θ.
    pub draws: &'a Matrix,
    pub predicted: Option<&'a Predicted>,
    /// Its second argument says whether predictions are needed.
    pub resample: &'a (dyn Fn(&Observation, bool) -> Result<OtherPosterior> + Sync),
    pub seed: Seed,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

/// Observed values that are left out together.
struct LeftOutValues {
    row: ValueWorth,
    columns: Vec<usize>,
    is_whole_output: bool,
}

/// A row for each of `length` values, with no ratio yet.
fn blank_rows(output: &str, coordinates: &Coordinates, length: usize, observed: bool) -> Vec<ValueWorth> {
    let row = |(position, (name, label))| ValueWorth {
        name,
        label,
        observed,
        variance_ratio: f64::NAN,
        method: WorthMethod::Unknown,
        output: output.to_owned(),
        position,
        length,
    };
    column_names(output, length)
        .into_iter()
        .zip(coordinates.value_labels(length))
        .enumerate()
        .map(row)
        .collect()
}

fn whole_output(first: &ValueWorth) -> ValueWorth {
    ValueWorth { name: first.output.clone(), label: String::new(), ..first.clone() }
}

impl Worth {
    fn remark(&mut self, message: impl Into<String>) {
        self.notes.push(Warning::note(Note::Method, message));
    }

    fn doubt(&mut self, message: String) {
        self.warnings.push(Warning::new(Code::PredictionInaccurate, message));
    }
}

impl Appraiser<'_> {
    pub fn worth(&self, name: &str) -> Result<Worth> {
        let target = WorthTarget::named(name, self.joint, self.predicted)?;
        let drawn = target.draws(self.joint, self.draws, self.predicted);
        let drawn =
            drawn.filter(|own| own.rows.len() >= FEWEST_DRAWS && own.variance() > 0.0).ok_or_else(|| {
                Error::input(
                    format!("--for {}", excerpt(name)),
                    format!("it does not vary, or has a value in fewer than {FEWEST_DRAWS} draws"),
                )
            })?;
        let mut worth = Worth {
            target: name.to_owned(),
            variance: drawn.variance() * target.length as f64 / target.columns.len() as f64,
            values: Vec::new(),
            outputs: Vec::new(),
            next: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
        };
        if target.length > 1 {
            let sample = (target.length > target::MOST_VALUES)
                .then(|| format!(", judged by {} of them", target::MOST_VALUES));
            worth.remark(format!(
                "The variance of `{name}` is the sum over its {} values{}.",
                target.length,
                sample.unwrap_or_default()
            ));
        }
        self.add_observed(&target, &drawn, &mut worth)?;
        self.add_candidates(&target, &drawn, &mut worth);
        Ok(worth)
    }

    /// Each observed value, in all trials at once, and each output.
    fn left_out(&self) -> Vec<LeftOutValues> {
        let Joint { problem, observation, .. } = self.joint;
        let (lacking, mut all) = (observation.lacking(), Vec::new());
        for (one, columns) in problem
            .measurement
            .observables
            .iter()
            .zip(observation.columns())
            .filter(|_| !observation.is_absent())
        {
            let rows = blank_rows(&one.name, &problem.measurement.coordinates_of(one), columns.len(), true);
            let present: Vec<(usize, ValueWorth)> =
                columns.zip(rows).filter(|(column, _)| !lacking[*column]).collect();
            let columns = present.iter().map(|(column, _)| *column).collect();
            all.extend(present.first().map(|(_, first)| LeftOutValues {
                row: whole_output(first),
                columns,
                is_whole_output: true,
            }));
            all.extend(present.into_iter().map(|(column, row)| LeftOutValues {
                row,
                columns: vec![column],
                is_whole_output: false,
            }));
        }
        all
    }

    fn add_observed(&self, target: &WorthTarget, drawn: &TargetDraws, worth: &mut Worth) -> Result<()> {
        let (observation, mut all) = (self.joint.observation, self.left_out());
        let is_within = !all.is_empty() && observation.trials.width() <= limits::WORTH_VALUES;
        let model = is_within
            .then(|| LinearisedModel::new(self.likelihood, self.joint, drawn, self.seed))
            .transpose()?
            .flatten();
        if let Some(model) = &model {
            all.par_iter_mut().for_each(|LeftOutValues { row, columns, .. }| {
                row.variance_ratio = model.ratio(columns);
                row.method =
                    if row.variance_ratio.is_nan() { WorthMethod::Unknown } else { WorthMethod::Linearised };
            });
        }
        if model.is_some_and(|model| !model.is_adequate) {
            self.resample_the_best(target, drawn, &mut all, worth)?;
        }
        if observation.trials.height() > 1 {
            worth.remark(
                "An observed value is left out of all trials at once, and a candidate is measured in one.",
            );
        }
        let unknown =
            all.iter().filter(|one| !one.is_whole_output && one.row.method == WorthMethod::Unknown).count();
        if unknown > 0 {
            worth.remark(format!(
                "{unknown} observed values have no ratio: they are censored, left out of the likelihood or behind learnt summaries, or there are more than the limit of {}.",
                limits::WORTH_VALUES
            ));
        }
        for one in all {
            if one.is_whole_output { &mut worth.outputs } else { &mut worth.values }.push(one.row);
        }
        Ok(())
    }

    /// Only a likelihood with exact noise can do without any value.
    fn resample_the_best(
        &self,
        target: &WorthTarget,
        drawn: &TargetDraws,
        all: &mut [LeftOutValues],
        worth: &mut Worth,
    ) -> Result<()> {
        let (observation, mut extrapolated) = (self.joint.observation, Vec::new());
        // A value that is even in a parameter has no slope, and may tell much all the same.
        let least = if all.len() <= MOST_RESAMPLED { f64::INFINITY } else { NEGLIGIBLE };
        let mut best: Vec<&mut LeftOutValues> =
            all.iter_mut().filter(|one| one.row.variance_ratio < least).collect();
        best.sort_by(|a, b| a.row.variance_ratio.total_cmp(&b.row.variance_ratio));
        let can_resample = self.likelihood.profile().has_exact_noise && self.joint.width() <= MOST_PARAMETERS;
        let total = best.len().min(if can_resample { MOST_RESAMPLED } else { 0 });
        for (done, one) in best[..total].iter_mut().enumerate() {
            (self.notify)(Event::Inferred { done, total });
            let in_trial = |trial: usize| {
                one.columns.iter().map(move |column| DataUnit { trial, column: Some(*column) })
            };
            let rest =
                observation.without(&(0..observation.trials.height()).flat_map(in_trial).collect::<Vec<_>>());
            let other = (self.resample)(&rest, target.series.is_some())?;
            if let Some(without) = target.draws(self.joint, &other.draws, other.predicted.as_ref()) {
                (one.row.variance_ratio, one.row.method) =
                    (drawn.variance() / without.variance(), WorthMethod::Resampled);
                extrapolated
                    .extend((other.is_extrapolated && !rest.is_absent()).then(|| one.row.name.clone()));
            }
        }
        if !extrapolated.is_empty() {
            worth.doubt(format!(
                "Without {}, the posterior reaches past the simulations, so those ratios are rough.",
                first_few(extrapolated.into_iter())
            ));
        }
        if best.iter().any(|one| one.row.method == WorthMethod::Linearised) {
            worth.doubt(format!(
                "The data or `{}` are far from linear in the parameters, so the ratios whose `method` is `linearised` are rough. \
                 They count only what a value tells through the parameters.",
                worth.target
            ));
        }
        Ok(())
    }

    /// The gaps of the outputs, and the predictions. Where any of those has noise, one that has none is no measurement.
    fn candidates(&self, target: &WorthTarget, worth: &mut Worth) -> Vec<(&PredictedSeries, ValueWorth)> {
        let Joint { problem, observation, .. } = self.joint;
        let (lacking, mut all) = (observation.lacking(), Vec::new());
        for series in self.predicted.iter().flat_map(|predicted| &predicted.series) {
            let mut observables = problem.measurement.observables.iter().zip(observation.columns());
            let columns = observables.find(|(one, _)| one.name == series.name).map(|(_, columns)| columns);
            let is_open = |row: &ValueWorth| {
                let is_observed = columns
                    .clone()
                    .is_some_and(|own| !observation.is_absent() && !lacking[own.start + row.position]);
                let is_target = target.series.as_ref() == Some(&series.name)
                    && (target.length > 1 || target.columns == [row.position]);
                !(is_observed || is_target && series.noisy.is_none())
            };
            let length = series.clean.width();
            let rows = blank_rows(&series.name, &problem.coordinates_of(&series.name, length), length, false);
            all.extend(
                rows.into_iter()
                    .filter(|_| !series.is_output || columns.is_some())
                    .filter(is_open)
                    .map(|row| (series, row)),
            );
        }
        let has_noise = all.iter().any(|(series, _)| series.noisy.is_some());
        let mut exact: Vec<String> = all
            .iter()
            .filter(|(series, _)| series.noisy.is_none())
            .map(|(series, _)| series.name.clone())
            .collect();
        exact.dedup();
        if !exact.is_empty() {
            let outcome = if has_noise {
                "so they are not among the candidates"
            } else {
                "so a measurement of them is taken to be exact"
            };
            worth.remark(format!("No `noise` is declared for {}, {outcome}.", first_few(exact.into_iter())));
        }
        all.retain(|(series, _)| series.noisy.is_some() || !has_noise);
        all
    }

    fn add_candidates(&self, target: &WorthTarget, drawn: &TargetDraws, worth: &mut Worth) {
        let (mut rows, mut measured, mut unknown) =
            (Vec::new(), Matrix::with_width(drawn.rows.len()), Vec::new());
        for (series, row) in self.candidates(target, worth) {
            let values: Vec<f64> =
                drawn.rows.iter().map(|at| series.measured().row(*at)[row.position]).collect();
            if values.iter().all(|value| value.is_finite()) {
                measured.push(&values);
                rows.push(ValueWorth { method: WorthMethod::Expected, ..row });
            } else {
                unknown.push(row);
            }
        }
        if !unknown.is_empty() {
            let names = first_few(unknown.iter().map(|row| row.name.clone()));
            worth.remark(format!(
                "There is no ratio for {names}, whose value or noise is not defined at every draw."
            ));
        } else if rows.is_empty() {
            worth.remark("There are no candidates. List what could be measured under `predictions`, with its `noise`, and run it again.");
        }
        let candidates = Candidates::new(&drawn.values, measured);
        rows.iter_mut().zip(&candidates.ratios).for_each(|(row, ratio)| row.variance_ratio = *ratio);
        for own in Vec::from_iter(0..rows.len()).chunk_by(|a, b| rows[*a].output == rows[*b].output) {
            worth
                .outputs
                .push(ValueWorth { variance_ratio: candidates.together(own), ..whole_output(&rows[own[0]]) });
        }
        let next = candidates.greedy().into_iter();
        worth.next = next
            .map(|chosen| ValueWorth { variance_ratio: chosen.ratio, ..rows[chosen.candidate].clone() })
            .collect();
        worth.values.extend(rows.into_iter().chain(unknown));
    }
}
