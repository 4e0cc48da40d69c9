//! How an emulator's time and memory grow with the outputs and the runs.

mod memory;

use std::time::Instant;

use clap::Parser;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::{Run, Workflow};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "700")]
    days: usize,
    #[arg(long, default_value = "300")]
    runs: usize,
    #[arg(long, default_value = "{lognormal: {sigma: sigma, ar1: rho}}")]
    noise: String,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

const TRUTH: [f64; 5] = [200.0, 2.5, 0.5, 3.0, 60.0];
const PRIOR: &str = "parameters:
  capacity: {loguniform: {min: 50, max: 1000}}
  shape: {uniform: {min: 1, max: 6}}
  quick_share: {uniform: {min: 0.1, max: 0.9}}
  quick_days: {loguniform: {min: 1, max: 10}}
  slow_days: {loguniform: {min: 20, max: 300}}
  sigma: {loguniform: {min: 0.05, max: 1}}
  rho: {uniform: {min: 0, max: 0.99}}";

/// A soil that spills into a quick store and a slow one.
fn flow(theta: &[f64], rain: &[f64]) -> Vec<f64> {
    let [capacity, shape, quick_share, quick_days, slow_days] = std::array::from_fn(|index| theta[index]);
    let (mut soil, mut quick, mut slow) = (0.5 * capacity, 1.0, 30.0);
    let day = |rain: &f64| {
        let spilt = rain * (soil / capacity).min(1.0).powf(shape);
        soil += rain - spilt - 2.0 * soil / capacity;
        (quick, slow) = (quick + quick_share * spilt, slow + (1.0 - quick_share) * spilt);
        let (from_quick, from_slow) = (quick / (1.0 + quick_days), slow / (1.0 + slow_days));
        (quick, slow) = (quick - from_quick, slow - from_slow);
        from_quick + from_slow
    };
    rain.iter().map(day).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Options { days, runs, noise, .. } = Options::parse();
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let rain: Vec<f64> = (0..days).map(|_| (8.0 * normal() - 2.0).max(0.0)).collect();
    let mut error = 0.0;
    let mut gauged = flow(&TRUTH, &rain);
    for value in &mut gauged {
        error = 0.8 * error + 0.12 * normal();
        *value *= f64::exp(error);
    }
    let workflow = Workflow::from_yaml(&format!(
        "{PRIOR}\noutputs:\n  flow: {{noise: {noise}}}\nobserved:\n  flow: {gauged:?}\ninference: {{simulations: {runs}}}"
    ))?;
    let (folder, start) = (tempfile::tempdir()?, Instant::now());
    let simulator = move |theta: &[f64], _: u32| Ok(flow(theta, &rain));
    let inference = Run::new(workflow).simulator(simulator).out(folder.path()).execute()?;
    println!(
        "{days} days, {runs} runs: {:.1} s, {}. {}",
        start.elapsed().as_secs_f64(),
        memory::peak(),
        inference.summary().verdict()
    );
    Ok(())
}
