//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  simfer check workflows/flu.yaml
  simfer run workflows/flu.yaml
  simfer run workflows/flu.yaml --set inference.simulations=8000
  simfer status runs/flu";

/// Bayesian inference for simulators that have no likelihood, from one YAML file.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Simulate, train and sample the posterior. Run it again to resume or extend
    Run {
        #[command(flatten)]
        common: Common,
        /// The run folder [default: runs/NAME, after the workflow's file]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Threads for training and sampling [default: one for each core]
        #[arg(long, value_name = "N")]
        threads: Option<usize>,
    },
    /// Validate a workflow, run a few simulations, and show what was read and from where
    Check {
        #[command(flatten)]
        common: Common,
    },
    /// Show how far a run has come, during it or after it
    Status {
        /// The run folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct Common {
    /// The workflow file
    pub workflow: PathBuf,
    /// The root of all randomness [default: the run folder's own, or 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Simulations that run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// Change one value of the workflow, as in inference.simulations=8000
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, as in inference.simulations=8000")?;
    Ok((key.to_owned(), value.to_owned()))
}
