//! A trend, under noise and a discrepancy whose settings are parameters.

use std::time::Instant;

use rand::SeedableRng;
use simfer::{Run, Workflow};

use crate::{Fallible, Rng, normal};

const RANGE: f64 = 20.0;

pub fn measure(seed: u64) -> Fallible<()> {
    println!("| values | seconds | `reach`, which is {RANGE} | verdict |\n|---|---|---|---|");
    for length in [200, 2000, 20_000] {
        let trend = move |theta: &[f64]| {
            Vec::from_iter((0..length).map(|at| theta[0] + theta[1] * at as f64 / length as f64))
        };
        let (mut rng, mut observed, kept) =
            (Rng::seed_from_u64(seed), trend(&[1.0, 0.5]), (-RANGE.recip()).exp());
        let mut error = 0.3 * normal(&mut rng);
        for value in &mut observed {
            error = kept * error + 0.3 * (1.0 - kept * kept).sqrt() * normal(&mut rng);
            *value += error + 0.1 * normal(&mut rng);
        }
        let workflow = Workflow::from_yaml(&format!(
            "parameters:\n  level: {{normal: {{mean: 0, sd: 2}}}}\n  rise: {{normal: {{mean: 0, sd: 2}}}}\n  \
             tau: {{loguniform: {{min: 0.03, max: 3}}}}\n  reach: {{loguniform: {{min: 1, max: 500}}}}\n\
             outputs:\n  y: {{noise: {{normal: {{sd: 0.1}}}}, discrepancy: {{sd: tau, range: reach, kernel: exponential}}}}\n\
             observed: {{y: {observed:?}}}\ninference: {{simulations: 40}}"
        ))?;
        let (scratch, started) = (tempfile::tempdir()?, Instant::now());
        let run = Run::new(workflow).simulator(move |theta: &[f64], _| Ok(trend(theta)));
        let fit = run.seed(seed).out(scratch.path().join("out")).execute()?;
        let (seconds, reach) = (started.elapsed().as_secs_f64(), &fit.summary().parameters[3]);
        println!(
            "| {length} | {seconds:.1} | {:.1} ± {:.1} | {:?} |",
            reach.mean,
            reach.sd,
            fit.summary().verdict()
        );
    }
    Ok(())
}
