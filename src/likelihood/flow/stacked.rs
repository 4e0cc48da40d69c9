//! Joins a stack to the flow's linear part: p(x) = linear density × stack's density of z / normal density of z.

use rand::RngExt;

use super::Flow;
use super::options::FlowOptions;
use super::rows::Encoded;
use super::stack::{Architecture, Stack};
use super::walk::OutputStep;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, FARTHEST};
use crate::likelihood::nn::dense::Descent;
use crate::likelihood::training_set::TrainingSet;

/// Steps of training when there are a thousand rows. They grow with the root of that number.
const STEPS: f64 = 600.0;
/// A stack has a density, so the probability of a discrete value is its mean over this many points of the cell.
const POINTS_IN_CELL: usize = 8;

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
        let has_cells = (0..context.height()).any(|row| x(row).cells.iter().any(|cell| cell.width > 0.0));
        let points = if has_cells { POINTS_IN_CELL } else { 1 };
        let log_ratios = |point: usize| -> Vec<f64> {
            // An odd multiple visits every stratum, in another order for each output.
            let scores = self.linear_scores(context, &x, |position| {
                ((point * (2 * position + 1) % points) as f64 + 0.5) / points as f64
            });
            let log_densities = stack
                .forward(context, &scores)
                .map_or_else(|_| vec![f64::NAN; context.height()], |mapped| mapped.log_densities);
            let normal = |scores: &[f64]| scores.iter().copied().map(stats::normal_log_density).sum::<f64>();
            scores
                .rows()
                .zip(log_densities)
                .map(|(scores, log_density)| log_density - normal(scores))
                .collect()
        };
        let log_ratios = Matrix::from_rows(context.height(), (0..points).map(log_ratios));
        (0..context.height())
            .map(|row| stats::log_sum_exp(&log_ratios.column(row)) - (points as f64).ln())
            .collect()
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

/// The point with this share of the normal probability between `low` and `high` below it, from the nearer tail.
fn normal_score(low: f64, high: f64, share: f64) -> f64 {
    let side = if low > 0.0 { -1.0 } else { 1.0 };
    side * stats::normal_quantile(
        (1.0 - share) * stats::normal_cdf(side * low) + share * stats::normal_cdf(side * high),
    )
}
