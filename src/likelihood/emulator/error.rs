//! How wrong an emulator's log likelihood is across a posterior.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Emulator;
use super::bound::BoundEmulator;
use super::outputs::observed_counts;
use super::process::LeftOut;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, bits};
use crate::likelihood::{BoundLikelihood, Dataset, ErrorBasis, ErrorEstimate};
use crate::problem::Trial;

/// Fewer runs within the posterior than this show too little.
const FEWEST_RUNS: usize = 6;
/// The share of the posterior, from its lowest likelihood up, that lies beyond its edge.
const EDGE: f64 = 0.02;

/// Predictions that owe nothing to the run that they are for.
pub struct Unseen<'a> {
    emulator: &'a Emulator,
    left_out: LeftOut,
    /// The process's points, by their inputs.
    points: HashMap<Vec<u64>, usize>,
}

pub struct UnseenPrediction {
    pub scores: Matrix,
    pub variances: Vec<f64>,
}

impl<'a> Unseen<'a> {
    pub fn new(emulator: &'a Emulator) -> Self {
        let points = emulator.process.points.inputs.rows().map(bits).zip(0..).collect();
        Self { emulator, left_out: emulator.process.left_out(), points }
    }

    pub fn predict(&self, inputs: &Matrix) -> UnseenPrediction {
        let (process, prediction) = (&self.emulator.process, self.emulator.predict(inputs));
        let (mut scores, mut variances) = (prediction.means(), prediction.variances());
        for (row, input) in prediction.points.inputs.rows().enumerate() {
            let Some(&point) = self.points.get(&bits(input)) else { continue };
            variances[row] = self.left_out.variances[point].max(variances[row]);
            for (component, score) in scores.row_mut(row).iter_mut().enumerate() {
                // With its nugget, the mean at a point of the process is the value that it was given.
                *score += process.kernel.nugget * process.weights.row(point)[component]
                    - self.left_out.errors.row(point)[component];
            }
        }
        UnseenPrediction { scores, variances }
    }
}

fn medians(thetas: &Matrix) -> Vec<f64> {
    (0..thetas.width()).map(|column| stats::quantile(&stats::sorted(&thetas.column(column)), 0.5)).collect()
}

impl Emulator {
    /// Against the exact log likelihood, which is known at every run unless the trials have conditions.
    pub(super) fn error_on_unseen_runs(
        &self,
        trials: &[Trial],
        thetas: &Matrix,
        runs: &Dataset,
    ) -> Option<ErrorEstimate> {
        trials.first().filter(|trial| trial.conditions.is_empty())?;
        // A run's own noise parameters have no part in it, so all are given the posterior's.
        let typical = medians(thetas);
        let with_typical_noise = |rows: &Matrix| self.with_noise_of(&typical, rows);
        let (bound, observed) = (BoundEmulator::new(self, trials), self.outputs.observe_all(trials));
        let edge = stats::quantile(&stats::sorted(&bound.log_likelihood(&with_typical_noise(thetas))), EDGE);
        let positions = runs.distinct_successes(&self.inputs);
        let inputs = with_typical_noise(&runs.inputs.select(positions.iter().copied()));
        let exact = |(run, position): (usize, &usize)| {
            self.outputs.log_likelihood(inputs.row(run), &runs.simulations[*position].outputs, &observed)
        };
        let exact: Vec<f64> = positions.par_iter().enumerate().map(exact).collect();
        let emulated = inputs.values().par_chunks(64 * inputs.width());
        let emulated: Vec<f64> = emulated
            .flat_map_iter(|rows| bound.log_likelihood(&Matrix::from_values(inputs.width(), rows.to_vec())))
            .collect();

        let within: Vec<usize> =
            (0..exact.len()).filter(|run| exact[*run].max(emulated[*run]) >= edge).collect();
        if within.len() < FEWEST_RUNS {
            return None;
        }
        let inputs = inputs.select(within.iter().copied());
        let unseen = bound.of_scores(&inputs, &Unseen::new(self).predict(&inputs).scores);
        // How far beyond the edge a run is put makes no difference to the posterior.
        let floored = |log: f64| log.max(edge - 2.0);
        let errors: Vec<f64> =
            within.iter().zip(unseen).map(|(run, unseen)| floored(exact[*run]) - floored(unseen)).collect();
        // A few runs at the edge have most of the squares, and little of the posterior.
        let middle = stats::quantile(&stats::sorted(&errors), 0.5);
        let deviations: Vec<f64> = errors.iter().map(|error| (error - middle).abs()).collect();
        let sd = std::f64::consts::FRAC_PI_2.sqrt() * stats::mean(&deviations);
        Some(ErrorEstimate { sd, basis: ErrorBasis::UnseenRuns(errors.len()) })
    }

    pub(super) fn expected_error(&self, trials: &[Trial], thetas: &Matrix) -> Option<ErrorEstimate> {
        let errors = self.expected_errors(trials, thetas)?;
        // The farthest tails are always the least known.
        let bulk = &errors[..errors.len() - errors.len() / 20];
        Some(ErrorEstimate {
            sd: (stats::dot(bulk, bulk) / bulk.len() as f64).sqrt(),
            basis: ErrorBasis::Variance,
        })
    }

    /// The sd of the log likelihood's error at each θ, in rising order. It is from the process's variance, scaled to the
    /// errors that it made on runs that it had not seen.
    pub(super) fn expected_errors(&self, trials: &[Trial], thetas: &Matrix) -> Option<Vec<f64>> {
        let typical = [&medians(thetas)[..], trials.first()?.conditions].concat();
        let clean = self.outputs.clean(self.emulate(&Matrix::of_row(&typical)).values());
        let whitened = self.outputs.whiten(
            &self.typical_errors,
            &typical,
            &clean,
            &observed_counts(trials, self.outputs.width()),
        );
        let amplitude = stats::dot(whitened.values(), whitened.values()) / whitened.height() as f64;
        let inputs =
            thetas.rows().zip(trials.iter().cycle()).map(|(theta, trial)| [theta, trial.conditions].concat());
        let variances = stats::sorted(&self.predict(&Matrix::from_rows(typical.len(), inputs)).variances());
        Some(variances.iter().map(|variance| (amplitude * variance).sqrt()).collect())
    }
}
