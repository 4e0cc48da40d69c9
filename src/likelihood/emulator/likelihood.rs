//! An emulator as a `Likelihood`.

use rayon::prelude::*;

use super::Emulator;
use super::bound::BoundEmulator;
use super::outputs::EmulatedOutput;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::likelihood::{
    BoundLikelihood, Dataset, Emulation, ErrorEstimate, Form, Layout, Likelihood, Modelled, ModelledValue,
    Omission, Omitted, TrainingLog,
};
use crate::problem::Trial;
use crate::store::record::v3;

/// Rows that are emulated at once, which bounds the memory that a long series takes.
const CHUNK: usize = 64;

impl Emulator {
    /// `map` is given a row's number, its inputs and its emulated values.
    pub(super) fn map_rows<T: Send>(
        &self,
        inputs: &Matrix,
        map: impl Fn(usize, &[f64], &[f64]) -> T + Sync,
    ) -> Vec<T> {
        let chunk = |first: usize| {
            let rows = first..inputs.height().min(first + CHUNK);
            let emulated = self.emulate(&inputs.select(rows.clone()));
            rows.map(|row| map(row, inputs.row(row), emulated.row(row - first))).collect::<Vec<T>>()
        };
        (0..inputs.height()).into_par_iter().step_by(CHUNK).flat_map_iter(chunk).collect()
    }

    /// Each column that is modelled, with its output.
    fn modelled_columns(&self) -> impl Iterator<Item = (usize, &EmulatedOutput)> {
        let compared = self.outputs.each.iter().filter(|output| output.noise.is_some());
        compared
            .flat_map(|output| output.columns.clone().map(move |column| (column, output)))
            .filter(|(column, _)| !self.outputs.is_zero(*column))
    }

    /// The modelled part of rows that have every column.
    fn modelled_part(&self, rows: Vec<Vec<f64>>) -> Matrix {
        let columns: Vec<usize> = self.modelled_columns().map(|(column, _)| column).collect();
        Matrix::from_fn(rows.len(), columns.len(), |row, position| rows[row][columns[position]])
    }
}

impl Likelihood for Emulator {
    fn form(&self) -> Form {
        Form::Emulator
    }

    fn emulation(&self) -> Option<&dyn Emulation> {
        Some(self)
    }

    fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        for output in &self.outputs.each {
            for column in output.columns.clone() {
                match &output.noise {
                    None => layout.omitted.push(Omitted { column, reason: Omission::Ignored }),
                    Some(_) if self.outputs.is_zero(column) => {
                        layout.omitted.push(Omitted { column, reason: Omission::Constant(0.0) })
                    }
                    Some(noise) => layout.modelled.push(Modelled {
                        column,
                        kind: format!("an emulated value under the declared {} noise", noise.name()),
                    }),
                }
            }
        }
        layout
    }

    fn serves(&self, _: &[f64]) -> bool {
        true
    }

    fn marginal(&self, _: &[f64]) -> Option<&dyn Likelihood> {
        Some(self)
    }

    fn bind<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        Some(Box::new(BoundEmulator::new(self, trials)))
    }

    fn log_density(&self, inputs: &Matrix, x: &Matrix) -> Vec<f64> {
        self.map_rows(inputs, |row, inputs, emulated| {
            self.outputs.log_likelihood_of_emulated(
                inputs,
                emulated,
                &[self.outputs.observe(&Trial::plain(x.row(row % x.height())))],
            )
        })
    }

    fn forward(&self, inputs: &Matrix, x: &Matrix) -> Result<Matrix> {
        Ok(self.modelled_part(self.map_rows(inputs, |row, inputs, emulated| {
            let (clean, observed) =
                (self.outputs.clean(emulated), self.outputs.observe(&Trial::plain(x.row(row))));
            let mut z = vec![f64::NAN; emulated.len()];
            for ((output, values), observed) in self.outputs.each.iter().zip(&clean).zip(&observed.outputs) {
                if let Some((noise, observed)) = output.noise_at(inputs, &clean).zip(observed.as_ref()) {
                    z[output.columns.clone()].copy_from_slice(&noise.forward(values, observed));
                }
            }
            z
        })))
    }

    fn inverse(&self, inputs: &Matrix, z: &Matrix) -> Result<Matrix> {
        Ok(self.modelled_part(self.map_rows(inputs, |row, inputs, emulated| {
            let (clean, mut scores) = (self.outputs.clean(emulated), vec![0.0; emulated.len()]);
            self.modelled_columns().zip(z.row(row)).for_each(|((column, _), z)| scores[column] = *z);
            let mut x = vec![f64::NAN; emulated.len()];
            for (output, values) in self.outputs.each.iter().zip(&clean) {
                if let Some(noise) = output.noise_at(inputs, &clean) {
                    x[output.columns.clone()]
                        .copy_from_slice(&noise.inverse(values, &scores[output.columns.clone()]));
                }
            }
            x
        })))
    }

    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        let value = |(column, output): (usize, &EmulatedOutput)| ModelledValue {
            column,
            value: x[column],
            is_discrete: output.noise.as_ref().is_some_and(|noise| noise.gives_counts()),
            step: None,
        };
        self.modelled_columns().map(value).collect()
    }

    fn impossible(&self, x: &[f64]) -> Vec<usize> {
        let refused = self.modelled_columns().filter(|(column, output)| {
            output.noise.as_ref().is_some_and(|noise| noise.rules_out(x[*column].into()))
        });
        refused
            .map(|(column, _)| column)
            .chain(self.outputs.zeros.iter().copied().filter(|column| x[*column].abs() > 0.0))
            .collect()
    }

    fn members(&self) -> Vec<Box<dyn Likelihood>> {
        Vec::new()
    }

    fn held_out_by(&self, _: usize) -> Option<usize> {
        None
    }

    fn errors(&self, trials: &[Trial], thetas: &Matrix, runs: Option<&Dataset>) -> Vec<ErrorEstimate> {
        let measured = runs.and_then(|runs| self.error_on_unseen_runs(trials, thetas, runs));
        measured.into_iter().chain(self.expected_error(trials, thetas)).collect()
    }

    fn training_log(&self) -> TrainingLog {
        TrainingLog::default()
    }

    fn to_record(&self) -> v3::Form {
        v3::Form::Emulator(Box::new(self.record()))
    }
}
