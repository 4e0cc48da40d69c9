//! The trials that share their conditions, and so one prediction: their log likelihood as a function of its scores.

use super::Emulator;
use super::outputs::{EmulatedOutput, PreparedTrial};
use super::quadratic::Quadratic;
use crate::base::math::gradients::Evaluations;
use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::Trial;
use crate::problem::noise::NoiseAt;

/// The step of the finite differences in a score, which is in units of the noise.
const STEP: f64 = 1e-3;

pub struct TrialGroup<'a> {
    emulator: &'a Emulator,
    pub conditions: &'a [f64],
    trials: Vec<PreparedTrial>,
    /// A quicker way to the same number, with each form's output.
    quadratics: Option<Vec<(usize, Quadratic)>>,
}

impl<'a> TrialGroup<'a> {
    pub fn new(emulator: &'a Emulator, alike: &[Trial<'a>]) -> Self {
        let trials = emulator.outputs.observe_all(alike);
        Self { emulator, conditions: alike[0].conditions, quadratics: quadratics(emulator, &trials), trials }
    }

    pub fn trial_count(&self) -> usize {
        self.trials.len()
    }

    /// The log likelihood, for each row of inputs with its scores.
    pub fn terms(&self, inputs: &Matrix, scores: &Matrix) -> Vec<f64> {
        let Emulator { outputs, components, .. } = self.emulator;
        let Some(quadratics) = &self.quadratics else {
            let emulated = components.expand(scores);
            let rows = inputs.rows().zip(emulated.rows());
            return rows
                .map(|(inputs, row)| outputs.log_likelihood_of_emulated(inputs, row, &self.trials))
                .collect();
        };
        let mut totals = vec![0.0; inputs.height()];
        for (output, quadratic) in quadratics {
            let combinations = quadratic.combinations(scores);
            for (row, total) in totals.iter_mut().enumerate() {
                let noise = outputs.each[*output].noise_at(inputs.row(row), &[]);
                *total += noise.map_or(f64::NEG_INFINITY, |noise| {
                    self.trials[0].count * quadratic.log_density(&noise, combinations.row(row))
                });
            }
        }
        totals
    }

    /// As `terms`, with a row for each trial, which counts once.
    pub fn terms_apart(&self, inputs: &Matrix, scores: &Matrix) -> impl Iterator<Item = Vec<f64>> {
        let (outputs, emulated) = (&self.emulator.outputs, self.emulator.components.expand(scores));
        self.trials.chunks(1).map(move |trial| {
            let term =
                |(inputs, row)| outputs.log_likelihood_of_emulated(inputs, row, trial) / trial[0].count;
            inputs.rows().zip(emulated.rows()).map(term).collect()
        })
    }

    /// The work of a noise whose errors are taken together, in densities of an independent one.
    pub fn cost_of_covariances(&self) -> usize {
        let Emulator { outputs, reference, .. } = self.emulator;
        let clean = outputs.clean(self.emulator.emulate(&Matrix::of_row(reference)).values());
        let law = outputs
            .outliers
            .as_ref()
            .filter(|_| self.trials[0].has_outliers)
            .and_then(|own| own.at(reference));
        let of_output = |output: &EmulatedOutput| match output.noise_at(reference, &clean) {
            Some(NoiseAt::Additive(noise)) if self.quadratics.is_none() => {
                noise.cost(output.columns.len(), law)
            }
            _ => 0,
        };
        self.trials.len() * outputs.each.iter().map(of_output).sum::<usize>()
    }

    /// The gradient of the log likelihood by the scores. A noise that has no formula for it is differenced.
    pub fn by_scores(&self, inputs: &Matrix, scores: &Matrix) -> Matrix {
        let Emulator { outputs, components, .. } = self.emulator;
        let by_differences = || {
            Evaluations::by_differences(scores, |_, _| STEP, |scores| self.terms(inputs, scores)).gradients
        };
        let Some(quadratics) = &self.quadratics else {
            let emulated = components.expand(scores);
            let by_values = inputs
                .rows()
                .zip(emulated.rows())
                .map(|(inputs, row)| outputs.gradients(inputs, row, &self.trials));
            return match by_values.collect::<Option<Vec<_>>>() {
                Some(rows) => {
                    linalg::row_products(&Matrix::from_rows(emulated.width(), rows), &components.basis)
                }
                None => by_differences(),
            };
        };
        if !quadratics.iter().all(|(_, quadratic)| quadratic.is_differentiable()) {
            return by_differences();
        }
        let mut total = Matrix::filled(scores.height(), scores.width(), 0.0);
        for (output, quadratic) in quadratics {
            let mut combinations = quadratic.combinations(scores);
            for (row, inputs) in combinations.rows_mut().zip(inputs.rows()) {
                outputs.each[*output]
                    .noise_at(inputs, &[])
                    .inspect(|noise| quadratic.differentiate(noise, row));
            }
            let own = quadratic.pull_back(&combinations);
            total
                .rows_mut()
                .zip(own.rows())
                .for_each(|(total, own)| stats::add_scaled(total, self.trials[0].count, own));
        }
        total
    }
}

fn quadratics(emulator: &Emulator, trials: &[PreparedTrial]) -> Option<Vec<(usize, Quadratic)>> {
    let [trial @ PreparedTrial { has_outliers: false, .. }] = trials else { return None };
    let compared = emulator.outputs.each.iter().enumerate().filter(|(_, output)| output.noise.is_some());
    compared
        .map(|(index, output)| {
            let noise = output.is_direct().then(|| output.noise_at(&emulator.reference, &[]))??;
            Some((
                index,
                Quadratic::new(output, &noise, trial.outputs[index].as_ref()?, &emulator.components)?,
            ))
        })
        .collect()
}
