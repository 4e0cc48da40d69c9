//! How a run's time grows with the number of outputs, all of them informative.

use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::{Run, Workflow};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{:>8} {:>8} {:>16} {:>12}", "outputs", "seconds", "ms for an output", "sd / exact");
    for outputs in [50, 200, 800] {
        let workflow = Workflow::from_yaml(&format!(
            "parameters: {{level: {{uniform: {{min: -3, max: 3}}}}}}\noutputs: {{x: {{kind: real}}}}\nobserved: {{x: {:?}}}\ninference: {{simulations: 4000}}",
            (0..outputs).map(|index| f64::from(index % 3 - 1)).collect::<Vec<_>>()
        ))?;
        let simulator = move |theta: &[f64], seed: u32| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
            Ok((0..outputs).map(|_| theta[0] + rng.sample::<f64, _>(StandardNormal)).collect())
        };
        let (folder, started) = (tempfile::tempdir()?, Instant::now());
        let inference = Run::new(workflow).simulator(simulator).out(folder.path()).execute()?;
        let (seconds, outputs) = (started.elapsed().as_secs_f64(), f64::from(outputs));
        let width = inference.summary().parameters[0].sd * outputs.sqrt();
        println!("{outputs:8} {seconds:8.1} {:16.0} {width:12.2}", 1000.0 * seconds / outputs);
    }
    Ok(())
}
