//! Bands, forecasts and warnings where the model is wrong, and what allowing for that costs where it is right.

#[allow(dead_code, reason = "the field suite uses the rest")]
#[path = "../field/problems/aquifer.rs"]
mod aquifer;
#[path = "../field/problems/banded.rs"]
mod banded;
mod bands;
mod epidemic;
#[path = "../field/problems/gr4j.rs"]
mod gr4j;
mod long;
mod river;
mod wells;

use std::path::PathBuf;

use clap::Parser;
use rand::RngExt;
use rand_distr::StandardNormal;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
type Rng = rand::rngs::ChaCha8Rng;

#[derive(Parser)]
struct Options {
    study: Option<Study>,
    /// The first seed, of a run and of its data
    #[arg(long, default_value_t = 1)]
    first: u64,
    /// How many seeds
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// The real observations, with fulda/
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Study {
    /// A zoned aquifer, fitted to heterogeneous ones with a `discrepancy`
    Heterogeneous,
    /// The same without one, and with the noise's size free
    Undeclared,
    /// The same, fitted to its own heads with and without `outliers`
    Clean,
    /// Two years of the Fulda, forecast from the two before
    River,
    /// A stochastic epidemic's forecast, against a particle filter's
    Epidemic,
    /// The time for a series with a `discrepancy`, by its length
    Long,
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn main() -> Fallible<()> {
    let Options { study, first, count, data, .. } = Options::parse();
    let mut seeds = first..first + count;
    match study.unwrap_or(Study::Heterogeneous) {
        Study::Heterogeneous => wells::heterogeneous(seeds, &wells::DISCREPANCY),
        Study::Undeclared => wells::heterogeneous(seeds, &wells::FREE_SD),
        Study::Clean => wells::clean(seeds),
        Study::River => river::measure(&data.ok_or("the river needs --data")?, first),
        Study::Epidemic => seeds.try_for_each(epidemic::measure),
        Study::Long => long::measure(first),
    }
}
