//! A sequence form that is learnt of some lists alone, and draws the values of theirs that the data lack.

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
use crate::likelihood::{AbsentSites, Dataset, FlowOptions, Likelihood, Parents, learn_sequence};
use crate::problem::expression::Expression;
use crate::problem::{Groups, Joint, Measurement, Observable, Observation, RawOutput, Simulation};

const MEMBERS: usize = 4;
/// A tenth of the nearest runs, up to this many, test the draws. Each is drawn for so many times.
const MOST_HELD_OUT: usize = 200;
const DRAWS_FOR_A_TEST: usize = 19;
/// Rows that one thread draws at a time, and those on which the members are compared.
const CHUNK: usize = 256;

/// Lists of one length, one after another.
pub struct Incomplete<'a> {
    pub outputs: Vec<RawOutput>,
    /// The data, with NaN in a gap.
    pub observed: Vec<f64>,
    pub is_wanted: Vec<bool>,
    pub absent: AbsentSites,
    /// The lists of one of the nearby runs.
    pub of_run: &'a (dyn Fn(usize) -> Vec<Vec<f64>> + Sync),
}

/// The runs to learn from.
pub struct Teaching<'a> {
    pub joint: &'a Joint<'a>,
    pub nearby: &'a NearbyRuns<'a>,
    /// Those of the nearby runs that have every value, the nearest first.
    pub runs: &'a [usize],
    pub seed: Seed,
    pub stop: &'a Stop,
}

/// Each table has a column for each value of the lists.
pub struct Completions {
    /// A row for each query.
    pub paths: Matrix,
    /// The mean by each member.
    means: Matrix,
    /// For each run that was held out, the normal score of each value's rank among the draws.
    scores: Matrix,
}

impl Completions {
    /// The expected error of a mean in these columns, in its sd, and the share of held-out values that 90% intervals held.
    pub fn accuracy(&self, columns: &[usize]) -> (f64, f64) {
        let of_column = |column: &usize| {
            let (members, z) = (self.means.column(*column), self.scores.column(*column));
            let sd = stats::sd(&self.paths.column(*column));
            let of_members = if members.len() > 1 && sd > 0.0 { stats::sd(&members) / sd } else { 0.0 };
            (
                of_members.hypot(stats::mean(&z)),
                z.iter().filter(|z| z.abs() < 1.645).count() as f64 / z.len() as f64,
            )
        };
        let (errors, coverages): (Vec<f64>, Vec<f64>) = columns.iter().map(of_column).unzip();
        (stats::mean(&errors), stats::mean(&coverages))
    }
}

impl Teaching<'_> {
    /// `queries` are inputs from the posterior.
    pub fn complete(&self, lists: &Incomplete, queries: &Matrix) -> Result<Completions> {
        let (Self { nearby, runs, seed, .. }, width) = (self, lists.observed.len());
        let near = runs.partition_point(|run| *run < nearby.within).max(runs.len() / 2);
        let tested: Vec<usize> =
            stratified(near, MOST_HELD_OUT.min(runs.len() / 10)).map(|place| runs[place]).collect();
        let simulation =
            |run: &usize| Simulation::new(nearby.runs[*run].job.clone(), 0.0, (lists.of_run)(*run), None);
        let simulations: Vec<Simulation> =
            runs.iter().filter(|run| !tested.contains(run)).map(simulation).collect();
        let sequence = self.learn(lists, &simulations)?;
        let layout = sequence.layout();
        let constants =
            layout.complete(1, &Matrix::filled(1, layout.modelled.len(), f64::NAN)).values().to_vec();
        let forecaster = Forecaster { is_wanted: &lists.is_wanted, constants };

        let chunk = |first: usize| {
            let rows = queries.select(first..queries.height().min(first + CHUNK));
            forecaster.draw(&*sequence, &rows, &lists.observed, seed.child("paths", first))
        };
        let chunks: Vec<Matrix> = (0..queries.height()).into_par_iter().step_by(CHUNK).map(chunk).collect();
        let few = queries.select(stratified(queries.height(), CHUNK));
        let means = |member: &dyn Likelihood| {
            forecaster.draw(member, &few, &lists.observed, seed.child("members", 0)).column_means()
        };
        let means: Vec<Vec<f64>> = sequence.members().par_iter().map(|member| means(&**member)).collect();
        let test = |run: &usize| {
            let x = (lists.of_run)(*run).concat();
            forecaster.scores(&*sequence, &nearby.runs[*run].job.theta, &x, seed.child("test", *run))
        };
        let scores: Vec<Vec<f64>> = tested.par_iter().map(test).collect();
        Ok(Completions {
            paths: Matrix::from_rows(width, chunks.iter().flat_map(Matrix::rows)),
            means: Matrix::from_rows(width, means),
            scores: Matrix::from_rows(width, scores),
        })
    }

    fn learn(&self, lists: &Incomplete, simulations: &[Simulation]) -> Result<Box<dyn Likelihood>> {
        let count = lists.outputs.len();
        let length = lists.observed.len() / count;
        let observation = Observation {
            trials: Matrix::of_row(&lists.observed),
            conditions: self.joint.observation.conditions.clone(),
            lengths: vec![length; count],
            output_lengths: vec![length; count],
            censored: Vec::new(),
            gaps: Vec::new(),
            groups: Groups::default(),
        };
        let observable = |index: usize| Observable {
            length: Some(length),
            ..Observable::new("", Expression::output(index), None)
        };
        let measurement = Measurement {
            outputs: lists.outputs.clone(),
            observables: (0..count).map(observable).collect(),
            outliers: None,
        };
        let options = FlowOptions {
            architecture: None,
            effort: Effort::new(MEMBERS, 1.0),
            parents: Parents::Neighbours,
            seed: self.seed,
            stop: self.stop,
            progress: &|_, _| {},
        };
        let data = Dataset::new(simulations.iter().collect(), self.joint.problem, &measurement);
        learn_sequence(&data, &observation, lists.absent, options)
    }
}

struct Forecaster<'a> {
    is_wanted: &'a [bool],
    /// Of each value that is the same in every run.
    constants: Vec<f64>,
}

impl Forecaster<'_> {
    /// A path for each row of inputs, which has the other values of `x`.
    fn draw(&self, sequence: &dyn Likelihood, inputs: &Matrix, x: &[f64], seed: Seed) -> Matrix {
        let first =
            |column: usize| if self.constants[column].is_nan() { x[column] } else { self.constants[column] };
        let (mut paths, mut rng) =
            (Matrix::from_fn(inputs.height(), x.len(), |_, column| first(column)), seed.rng());
        sequence.walk(inputs, x, &mut |step| {
            let drawn =
                self.is_wanted[step.column].then(|| (step.draw)(rng.random(), rng.sample(StandardNormal)))?;
            paths.row_mut(step.row)[step.column] = drawn;
            Some(drawn)
        });
        paths
    }

    /// The normal score of the rank of each of a run's values, among forecasts from its own past.
    fn scores(&self, sequence: &dyn Likelihood, inputs: &[f64], x: &[f64], seed: Seed) -> Vec<f64> {
        let rows = Matrix::from_values(inputs.len(), inputs.repeat(DRAWS_FOR_A_TEST));
        let (paths, mut rng) = (self.draw(sequence, &rows, x, seed), seed.child("ties", 0).rng());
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
