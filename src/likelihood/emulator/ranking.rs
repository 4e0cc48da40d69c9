//! Orders the runs by how well they fit the data, under the noise that suits the best of them.

use rayon::prelude::*;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::Prior;

/// The first and the last step of the search for the noise, in normal scores of its prior.
const STEPS: [f64; 6] = [2.0, 1.0, 0.5, 0.25, 0.12, 0.06];

pub struct RunOrder {
    /// The runs, from the best down.
    pub order: Vec<usize>,
    /// The runs' log likelihoods, in that order.
    pub log_likelihoods: Vec<f64>,
    /// The best run's inputs, with that noise.
    pub reference: Vec<f64>,
}

impl RunOrder {
    /// `free` are the parameters that only set the noise. `log_likelihood` is of a run, given inputs to use for it.
    pub fn new(
        inputs: &Matrix,
        prior: &Prior,
        free: &[usize],
        log_likelihood: impl Fn(usize, &[f64]) -> f64 + Sync,
    ) -> Self {
        let values_at = |scores: &[f64]| -> Vec<f64> {
            free.iter()
                .zip(scores)
                .map(|(column, score)| prior.marginal(*column).quantile(stats::normal_cdf(*score)))
                .collect()
        };
        let inputs_of = |run: usize, values: &[f64]| {
            let mut row = inputs.row(run).to_vec();
            free.iter().zip(values).for_each(|(column, value)| row[*column] = *value);
            row
        };
        let rank = |scores: &[f64]| {
            let values = values_at(scores);
            let logs: Vec<f64> = (0..inputs.height())
                .into_par_iter()
                .map(|run| log_likelihood(run, &inputs_of(run, &values)).max(f64::MIN))
                .collect();
            let mut order: Vec<usize> = (0..logs.len()).collect();
            order.sort_by(|a, b| logs[*b].total_cmp(&logs[*a]));
            Self {
                log_likelihoods: order.iter().map(|run| logs[*run]).collect(),
                reference: inputs_of(order[0], &values),
                order,
            }
        };
        let mut scores = vec![0.0; free.len()];
        let mut ranking = rank(&scores);
        for _ in 0..if free.is_empty() { 0 } else { 2 } {
            let best = ranking.order[0];
            climb(&mut scores, |scores| {
                log_likelihood(best, &inputs_of(best, &values_at(scores))) - 0.5 * stats::dot(scores, scores)
            });
            ranking = rank(&scores);
        }
        ranking
    }

    /// How many runs are within this many nats of the best.
    pub fn within(&self, margin: f64) -> usize {
        self.log_likelihoods.partition_point(|log| *log >= self.log_likelihoods[0] - margin)
    }
}

/// Compass search, which is enough for a few parameters of the noise.
fn climb(point: &mut [f64], height: impl Fn(&[f64]) -> f64) {
    let mut reached = height(point).max(f64::MIN);
    for step in STEPS.into_iter().flat_map(|step| [step; 3]) {
        for (coordinate, sign) in
            (0..point.len()).flat_map(|coordinate| [(coordinate, 1.0), (coordinate, -1.0)])
        {
            let from = point[coordinate];
            point[coordinate] = (from + sign * step).clamp(-5.0, 5.0);
            match height(point) {
                higher if higher > reached => reached = higher,
                _ => point[coordinate] = from,
            }
        }
    }
}
