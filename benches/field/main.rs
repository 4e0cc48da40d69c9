//! The distance of simfer's posteriors from exact ones, on problems of the kinds that users bring.

mod amortized;
mod case;
mod child;
mod distance;
mod draws;
mod exact;
mod judge;
#[path = "../memory/mod.rs"]
mod memory;
mod noise;
mod options;
mod peer;
mod prior;
mod problems;
mod race;
mod report;
#[path = "../smc/mod.rs"]
mod smc;
#[path = "../verdicts/mod.rs"]
mod verdicts;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use child::Job;
use judge::Judge;
use options::Options;
use problems::Problem;
use report::{Row, Scored};

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Rng = rand::rngs::ChaCha8Rng;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Fallible<()> {
    if let Some(job) = &options.child {
        return serde_json::from_str::<Job>(job)?.execute();
    }
    let problems = options.runnable_problems()?;
    if options.check_exact {
        return exact::check::print(&problems, options);
    }
    if let Some(count) = options.amortized {
        return amortized::print(&problems, count, options);
    }
    let scratch = tempfile::tempdir()?;
    let root = std::path::absolute(options.keep.as_deref().unwrap_or(scratch.path()))?;

    report::print_header();
    let mut rows = Vec::new();
    for &problem in &problems {
        for budget in options.budgets(problem) {
            let runs = options.seeds.iter().map(|&seed| measure(problem, budget, seed, &root, options));
            let row = Row { problem, budget, runs: runs.collect::<Fallible<_>>()? };
            row.print();
            rows.push(row);
        }
    }
    verdicts::print_table(&rows.iter().flat_map(Row::judgements).collect::<Vec<_>>());
    rows.iter().for_each(Row::print_notes);
    if options.verbose || options.keep.is_some() {
        rows.iter().for_each(Row::print_marginals);
    }
    if let Some(command) = &options.peer {
        race::print(command, &rows, options)?;
    }
    Ok(())
}

/// One run of simfer, and its score.
fn measure(problem: &Problem, budget: usize, seed: u64, root: &Path, options: &Options) -> Fallible<Scored> {
    let case = problem.case(seed, &options.folders)?;
    let folder = root.join(format!("{}-{budget}-seed{seed}", problem.name));
    case.write_workflow(&folder, budget)?;
    let judge = Judge::new(problem.name, &case)?;
    if let Judge::Draws(exact) = &judge {
        std::fs::write(folder.join("exact.csv"), exact.to_csv())?;
    }
    let job = Job {
        problem: problem.name.to_owned(),
        seed,
        folders: options.folders.clone(),
        changes: options.set.clone(),
        folder,
    };
    let outcome = job.spawn(options.timeout())?;
    Ok(Scored { seed, result: outcome.and_then(|run| judge.score(&case, run)) })
}
