//! The mean of each output, summary and prediction as a function of the inputs, over a distribution of those.

use std::collections::HashSet;

use rayon::prelude::*;

use super::draws::FEWEST_RUNS;
use super::predictor::{PredictionTask, Predictor, of_rows};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::math::{linalg, stats};
use crate::base::seed::stratified;
use crate::likelihood::ProcessRegression;
use crate::problem::{Coordinates, Predictand, PredictandSource, Standardiser};

/// The draws whose nearest runs test a regression: of a deterministic value, and of a random one.
const QUERIES: usize = 400;
const RANDOM_QUERIES: usize = 1500;
const MOST_RANDOM_RUNS: usize = 2000;

pub struct LearntResponse {
    pub name: String,
    pub coordinates: Coordinates,
    /// For each value: the variance of the program's own noise, and that of the regression's error.
    pub noise: Vec<f64>,
    pub error: Vec<f64>,
    /// Those that it was learnt from. An expression of the inputs alone has none.
    pub runs: usize,
    mean: MeanFunction,
}

enum MeanFunction {
    Exact(Box<Predictand>, usize),
    Learnt { regression: Box<ProcessRegression>, standardiser: Standardiser, features: Vec<usize> },
}

impl LearntResponse {
    pub fn length(&self) -> usize {
        self.noise.len()
    }

    pub fn at(&self, inputs: &Matrix) -> Matrix {
        match &self.mean {
            MeanFunction::Exact(predictand, position) => of_rows(predictand, inputs, &vec![None; *position]),
            MeanFunction::Learnt { regression, standardiser, features } => {
                regression.at(&standardiser.rows(inputs).select_columns(features))
            }
        }
    }
}

#[derive(Default)]
pub struct Responses {
    pub each: Vec<LearntResponse>,
    /// The names of those that could not be learnt.
    pub lacking: Vec<String>,
}

/// What one regression is learnt from.
struct Lesson<'a> {
    name: &'a str,
    /// For each nearby run, its values if it has them all.
    values: Vec<Option<&'a [f64]>>,
    inputs: Vec<usize>,
    is_random: bool,
}

impl<'a> Predictor<'a> {
    /// `queries` are inputs from the distribution. A summary stands for the outputs that it replaces.
    pub fn responses(&self, queries: &'a Matrix) -> Result<Responses> {
        let (problem, measurement) = (self.joint.problem, self.data.measurement);
        let (Some(task), mut all) = (self.setting(queries), Responses::default()) else {
            return Ok(Responses::default());
        };
        let (nearby, outputs) = (&task.nearby, measurement.outputs.len());
        let is_read = |column: &usize| !task.repeats.iter().any(|repeat| repeat.differing.contains(column));
        let is_random =
            measurement.adds_noise() || !(0..outputs).all(|output| self.is_deterministic(&task, output));
        let mut add = |name: &str, response: Option<LearntResponse>| match response {
            Some(response) => all.each.push(response),
            None => all.lacking.push(name.to_owned()),
        };
        for (one, columns) in
            measurement.columns().filter(|(one, _)| !(0..outputs).any(|at| one.is_output(at)))
        {
            let of_run = |row: &usize| {
                Some(&self.data.successes.x.row(*row)[columns.clone()]).filter(|_| !one.is_catalogue())
            };
            let values = nearby.rows.iter().map(of_run).collect();
            add(
                &one.name,
                self.response(
                    &task,
                    &Lesson { name: &one.name, values, inputs: self.inputs_and_noise(), is_random },
                ),
            );
        }
        for (position, one) in problem.predictands().into_iter().enumerate() {
            self.stop.check()?;
            let is_compared = measurement.observables.iter().any(|own| own.is_output(position));
            let used =
                if let PredictandSource::Expression(own) = &one.source { Some(own.columns()) } else { None };
            if position < outputs && !is_compared {
                continue;
            } else if used.is_some() && one.operands(position).is_empty() {
                add(&one.name.clone(), self.exact(one, position, queries));
                continue;
            }
            let (length, _) = nearby.length_of(position);
            let of_run =
                |run: usize| nearby.has(run, position, length).then(|| &nearby.values[run][position][..]);
            let is_used = |column: &usize| is_read(column) || used.iter().flatten().any(|own| own == column);
            let lesson = Lesson {
                name: &one.name,
                values: (0..nearby.runs.len()).map(of_run).collect(),
                inputs: self.inputs.iter().copied().filter(is_used).collect(),
                is_random: !self.is_deterministic(&task, position),
            };
            add(&one.name, self.response(&task, &lesson));
        }
        Ok(all)
    }

    fn exact(&self, one: Predictand, position: usize, queries: &Matrix) -> Option<LearntResponse> {
        let values = of_rows(&one, queries, &vec![None; position]);
        let length = Some(values.width())
            .filter(|length| *length > 0 && values.values().iter().all(|value| value.is_finite()))?;
        Some(LearntResponse {
            name: one.name.clone(),
            coordinates: self.joint.problem.coordinates_of(&one.name, length),
            noise: vec![0.0; length],
            error: vec![0.0; length],
            runs: 0,
            mean: MeanFunction::Exact(Box::new(one), position),
        })
    }

    /// Each run tests it in proportion to the draws that it is the nearest to, however the runs were proposed.
    fn response(&self, task: &PredictionTask, lesson: &Lesson) -> Option<LearntResponse> {
        let Lesson { name, values, inputs, is_random } = lesson;
        let (standardiser, features) = (&self.data.standardiser, self.data.standardiser.features_of(inputs));
        let points =
            self.data.successes.context.select(task.nearby.rows.iter().copied()).select_columns(&features);
        let mut seen = HashSet::new();
        let is_whole =
            |run: &usize| values[*run].is_some_and(|own| own.iter().all(|value| value.is_finite()));
        let runs: Vec<usize> = (0..values.len())
            .filter(is_whole)
            .filter(|run| *is_random || seen.insert(stats::bits(points.row(*run))))
            .collect();
        let length = values[*runs.get(FEWEST_RUNS - 1)?]?.len();
        if features.is_empty() || length > limits::PREDICTED {
            return None;
        }
        let asked = stratified(task.queries.height(), if *is_random { RANDOM_QUERIES } else { QUERIES });
        let queries = standardiser.rows(&task.queries.select(asked)).select_columns(&features);
        let weights = shares_nearest(&points.select(runs.iter().copied()), &queries);
        let (judges, others): (Vec<usize>, Vec<usize>) = (0..runs.len()).partition(|at| weights[*at] > 0.0);
        let most = if *is_random { MOST_RANDOM_RUNS } else { usize::MAX };
        let order: Vec<usize> = judges.iter().chain(&others).take(most).map(|at| runs[*at]).collect();
        let (points, truth) = (
            points.select(order.iter().copied()),
            Matrix::from_rows(length, order.iter().filter_map(|run| values[*run])),
        );
        let regression = match is_random {
            true => ProcessRegression::of_mean(&points, truth.clone(), judges.len().max(FEWEST_RUNS)),
            false => {
                ProcessRegression::fit(&points, &truth, &Vec::from_iter(0..judges.len().max(FEWEST_RUNS)))
            }
        };
        // A run's error when it is left out is its noise, which is also there when it is seen, plus the regression's own.
        let (seen, mut noise, mut error) =
            (regression.at(&points.select(0..judges.len())), vec![0.0; length], vec![0.0; length]);
        for (row, judge) in judges.iter().enumerate() {
            for (at, value) in truth.row(row).iter().enumerate() {
                let unseen = value - regression.left_out.row(row)[at];
                let own = if *is_random {
                    (unseen * (value - seen.row(row)[at])).clamp(0.0, unseen * unseen)
                } else {
                    0.0
                };
                noise[at] += weights[*judge] * own;
                error[at] += weights[*judge] * (unseen * unseen - own);
            }
        }
        Some(LearntResponse {
            name: (*name).to_owned(),
            coordinates: self.joint.problem.coordinates_of(name, length),
            noise,
            error,
            runs: order.len(),
            mean: MeanFunction::Learnt {
                regression: Box::new(regression),
                standardiser: standardiser.clone(),
                features,
            },
        })
    }
}

/// For each point, the share of the queries that it is the nearest to, in units of their spread.
fn shares_nearest(points: &Matrix, queries: &Matrix) -> Vec<f64> {
    let units: Vec<f64> =
        (0..queries.width()).map(|column| stats::sd(&queries.column(column)).max(1e-12)).collect();
    let centre = queries.column_means();
    let scaled = |rows: &Matrix| {
        Matrix::from_fn(rows.height(), rows.width(), |row, at| (rows.row(row)[at] - centre[at]) / units[at])
    };
    let (points, queries) = (scaled(points), scaled(queries));
    let lengths: Vec<f64> = points.rows().map(|point| stats::dot(point, point)).collect();
    let nearest = |query: usize| {
        let products = linalg::times(&points, queries.row(query));
        let distance = |point: &usize| lengths[*point] - 2.0 * products[*point];
        (0..points.height()).min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    let mut shares = vec![0.0; points.height()];
    let found: Vec<usize> = (0..queries.height()).into_par_iter().filter_map(nearest).collect();
    found.iter().for_each(|point| shares[*point] += (found.len() as f64).recip());
    shares
}
