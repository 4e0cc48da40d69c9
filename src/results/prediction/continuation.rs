//! A random series goes on from its observed past, by a sequence form that is learnt of its past and its future together.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::nearby::NearbyRuns;
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::{Dataset, FlowOptions, Likelihood, Parents, learn_sequence, sizes};
use crate::problem::expression::Expression;
use crate::problem::{Groups, Joint, Measurement, Observable, Observation, RawOutput, Simulation};

const MEMBERS: usize = 4;
/// A prediction goes on from an output if the step between them is within this factor of the output's last, in size.
const MOST_JUMP: f64 = 2.5;
const FEWEST_RUNS: usize = 200;
/// A tenth of the nearest runs, up to this many, test the forecast. Each is forecast so many times.
const MOST_HELD_OUT: usize = 200;
const DRAWS_FOR_A_TEST: usize = 19;
/// Rows that one thread draws at a time, and those on which the members are compared.
const CHUNK: usize = 256;

/// An observed series, and the prediction that follows it.
struct Extended {
    output: usize,
    prediction: Option<usize>,
    /// The data, up to the last value that they have.
    past: Vec<f64>,
    /// Of the output, and of the two together.
    lengths: [usize; 2],
}

/// Draws of the last values of a predictand.
pub struct Continued {
    pub predictand: usize,
    pub positions: Range<usize>,
    pub values: Matrix,
    /// The expected error of a mean, in its sd.
    pub error: f64,
    /// The share of held-out values that its 90% intervals held.
    pub coverage: f64,
}

pub struct Continuation<'a> {
    pub joint: &'a Joint<'a>,
    pub nearby: &'a NearbyRuns<'a>,
    /// Those of the nearby runs that have every value, the nearest first.
    pub runs: &'a [usize],
    /// The predictands that are random.
    pub random: Vec<usize>,
    pub seed: Seed,
    pub stop: &'a Stop,
}

impl Continuation<'_> {
    fn list(&self, run: usize, predictand: usize) -> &[f64] {
        &self.nearby.values[run][predictand]
    }

    /// How unlike the output's last step the one to the prediction is, as the logarithm of a ratio.
    fn jump(&self, output: usize, prediction: usize) -> f64 {
        let sizes = |run: &usize| match (self.list(*run, output), self.list(*run, prediction)) {
            ([.., before, last], [first, ..]) => ((last - before).abs(), (first - last).abs()),
            _ => (f64::NAN, f64::NAN),
        };
        let (steps, jumps): (Vec<f64>, Vec<f64>) = self.runs.iter().map(sizes).unzip();
        (stats::mean(&jumps) / stats::mean(&steps)).ln().abs()
    }

    /// The series that were observed without noise, and are as long as the first of them that has a future.
    fn series(&self) -> Vec<Extended> {
        let Joint { problem, observation, .. } = self.joint;
        let (measurement, mut all) = (&problem.measurement, Vec::new());
        for (output, raw) in measurement.outputs.iter().enumerate().filter(|(_, raw)| raw.noise.is_none()) {
            let Some(mut past) = observation.values_of(output, measurement) else { continue };
            let length = past.len();
            past.truncate(past.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1));
            let is_whole = self.runs.iter().all(|run| self.nearby.has(*run, output, length));
            if past.len() >= sizes::SHORT
                && is_whole
                && raw.coordinates.width.is_none_or(|width| width == 1)
                && observation.censored.is_empty()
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
                series.lengths[1] += self.list(self.runs[0], position).len();
            }
        }
        let length =
            all.iter().find(|series| series.past.len() < series.lengths[1]).map(|series| series.lengths[0]);
        all.retain(|series| Some(series.lengths[0]) == length);
        all
    }

    /// None if no series has a future, or the runs are too few. `queries` are inputs from the posterior.
    pub fn draw(&self, queries: &Matrix) -> Result<Vec<Continued>> {
        let series = if self.runs.len() < FEWEST_RUNS { Vec::new() } else { self.series() };
        let Some(length) = series.iter().map(|one| one.lengths[1]).max() else { return Ok(Vec::new()) };
        // The series advance side by side, so a shorter one is filled up with a constant, which is not modelled.
        let lists = |run: usize| {
            let joined = |one: &Extended| {
                let future = one.prediction.map_or(&[][..], |prediction| self.list(run, prediction));
                let values = self.list(run, one.output).iter().chain(future).copied();
                values.chain(std::iter::repeat(0.0)).take(length).collect::<Vec<f64>>()
            };
            series.iter().map(joined).collect::<Vec<_>>()
        };
        let near = self.runs.partition_point(|run| *run < self.nearby.within).max(self.runs.len() / 2);
        let tested: Vec<usize> =
            stratified(near, MOST_HELD_OUT.min(self.runs.len() / 10)).map(|place| self.runs[place]).collect();
        let simulation =
            |run: &usize| Simulation::new(self.nearby.runs[*run].job.clone(), 0.0, lists(*run), None);
        let simulations: Vec<Simulation> =
            self.runs.iter().filter(|run| !tested.contains(run)).map(simulation).collect();
        let forecaster = Forecaster::learn(self, &series, length, &simulations)?;

        let chunk = |first: usize| {
            let rows = queries.select(first..queries.height().min(first + CHUNK));
            forecaster.draw(
                &*forecaster.sequence,
                &rows,
                &forecaster.observed,
                self.seed.child("paths", first),
            )
        };
        let chunks: Vec<Matrix> = (0..queries.height()).into_par_iter().step_by(CHUNK).map(chunk).collect();
        let paths = Matrix::from_rows(forecaster.observed.len(), chunks.iter().flat_map(Matrix::rows));
        let few = queries.select(stratified(queries.height(), CHUNK));
        let means = |member: &dyn Likelihood| {
            forecaster.draw(member, &few, &forecaster.observed, self.seed.child("members", 0)).column_means()
        };
        let means: Vec<Vec<f64>> =
            forecaster.sequence.members().par_iter().map(|member| means(&**member)).collect();
        let test = |run: &usize| {
            forecaster.scores(
                &self.nearby.runs[*run].job.theta,
                &lists(*run).concat(),
                self.seed.child("test", *run),
            )
        };
        let scores: Vec<Vec<f64>> = tested.par_iter().map(test).collect();

        let continued = |predictand: usize, columns: Range<usize>, first: usize| {
            let of_column = |column: usize| {
                let members: Vec<f64> = means.iter().map(|means| means[column]).collect();
                let (z, sd): (Vec<f64>, _) =
                    (scores.iter().map(|scores| scores[column]).collect(), stats::sd(&paths.column(column)));
                let of_members = if members.len() > 1 && sd > 0.0 { stats::sd(&members) / sd } else { 0.0 };
                (
                    of_members.hypot(stats::mean(&z)),
                    z.iter().filter(|z| z.abs() < 1.645).count() as f64 / z.len() as f64,
                )
            };
            let (errors, coverages): (Vec<f64>, Vec<f64>) = columns.clone().map(of_column).unzip();
            Continued {
                predictand,
                positions: first..first + columns.len(),
                values: paths.select_columns(&Vec::from_iter(columns)),
                error: stats::mean(&errors),
                coverage: stats::mean(&coverages),
            }
        };
        let mut all = Vec::new();
        for (start, Extended { output, prediction, past, lengths }) in (0..).step_by(length).zip(&series) {
            all.extend(
                (past.len() < lengths[0])
                    .then(|| continued(*output, start + past.len()..start + lengths[0], past.len())),
            );
            all.extend(
                prediction.map(|prediction| continued(prediction, start + lengths[0]..start + lengths[1], 0)),
            );
        }
        Ok(all)
    }
}

struct Forecaster {
    sequence: Box<dyn Likelihood>,
    /// The series one after another, with their last value in the place of each future one.
    observed: Vec<f64>,
    is_future: Vec<bool>,
    /// Of each future value that is the same in every run.
    constants: Vec<f64>,
}

impl Forecaster {
    fn learn(
        task: &Continuation,
        series: &[Extended],
        length: usize,
        simulations: &[Simulation],
    ) -> Result<Self> {
        let filled = |one: &Extended| {
            let values = one.past.iter().copied().chain(std::iter::repeat(one.past[one.past.len() - 1]));
            values.take(one.lengths[1]).chain(std::iter::repeat(0.0)).take(length).collect::<Vec<f64>>()
        };
        let observed: Vec<f64> = series.iter().flat_map(filled).collect();
        let observation = Observation {
            trials: Matrix::of_row(&observed),
            conditions: task.joint.observation.conditions.clone(),
            lengths: vec![length; series.len()],
            output_lengths: vec![length; series.len()],
            censored: Vec::new(),
            gaps: Vec::new(),
            groups: Groups::default(),
        };
        let observable = |index: usize| Observable {
            name: String::new(),
            expression: Expression::output(index),
            kind: None,
            length: Some(length),
        };
        let measurement = Measurement {
            outputs: vec![RawOutput::named(""); series.len()],
            observables: (0..series.len()).map(observable).collect(),
            outliers: None,
        };
        let options = FlowOptions {
            architecture: None,
            effort: Effort::new(MEMBERS, 1.0),
            parents: Parents::Neighbours,
            seed: task.seed,
            stop: task.stop,
            progress: &|_, _| {},
        };
        let sequence = learn_sequence(
            &Dataset::new(simulations.iter().collect(), task.joint.problem, &measurement),
            &observation,
            options,
        )?;
        let layout = sequence.layout();
        Ok(Self {
            constants: layout
                .complete(1, &Matrix::filled(1, layout.modelled.len(), f64::NAN))
                .values()
                .to_vec(),
            is_future: series.iter().flat_map(|one| (0..length).map(|at| at >= one.past.len())).collect(),
            sequence,
            observed,
        })
    }

    /// A path for each row of inputs, which has the past of `x`.
    fn draw(&self, sequence: &dyn Likelihood, inputs: &Matrix, x: &[f64], seed: Seed) -> Matrix {
        let first =
            |column: usize| if self.constants[column].is_nan() { x[column] } else { self.constants[column] };
        let (mut paths, mut rng) =
            (Matrix::from_fn(inputs.height(), x.len(), |_, column| first(column)), seed.rng());
        sequence.walk(inputs, x, &mut |step| {
            let drawn =
                self.is_future[step.column].then(|| (step.draw)(rng.random(), rng.sample(StandardNormal)))?;
            paths.row_mut(step.row)[step.column] = drawn;
            Some(drawn)
        });
        paths
    }

    /// The normal score of the rank of each of a run's values, among forecasts from its own past.
    fn scores(&self, inputs: &[f64], x: &[f64], seed: Seed) -> Vec<f64> {
        let rows = Matrix::from_values(inputs.len(), inputs.repeat(DRAWS_FOR_A_TEST));
        let (paths, mut rng) = (self.draw(&*self.sequence, &rows, x, seed), seed.child("ties", 0).rng());
        let score = |(column, truth): (usize, &f64)| {
            let [below, up_to] =
                [f64::lt, f64::le].map(|test| paths.rows().filter(|path| test(&path[column], truth)).count());
            stats::normal_quantile(
                (rng.random_range(below..=up_to) as f64 + 0.5) / (DRAWS_FOR_A_TEST + 1) as f64,
            )
        };
        x.iter().enumerate().map(score).collect()
    }
}
