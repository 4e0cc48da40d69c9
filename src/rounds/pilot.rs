//! The pilot runs: a few simulations, until `design::pilot` can decide and the observation's shape is known.

use super::context::RunContext;
use super::design::pilot::{self, Allowance, Decision, FIRST_RUNS};
use super::design::{Round, proposal};
use super::ledger::{Ledger, ProposedBatch};
use crate::base::error::{Error, Result};
use crate::base::warning::Warning;
use crate::likelihood::Forms;
use crate::problem::Observation;
use crate::store::Origin;

pub struct Pilot {
    pub simulations: usize,
    pub observation: Observation,
    pub forms: Forms,
    pub warnings: Vec<Warning>,
}

/// What the pilot runs came to.
struct Findings {
    done: usize,
    observation: Observation,
    forms: Forms,
    /// The columns of x that two seeds left the same.
    exact: Vec<usize>,
}

pub fn run(context: RunContext, ledger: &mut Ledger) -> Result<Pilot> {
    let Findings { done, observation, forms, exact } = match context.plan.settings.simulations {
        0 => of_table(context, ledger)?,
        _ => simulate(context, ledger)?,
    };
    let (dropped, observation) = (observation.empty_trials(), observation.without_empty_trials());
    forms.check_after_pilot(&observation).map_err(|cause| Error::input("`inference.likelihood`", cause))?;
    if !forms.profile().has_exact_noise {
        let limits = observation.check_limits(&observation, &ledger.measurement);
        limits.map_err(|cause| Error::input("`observed`", cause))?;
    }
    ledger.check_predictions(done)?;
    let mut warnings = ledger.pilot_warnings(done, &exact, &observation);
    warnings.extend(dropped);
    // The user may wish to stop before the budget is spent.
    warnings.iter().for_each(|warning| tracing::warn!("({}) {}", warning.code, warning.message));
    context.folder.save_observation(&observation, &context.plan.problem.coordinates_given(&observation))?;
    ledger.read_long_outputs()?;
    Ok(Pilot { simulations: done, observation, forms, warnings })
}

/// A table cannot be run again, so an emulator is tried, and gives way if its rows are random.
fn of_table(RunContext { plan, .. }: RunContext, ledger: &mut Ledger) -> Result<Findings> {
    let observation = ledger.resolve_observation(0)?;
    let observation = observation.ok_or_else(|| Error::input("`table`", "every row lacks an output"))?;
    observation.impose_on(&mut ledger.measurement);
    let forms = &plan.settings.forms;
    let forms = if plan.may_emulate() { forms.emulating(plan.effective_inputs(&[])) } else { forms.clone() };
    Ok(Findings { done: 0, observation, forms, exact: Vec::new() })
}

fn simulate(RunContext { plan, seed, .. }: RunContext, ledger: &mut Ledger) -> Result<Findings> {
    let (mut observation, mut done) = (plan.observed.known().cloned(), 0);
    let of_noise: Vec<usize> = (0..plan.problem.parameters.len())
        .filter(|column| plan.problem.measurement.noise_uses(*column))
        .filter(|column| plan.problem.prior.may_vary_alone(*column))
        .collect();
    let emulable = plan.may_emulate().then_some(&of_noise[..]);
    let (forms, exact) = loop {
        if observation.is_none() {
            observation = ledger.resolve_observation(done)?;
        }
        if let Some(observation) = &observation {
            observation.impose_on(&mut ledger.measurement);
        }
        if let Some(room) = ledger.room_for_pilot(done) {
            let draw = |count: usize| proposal::from_prior(&plan.problem.prior, done..done + count, seed);
            let allowance = Allowance { room, patience: plan.settings.patience, emulable };
            let mut thetas =
                match pilot::decide(&ledger.first(done), &ledger.measurement, allowance) {
                    Decision::Begin => {
                        let mut thetas = draw(FIRST_RUNS);
                        let first = plan.with_conditions(thetas[0].clone(), 0, seed);
                        thetas[1] = pilot::repeat_of(first, &thetas[1], emulable.unwrap_or_default());
                        thetas
                    }
                    Decision::DrawMore(count) => draw(count),
                    Decision::Repeat(thetas) => thetas,
                    Decision::Deterministic { ignored } => {
                        break (plan.settings.forms.emulating(plan.effective_inputs(&ignored)), Vec::new());
                    }
                    Decision::Ready { exact } => break (plan.settings.forms.clone(), exact),
                    Decision::NotRandom { example, pairs } => {
                        return Err(ledger.not_random(example, pairs));
                    }
                    Decision::AllFailed => {
                        return Err(ledger
                            .all_failed(done, "if most θ are meant to fail, raise `simulator.patience`"));
                    }
                    Decision::WrongLength => {
                        return Err(ledger
                            .all_failed(done, "if the observation lacks a value, write `NA` in its place"));
                    }
                };
            thetas.truncate(room);
            ledger.propose(0, done, ProposedBatch { thetas, origin: Origin::Prior })?;
        }
        let end = ledger.batch_from(done).map_or(done, |batch| batch.ids().end).min(ledger.budget());
        ledger.run(&Round { ids: done..end, ..Round::pilot(end) })?;
        done = end;
    };
    let observation =
        observation.ok_or_else(|| Error::Simulator("no simulation gave any output".to_owned()))?;
    Ok(Findings { done, observation, forms, exact })
}
