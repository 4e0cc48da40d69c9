//! The time that one model takes to sample a hierarchy, against the number of its groups.

use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, StandardNormal};
use simfer::{Data, Model, Run, Workflow};

const GROUPS: [usize; 4] = [10, 20, 50, 100];
const TRIALS: usize = 30;
const WORKFLOW: &str = "
parameters:
  mu: {normal: {mean: 0, sd: 0.5}}
  tau: {normal: {mean: 0, sd: 0.4, min: 0}}
  mean_delay: {uniform: {min: 0.5, max: 1.5}}
  shape: {uniform: {min: 3, max: 8}}
  scale: {lognormal: {mu: mu, sigma: tau}, per: subject}
  delay: {normal: {mean: mean_delay, sd: 0.2, min: 0}, per: subject}
inference: {simulations: 50000, rounds: 1}";

/// A delay, and then a gamma time.
fn trial([shape, scale, delay]: [f64; 3], rng: &mut ChaCha8Rng) -> f64 {
    delay + scale * rng.sample(Gamma::new(shape, shape.recip()).expect("the prior keeps it positive"))
}

fn table(groups: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut text = "subject,x\n".to_owned();
    for subject in 1..=groups {
        let [scale, delay] = [0.3, 0.2].map(|sd| sd * rng.sample::<f64, _>(StandardNormal));
        text.extend(
            (0..TRIALS).map(|_| format!("{subject},{}\n", trial([5.0, scale.exp(), 1.0 + delay], &mut rng))),
        );
    }
    text
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let (folder, data) = (scratch.path().join("model"), scratch.path().join("trials.csv"));
    let simulator = |theta: &[f64], seed: u32| {
        Ok(vec![trial([theta[0], theta[1], theta[2]], &mut ChaCha8Rng::seed_from_u64(seed.into()))])
    };
    Run::new(Workflow::from_yaml(WORKFLOW)?).simulator(simulator).out(&folder).execute()?;
    let model = Model::open(&folder)?;
    println!(
        "| groups | parameters | seconds | for each group | thinning | least ESS | largest R-hat |\n|---|---|---|---|---|---|---|"
    );
    for groups in GROUPS {
        std::fs::write(&data, table(groups))?;
        let started = Instant::now();
        let inference =
            model.infer(Some(&Data::from_file(&data)?), scratch.path().join(groups.to_string()))?;
        let (seconds, summary) = (started.elapsed().as_secs_f64(), inference.summary());
        let ess =
            summary.parameters.iter().map(|one| one.ess_bulk.min(one.ess_tail)).fold(f64::MAX, f64::min);
        let r_hat = summary.parameters.iter().map(|one| one.r_hat).fold(0.0, f64::max);
        let (columns, each) = (summary.parameters.len(), seconds / groups as f64);
        println!(
            "| {groups} | {columns} | {seconds:.1} | {each:.2} | {} | {ess:.0} | {r_hat:.3} |",
            summary.thinning
        );
    }
    Ok(())
}
