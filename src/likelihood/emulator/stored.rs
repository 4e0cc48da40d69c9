//! An emulator to and from its record. The noise is not in it: that is read from the run's workflow.

use super::Emulator;
use super::components::Components;
use super::inputs::InputMap;
use super::kernel::CovarianceKernel;
use super::outputs::{EmulatedOutput, EmulatedOutputs};
use super::process::GaussianProcess;
use super::scale::Scale;
use crate::base::math::matrix::Matrix;
use crate::likelihood::nn::{Scaling, Unit};
use crate::problem::Problem;
use crate::store::record::{same_variants, v2};

same_variants!(Scale, v2::Scale: Identity, BoxCox { lambda, floor }, ShiftedLog { offset }, Logit { offset }, Asinh { width });

fn table(matrix: &Matrix) -> v2::Table {
    v2::Table { width: matrix.width(), values: matrix.values().to_vec() }
}

fn matrix(v2::Table { width, values }: v2::Table) -> Matrix {
    Matrix::from_values(width, values)
}

impl Emulator {
    pub(super) fn record(&self) -> v2::Emulator {
        let GaussianProcess { map, kernel, points, weights, blocks, .. } = &self.process;
        let output = |output: &EmulatedOutput| v2::Output {
            length: output.columns.len(),
            is_compared: output.noise.is_some(),
            scale: output.scale.into(),
        };
        v2::Emulator {
            inputs: self.inputs.clone(),
            outputs: self.outputs.each.iter().map(output).collect(),
            zeros: self.outputs.zeros.clone(),
            bends: map.bends.clone(),
            scaling: map.scaling.0.iter().map(|unit| [unit.centre, unit.spread]).collect(),
            linear: kernel.linear,
            rough: kernel.rough,
            rough_rate: kernel.rough_rate,
            nugget: kernel.nugget,
            metric: table(&kernel.metric),
            points: table(&points.inputs),
            weights: table(weights),
            centre: table(&Matrix::of_row(&self.components.centre)),
            basis: table(&self.components.basis),
            reference: table(&Matrix::of_row(&self.reference)),
            target: table(&Matrix::of_row(&self.target)),
            amplitudes: table(&Matrix::of_row(&self.amplitudes)),
            typical_errors: table(&self.typical_errors),
            discounts_unknown: self.discounts_unknown,
            blocks: blocks.clone(),
            error: self.error,
            overall: self.overall.as_ref().map(|overall| Box::new(overall.record())),
        }
    }

    pub fn from_record(record: v2::Emulator, problem: &Problem) -> Self {
        let mut each: Vec<EmulatedOutput> = Vec::new();
        for (stored, raw) in record.outputs.into_iter().zip(&problem.measurement.outputs) {
            let first = each.last().map_or(0, |output| output.columns.end);
            each.push(EmulatedOutput {
                columns: first..first + stored.length,
                noise: raw.noise.clone().filter(|_| stored.is_compared),
                scale: stored.scale.into(),
            });
        }
        let v2::Emulator { linear, rough, rough_rate, nugget, .. } = record;
        let kernel = CovarianceKernel { metric: matrix(record.metric), linear, rough, rough_rate, nugget };
        let scaling =
            Scaling(record.scaling.into_iter().map(|[centre, spread]| Unit { centre, spread }).collect());
        let standardiser = problem.standardiser();
        Self {
            features: standardiser.features_of(&record.inputs),
            inputs: record.inputs,
            standardiser,
            outputs: EmulatedOutputs {
                each,
                zeros: record.zeros,
                outliers: problem.measurement.outliers.clone(),
            },
            components: Components { centre: record.centre.values, basis: matrix(record.basis) },
            process: GaussianProcess::new(
                InputMap { scaling, bends: record.bends },
                kernel,
                matrix(record.points),
                matrix(record.weights),
                record.blocks,
            ),
            reference: record.reference.values,
            target: record.target.values,
            amplitudes: record.amplitudes.values,
            typical_errors: matrix(record.typical_errors),
            discounts_unknown: record.discounts_unknown,
            error: record.error,
            overall: record.overall.map(|overall| Box::new(Self::from_record(*overall, problem))),
        }
    }
}
