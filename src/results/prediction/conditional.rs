//! Draws of random values, given θ and perhaps the observed data.
//!
//! Each value has a flow of its own. Their normal scores go together as those of one real simulation did, so a path keeps
//! its dependence at any length (the Schaake shuffle of weather forecasting).

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rand::distr::Open01;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::features::Features;
use crate::base::error::Result;
use crate::base::event::{Event, Stop};
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::SingleFlow;
use crate::likelihood::nn::ensemble::Effort;

/// The networks that all values share between them, and the most that one has.
const NETWORKS: usize = 300;
const MOST_MEMBERS: usize = 6;
/// More values than this have half the training, and more than that a regression alone.
const MOST_IN_FULL: usize = 24;
const MOST_WITH_NETWORKS: usize = 400;
/// The nearest runs that lend their dependence, and test the flows.
const MOST_DONORS: usize = 3000;
const COMPARED_ROWS: usize = 200;
/// A network has about this many times the free coefficients of a regression.
const COEFFICIENTS: f64 = 4.0;
const Z_90: f64 = 1.645;

/// What the flows are learnt from, and where they are asked.
pub struct PredictiveFlows<'a> {
    /// The standardised features of each run, the nearest first.
    pub thetas: &'a Matrix,
    pub features: Option<&'a Features>,
    /// The standardised features of each row to draw.
    pub queries: &'a Matrix,
    pub effort: Effort,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

/// One value in each row.
pub struct ValueDraws {
    pub values: Vec<f64>,
    /// The expected error of its mean at one θ, in its sd there.
    pub error: f64,
    /// The share of held-out runs that its 90% interval held.
    pub coverage: f64,
}

pub fn effort_for(values: usize) -> Effort {
    match values {
        ..=MOST_IN_FULL => Effort::new(MOST_MEMBERS, 1.0),
        _ if values <= MOST_WITH_NETWORKS => Effort::new((NETWORKS / values).clamp(1, MOST_MEMBERS / 2), 0.5),
        _ => Effort::new(0, 0.0),
    }
}

impl PredictiveFlows<'_> {
    /// `targets` has a row for each value, with its value in every run.
    pub fn draw(&self, targets: &Matrix) -> Result<Vec<ValueDraws>> {
        let mut donors: Vec<usize> = (0..self.thetas.height().min(MOST_DONORS)).collect();
        donors.shuffle(&mut self.seed.rng());
        let (done, total) = (AtomicUsize::new(0), targets.height());
        let one = |index: usize| {
            self.stop.check()?;
            let drawn = self.draw_one(targets.row(index), &donors, self.seed.child("value", index));
            (self.notify)(Event::Predicted { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            drawn
        };
        (0..total).into_par_iter().with_max_len(1).map(one).collect()
    }

    fn draw_one(&self, target: &[f64], donors: &[usize], seed: Seed) -> Result<ValueDraws> {
        let (runs, width) = (target.len(), self.thetas.width());
        let features = self.features.map(|features| features.of(target)).unwrap_or_default();
        let context =
            Matrix::from_fn(runs, width + features.len(), |run, column| match column.checked_sub(width) {
                Some(feature) => features[feature][run],
                None => self.thetas.row(run)[column],
            });
        let queries = self.queries.beside(&features.iter().map(|feature| feature[runs]).collect::<Vec<_>>());
        let flow = SingleFlow::fit(&context, target, self.effort, seed, self.stop)?;

        let (near, mut rng) = (context.select(0..donors.len()), seed.child("scores", 0).rng());
        let scores = flow.scores(&near, &target[..donors.len()])?;
        // Ties are broken at random, and each rank stands for an equal part of the distribution.
        let mut order = donors.to_vec();
        order.shuffle(&mut rng);
        order.sort_by(|a, b| scores[*a].total_cmp(&scores[*b]));
        let mut ranks = vec![0.0; donors.len()];
        order.iter().enumerate().for_each(|(rank, run)| ranks[*run] = rank as f64);
        let score = |donor: &usize| {
            stats::normal_quantile((ranks[*donor] + rng.sample::<f64, _>(Open01)) / donors.len() as f64)
        };
        let values =
            flow.values(&queries, donors.iter().cycle().take(queries.height()).map(score).collect())?;

        let compared: Vec<usize> = stratified(queries.height(), COMPARED_ROWS).collect();
        let (at, drawn) = (
            queries.select(compared.iter().copied()),
            Vec::from_iter(compared.iter().map(|row| values[*row])),
        );
        let (mut means, mut held_out) = (Vec::new(), Vec::new());
        for (index, member) in flow.members().iter().enumerate() {
            means.push(stats::mean(&member.scores(&at, &drawn)?));
            let unseen: Vec<usize> =
                (0..donors.len()).filter(|run| flow.held_out_by(*run) == Some(index)).collect();
            let truth: Vec<f64> = unseen.iter().map(|run| target[*run]).collect();
            held_out.extend(
                member.scores(&context.select(unseen), &truth)?.iter().map(|z| f64::from(z.abs() < Z_90)),
            );
        }
        let of_members = if means.len() > 1 { stats::variance(&means) } else { 0.0 };
        let of_runs = leverage(&context, &at) * if flow.is_linear() { 1.0 } else { COEFFICIENTS };
        Ok(ValueDraws { values, error: (of_members + of_runs).sqrt(), coverage: stats::mean(&held_out) })
    }
}

/// The variance of a regression on `context` at a typical one of `queries`, over that of one run. It grows as they leave
/// the runs behind.
fn leverage(context: &Matrix, queries: &Matrix) -> f64 {
    let variance = |query: &[f64]| {
        let joined = Matrix::from_rows(context.width(), context.rows().chain([query]));
        let basis = LeastSquares::on_rows(&joined, usize::MAX);
        let own = basis.basis().iter().map(|direction| direction[context.height()].powi(2)).sum::<f64>();
        let own = own + (joined.height() as f64).recip();
        own / (1.0 - own).max(1e-6)
    };
    variance(&queries.column_means()) + (context.width() as f64 / context.height() as f64) / 2.0
}
