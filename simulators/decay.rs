//! A simulator in Rust: a Geiger counter beside a decaying sample, above a steady background.
//!
//! Run it with `cargo run --release --example decay`.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use simfer::{Run, Simulator, Workflow};

/// The counts are made up, near an activity of 80, a half-life of 3 and a background of 5.
const WORKFLOW: &str = "
parameters:
  activity:   {loguniform: {min: 10, max: 1000}}
  half_life:  {loguniform: {min: 0.5, max: 20}}
  background: {exponential: {rate: 0.1}}
observed:
  counts: [88, 64, 58, 41, 39, 27, 28, 19, 20, 13, 14, 10]
inference:
  simulations: 2000
";

struct Counter {
    minutes: u32,
}

impl Simulator for Counter {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        let &[activity, half_life, background] = theta else {
            return Err("expected three parameters".into());
        };
        let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
        let count = |minute: u32| {
            let mean = activity * (-f64::from(minute) / half_life).exp2() + background;
            Ok(rng.sample(Poisson::new(mean).map_err(|error| error.to_string())?))
        };
        (0..self.minutes).map(count).collect()
    }
}

fn main() -> simfer::Result<()> {
    let run = Run::new(Workflow::from_yaml(WORKFLOW)?).simulator(Counter { minutes: 12 });
    for estimate in &run.out("runs/decay").execute()?.summary().parameters {
        println!("{:<12}{:8.2} ± {:.2}", estimate.name, estimate.mean, estimate.sd);
    }
    Ok(())
}
