//! New observations with exact draws, since the defaults were chosen on the benchmark's own.

use std::fs;
use std::path::{Path, PathBuf};

use rand::rngs::ChaCha8Rng as Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::Simulator;

use crate::judge::write_table;
use crate::smc::{self, Target};
use crate::tasks::Task;
use crate::{Fallible, Options, likelihoods, read_table};

/// From this number on, an observation is drawn here, with its number as the seed.
pub const FIRST_NEW: usize = 101;
const DRAWS: usize = 10_000;
/// The weights of modes that no move joins are as good as this many particles make them.
const PARTICLES: usize = 5_000;

pub fn folder(task: &str, observation: usize) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("sbibm").join(task).join(observation.to_string())
}

/// Writes the files that the benchmark has for each of its own, unless they are there.
pub fn make(name: &str, data: &Path, observation: usize) -> Fallible<()> {
    let folder = folder(name, observation);
    if folder.join("observation.csv").exists() {
        return Ok(());
    }
    let (task, mut rng) = (Task::named(name, data)?, Rng::seed_from_u64(observation as u64));
    let z: Vec<f64> = (0..task.prior.dimension()).map(|_| rng.sample(StandardNormal)).collect();
    let theta = task.prior.constrain(&z);
    let x = task.simulate(&theta, rng.random())?;
    fs::create_dir_all(&folder)?;
    write_table(&folder.join("true_parameters.csv"), &[theta])?;
    write_table(&folder.join("reference_posterior.csv"), &exact_draws(name, data, x.clone(), &mut rng)?)?;
    write_table(&folder.join("observation.csv"), &[x])
}

fn exact_draws(name: &str, data: &Path, x: Vec<f64>, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
    let (prior, of_theta) = (Task::named(name, data)?.prior, likelihoods::of(name, data, x)?);
    let target = Target { dimension: prior.dimension(), log_likelihood: &|z| of_theta(&prior.constrain(z)) };
    Ok(smc::sample(&target, PARTICLES, DRAWS, rng)?.iter().map(|z| prior.constrain(z)).collect())
}

/// Scores this sampler against the benchmark's references, which were made by other methods.
pub fn check(options: &Options) -> Fallible<()> {
    let scratch = tempfile::NamedTempFile::new()?;
    for task in &options.tasks {
        let score = |observation: &usize| {
            let x = read_table(&options.file(task, *observation, "observation.csv"), true)?.data.into();
            write_table(
                scratch.path(),
                &exact_draws(task, &options.folder, x, &mut Rng::seed_from_u64(options.seed))?,
            )?;
            options.judge.score(&options.file(task, *observation, "reference_posterior.csv"), scratch.path())
        };
        println!("{task:24} {:.3?}", options.observations.iter().map(score).collect::<Fallible<Vec<f64>>>()?);
    }
    Ok(())
}
