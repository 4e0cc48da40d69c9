//! Joins a stack to the flow's linear part: p(x) = linear density × stack's density of z / normal density of z.

use rand::RngExt;

use super::Flow;
use super::options::FlowOptions;
use super::rows::Encoded;
use super::stack::{Architecture, Stack, StackGradients};
use super::walk::OutputStep;
use crate::base::error::Result;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, FARTHEST};
use crate::likelihood::nn::dense::Descent;
use crate::likelihood::training_set::TrainingSet;

/// Steps of training when there are a thousand rows. They grow with the root of that number.
const STEPS: f64 = 600.0;
/// A stack has a density, so the probability of a discrete value is its mean over this many points of the cell.
const POINTS_IN_CELL: usize = 8;
/// Of the differences through the linear part, in sd of the context.
const STEP: f64 = 1e-3;

impl Flow {
    pub(super) fn train_stack(
        &mut self,
        architecture: Architecture,
        data: &TrainingSet,
        options: FlowOptions,
    ) -> Result<()> {
        let FlowOptions { seed, stop, effort, .. } = options;
        let encoded: Vec<Encoded> = data.x.rows().map(|row| self.encode_extended(row)).collect();
        let mut rng = seed.child("within cells", 0).rng();
        let scores = self.linear_scores(&data.context, |row| &encoded[row], |_| rng.random());
        let mut stack = Stack::new(architecture, &data.context, scores.width(), seed.child("stack", 0));
        let steps = (STEPS * (encoded.len() as f64 / 1000.0).sqrt() * effort.length) as usize;
        let descent = Descent {
            origins: &data.origins,
            steps,
            batch: 128,
            rate: 3e-3,
            seed: seed.child("order", 0),
            stop,
        };
        self.losses = stack.train(&data.context, &scores, &descent)?;
        self.stack = Some(stack);
        Ok(())
    }

    /// What the stack adds to each row's log density.
    pub(super) fn stack_terms<'a>(
        &self,
        stack: &Stack,
        context: &Matrix,
        x: impl Fn(usize) -> &'a Encoded,
    ) -> Vec<f64> {
        let points = points_in_cells((0..context.height()).map(&x));
        let log_ratios = |point: usize| -> Vec<f64> {
            let scores = self.linear_scores(context, &x, |position| within_cell(point, points, position));
            let log_densities = stack
                .forward(context, &scores)
                .map_or_else(|_| vec![f64::NAN; context.height()], |mapped| mapped.log_densities);
            over_normal(&scores, log_densities)
        };
        let log_ratios = Matrix::from_rows(context.height(), (0..points).map(log_ratios));
        (0..context.height())
            .map(|row| stats::log_sum_exp(&log_ratios.column(row)) - (points as f64).ln())
            .collect()
    }

    /// `stack_terms` of one x, with their gradients. The linear part is quick, so its scores are differenced.
    pub(super) fn stack_gradients(&self, stack: &Stack, context: &Matrix, x: &Encoded) -> Evaluations {
        let (rows, points) = (context.height(), points_in_cells([x].into_iter()));
        let at_point = |point: usize| {
            let scores_at = |context: &Matrix| {
                self.linear_scores(context, |_| x, |position| within_cell(point, points, position))
            };
            let scores = scores_at(context);
            let Ok(StackGradients { log_densities, by_context, mut by_values }) =
                stack.gradients(context, &scores)
            else {
                return Evaluations {
                    values: vec![f64::NAN; rows],
                    ..Evaluations::zeros(rows, context.width())
                };
            };
            stats::add_scaled(by_values.values_mut(), 1.0, scores.values());
            let pulled = |context: &Matrix| {
                scores_at(context).rows().zip(by_values.rows()).map(|(z, by)| stats::dot(z, by)).collect()
            };
            let step = |column: usize, _| STEP * self.variables[column].unit();
            let mut gradients = Evaluations::by_differences(context, step, pulled).gradients;
            stats::add_scaled(gradients.values_mut(), 1.0, by_context.values());
            Evaluations { values: over_normal(&scores, log_densities), gradients }
        };
        let (each, mut total) =
            (Vec::from_iter((0..points).map(at_point)), Evaluations::zeros(rows, context.width()));
        for row in 0..rows {
            let log_sum = stats::log_sum_exp(&Vec::from_iter(each.iter().map(|one| one.values[row])));
            total.values[row] = log_sum - (points as f64).ln();
            for one in &each {
                stats::add_scaled(
                    total.gradients.row_mut(row),
                    (one.values[row] - log_sum).exp(),
                    one.gradients.row(row),
                );
            }
        }
        total
    }

    /// z under the linear part. `within` gives the share of a cell's probability at which to take an output's.
    fn linear_scores<'a>(
        &self,
        context: &Matrix,
        x: impl Fn(usize) -> &'a Encoded,
        mut within: impl FnMut(usize) -> f64,
    ) -> Matrix {
        let rows = context.height();
        let mut scores = Matrix::filled(rows, self.conditionals.len(), 0.0);
        self.walk(context, 0..rows, |OutputStep { position, variable, prediction, centres, .. }| {
            for (row, predicted) in prediction.iter().enumerate() {
                let cell = x(row).cells[position];
                let [low, high] = [cell.low, cell.high].map(|edge| variable.residual(edge, *predicted));
                let score = if cell.width == 0.0 { low } else { normal_score(low, high, within(position)) };
                scores.row_mut(row)[position] = score.clamp(-FARTHEST, FARTHEST);
                centres[row] = cell.centre;
            }
        });
        scores
    }
}

fn points_in_cells<'a>(mut rows: impl Iterator<Item = &'a Encoded>) -> usize {
    if rows.any(|x| x.cells.iter().any(|cell| cell.width > 0.0)) { POINTS_IN_CELL } else { 1 }
}

/// An odd multiple visits every stratum, in another order for each output.
fn within_cell(point: usize, points: usize, position: usize) -> f64 {
    ((point * (2 * position + 1) % points) as f64 + 0.5) / points as f64
}

/// Each row's log density, less that of its scores under a standard normal.
fn over_normal(scores: &Matrix, log_densities: Vec<f64>) -> Vec<f64> {
    let normal = |scores: &[f64]| scores.iter().copied().map(stats::normal_log_density).sum::<f64>();
    scores.rows().zip(log_densities).map(|(scores, log_density)| log_density - normal(scores)).collect()
}

/// The point with this share of the normal probability between `low` and `high` below it, from the nearer tail.
fn normal_score(low: f64, high: f64, share: f64) -> f64 {
    let side = if low > 0.0 { -1.0 } else { 1.0 };
    side * stats::normal_quantile(
        (1.0 - share) * stats::normal_cdf(side * low) + share * stats::normal_cdf(side * high),
    )
}
