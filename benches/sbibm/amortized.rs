//! One model of the whole prior: its posteriors, its draws of x, and its speed over many observations.

use std::path::Path;
use std::time::Instant;

use rayon::prelude::*;
use simfer::{At, Data, Model, Simulator};

use crate::Options;
use crate::judge::{Fallible, mean, read_table, write_table};
use crate::tasks::Task;

const DRAWS: usize = 10_000;
const OBSERVATIONS: usize = 1000;
/// Two thirds of them become the observations that test the calibration.
const FRESH_SIMULATIONS: usize = 300;

pub fn measure(options: &Options) -> Fallible<()> {
    println!(
        "{:24} {:>11} {:>14} {:>14} {:>14} {:>16}",
        "task", "simulations", "C2ST of θ | x", "C2ST of x | θ", "--each seconds", "diagnose seconds"
    );
    for (task, budget) in
        options.tasks.iter().flat_map(|task| options.budgets.iter().map(move |budget| (task, budget)))
    {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().join("model");
        let run = options.run(task, 1, &format!("simulations: {budget}, rounds: 1"))?.out(&folder);
        run.execute()?;
        let started = Instant::now();
        run.diagnose(FRESH_SIMULATIONS)?;
        let diagnosing = started.elapsed().as_secs_f64();

        let model = Model::open(&folder)?;
        let scores = |score: fn(&Options, &Model, &str, usize, &Path) -> Fallible<f64>| -> Fallible<f64> {
            let one =
                |observation: &usize| score(options, &model, task, *observation, tempfile::tempdir()?.path());
            Ok(mean(&options.observations.par_iter().map(one).collect::<Fallible<Vec<f64>>>()?))
        };
        let (inferred, generated) = (scores(posterior_score)?, scores(generation_score)?);

        let parameters = model.inputs().len();
        let observations =
            Data::from_rows(model.sample(At::Prior, OBSERVATIONS)?.rows().map(|row| &row[parameters..]));
        let started = Instant::now();
        model.set("inference.draws", "1000")?.infer_each(&observations, scratch.path().join("each"))?;
        println!(
            "{task:24} {budget:11} {inferred:14.3} {generated:14.3} {:14.1} {diagnosing:16.1}",
            started.elapsed().as_secs_f64()
        );
    }
    Ok(())
}

fn posterior_score(
    options: &Options,
    model: &Model,
    task: &str,
    observation: usize,
    scratch: &Path,
) -> Fallible<f64> {
    model.infer(Some(&Data::from_file(options.file(task, observation, "observation.csv"))?), scratch)?;
    options
        .judge
        .score(&options.file(task, observation, "reference_posterior.csv"), &scratch.join("posterior.csv"))
}

/// The model's x against the simulator's, at the observation's true θ.
fn generation_score(
    options: &Options,
    model: &Model,
    task: &str,
    observation: usize,
    scratch: &Path,
) -> Fallible<f64> {
    let theta: Vec<f64> =
        read_table(&options.file(task, observation, "true_parameters.csv"), true)?.data.into();
    let task = Task::named(task, &options.folder)?;
    let simulated: Vec<Vec<f64>> =
        (1..=DRAWS as u32).map(|seed| task.simulate(&theta, seed)).collect::<Result<_, _>>()?;
    let drawn = model.sample(At::Each(&Data::from_rows([&theta])), DRAWS)?;
    let (reference, draws) = (scratch.join("simulated.csv"), scratch.join("drawn.csv"));
    write_table(&reference, &simulated)?;
    write_table(&draws, &drawn.rows().map(|row| row[theta.len()..].to_vec()).collect::<Vec<_>>())?;
    options.judge.score(&reference, &draws)
}
