//! The simulations that predictions are learnt from, in order of their nearness to the posterior.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::math::whitening::{Moments, Whitening};
use crate::base::seed::stratified;
use crate::likelihood::Dataset;
use crate::problem::{Problem, Simulation};

/// Nearness is the distance to the nearest of this many draws.
const LANDMARKS: usize = 200;
const CHUNK: usize = 4096;
const MOST_RUNS: usize = 16_000;
const MOST_VALUES: usize = 30_000_000;
/// Added to each variance of the posterior, as a share of the simulations'.
const RIDGE: f64 = 1e-8;
/// The pilot's repeats are among these.
const FIRST_RUNS: usize = 300;

pub struct NearbyRuns<'a> {
    pub runs: Vec<&'a Simulation>,
    /// The runs' rows in the dataset's successes.
    pub rows: Vec<usize>,
    /// How many of them are as near as the posterior's own draws.
    pub within: usize,
    /// The values of each predictand in each run.
    pub values: Vec<Vec<Vec<f64>>>,
}

impl<'a> NearbyRuns<'a> {
    /// `draws` are inputs from the posterior, and `features` those of their standardised features that matter.
    pub fn new(problem: &Problem, data: &Dataset<'a>, draws: &Matrix, features: &[usize]) -> Self {
        let (runs, draws) = (
            data.successes.context.select_columns(features),
            data.standardiser.rows(draws).select_columns(features),
        );
        let ridge = |column: usize| RIDGE * stats::variance(&runs.column(column)).max(1e-100);
        let whitening = Whitening::of(&Moments::of(draws.clone()).with_ridge(ridge), 0.0);
        let whiten = |rows: Matrix| linalg::row_products(&rows.less(&whitening.centre), &whitening.matrix());
        let (count, draws) = (draws.height(), whiten(draws));
        let every_other =
            |first: usize| draws.select(stratified(count / 2, LANDMARKS).map(|half| 2 * half + first));
        let landmarks = every_other(0);
        let reach = stats::quantile(&stats::sorted(&distances(&every_other(1), &landmarks)), 0.95);

        let distances = distances(&whiten(runs), &landmarks);
        let mut rows: Vec<usize> = (0..distances.len()).collect();
        rows.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
        let run = |row: &usize| data.simulations[data.successes.origins[*row]];
        let size: usize = rows.first().map_or(1, |row| run(row).outputs.iter().map(Vec::len).sum());
        rows.truncate(MOST_RUNS.min(MOST_VALUES / size.max(1)));
        let runs: Vec<&Simulation> = rows.iter().map(run).collect();
        Self {
            within: rows.partition_point(|row| distances[*row] <= reach),
            values: problem.predictands_in(&runs),
            runs,
            rows,
        }
    }

    /// The commonest length of a predictand among the nearer runs, and the share of them that have it in finite values.
    pub fn length_of(&self, predictand: usize) -> (usize, f64) {
        let nearer = &self.values[..self.within.max(self.values.len() / 4).max(1)];
        let lengths =
            nearer.iter().map(|run| &run[predictand]).filter(|values| is_complete(values)).map(Vec::len);
        let (length, count) = stats::commonest(lengths).unwrap_or_default();
        (length, count as f64 / nearer.len() as f64)
    }

    pub fn has(&self, run: usize, predictand: usize, length: usize) -> bool {
        self.values[run][predictand].len() == length && is_complete(&self.values[run][predictand])
    }
}

fn is_complete(values: &[f64]) -> bool {
    !values.is_empty() && values.iter().all(|value| value.is_finite())
}

/// From each point to its nearest landmark, squared.
fn distances(points: &Matrix, landmarks: &Matrix) -> Vec<f64> {
    let lengths: Vec<f64> = landmarks.rows().map(|landmark| stats::dot(landmark, landmark)).collect();
    let chunk = |first: usize| {
        let own = points.select(first..points.height().min(first + CHUNK));
        let nearest = |(point, products): (&[f64], &[f64])| {
            let least = lengths
                .iter()
                .zip(products)
                .map(|(length, product)| length - 2.0 * product)
                .fold(f64::MAX, f64::min);
            least + stats::dot(point, point)
        };
        own.rows().zip(linalg::row_products(&own, landmarks).rows()).map(nearest).collect::<Vec<f64>>()
    };
    (0..points.height()).into_par_iter().step_by(CHUNK).flat_map_iter(chunk).collect()
}

/// Two runs with different seeds, whose inputs differ at most in the parameters of the noise.
pub struct Repeat {
    /// The values of each predictand in each.
    pub values: Vec<Vec<Vec<f64>>>,
    pub differing: Vec<usize>,
}

/// The repeats that the pilot made. A table's rows have none.
pub fn repeats(problem: &Problem, data: &Dataset) -> Vec<Repeat> {
    let columns = 0..data.inputs.width();
    let others: Vec<usize> =
        columns.clone().filter(|column| !problem.measurement.noise_uses(*column)).collect();
    let (mut first, mut found) = (HashMap::new(), Vec::new());
    // A table's rows take no time. Inherited runs that lack some values have been left out, and the pilot follows them.
    let start = data.simulations.iter().find(|run| run.seconds > 0.0).map_or(0, |run| run.job.id);
    for run in
        data.simulations.iter().filter(|run| run.job.id < start + FIRST_RUNS && !run.outputs.is_empty())
    {
        let key: Vec<u64> = others.iter().map(|column| run.job.theta[*column].to_bits()).collect();
        let earlier: &Simulation = first.entry(key).or_insert(*run);
        if earlier.job != run.job {
            let differing = columns
                .clone()
                .filter(|column| earlier.job.theta[*column] != run.job.theta[*column])
                .collect();
            found.push(Repeat { values: problem.predictands_in(&[earlier, run]), differing });
        }
    }
    found
}
