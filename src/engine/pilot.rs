//! The pilot runs: a few simulations, until `design::pilot` can decide and the observation's shape is known.

use std::collections::BTreeMap;

use crate::context::RunContext;
use crate::design::pilot::{self, Allowance, Decision, FIRST_RUNS};
use crate::design::proposal;
use crate::diagnostics::warnings;
use crate::error::{Error, Result};
use crate::problem::{Observation, Simulation};
use crate::simulations::Simulations;
use crate::store::Origin;
use crate::warning::Warning;
use crate::workflow::Plan;

pub struct Pilot {
    pub simulations: usize,
    pub observation: Observation,
    pub warnings: Vec<Warning>,
}

pub fn run(context: RunContext, simulations: &mut Simulations) -> Result<Pilot> {
    let RunContext { plan, folder, seed, .. } = context;
    let (mut observation, mut done) = (plan.observed.known().cloned(), 0);
    let exact = loop {
        if observation.is_none() || plan.settings.simulations == 0 {
            observation = resolve_observation(plan, simulations, done)?;
        }
        if let Some(observation) = &observation {
            observation.fix_lengths(&mut simulations.measurement);
        }
        if plan.settings.simulations == 0 {
            break Vec::new();
        }
        let next = simulations.batch_from(done);
        let room = next.map_or(usize::MAX, |batch| batch.first).min(simulations.budget()) - done;
        let is_recorded = next.is_some_and(|batch| batch.first == done && batch.round == 0);
        if !is_recorded || done >= simulations.budget() {
            let draw = |count: usize| proposal::from_prior(&plan.problem.prior, done..done + count, seed);
            let allowance = Allowance { room, patience: plan.settings.patience };
            let mut thetas =
                match pilot::decide(&simulations.first(done), &simulations.measurement, allowance) {
                    Decision::Ready { exact } => break exact,
                    Decision::Begin => {
                        let mut thetas = draw(FIRST_RUNS);
                        thetas[1] = plan.with_conditions(thetas[0].clone(), 0, seed);
                        thetas
                    }
                    Decision::DrawMore(count) => draw(count),
                    Decision::Repeat(thetas) => thetas,
                    Decision::NotRandom { example, pairs } => {
                        return Err(simulations.blame(example, &not_random(plan, pairs)));
                    }
                    Decision::AllFailed => {
                        return Err(give_up(
                            simulations,
                            done,
                            "if most θ are meant to fail, raise `simulator.patience`",
                        ));
                    }
                    Decision::WrongLength => {
                        return Err(give_up(
                            simulations,
                            done,
                            "if the observation lacks a value, write `NA` in its place",
                        ));
                    }
                };
            thetas.truncate(room);
            simulations.propose(0, done, thetas, Origin::Prior)?;
        }
        let end =
            simulations.batch_from(done).map_or(done, |batch| batch.ids().end).min(simulations.budget());
        simulations.run(0, done..end)?;
        done = end;
    };

    let observation = observation.ok_or_else(|| match plan.settings.simulations {
        0 => Error::input("`table`", "every row lacks an output"),
        _ => Error::Simulator("no simulation gave any output".to_owned()),
    })?;
    let measurement = &simulations.measurement;
    let lengths = by_lengths(simulations.first(done));
    let only_lengths = lengths.keys().next().filter(|_| lengths.len() == 1);
    let warnings = [
        warnings::deterministic(&measurement.column_names(), &exact),
        only_lengths.and_then(|lengths| warnings::length_differs(measurement, lengths, &observation)),
    ];
    let warnings: Vec<Warning> = warnings.into_iter().flatten().collect();
    // The user may wish to stop before the budget is spent.
    warnings.iter().for_each(|warning| tracing::warn!("({}) {}", warning.code, warning.message));
    folder.save_observation(&observation)?;
    Ok(Pilot { simulations: done, observation, warnings })
}

/// The simulations that gave outputs, by those outputs' lengths.
fn by_lengths<'a>(
    simulations: impl IntoIterator<Item = &'a Simulation>,
) -> BTreeMap<Vec<usize>, Vec<&'a Simulation>> {
    let mut alike: BTreeMap<Vec<usize>, Vec<&Simulation>> = BTreeMap::new();
    for simulation in simulations.into_iter().filter(|simulation| !simulation.outputs.is_empty()) {
        alike.entry(simulation.outputs.iter().map(Vec::len).collect()).or_default().push(simulation);
    }
    alike
}

/// A table of data is read by the outputs' commonest lengths. Nothing until a simulation has shown some.
fn resolve_observation(plan: &Plan, simulations: &Simulations, done: usize) -> Result<Option<Observation>> {
    let alike = by_lengths(simulations.first(done).into_iter().chain(simulations.imported()));
    let Some((lengths, examples)) = alike.iter().max_by_key(|(_, examples)| examples.len()) else {
        return Ok(None);
    };
    match plan.observed.resolve(lengths, &simulations.measurement) {
        Ok(observation) => Ok(Some(observation.without_empty_trials())),
        Err(Error::Input { place, cause }) => {
            Err(Error::input(place, simulations.blame(examples[0], &cause)))
        }
        Err(other) => Err(other),
    }
}

fn not_random(plan: &Plan, pairs: usize) -> String {
    let remedy = match &plan.program {
        Some(program) if !program.receives_seed() => "pass it \"{{seed}}\"",
        _ => "make it use the seed that it is given",
    };
    format!(
        "the simulator repeats itself: for each of {pairs} θ it gave the same output with two seeds.\n  If it is deterministic, \
         add the measurement's noise to its output, as in `noise: {{normal: {{sd: 0.1}}}}`.\n  If it is random, {remedy}."
    )
}

fn give_up(simulations: &mut Simulations, done: usize, advice: &str) -> Error {
    let runs = simulations.first(done);
    let example = simulations.example_failure(done).unwrap_or(runs[0]);
    let error =
        simulations.blame(example, &format!("the first {} simulations all failed; {advice}", runs.len()));
    if runs.iter().all(|run| run.outputs.is_empty()) {
        simulations.abandon().err().unwrap_or(error)
    } else {
        error
    }
}
