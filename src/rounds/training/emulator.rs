//! One round's emulator, and the runs that it asks for next.

use rand::seq::IndexedRandom;

use super::task::{EMULATOR_PARTICLES, Task, Trained};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::emulator::{Emulator, EmulatorOptions, Fitted};
use crate::likelihood::{Coverage, Dataset, Form, Region, Surrogate};
use crate::posterior::Posterior;
use crate::problem::{Observation, Prior};
use crate::rounds::context::RunContext;
use crate::rounds::design::acquisition::{self, Aim};
use crate::rounds::design::nearness::Nearness;
use crate::rounds::design::proposal::Particles;
use crate::rounds::design::{Phase, Round};

/// The runs that an emulator may be conditioned on.
const MOST_GUIDING_RUNS: usize = 500;
const MOST_FINAL_RUNS: usize = 1200;
/// Or as many as this for each input.
const RUNS_FOR_AN_INPUT: usize = 3;
/// Runs are picked among this many draws. A batch of more than half as many is filled with plain draws.
const CANDIDATES: usize = 512;
const MOST_SEARCHED: usize = 24;
/// In the log likelihood. A hundredth of a posterior with more than this may be a false mode.
const LARGE_ERROR: f64 = 2.0;

/// Among many parameters an emulator is uncertain everywhere, so its variance points to no mode, true or false.
fn seeks_modes(prior: &Prior, observation: &Observation) -> bool {
    observation.groups.is_empty() && prior.dimension() <= MOST_SEARCHED
}

pub fn train(task: &Task, data: &Dataset, inputs: &[usize]) -> Result<Trained> {
    let RunContext { plan, stop, notify, .. } = task.context;
    let is_hierarchy = !task.observation.groups.is_empty();
    let nearness = is_hierarchy.then(|| Nearness::of_proposals(data).at(&data.inputs));
    let most_runs = if task.round.phase == Phase::Final { MOST_FINAL_RUNS } else { MOST_GUIDING_RUNS };
    let options = EmulatorOptions {
        nearness: nearness.as_deref(),
        inputs,
        prior: &plan.problem.prior,
        coverage: if plan.settings.rounds == Some(1) { Coverage::Prior } else { Coverage::Posterior },
        most_runs: most_runs.max(RUNS_FOR_AN_INPUT * inputs.len()),
        stop,
    };
    let Fitted { mut emulator, covers } = Emulator::fit(data, &task.observation.distinct_trials(), options)?;
    let mut region = Region::of(data, &covers).bounded_only_in(inputs);
    region.focused = !plan.settings.is_amortized(Form::Emulator);
    let mut surrogate =
        Surrogate { likelihood: Box::new(emulator.clone()), success: task.success(data)?, region };
    notify(Event::Trained { round: task.round.number.max(1), done: 1, total: 1 });
    let mut particles = task.particles(&surrogate)?;
    let thetas = particles.posterior.thetas(&plan.problem.prior);
    let is_sought = surrogate.region.focused && seeks_modes(&plan.problem.prior, task.observation);
    let expected =
        is_sought.then(|| emulator.expected_errors(&task.served.distinct_trials(), &thetas)).flatten();
    // The discount makes each evaluation several times as dear, so it is kept for when there may be a false mode.
    if expected.is_some_and(|errors| stats::quantile(&errors, 0.99) > LARGE_ERROR) {
        emulator.discounts_unknown = true;
        surrogate.likelihood = Box::new(emulator);
        particles = task.particles(&surrogate)?;
    }
    Ok(Trained { surrogate, particles, comparison: None })
}

/// The inputs for `round`. `particles` are at `posterior`, whose likelihood is `emulator`.
pub fn propose(
    context: RunContext,
    round: &Round,
    aim: Aim,
    emulator: &Emulator,
    posterior: Posterior,
    mut particles: Particles,
) -> Result<Vec<Vec<f64>>> {
    let (RunContext { seed, stop, .. }, count) = (context, round.ids.len());
    let mut target = posterior;
    if aim == Aim::Test {
        return particles.posterior.propose(&target, count, stop);
    } else if aim == Aim::Explore
        && seeks_modes(target.prior, target.observation)
        && let Some(uncertain) = emulator.bind_uncertain(&target.cells[0].trials)
    {
        target.cells[0].likelihood = uncertain;
        particles =
            Particles::new(&target, EMULATOR_PARTICLES, seed.child("exploration", round.number), stop)?;
    }
    let picked = count.min(CANDIDATES / 2);
    let mut candidates = particles.propose(&target, CANDIDATES + count - picked, stop)?;
    let mut rng = seed.child("candidates", round.number).rng();
    candidates
        .iter_mut()
        .filter(|theta| theta.len() == target.prior.width())
        .for_each(|theta| theta.extend(target.observation.conditions.choose(&mut rng).into_iter().flatten()));
    // Half of the draws are from a wider density, and come first.
    let rest: Vec<Vec<f64>> = candidates.drain(CANDIDATES / 2..CANDIDATES / 2 + count - picked).collect();
    let covariance = emulator.covariance(&Matrix::from_rows(candidates[0].len(), &candidates));
    Ok(acquisition::most_informative(covariance, picked)
        .into_iter()
        .map(|pick| candidates[pick].clone())
        .chain(rest)
        .collect())
}
