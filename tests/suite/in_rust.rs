//! Runs through the library, with a model written in Rust.

use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::{Inference, Run, Summary, Workflow};

pub type Rng = rand::rngs::ChaCha8Rng;

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn run_into(
    folder: &Path,
    workflow: Workflow,
    seed: u64,
    model: impl Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync + 'static,
) -> Inference {
    let simulator = move |theta: &[f64], seed: u32| Ok(model(theta, &mut Rng::seed_from_u64(seed.into())));
    Run::new(workflow).simulator(simulator).seed(seed).out(folder).execute().unwrap()
}

pub fn codes(summary: &Summary) -> Vec<&str> {
    summary.warnings.iter().map(|warning| warning.code.as_str()).collect()
}
