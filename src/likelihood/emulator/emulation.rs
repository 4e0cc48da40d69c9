//! What an emulator tells of the program's outputs, and of where it is unsure.

use super::Emulator;
use super::error::Unseen;
use super::outputs::EmulatedOutput;
use super::uncertain::Uncertain;
use crate::base::math::gradients::Linearised;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::{BoundLikelihood, Emulation, Likelihood};
use crate::problem::Trial;

/// If a hundredth of a posterior has this error in its log likelihood, that part may be a false mode.
const LARGE_ERROR: f64 = 2.0;

impl Emulator {
    fn by_output(&self, rows: &[Vec<Vec<f64>>]) -> Vec<Matrix> {
        let table = |(index, output): (usize, &EmulatedOutput)| {
            Matrix::from_rows(output.columns.len(), rows.iter().map(|row| &row[index]))
        };
        self.outputs.each.iter().enumerate().map(table).collect()
    }
}

impl Emulation for Emulator {
    fn outputs_at(&self, inputs: &Matrix) -> Vec<Matrix> {
        self.by_output(&self.map_rows(inputs, |_, _, emulated| self.outputs.clean(emulated)))
    }

    fn unseen_outputs_at(&self, inputs: &Matrix) -> Vec<Matrix> {
        let emulated = self.components.expand(&Unseen::new(self).predict(inputs).scores);
        self.by_output(&emulated.rows().map(|row| self.outputs.clean(row)).collect::<Vec<_>>())
    }

    fn outlier_chances(&self, trial: &Trial, thetas: &Matrix) -> Matrix {
        let prepared = self.outputs.observe(trial);
        let chances = self.map_rows(&thetas.beside(trial.conditions), |_, inputs, emulated| {
            self.outputs.outlier_chances(inputs, &self.outputs.clean(emulated), &prepared)
        });
        Matrix::from_rows(self.outputs.width(), chances)
    }

    fn covariance(&self, inputs: &Matrix) -> Matrix {
        self.predict(inputs).covariance()
    }

    fn scores(&self, inputs: &Matrix, steps: &[Matrix]) -> Linearised {
        let from = self.features(inputs);
        let at = self.process.differentiable_at(&from);
        let slope = |to: &Matrix| {
            at.push_forward(&Matrix::from_values(
                from.width(),
                stats::difference(self.features(to).values(), from.values()),
            ))
        };
        Linearised { slopes: steps.iter().map(slope).collect(), values: at.means }
    }

    fn errors_at(&self, inputs: &Matrix) -> Vec<f64> {
        let amplitude: f64 = self.amplitudes.iter().sum();
        self.predict(inputs).variances().iter().map(|variance| (amplitude * variance).sqrt()).collect()
    }

    fn typical_error(&self) -> f64 {
        self.error
    }

    fn overall(&self) -> &dyn Emulation {
        self.overall.as_deref().unwrap_or(self)
    }

    fn bind_uncertain<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        trials.first().filter(|trial| trial.conditions.is_empty())?;
        Some(Box::new(Uncertain::new(self, trials)))
    }

    /// The discount makes each evaluation several times as slow, so it is kept for when it is needed.
    fn discounted(&self, trials: &[Trial], thetas: &Matrix) -> Option<Box<dyn Likelihood>> {
        self.expected_errors(trials, thetas).filter(|errors| stats::quantile(errors, 0.99) > LARGE_ERROR)?;
        Some(Box::new(Self { discounts_unknown: true, ..self.clone() }))
    }
}
