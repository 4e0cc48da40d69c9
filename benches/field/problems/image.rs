//! What the problems with one output of rows and columns have in common.

use std::sync::Arc;

use crate::Rng;
use crate::case::{Case, InputFile, Reference, Simulator};
use crate::prior::{self, Parameter};

pub const OUTPUT: &str = "x";
pub const FILE: &str = "x.csv";

pub trait Imager: Send + Sync + 'static {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64>;

    fn log_likelihood(&self, theta: &[f64], values: &[f64]) -> f64;
}

pub struct Layout {
    /// The output's keys in the workflow.
    pub keys: String,
    pub columns: usize,
}

impl Layout {
    pub fn square(side: usize) -> Self {
        Self { keys: format!("shape: [{side}, {side}]"), columns: side }
    }
}

pub fn observe(
    parameters: Vec<Parameter>,
    model: impl Imager,
    layout: Layout,
    reference: Reference,
    rng: &mut Rng,
) -> Case {
    let model = Arc::new(model);
    let truth = prior::sample_interior(&parameters, rng);
    let observed = model.simulate(&truth, rng);
    let line = |row: &[f64]| row.iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n";
    let simulator = Arc::clone(&model);
    Case {
        parameters,
        sections: format!(
            "outputs:\n  {OUTPUT}: {{{}}}\nobserved:\n  {OUTPUT}: {{file: {FILE}}}",
            layout.keys
        ),
        files: vec![InputFile { name: FILE, text: observed.chunks(layout.columns).map(line).collect() }],
        simulator: Simulator::stochastic(move |theta, rng| simulator.simulate(theta, rng)),
        log_likelihood: Box::new(move |theta| model.log_likelihood(theta, &observed)),
        reference,
        truth: Some(truth),
    }
}
