//! The likelihood of a deterministic program with declared noise: an emulator f̂ of its outputs, under the exact noise.
//!
//! As a bijection, z = Φ⁻¹(F_noise(x | f̂(θ))). Each output is put on a `scale`, all are reduced to `components`, and a
//! Gaussian `process` predicts their scores. docs/method/emulator.md has the reasons.

mod bound;
mod censored;
mod components;
mod emulation;
mod error;
mod fit;
mod group;
mod hyperparameters;
mod inputs;
mod kernel;
mod likelihood;
mod outputs;
mod process;
mod quadratic;
mod ranking;
mod regression;
mod runs;
mod scale;
mod stored;
mod uncertain;

use components::Components;
pub use fit::{EmulatorFit, EmulatorOptions};
use outputs::EmulatedOutputs;
use process::{GaussianProcess, ProcessPrediction};
pub use regression::{ProcessRegression, relative_error};

use crate::base::math::matrix::Matrix;
use crate::problem::Standardiser;

#[derive(Clone)]
pub struct Emulator {
    /// The inputs that the outputs depend on. The others only set the noise.
    inputs: Vec<usize>,
    standardiser: Standardiser,
    /// Those of its features that tell those inputs.
    features: Vec<usize>,
    outputs: EmulatedOutputs,
    components: Components,
    process: GaussianProcess,
    /// The inputs of the run that fitted the data best, with the noise that suits it.
    reference: Vec<f64>,
    /// For each component: the score that comes nearest to those data, and the variance of the process.
    target: Vec<f64>,
    amplitudes: Vec<f64>,
    /// Errors in the emulated values at runs that were left out, each over the sd that the process expected.
    typical_errors: Matrix,
    /// Whether a posterior discounts θ at which it knows little. There its mean can fit the data by chance.
    discounts_unknown: bool,
    /// The typical length of its error at the best runs, in sd of the noise. 0 in a model of format 5 or earlier.
    error: f64,
    /// One of all runs, if this one is of the better ones.
    overall: Option<Box<Emulator>>,
}

impl Emulator {
    /// What the process reads of each row.
    fn features(&self, inputs: &Matrix) -> Matrix {
        self.standardiser.rows(inputs).select_columns(&self.features)
    }

    /// These inputs, with the parameters that only set the noise taken from `other`.
    fn with_noise_of(&self, other: &[f64], inputs: &Matrix) -> Matrix {
        let entry = |row: usize, column: usize| {
            if self.inputs.contains(&column) { inputs.row(row)[column] } else { other[column] }
        };
        Matrix::from_fn(inputs.height(), inputs.width(), entry)
    }

    fn predict(&self, inputs: &Matrix) -> ProcessPrediction<'_> {
        self.process.at(&self.features(inputs))
    }

    /// A row of emulated values for each row of inputs.
    fn emulate(&self, inputs: &Matrix) -> Matrix {
        self.components.expand(&self.predict(inputs).means())
    }
}
