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
    /// Print when each stage begins, and each estimate of the time left
    #[arg(long)]
    stages: bool,
    /// `cargo bench` passes it
    #[arg(long, hide = true)]
    bench: bool,
}

fn normals(count: usize, mean: f64, sd: f64, seed: u32) -> Vec<f64> {
    let rng = ChaCha8Rng::seed_from_u64(seed.into());
    rng.sample_iter(StandardNormal).take(count).map(|z: f64| mean + sd * z).collect()
}

/// Every problem estimates one level from values of unit sd, so its exact posterior is known.
fn main() -> Result<(), Box<dyn Error>> {
    let Options { axis, size, simulations, stages, .. } = Options::parse();
    let (width, trials) = match axis {
        Axis::Trials => (5, size),
        Axis::Values | Axis::Noisy | Axis::Raw => (size, 1),
        Axis::Simulations | Axis::Draws => (5, 1),
    };
    let (folder, observed) = (tempfile::tempdir()?, normals(width * trials, LEVEL, 1.0, u32::MAX));
    let row = |values: &[f64]| values.iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n";
    let path = folder.path().join("observed.csv");
    std::fs::write(&path, observed.chunks(width).map(row).collect::<String>())?;
    let simulations = simulations.unwrap_or(match axis {
        Axis::Trials => 20_000,
        Axis::Simulations => size,
        _ => 2000,
    });
    let (outputs, inference) = match axis {
        Axis::Noisy => ("outputs: {x: {noise: {normal: {sd: 1}}}}", ", likelihood: flow".to_owned()),
        Axis::Raw => (
            "outputs: {x: {}}\nsummaries: {mean: mean(x), sd: sd(x), low: min(x), high: max(x), first: 'x[1]'}",
            String::new(),
        ),
        Axis::Draws => ("", format!(", draws: {size}")),
        _ => ("", String::new()),
    };
    let workflow = Workflow::from_yaml(&format!(
        "parameters: {{level: {{uniform: {{min: -3, max: 3}}}}}}\n{outputs}\nobserved: {path:?}\ninference: {{simulations: {simulations}{inference}}}"
    ))?;
    let own_sd = if matches!(axis, Axis::Noisy) { 0.0 } else { 1.0 };
    let simulator = move |theta: &[f64], seed: u32| Ok(normals(width, theta[0], own_sd, seed));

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
    let inference =
        Run::new(workflow).simulator(simulator).out(folder.path().join("run")).on_event(show).execute()?;
    let (seconds, summary, count) =
        (started.elapsed().as_secs_f64(), inference.summary(), observed.len() as f64);
    let (estimate, exact_mean) = (&summary.parameters[0], observed.iter().sum::<f64>() / count);
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| &*warning.code).collect();
    println!(
        "{axis:?} {size}: {seconds:.1} s, {}, {}, mean {:.2} exact sd off, sd {:.2} of the exact, {} {}",
        memory::peak(),
        summary.likelihood,
        (estimate.mean - exact_mean).abs() * count.sqrt(),
        estimate.sd * count.sqrt(),
        summary.verdict(),
        codes.join(" ")
    );
    Ok(())
}
