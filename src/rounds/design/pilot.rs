//! What the pilot runs show: whether the simulator works, and whether it is random.

use std::collections::{BTreeMap, BTreeSet};

use super::determinism::{self, Determinism};
use crate::base::math::stats::bits;
use crate::problem::{Cause, Measurement, Patience, Simulation};

pub const FIRST_RUNS: usize = 8;
/// The pilot decides with what it has after this many runs.
const MOST_RUNS: usize = 256;
/// Repeats of one θ that must all agree before a coarse output counts as not random.
const MOST_PAIRS: usize = 32;

pub enum Decision<'a> {
    /// Draws from the prior, of which some are pairs at one θ.
    Begin,
    DrawMore(usize),
    /// Run these inputs again, with other seeds.
    Repeat(Vec<Vec<f64>>),
    /// The rounds can begin. These columns of x were the same under two seeds.
    Ready {
        exact: Vec<usize>,
    },
    /// The rounds can begin, with an emulator. The program ignores these parameters of the noise.
    Deterministic {
        ignored: Vec<usize>,
    },
    /// All of x was the same under two seeds, at this many θ.
    NotRandom {
        example: &'a Simulation,
        pairs: usize,
    },
    AllFailed,
    /// Every run gave the same wrong number of values.
    WrongLength,
}

pub struct Allowance<'a> {
    /// Further runs that the pilot may make.
    pub room: usize,
    pub patience: Patience,
    /// If an emulator may be used, the parameters that set the noise.
    pub emulable: Option<&'a [usize]>,
}

/// The successes at one θ.
struct SameTheta<'a> {
    first: &'a Simulation,
    x: Vec<Vec<f64>>,
}

pub fn decide<'a>(runs: &[&'a Simulation], measurement: &Measurement, allowance: Allowance) -> Decision<'a> {
    if runs.is_empty() {
        return Decision::Begin;
    }
    let mut by_theta: BTreeMap<Vec<u64>, SameTheta> = BTreeMap::new();
    for run in runs {
        if let Ok(x) = measurement.of_simulation(run, 0) {
            by_theta.entry(bits(&run.job.theta)).or_insert(SameTheta { first: run, x: Vec::new() }).x.push(x);
        }
    }
    if by_theta.is_empty() {
        return after_failures(runs, measurement, allowance);
    }
    if let Some(of_noise) = allowance.emulable {
        // A prediction may be random where the outputs are not.
        let compared = |run: &&Simulation| Simulation {
            outputs: measurement.outputs_of(run).to_vec(),
            ..(*run).clone()
        };
        let with_outputs: Vec<Simulation> =
            runs.iter().filter(|run| !run.outputs.is_empty()).map(compared).collect();
        return match determinism::judge(&Vec::from_iter(&with_outputs), of_noise) {
            Determinism::Shown { ignored } => Decision::Deterministic { ignored },
            Determinism::Unknown(inputs) if allowance.room > 0 && runs.len() < MOST_RUNS => {
                Decision::Repeat(inputs)
            }
            // Every output has noise, so none can be exact.
            Determinism::Unknown(_) | Determinism::Refuted => Decision::Ready { exact: Vec::new() },
        };
    }
    let (pairs, singles): (Vec<&SameTheta>, Vec<&SameTheta>) =
        by_theta.values().partition(|repeats| repeats.x.len() > 1);
    let rows: Vec<&[f64]> = by_theta.values().map(|repeats| &repeats.x[0][..]).collect();
    if pairs.iter().any(|pair| pair.x[0] != pair.x[1]) {
        return Decision::Ready { exact: exact_columns(&pairs, &rows) };
    }

    let distinct = rows.iter().map(|x| bits(x)).collect::<BTreeSet<_>>().len();
    let exhausted = pairs.len() >= MOST_PAIRS || allowance.room == 0 || runs.len() >= MOST_RUNS;
    if (pairs.len() >= 6 && distinct == rows.len()) || (exhausted && pairs.len() >= 4 && distinct >= 6) {
        Decision::NotRandom { example: pairs[0].first, pairs: pairs.len() }
    } else if exhausted {
        Decision::Ready { exact: if pairs.len() < 4 { Vec::new() } else { (0..rows[0].len()).collect() } }
    } else if singles.is_empty() {
        Decision::DrawMore(FIRST_RUNS)
    } else {
        Decision::Repeat(singles.iter().map(|single| single.first.job.theta.clone()).collect())
    }
}

/// The columns with a real value that every θ changes, and no seed does.
fn exact_columns(pairs: &[&SameTheta], rows: &[&[f64]]) -> Vec<usize> {
    let repeats = |column: &usize| {
        pairs.iter().all(|pair| pair.x[0][*column] == pair.x[1][*column] && pair.x[0][*column].fract() != 0.0)
    };
    let varies = |column: &usize| {
        rows.iter().map(|x| x[*column].to_bits()).collect::<BTreeSet<_>>().len() == rows.len().max(5)
    };
    (0..rows[0].len()).filter(repeats).filter(varies).collect()
}

fn after_failures<'a>(runs: &[&Simulation], measurement: &Measurement, allowance: Allowance) -> Decision<'a> {
    let failures: Vec<_> = runs.iter().filter_map(|run| measurement.of_simulation(run, 0).err()).collect();
    let same_length =
        failures.iter().all(|failure| failure.cause == Cause::Length && failure.detail == failures[0].detail);
    let seconds: f32 = runs.iter().map(|run| run.seconds).sum();
    let Allowance { patience, .. } = allowance;
    let is_hopeful =
        seconds < patience.time().as_secs_f32() && !(same_length && patience == Patience::Default);
    let left = patience.runs().saturating_sub(runs.len());
    if is_hopeful && left > 0 && allowance.room > 0 {
        Decision::DrawMore(runs.len().min(left))
    } else if same_length {
        Decision::WrongLength
    } else {
        Decision::AllFailed
    }
}

/// The inputs of the run that repeats `first` with another seed. Those of the noise are taken from `other`, to show
/// whether the program ignores them.
pub fn repeat_of(mut first: Vec<f64>, other: &[f64], of_noise: &[usize]) -> Vec<f64> {
    of_noise.iter().for_each(|column| first[*column] = other[*column]);
    first
}
