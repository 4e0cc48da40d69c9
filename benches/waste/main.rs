//! Whether workers or simulations go to waste: on runs of uneven length, when a study changes, and when it is killed.

mod busy;
mod exact;
mod kills;
mod plume;
mod reuse;
#[allow(dead_code, reason = "its table is for the other benches")]
#[path = "../verdicts/mod.rs"]
mod verdicts;

use clap::{Parser, Subcommand};

type Rng = rand::rngs::ChaCha8Rng;
type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    part: Part,
    /// The first seed
    #[arg(long, default_value_t = 1, global = true)]
    first: u64,
    /// How many seeds
    #[arg(long, default_value_t = 3, global = true)]
    runs: u64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true, global = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Part {
    /// How busy the workers are, and what `check` predicts
    Busy,
    /// The new runs that each change of a study takes
    Reuse,
    /// Whether runs that are killed at random moments resume to the same draws
    Kills,
    /// This program is also the simulator
    #[command(hide = true)]
    Simulate(plume::Call),
}

fn main() -> Fallible<()> {
    let Options { part, first, runs, .. } = Options::parse();
    let seeds = first..first + runs;
    match part {
        Part::Busy => busy::measure(seeds),
        Part::Reuse => reuse::measure(seeds),
        Part::Kills => kills::measure(seeds),
        Part::Simulate(call) => call.answer(),
    }
}
