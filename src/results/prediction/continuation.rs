//! Random values given the observed ones: a series goes on from its past, and a gap in a map is drawn from its surroundings.

use super::forecaster::{Completions, Incomplete, Teaching};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::{AbsentSites, sizes};
use crate::problem::{Field, Joint, RawOutput};

/// A prediction goes on from an output if the step between them is within this factor of the output's last, in size.
const MOST_JUMP: f64 = 2.5;
const FEWEST_RUNS: usize = 200;

/// An observed series, and the prediction that follows it.
struct Extended {
    output: usize,
    prediction: Option<usize>,
    /// The data, up to the last value that they have.
    past: Vec<f64>,
    /// Of the output, and of the two together.
    lengths: [usize; 2],
}

/// Draws of some values of a predictand.
pub struct Continued {
    pub predictand: usize,
    /// In increasing order.
    pub positions: Vec<usize>,
    pub values: Matrix,
    /// The expected error of a mean, in its sd.
    pub error: f64,
    /// The share of held-out values that its 90% intervals held.
    pub coverage: f64,
}

impl Continued {
    /// The positions have these columns of the completions.
    fn new(predictand: usize, positions: Vec<usize>, columns: &[usize], completions: &Completions) -> Self {
        let (error, coverage) = completions.accuracy(columns);
        Self { predictand, positions, values: completions.paths.select_columns(columns), error, coverage }
    }
}

pub struct Continuation<'a> {
    pub teaching: Teaching<'a>,
    /// The predictands that are random.
    pub random: Vec<usize>,
}

impl Continuation<'_> {
    fn list(&self, run: usize, predictand: usize) -> &[f64] {
        &self.teaching.nearby.values[run][predictand]
    }

    /// The data of an output that has no noise, if every run has as many values.
    fn observed(&self, output: usize) -> Option<Vec<f64>> {
        let Teaching { joint: Joint { problem, observation, .. }, nearby, runs, .. } = &self.teaching;
        let values = observation.values_of(output, &problem.measurement)?;
        let is_exact = problem.measurement.outputs[output].noise.is_none() && observation.censored.is_empty();
        (is_exact && runs.iter().all(|run| nearby.has(*run, output, values.len()))).then_some(values)
    }

    /// How unlike the output's last step the one to the prediction is, as the logarithm of a ratio.
    fn jump(&self, output: usize, prediction: usize) -> f64 {
        let sizes = |run: &usize| match (self.list(*run, output), self.list(*run, prediction)) {
            ([.., before, last], [first, ..]) => ((last - before).abs(), (first - last).abs()),
            _ => (f64::NAN, f64::NAN),
        };
        let (steps, jumps): (Vec<f64>, Vec<f64>) = self.teaching.runs.iter().map(sizes).unzip();
        (stats::mean(&jumps) / stats::mean(&steps)).ln().abs()
    }

    /// The series that were observed without noise, and are as long as the first of them that has a future.
    fn series(&self) -> Vec<Extended> {
        let problem = self.teaching.joint.problem;
        let (measurement, mut all) = (&problem.measurement, Vec::new());
        for (output, raw) in measurement.outputs.iter().enumerate() {
            let Some(mut past) = self.observed(output) else { continue };
            let length = past.len();
            past.truncate(past.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1));
            if past.len() >= sizes::SHORT
                && !Field::of(&raw.coordinates, length).sites.is_map()
                && raw.coordinates.width.is_none_or(|width| width == 1)
            {
                all.push(Extended { output, prediction: None, past, lengths: [length; 2] });
            }
        }
        for (position, one) in
            (measurement.outputs.len()..).zip(&problem.predictions).filter(|(at, _)| self.random.contains(at))
        {
            let may_follow = |series: &&mut Extended| {
                let name = &measurement.outputs[series.output].name;
                series.prediction.is_none()
                    && one.coordinates.follows.as_ref().is_none_or(|stated| stated == name)
            };
            let jumps =
                all.iter_mut().filter(may_follow).map(|series| (self.jump(series.output, position), series));
            if let Some((_, series)) =
                jumps.filter(|(jump, _)| *jump < MOST_JUMP.ln()).min_by(|a, b| a.0.total_cmp(&b.0))
            {
                series.prediction = Some(position);
                series.lengths[1] += self.list(self.teaching.runs[0], position).len();
            }
        }
        let length =
            all.iter().find(|series| series.past.len() < series.lengths[1]).map(|series| series.lengths[0]);
        all.retain(|series| Some(series.lengths[0]) == length);
        all
    }

    /// None if the runs are too few. `queries` are inputs from the posterior.
    pub fn draw(&self, queries: &Matrix) -> Result<Vec<Continued>> {
        if self.teaching.runs.len() < FEWEST_RUNS {
            return Ok(Vec::new());
        }
        let mut all = self.continue_series(queries)?;
        for output in 0..self.teaching.joint.problem.measurement.outputs.len() {
            all.extend(self.fill_map(output, queries)?);
        }
        Ok(all)
    }

    /// `None` unless the output is a random map that has gaps.
    fn fill_map(&self, output: usize, queries: &Matrix) -> Result<Option<Continued>> {
        let coordinates = self.teaching.joint.problem.measurement.outputs[output].coordinates.clone();
        let is_map = |values: &Vec<f64>| Field::of(&coordinates, values.len()).sites.is_map();
        let Some(observed) = self.observed(output).filter(is_map).filter(|_| self.random.contains(&output))
        else {
            return Ok(None);
        };
        let gaps: Vec<usize> = (0..observed.len()).filter(|at| observed[*at].is_nan()).collect();
        let map = Incomplete {
            outputs: vec![RawOutput { coordinates, ..RawOutput::named("") }],
            is_wanted: observed.iter().map(|value| value.is_nan()).collect(),
            observed,
            absent: AbsentSites::Last,
            of_run: &|run| vec![self.list(run, output).to_vec()],
        };
        Ok(Some(Continued::new(output, gaps.clone(), &gaps, &self.teaching.complete(&map, queries)?)))
    }

    fn continue_series(&self, queries: &Matrix) -> Result<Vec<Continued>> {
        let series = self.series();
        let Some(length) = series.iter().map(|one| one.lengths[1]).max() else { return Ok(Vec::new()) };
        // The series advance side by side, so a shorter one is filled up with a constant, which is not modelled.
        let of_run = |run: usize| {
            let joined = |one: &Extended| {
                let future = one.prediction.map_or(&[][..], |prediction| self.list(run, prediction));
                let values = self.list(run, one.output).iter().chain(future).copied();
                values.chain(std::iter::repeat(0.0)).take(length).collect::<Vec<f64>>()
            };
            series.iter().map(joined).collect::<Vec<_>>()
        };
        // Its last value stands in the place of each future one.
        let filled = |one: &Extended| {
            let values = one.past.iter().copied().chain(std::iter::repeat(one.past[one.past.len() - 1]));
            values.take(one.lengths[1]).chain(std::iter::repeat(0.0)).take(length).collect::<Vec<f64>>()
        };
        let lists = Incomplete {
            outputs: vec![RawOutput::named(""); series.len()],
            observed: series.iter().flat_map(filled).collect(),
            is_wanted: series.iter().flat_map(|one| (0..length).map(|at| at >= one.past.len())).collect(),
            absent: AbsentSites::LeftOut,
            of_run: &of_run,
        };
        let (completions, mut all) = (self.teaching.complete(&lists, queries)?, Vec::new());
        for (start, Extended { output, prediction, past, lengths }) in (0..).step_by(length).zip(&series) {
            // The predictand's first position is this one of the series.
            let continued = |predictand: usize, first: usize, positions: std::ops::Range<usize>| {
                let columns = Vec::from_iter(positions.clone().map(|at| start + first + at));
                Continued::new(predictand, positions.collect(), &columns, &completions)
            };
            all.extend((past.len() < lengths[0]).then(|| continued(*output, 0, past.len()..lengths[0])));
            all.extend(
                prediction.map(|prediction| continued(prediction, lengths[0], 0..lengths[1] - lengths[0])),
            );
        }
        Ok(all)
    }
}
