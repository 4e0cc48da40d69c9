//! Lets memory follow the summaries: a simulation keeps its rows of x, and drops the long outputs that they are from.
//!
//! The journal still has those, so other summaries can be taken in a later run.

use super::{Measurement, Problem, Simulation};
use crate::base::limits;

/// An output of up to this many values is always kept.
pub const LONGEST_KEPT: usize = 1000;
/// Rows of x, each with noise of its own, that one simulation may give for training.
pub const MOST_COPIES: usize = 16;

pub struct Condenser {
    measurement: Measurement,
    /// For each output, the length past which it is dropped.
    longest: Vec<usize>,
}

impl Condenser {
    /// `measurement` is the problem's, with the observation's lengths.
    pub fn new(problem: &Problem, measurement: &Measurement) -> Self {
        let (predictands, outputs) = (problem.predictands(), measurement.outputs.len());
        let is_read = |output: usize| {
            let mut others = predictands.iter().enumerate().filter(|(position, _)| *position != output);
            others.any(|(position, other)| {
                other.operands(position).contains(&output) || other.noise_uses(output)
            })
        };
        let longest = |output: usize| match problem.predictions.is_empty() {
            _ if !measurement.is_summarised(output) || is_read(output) => usize::MAX,
            true => LONGEST_KEPT,
            // Beside predictions, a shorter one may be predicted too.
            false => limits::PREDICTED,
        };
        Self { measurement: measurement.clone(), longest: (0..outputs).map(longest).collect() }
    }

    pub fn condense(&self, simulation: &mut Simulation) {
        if simulation.outputs.iter().zip(&self.longest).all(|(values, longest)| values.len() <= *longest) {
            return;
        }
        let copies = if self.measurement.adds_noise() { MOST_COPIES } else { 1 };
        simulation.measured =
            (0..copies).map(|copy| self.measurement.of_simulation(simulation, copy)).collect();
        for (values, longest) in simulation.outputs.iter_mut().zip(&self.longest) {
            if values.len() > *longest {
                *values = Vec::new();
            }
        }
    }
}
