//! How long a run will take, from a few timed simulations and a rehearsal of its schedule.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;

use crate::base::error::Result;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::likelihood::{Forms, Phase};
use crate::problem::{Job, Measurement};
use crate::rounds::design::{Round, proposal};
use crate::rounds::planning;
use crate::simulator::Mode;
use crate::simulator::executor::{Executor, Finished};
use crate::workflow::Plan;

/// A stream worker whose runs take longer than this spends its time on them, and not on starting.
const LONGEST_START: Duration = Duration::from_secs(5);
/// Batches grow until one takes this much longer than the first.
const MEASURABLE: Duration = Duration::from_millis(400);
/// More runs are timed until their mean is known to this share, or they number the most, or have taken the longest.
const PRECISION: f64 = 0.1;
const MOST_TIMED: usize = 64;
const LONGEST_TIMING: Duration = Duration::from_secs(20);
/// Runs of fewer seconds are too small a part of the whole to time any better.
const NEGLIGIBLE_RUN: f64 = 0.05;
/// The schedule is rehearsed until about this many simulations have been, and at least once.
const REHEARSED: usize = 10_000;
/// The share of the computing that follows the last simulation.
const FINAL_SHARE: f64 = 0.4;

pub struct RunTimer<'a> {
    pub plan: &'a Plan,
    pub executor: &'a Executor,
    pub measurement: &'a Measurement,
    pub workers: usize,
    pub seed: Seed,
}

impl RunTimer<'_> {
    /// The seconds of some runs: the `first`, and more if those leave their mean in doubt.
    pub fn seconds(&self, first: &[Finished]) -> Result<Vec<f64>> {
        let Self { plan, workers, .. } = *self;
        let mut seconds: Vec<f64> = first.iter().map(|run| run.simulation.seconds.into()).collect();
        let is_stream = plan.program.as_ref().is_some_and(|program| program.mode == Mode::Stream);
        let (began, most) = (Instant::now(), MOST_TIMED.min(plan.settings.simulations / 4));
        if is_stream
            && stats::mean(&seconds) < LONGEST_START.as_secs_f64()
            && first.iter().all(|run| run.simulation.failure.is_none())
        {
            return self.in_streams();
        }
        // Workers that outnumber the cores may slow each other.
        let mut is_uncrowded = workers > seconds.len();
        while seconds.len() < most
            && (NEGLIGIBLE_RUN..LONGEST_TIMING.as_secs_f64()).contains(&stats::mean(&seconds))
            && began.elapsed() < LONGEST_TIMING
        {
            if !is_uncrowded
                && stats::sd(&seconds) < PRECISION * stats::mean(&seconds) * (seconds.len() as f64).sqrt()
            {
                break;
            }
            let more = self.run(seconds.len()..seconds.len() + (2 * workers).min(most - seconds.len()))?;
            seconds.extend(more);
            is_uncrowded = false;
        }
        Ok(seconds)
    }

    /// The seconds of runs at draws from the prior, in the order of their ids.
    fn run(&self, ids: std::ops::Range<usize>) -> Result<Vec<f64>> {
        let Self { plan, executor, measurement, seed, .. } = *self;
        let seed = seed.child("timing", 0);
        let job =
            |(id, theta)| Job { id, seed: seed.for_simulation(id), theta: plan.inputs_for(theta, id, seed) };
        let jobs =
            ids.clone().zip(proposal::from_prior(&plan.problem.prior, ids.clone(), seed)).map(job).collect();
        let mut seconds = vec![0.0; ids.len()];
        executor.run(executor.assign(jobs, measurement), |arrived| {
            arrived
                .iter()
                .for_each(|run| seconds[run.simulation.job.id - ids.start] = run.simulation.seconds.into());
            Ok(())
        })?;
        Ok(seconds)
    }

    /// A stream worker's first run also pays for its start.
    fn in_streams(&self) -> Result<Vec<f64>> {
        let Self { plan, workers, .. } = *self;
        let timed = |count: usize| {
            let started = Instant::now();
            self.run(0..count).map(|seconds| (started.elapsed(), seconds))
        };
        let (starting, mut count) = (timed(workers)?.0, 4 * workers);
        loop {
            let (took, seconds) = timed(count)?;
            let further = took.saturating_sub(starting);
            if stats::mean(&seconds[workers..]) >= NEGLIGIBLE_RUN {
                return Ok(seconds[workers..].to_vec());
            } else if further >= MEASURABLE.max(starting / 2) || count >= plan.settings.simulations {
                return Ok(vec![further.as_secs_f64() * workers as f64 / (count - workers) as f64]);
            }
            count = (8 * count).min(plan.settings.simulations).max(count + 1);
        }
    }
}

/// Roughly the seconds of all training and sampling, for x of so many values. The rule is fitted to the benchmarks.
pub fn computing(plan: &Plan, forms: &Forms, values: usize) -> f64 {
    let (budget, threads) = (plan.settings.simulations as f64, rayon::current_num_threads() as f64);
    let on_two_cores = match forms.profile().has_exact_noise {
        true => 0.5 + 0.0025 * budget.min(600.0) * plan.problem.prior.dimension() as f64,
        false => 0.2 + 0.025 * (budget * values as f64).sqrt(),
    };
    on_two_cores * (2.0 / threads).sqrt()
}

/// The seconds from start to end, where each run takes one of these `seconds`.
pub fn in_all(plan: &Plan, forms: &Forms, seconds: &[f64], workers: usize, computing: f64) -> f64 {
    let budget = plan.settings.simulations;
    let rounds = planning::schedule(plan, forms, budget).rest(&Round::pilot(0));
    let fit = (1.0 - FINAL_SHARE) * computing / rounds.len().saturating_sub(1).max(1) as f64;
    let rehearse = |number: usize| {
        let mut rng = Seed::new(0).child("rehearsal", number).rng();
        // Times are never negative, so their bits are in their order.
        let mut free: BinaryHeap<Reverse<u64>> = std::iter::repeat_n(Reverse(0), workers).collect();
        // For each number of simulations, when the first so many have all ended.
        let (mut ended, mut proposed) = (vec![0.0], 0.0);
        for round in &rounds {
            for id in round.ids.clone() {
                let start = f64::from_bits(free.pop().map_or(0, |Reverse(time)| time)).max(proposed);
                let end = start + seconds.choose(&mut rng).unwrap_or(&0.0);
                free.push(Reverse(end.to_bits()));
                ended.push(end.max(ended[id]));
            }
            proposed =
                ended[round.known()].max(proposed) + if round.phase == Phase::Final { 0.0 } else { fit };
        }
        proposed
    };
    let share_after = if rounds.len() > 1 { FINAL_SHARE } else { 1.0 };
    stats::mean(&(0..(REHEARSED / budget).max(1)).map(rehearse).collect::<Vec<_>>()) + share_after * computing
}
