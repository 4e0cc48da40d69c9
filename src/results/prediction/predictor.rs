//! Decides how each output and prediction is had, and learns those that must be.

use std::collections::HashSet;

use rayon::prelude::*;

use super::draws::{FEWEST_RUNS, Method, PredictandDraws};
use super::nearby::{self, NearbyRuns, Repeat};
use super::random::{Random, RandomDraws};
use crate::base::error::Result;
use crate::base::event::{Event, Stop};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::{Dataset, Likelihood};
use crate::likelihood::{ProcessRegression, relative_error};
use crate::problem::{Joint, Kind, Predictand, PredictandSource};

const FEWEST_JUDGES: usize = 8;
const MOST_JUDGES: usize = 48;
/// A predictand must have one length in this share of the nearer runs.
const LEAST_SHARE: f64 = 0.5;
/// An emulator that is off by this many sd has met a step or a random value, and a flow takes its place.
const HOPELESS: f64 = 0.7;

pub struct Predictor<'a> {
    pub joint: &'a Joint<'a>,
    pub likelihood: &'a dyn Likelihood,
    pub data: &'a Dataset<'a>,
    /// The inputs that reach the simulator, and vary.
    pub inputs: Vec<usize>,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

/// The runs at hand, and what they are asked.
pub(super) struct PredictionTask<'a> {
    pub nearby: NearbyRuns<'a>,
    pub repeats: Vec<Repeat>,
    /// Inputs from the posterior.
    pub queries: &'a Matrix,
    /// Runs within the posterior.
    judges: Vec<usize>,
}

impl<'a> Predictor<'a> {
    pub(super) fn setting(&self, queries: &'a Matrix) -> Option<PredictionTask<'a>> {
        if self.data.success_count() < FEWEST_RUNS || queries.height() < 2 {
            return None;
        }
        let (problem, features) = (self.joint.problem, self.data.standardiser.features_of(&self.inputs));
        let nearby = NearbyRuns::new(problem, self.data, queries, &features);
        let judges =
            stratified(nearby.within.max(FEWEST_JUDGES).min(nearby.runs.len()), MOST_JUDGES).collect();
        Some(PredictionTask { repeats: nearby::repeats(problem, self.data), nearby, queries, judges })
    }

    /// The observed value at each position of an output that is compared as it is. NaN in a gap, or where it is censored.
    pub(super) fn observed(&self, output: usize) -> Option<Vec<f64>> {
        self.joint.observation.values_of(output, &self.joint.problem.measurement)
    }

    /// Whether the likelihood's own emulator was made to be right for all of this output.
    pub(super) fn is_emulated(&self, output: usize) -> bool {
        let measurement = &self.joint.problem.measurement;
        self.likelihood.emulation().is_some()
            && measurement.observables.get(output).is_some_and(|one| one.kind != Some(Kind::Ignored))
            && self.data.measurement.outputs[output].unobserved.is_empty()
    }

    /// Whether no seed changes it. A few equal whole numbers may be chance, unless all the outputs are equal too.
    pub(super) fn is_deterministic(&self, setting: &PredictionTask, predictand: usize) -> bool {
        let outputs = self.joint.problem.measurement.outputs.len();
        let is_equal =
            |at: usize| setting.repeats.iter().all(|repeat| repeat.values[0][at] == repeat.values[1][at]);
        let has_fraction =
            |repeat: &Repeat| repeat.values[0][predictand].iter().any(|value| value.fract() != 0.0);
        match setting.repeats.is_empty() {
            true => self.likelihood.emulation().is_some(),
            false => {
                is_equal(predictand)
                    && ((0..outputs).all(is_equal) || setting.repeats.iter().any(has_fraction))
            }
        }
    }

    /// One for each predictand. `queries` are inputs from the posterior.
    pub(super) fn parts(&self, queries: &'a Matrix, is_asked: bool) -> Result<Vec<PredictandDraws>> {
        let predictands = self.joint.problem.predictands();
        let mut parts = vec![PredictandDraws::default(); predictands.len()];
        if let Some(emulator) = self.likelihood.emulation() {
            for (part, values) in parts.iter_mut().zip(emulator.outputs_at(queries)) {
                *part = PredictandDraws { method: Method::Emulator, values, ..PredictandDraws::default() };
            }
        }
        let outputs = self.joint.problem.measurement.outputs.len();
        let is_served = !is_asked && (0..outputs).all(|output| self.is_emulated(output));
        let Some(setting) = (!is_served).then(|| self.setting(queries)).flatten() else {
            parts.iter_mut().for_each(PredictandDraws::round);
            self.evaluate(&predictands, &mut parts, queries, None);
            return Ok(parts);
        };

        let mut is_learnt: Vec<bool> = Vec::new();
        let (mut lengths, mut is_known) = (Vec::new(), Vec::new());
        for (position, one) in predictands.iter().enumerate() {
            let ((length, share), is_deterministic) =
                (setting.nearby.length_of(position), self.is_deterministic(&setting, position));
            let is_summarised = position < outputs && self.joint.problem.measurement.is_summarised(position);
            let is_fit = share >= LEAST_SHARE
                && length <= limits::PREDICTED
                && (!is_summarised || (is_deterministic && is_asked));
            let follows = matches!(one.source, PredictandSource::Expression(_))
                && one.operands(position).iter().all(|at| is_known[*at]);
            // A list whose length varies is no one list.
            let has_one_length =
                !setting.nearby.values.iter().any(|run| ![0, length].contains(&run[position].len()));
            is_learnt.push(is_fit && has_one_length && !follows);
            is_known.push((follows && has_one_length) || is_learnt[position]);
            parts[position].lacking = if has_one_length { 1.0 - share } else { 0.0 };
            lengths.push(length);
        }

        let judged = self
            .data
            .inputs
            .select(setting.judges.iter().map(|run| self.data.successes.origins[setting.nearby.rows[*run]]));
        let unseen = self
            .likelihood
            .emulation()
            .map(|emulator| emulator.unseen_outputs_at(&judged))
            .unwrap_or_default();
        let emulate = |(position, part): (usize, &mut PredictandDraws)| -> Result<Option<Random>> {
            self.stop.check()?;
            if position < outputs && self.is_emulated(position) {
                part.left_out = Some(unseen[position].clone());
                return Ok(None);
            } else if !is_learnt[position] {
                return Ok(None);
            } else if self.is_deterministic(&setting, position) {
                *part = PredictandDraws {
                    lacking: part.lacking,
                    ..self.emulate(&setting, position, lengths[position])
                };
                if part.error.is_some_and(|error| error < HOPELESS) || position < outputs {
                    return Ok(None);
                }
            }
            let is_exact = position < outputs && predictands[position].noise.is_none();
            let known = is_exact
                .then(|| self.observed(position))
                .flatten()
                .unwrap_or_else(|| vec![f64::NAN; lengths[position]]);
            let values = Matrix::from_values(known.len(), known.repeat(queries.height()));
            *part = PredictandDraws {
                method: Method::Observed,
                values,
                lacking: part.lacking,
                ..PredictandDraws::default()
            };
            Ok(Some(Random {
                predictand: position,
                positions: (0..known.len()).filter(|at| known[*at].is_nan()).collect(),
            }))
        };
        let random: Vec<Option<Random>> =
            parts.par_iter_mut().enumerate().map(emulate).collect::<Result<_>>()?;
        let random: Vec<Random> =
            random.into_iter().flatten().filter(|one| !one.positions.is_empty()).collect();
        let inputs = self.data.standardiser.features_of(&self.inputs_and_noise());
        let Self { joint, data, seed, stop, notify, .. } = *self;
        RandomDraws { joint, data, nearby: &setting.nearby, queries, inputs, seed, stop, notify }
            .draw(random, &mut parts)?;
        parts.iter_mut().for_each(PredictandDraws::round);
        self.evaluate(&predictands, &mut parts, queries, Some((&setting, &judged)));
        Ok(parts)
    }

    pub(super) fn emulate(
        &self,
        setting: &PredictionTask,
        predictand: usize,
        length: usize,
    ) -> PredictandDraws {
        let PredictionTask { nearby, repeats, queries, judges } = setting;
        let is_read = |column: &usize| !repeats.iter().any(|repeat| repeat.differing.contains(column));
        let inputs = Some(self.inputs.iter().copied().filter(is_read).collect::<Vec<_>>())
            .filter(|inputs| !inputs.is_empty());
        let features = self.data.standardiser.features_of(inputs.as_ref().unwrap_or(&self.inputs));
        let points =
            self.data.successes.context.select(nearby.rows.iter().copied()).select_columns(&features);
        let mut seen = HashSet::new();
        let runs: Vec<usize> = (0..nearby.runs.len())
            .filter(|run| nearby.has(*run, predictand, length) && seen.insert(stats::bits(points.row(*run))))
            .collect();
        let places: Vec<Option<usize>> = judges.iter().map(|judge| runs.binary_search(judge).ok()).collect();
        let own: Vec<usize> = places.iter().flatten().copied().collect();
        if own.len() < 2 {
            return PredictandDraws::default();
        }
        let truth = Matrix::from_rows(length, runs.iter().map(|run| &nearby.values[*run][predictand]));
        let regression = ProcessRegression::fit(&points.select(runs.iter().copied()), &truth, &own);
        let values = regression.at(&self.data.standardiser.rows(queries).select_columns(&features));
        let error = relative_error(&regression.left_out, &truth.select(own), &values);
        let (mut found, blank) = (regression.left_out.rows(), vec![f64::NAN; length]);
        let left_out = Matrix::from_rows(
            length,
            places.iter().map(|place| place.and_then(|_| found.next()).unwrap_or(&blank)),
        );
        PredictandDraws {
            method: Method::Emulator,
            values,
            error: Some(error),
            left_out: Some(left_out),
            ..PredictandDraws::default()
        }
    }

    /// What a noisy x says of a value depends on its noise.
    pub(super) fn inputs_and_noise(&self) -> Vec<usize> {
        let is_used = |column: &usize| {
            self.inputs.contains(column) || self.joint.problem.measurement.noise_uses(*column)
        };
        (0..self.data.inputs.width()).filter(is_used).collect()
    }

    /// Works out the expressions from their operands, and the errors of all that were emulated.
    fn evaluate(
        &self,
        predictands: &[Predictand],
        parts: &mut [PredictandDraws],
        queries: &Matrix,
        tests: Option<(&PredictionTask, &Matrix)>,
    ) {
        for (position, one) in predictands.iter().enumerate() {
            let (operands, (earlier, part)) = (one.operands(position), parts.split_at_mut(position));
            let (earlier, part) = (&*earlier, &mut part[0]);
            if matches!(one.source, PredictandSource::Expression(_))
                && operands.iter().all(|at| earlier[*at].method != Method::None)
            {
                part.values =
                    of_rows(one, queries, &earlier.iter().map(|part| Some(&part.values)).collect::<Vec<_>>());
                part.method = if part.values.width() > 0 { Method::Expression } else { Method::None };
                let lacking =
                    part.values.rows().filter(|row| row.iter().any(|value| !value.is_finite())).count();
                part.lacking = part.lacking.max(lacking as f64 / queries.height() as f64);
                let left_out: Vec<Option<&Matrix>> =
                    earlier.iter().map(|part| part.left_out.as_ref()).collect();
                let is_emulated = !operands.is_empty() && operands.iter().all(|at| left_out[*at].is_some());
                part.left_out =
                    tests.filter(|_| is_emulated).map(|(_, judged)| of_rows(one, judged, &left_out));
                let errors = operands.iter().filter_map(|at| earlier[*at].error);
                part.error = errors
                    .reduce(f64::max)
                    .or(operands.iter().all(|at| earlier[*at].method == Method::Observed).then_some(0.0));
            }
            if let Some(((PredictionTask { nearby, judges, .. }, _), left_out)) =
                tests.zip(part.left_out.as_ref())
            {
                let width = part.values.width();
                let is_tested = |at: &usize| {
                    left_out.width() == width
                        && nearby.has(judges[*at], position, width)
                        && left_out.row(*at).iter().all(|value| value.is_finite())
                };
                let tested: Vec<usize> = (0..judges.len()).filter(is_tested).collect();
                if !tested.is_empty() {
                    let truth = Matrix::from_rows(
                        width,
                        tested.iter().map(|at| &nearby.values[judges[*at]][position]),
                    );
                    part.error = Some(relative_error(&left_out.select(tested), &truth, &part.values));
                }
            }
        }
    }
}

/// An expression in each row of `inputs` and of the tables of its operands. NaN where it has no value, and of no
/// width if its length varies.
pub(super) fn of_rows(predictand: &Predictand, inputs: &Matrix, earlier: &[Option<&Matrix>]) -> Matrix {
    let operands = predictand.operands(earlier.len());
    let evaluate = |row: usize| {
        let own = |at: usize| {
            earlier[at]
                .filter(|_| operands.contains(&at))
                .map(|table| table.row(row).to_vec())
                .unwrap_or_default()
        };
        predictand
            .evaluate(inputs.row(row), &(0..earlier.len()).map(own).collect::<Vec<_>>(), &[])
            .unwrap_or_default()
    };
    let rows: Vec<Vec<f64>> = (0..inputs.height()).into_par_iter().map(evaluate).collect();
    let length = rows.iter().map(Vec::len).max().unwrap_or(0);
    let has_one_length = rows.iter().all(|row| [0, length].contains(&row.len()));
    Matrix::from_ragged(if has_one_length { length } else { 0 }, &rows)
}
