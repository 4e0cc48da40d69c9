//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use crate::Fallible;
use crate::child::Change;
use crate::problems::{self, Folders, Problem, SUITE};

/// simfer refuses a smaller budget.
const FEWEST_SIMULATIONS: usize = 20;

#[derive(clap::Parser)]
pub struct Options {
    /// Names or kinds of problems [default: all]
    #[arg(long, value_delimiter = ',')]
    problems: Vec<String>,
    /// Each seeds a run, and its data if they are synthetic
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    pub seeds: Vec<u64>,
    /// Factors on each problem's budget; each gives a row
    #[arg(long, value_delimiter = ',', default_value = "1", conflicts_with = "budget")]
    scale: Vec<f64>,
    /// Budgets in place of each problem's own; each gives a row
    #[arg(long, value_delimiter = ',')]
    budget: Vec<usize>,
    /// A change to every workflow
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Change>,
    /// Keep each workflow, run folder and exact sample here, in place of earlier ones; implies --verbose
    #[arg(long, value_name = "DIR")]
    pub keep: Option<PathBuf>,
    /// The wall time after which a run is stopped
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    #[command(flatten)]
    pub folders: Folders,
    /// Print each parameter's shift and ratio of sds
    #[arg(long)]
    pub verbose: bool,
    /// Run no inference, and print the distance between two independent exact samples
    #[arg(long)]
    pub check_exact: bool,
    /// Train one model on the whole prior, and score it on this many sets of data
    #[arg(long, value_name = "COUNT")]
    pub amortized: Option<u64>,
    /// A command to compare with simfer on images, or on problems with declared noise, up to the greatest budget
    #[arg(long, value_name = "COMMAND")]
    pub peer: Option<String>,
    /// The job of a child process, as JSON
    #[arg(long, hide = true)]
    pub child: Option<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// The chosen problems, less those whose data are not at hand.
    pub fn runnable_problems(&self) -> Fallible<Vec<&'static Problem>> {
        let mut chosen = if self.problems.is_empty() { SUITE.iter().collect() } else { Vec::new() };
        for word in &self.problems {
            chosen.extend(problems::matching(word)?);
        }
        chosen.retain(|problem| {
            let lacking = problem.lacks(&self.folders);
            lacking
                .inspect(|option| {
                    eprintln!("skipping {}: give the folder of its data with {option}", problem.name)
                })
                .is_none()
        });
        Ok(chosen)
    }

    /// In rising order.
    pub fn budgets(&self, problem: &Problem) -> Vec<usize> {
        let mut budgets = self.budget.clone();
        if budgets.is_empty() {
            budgets.extend(
                self.scale
                    .iter()
                    .map(|scale| ((scale * problem.budget as f64).round() as usize).max(FEWEST_SIMULATIONS)),
            );
        }
        budgets.sort_unstable();
        budgets.dedup();
        budgets
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::MAX, Duration::from_secs)
    }
}
