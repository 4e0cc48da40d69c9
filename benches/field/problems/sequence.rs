//! What the synthetic sequences have in common.

use crate::Rng;
use crate::case::{Case, Reference, Simulator};
use crate::exact::PARTICLES;
use crate::prior::{self, Parameter};

/// A stochastic model of outputs that have one length, and follow each other in the simulator's answer.
pub struct Sequence {
    pub parameters: Vec<Parameter>,
    pub outputs: &'static [&'static str],
    pub simulate: fn(&[f64], &mut Rng) -> Vec<f64>,
    /// Of θ, then the values.
    pub log_likelihood: fn(&[f64], &[f64]) -> f64,
}

impl Sequence {
    pub fn observe(self, rng: &mut Rng) -> Case {
        let Self { parameters, outputs, simulate, log_likelihood } = self;
        let truth = prior::sample_interior(&parameters, rng);
        let observed = simulate(&truth, rng);
        Case {
            parameters,
            sections: sections(outputs, &observed),
            files: Vec::new(),
            simulator: Simulator::stochastic(simulate),
            log_likelihood: Box::new(move |theta| log_likelihood(theta, &observed)),
            reference: Reference::Smc { particles: PARTICLES },
            truth: Some(truth),
        }
    }
}

fn sections(outputs: &[&str], observed: &[f64]) -> String {
    let length = observed.len() / outputs.len();
    let mut text = String::new();
    if outputs.len() > 1 {
        text += "outputs:\n";
        for (index, name) in outputs.iter().enumerate() {
            let columns: Vec<usize> = (1..=length).map(|column| index * length + column).collect();
            text += &format!("  {name}: {{column: {columns:?}}}\n");
        }
    }
    text += "observed:";
    for (name, values) in outputs.iter().zip(observed.chunks(length)) {
        text += &format!("\n  {name}: {values:?}");
    }
    text
}
