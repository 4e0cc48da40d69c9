//! The chance of one kind of success, as a flow over one binary output.
//!
//! Over N trials its logarithm counts N times, and so would its noise. So beyond the first trial, its dependence on θ
//! among the runs that mostly succeed is shrunk to what held-out runs bear out (Breiman's 1995 garrote).

use super::flow::{Counted, Flow, FlowOptions, Outline};
use super::training_set::TrainingSet;
use crate::base::error::Result;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::Kind;
use crate::store::record::v1;
use crate::store::record::v6::Plateau;

/// Where a plateau may begin, as shares of the typical chance of a run that succeeds. Below lies a region of failure.
const PLATEAU_EDGES: [f64; 6] = [0.5, 0.8, 0.9, 0.95, 0.98, 0.995];
/// It holds at least this share of the runs above the first of those, so that a steady trend has none.
const LEAST_ON_PLATEAU: f64 = 0.8;
/// The normal score of a dependence that is all noise.
const NOISE: f64 = 2.0;

#[derive(Clone)]
pub struct Classifier {
    flow: Flow,
    /// Absent in a model from before format 6.
    plateau: Option<Plateau>,
}

/// What a member that had not seen a run predicted of it.
struct HeldOutChance {
    log_chance: f64,
    outcome: f64,
}

fn log_chances(flow: &Flow, context: &Matrix) -> Vec<f64> {
    let success = flow.encode(&[1.0]);
    // Rounding can take a certain success past 1.
    flow.log_density(context, |_| &success).into_iter().map(|log| if log > 0.0 { 0.0 } else { log }).collect()
}

/// The normal score of the correlation between predictions and outcomes.
fn dependence(runs: &[&HeldOutChance]) -> f64 {
    let column = |value: fn(&HeldOutChance) -> f64| {
        stats::standardised(&runs.iter().map(|run| value(run)).collect::<Vec<_>>())
    };
    let score =
        stats::dot(&column(|run| run.log_chance), &column(|run| run.outcome)) / (runs.len() as f64).sqrt();
    if score.is_finite() { score } else { 0.0 }
}

fn plateau(flow: &Flow, outcomes: &TrainingSet) -> Option<Plateau> {
    let mut held_out = Vec::new();
    for member in 0..flow.members() {
        let is_unseen = |row: &usize| flow.held_out_by(outcomes.origins[*row]) == Some(member);
        let unseen = outcomes.select(&(0..outcomes.origins.len()).filter(is_unseen).collect::<Vec<_>>());
        let logs = log_chances(&flow.member(member), &unseen.context);
        held_out.extend(
            logs.into_iter()
                .zip(unseen.x.values())
                .map(|(log_chance, &outcome)| HeldOutChance { log_chance, outcome }),
        );
    }
    let of_successes: Vec<f64> =
        held_out.iter().filter(|run| run.outcome == 1.0).map(|run| run.log_chance).collect();
    let typical = *stats::sorted(&of_successes).get(of_successes.len() / 2)?;
    let above = |from: f64| held_out.iter().filter(|run| run.log_chance >= from).collect::<Vec<_>>();
    let fewest = LEAST_ON_PLATEAU * above(typical + PLATEAU_EDGES[0].ln()).len() as f64;
    let edges = PLATEAU_EDGES
        .iter()
        .map(|share| typical + share.ln())
        .filter(|from| above(*from).len() as f64 >= fewest);
    let with_slope = |from: f64| (from, 1.0 - (NOISE / dependence(&above(from)).max(NOISE)).powi(2));
    let (from, slope) = edges.map(with_slope).min_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(Plateau { from, slope, offset: (1.0 - slope) * (typical - from) })
}

impl Classifier {
    /// `outcomes` are 1 for a success and 0 for a failure. `None` if all succeeded.
    pub fn fit(outcomes: &TrainingSet, options: FlowOptions) -> Result<Option<Self>> {
        if outcomes.x.values().iter().all(|outcome| *outcome == 1.0) {
            return Ok(None);
        }
        let outline = Outline { expected: Matrix::of_row(&[1.0]), ..Outline::plain(vec![Some(Kind::Label)]) };
        let flow = Flow::fit(outcomes, &outline, FlowOptions { architecture: None, ..options })?;
        Ok(Some(Self { plateau: plateau(&flow, outcomes), flow }))
    }

    /// A trial's log chance among so many, and its derivative by the one that was learnt.
    fn among(&self, trials: f64, log: f64) -> (f64, f64) {
        let Some(Plateau { from, slope, offset }) = self.plateau else { return (log, 1.0) };
        let later = 1.0 - trials.max(1.0).recip();
        let lost = if log > from { later * (1.0 - slope) } else { 0.0 };
        (log - lost * (log - from).max(0.0) + later * offset, 1.0 - lost)
    }

    /// For each row, of one trial among so many.
    pub fn log_chances(&self, context: &Matrix, trials: f64) -> Vec<f64> {
        log_chances(&self.flow, context).into_iter().map(|log| self.among(trials, log).0).collect()
    }

    /// The log chances, with their gradients by the context.
    pub fn gradients(&self, context: &Matrix, trials: f64) -> Evaluations {
        let success = Counted { x: self.flow.encode(&[1.0]), count: 1.0 };
        let mut evaluations = self.flow.gradients(context, &[success]);
        for (log, gradients) in evaluations.values.iter_mut().zip(evaluations.gradients.rows_mut()) {
            let factor;
            (*log, factor) = self.among(trials, if *log > 0.0 { 0.0 } else { *log });
            gradients.iter_mut().for_each(|slope| *slope *= factor);
        }
        evaluations
    }

    /// The variance with which one simulation at these rows tells a trial's log chance, as far as that is not shrunk.
    pub fn noise(&self, context: &Matrix, trials: f64) -> f64 {
        let variance = |log: f64| self.among(trials, log).1.powi(2) * (-log).exp_m1();
        stats::mean(&log_chances(&self.flow, context).into_iter().map(variance).collect::<Vec<_>>())
    }

    pub fn divergences(&self) -> usize {
        self.flow.divergences()
    }

    pub fn to_record(&self) -> (v1::model::Flow, Option<Plateau>) {
        (self.flow.base_record(), self.plateau)
    }

    pub fn from_record(flow: v1::model::Flow, plateau: Option<Plateau>) -> Self {
        Self { flow: flow.into(), plateau }
    }
}
