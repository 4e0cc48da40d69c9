//! Time and memory along each axis of size, one run at a time. See docs/benchmarks.md.

mod memory;

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::{Event, Run, Workflow};

const LEVEL: f64 = 0.5;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Axis {
    /// Observed trials of five outputs
    Trials,
    /// Values of x, each with noise of the program's own
    Values,
    /// Values of a series whose variance depends on the value before
    Series,
    /// Outputs of a deterministic program with declared noise, through the flow
    Noisy,
    /// Raw values under five summaries
    Raw,
    /// Simulations of five outputs
    Simulations,
    /// Posterior draws
    Draws,
}

#[derive(Parser)]
struct Options {
    axis: Axis,
    size: usize,
    /// [default: 20,000 for trials, and otherwise 2,000]
    #[arg(long)]
    simulations: Option<usize>,
    /// The form of likelihood [default: flow for noisy, and otherwise auto]
    #[arg(long)]
    likelihood: Option<String>,
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Print when each stage begins, and each estimate of the time left
    #[arg(long)]
    stages: bool,
    /// `cargo bench` passes it
    #[arg(long, hide = true)]
    bench: bool,
}

struct Exact {
    mean: f64,
    sd: f64,
}

impl Axis {
    /// Of a value, given how far the one before it was from the level.
    fn variance(self, before: f64) -> f64 {
        if matches!(self, Self::Series) { 0.5 + 0.5 * before * before } else { 1.0 }
    }

    fn values(self, count: usize, level: f64, seed: u32) -> Vec<f64> {
        let next = |error: &mut f64, z: f64| {
            *error = z * self.variance(*error).sqrt();
            Some(level + *error)
        };
        ChaCha8Rng::seed_from_u64(seed.into())
            .sample_iter(StandardNormal)
            .take(count)
            .scan(0.0, next)
            .collect()
    }

    /// On a grid about the values' mean.
    fn exact(self, values: &[f64]) -> Exact {
        let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
        let levels = (-60..=60).map(|step| sum / count + 0.1 * f64::from(step) / count.sqrt());
        let log_likelihood = |level: f64| -> f64 {
            let befores = std::iter::once(&level).chain(values);
            let term = |(value, before): (&f64, &f64)| {
                let variance = self.variance(before - level);
                -0.5 * ((value - level).powi(2) / variance + variance.ln())
            };
            values.iter().zip(befores).map(term).sum()
        };
        let middle = log_likelihood(sum / count);
        let weights: Vec<f64> = levels.clone().map(|level| (log_likelihood(level) - middle).exp()).collect();
        let expect = |function: &dyn Fn(f64) -> f64| {
            let total: f64 =
                levels.clone().zip(&weights).map(|(level, weight)| weight * function(level)).sum();
            total / weights.iter().sum::<f64>()
        };
        let mean = expect(&|level| level);
        Exact { mean, sd: expect(&|level| (level - mean).powi(2)).sqrt() }
    }
}

/// Every problem estimates one level from values of unit sd, so its exact posterior is known.
fn main() -> Result<(), Box<dyn Error>> {
    let Options { axis, size, simulations, likelihood, seed, stages, .. } = Options::parse();
    let (width, trials) = match axis {
        Axis::Trials => (5, size),
        Axis::Values | Axis::Series | Axis::Noisy | Axis::Raw => (size, 1),
        Axis::Simulations | Axis::Draws => (5, 1),
    };
    let (folder, observed) = (tempfile::tempdir()?, axis.values(width * trials, LEVEL, u32::MAX - seed));
    let row = |values: &[f64]| values.iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n";
    let path = folder.path().join("observed.csv");
    std::fs::write(&path, observed.chunks(width).map(row).collect::<String>())?;
    let simulations = simulations.unwrap_or(match axis {
        Axis::Trials => 20_000,
        Axis::Simulations => size,
        _ => 2000,
    });
    let (outputs, inference) = match axis {
        Axis::Noisy => ("outputs: {x: {noise: {normal: {sd: 1}}}}", String::new()),
        Axis::Raw => (
            "outputs: {x: {}}\nsummaries: {mean: mean(x), sd: sd(x), low: min(x), high: max(x), first: 'x[1]'}",
            String::new(),
        ),
        Axis::Draws => ("", format!(", draws: {size}")),
        _ => ("", String::new()),
    };
    let likelihood =
        likelihood.unwrap_or(if matches!(axis, Axis::Noisy) { "flow" } else { "auto" }.to_owned());
    let workflow = Workflow::from_yaml(&format!(
        "parameters: {{level: {{uniform: {{min: -3, max: 3}}}}}}\n{outputs}\nobserved: {path:?}\ninference: {{simulations: {simulations}, likelihood: {likelihood}{inference}}}"
    ))?;
    let simulator = move |theta: &[f64], seed: u32| match axis {
        Axis::Noisy => Ok(vec![theta[0]; width]),
        _ => Ok(axis.values(width, theta[0], seed)),
    };

    let (started, stage) = (Instant::now(), Arc::new(Mutex::new(String::new())));
    let show = move |event: Event| {
        let Ok(mut stage) = stage.lock() else { return };
        if stages && *stage != event.stage() {
            *stage = event.stage();
            let left = if let Event::Planned { computing, .. } = event {
                format!("{computing:.1?}")
            } else {
                String::new()
            };
            println!("{:8.2} {stage} {left}", started.elapsed().as_secs_f64());
        }
    };
    let inference = Run::new(workflow)
        .seed(seed.into())
        .simulator(simulator)
        .out(folder.path().join("run"))
        .on_event(show)
        .execute()?;
    let (seconds, summary) = (started.elapsed().as_secs_f64(), inference.summary());
    let (estimate, exact) = (&summary.parameters[0], axis.exact(&observed));
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| &*warning.code).collect();
    println!(
        "{axis:?} {size}: {seconds:.1} s, {}, {}, mean {:.2} exact sd off, sd {:.2} of the exact, {} {}",
        memory::peak(),
        summary.likelihood,
        (estimate.mean - exact.mean).abs() / exact.sd,
        estimate.sd / exact.sd,
        summary.verdict(),
        codes.join(" ")
    );
    Ok(())
}
