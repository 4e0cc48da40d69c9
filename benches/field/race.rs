//! The runs that simfer and a peer each need to get a posterior right.

use crate::options::Options;
use crate::peer::{self, Checkpoint};
use crate::problems::Kind;
use crate::report::{Row, print_headings};
use crate::{Fallible, exact};

const TARGET: f64 = 0.10;

/// Each problem's rows are together, in order of budget.
pub fn print(command: &str, rows: &[Row], options: &Options) -> Fallible<()> {
    println!("\nRuns from which the distance stays within {TARGET:.2}\n");
    print_headings(&["problem", "seed", "simfer", "peer", "simfer by runs", "peer by runs"]);
    for ladder in rows.chunk_by(|a, b| a.problem.name == b.problem.name) {
        let Row { problem, budget, .. } = ladder[ladder.len() - 1];
        // A stochastic simulator's user has no likelihood to give the peer, and only images have one that simulates.
        if matches!(
            problem.kind,
            Kind::Sequences
                | Kind::Trials
                | Kind::Hierarchy
                | Kind::VaguePriors
                | Kind::Catalogues
                | Kind::LongMemory
        ) {
            continue;
        }
        for (index, &seed) in options.seeds.iter().enumerate() {
            let case = problem.case(seed, &options.folders)?;
            let own: Vec<Checkpoint> = ladder.iter().map(|row| checkpoint(row, index)).collect();
            let [needed, progress] =
                match peer::run(command, &case, &exact::draws(problem.name, &case)?, budget, seed) {
                    Ok(checkpoints) => [runs_needed(&checkpoints), listed(&checkpoints)],
                    Err(error) => ["failed".to_owned(), error.to_string()],
                };
            println!(
                "| {} | {seed} | {} | {needed} | {} | {progress} |",
                problem.name,
                runs_needed(&own),
                listed(&own)
            );
        }
    }
    Ok(())
}

/// A run that gave no posterior has the greatest distance that there is.
fn checkpoint(row: &Row, seed_index: usize) -> Checkpoint {
    match &row.runs[seed_index].result {
        Ok(judged) => Checkpoint { runs: judged.run.summary.simulations, distance: judged.score.value() },
        Err(_) => Checkpoint { runs: row.budget, distance: 1.0 },
    }
}

fn runs_needed(checkpoints: &[Checkpoint]) -> String {
    let settled = checkpoints.iter().rev().take_while(|checkpoint| checkpoint.distance <= TARGET).last();
    match settled {
        Some(checkpoint) => checkpoint.runs.to_string(),
        None => format!("over {}", checkpoints.last().map_or(0, |checkpoint| checkpoint.runs)),
    }
}

fn listed(checkpoints: &[Checkpoint]) -> String {
    let entries: Vec<_> =
        checkpoints.iter().map(|Checkpoint { runs, distance }| format!("{runs}: {distance:.3}")).collect();
    entries.join(", ")
}
