//! The pilot runs: a few simulations, until `design::pilot` can decide and the observation's shape is known.

use std::time::Duration;

use super::context::RunContext;
use super::design::determinism::{PAIRS_OF_FEW_VALUES, TOO_MANY_FOR_CHANCE};
use super::design::pilot::{self, Allowance, Decision, FIRST_RUNS};
use super::design::{Round, Schedule, proposal};
use super::ledger::{Ledger, ProposedBatch};
use super::{planning, proposals};
use crate::base::error::{Error, Result};
use crate::base::warning::Warning;
use crate::likelihood::Forms;
use crate::problem::Observation;
use crate::store::Origin;

/// Once the pilot has taken this long, other runs start beside it. A quicker program's mistakes cost only the pilot.
const SLOW: Duration = Duration::from_millis(250);
/// Those other runs end by this id, and this share of the budget, which leaves the pilot room to go on.
const HEAD_START_END: usize = 2048;
const HEAD_START_SHARE: f64 = 0.6;

pub struct Pilot {
    /// Those that have been started, with its head start, or were inherited.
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
    forms.check_after_pilot().map_err(|cause| Error::input("`inference.likelihood`", cause))?;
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
    ledger.measure_long_outputs()?;
    Ok(Pilot { simulations: done, observation, forms, warnings })
}

/// A table cannot be run again, so an emulator is tried, and gives way if its rows are random.
fn of_table(RunContext { plan, .. }: RunContext, ledger: &mut Ledger) -> Result<Findings> {
    let observation = ledger.resolve_observation(0)?;
    let observation = observation.ok_or_else(|| Error::input("`table`", "every row lacks an output"))?;
    observation.impose_on(&mut ledger.measurement);
    Ok(Findings { done: 0, observation, forms: planning::presumed_forms(plan), exact: Vec::new() })
}

fn simulate(context: RunContext, ledger: &mut Ledger) -> Result<Findings> {
    let RunContext { plan, seed, .. } = context;
    let (mut observation, mut done) = (plan.observed.known().cloned(), 0);
    let of_noise: Vec<usize> = (0..plan.problem.parameters.len())
        .filter(|column| plan.problem.measurement.noise_uses(*column))
        .filter(|column| plan.problem.prior.may_vary_alone(*column))
        .collect();
    let emulable = plan.may_emulate().then_some(&of_noise[..]);
    let mut head_start = HeadStart::new(context, ledger);
    let (forms, exact) = loop {
        if observation.is_none() {
            observation = ledger.resolve_observation(done)?;
        }
        if let Some(observation) = &observation {
            observation.impose_on(&mut ledger.measurement);
        }
        let is_recorded =
            |at: usize| ledger.batch_from(at).is_some_and(|batch| batch.first == at && batch.round == 0);
        if !is_recorded(done) {
            done = done.max(context.lineage.inherited).max(head_start.end);
        }
        if !is_recorded(done) || done >= ledger.budget() {
            let draw = |count: usize| proposal::from_prior(&plan.problem.prior, done..done + count, seed);
            let room = ledger.room_at(done);
            let allowance = Allowance { room, patience: plan.settings.patience, emulable };
            let mut thetas =
                match pilot::decide(&ledger.pilot_runs(done), &ledger.measurement, allowance) {
                    Decision::Begin => with_pairs(context, draw(FIRST_RUNS), emulable),
                    Decision::DrawMore(count) => draw(count),
                    Decision::Repeat(thetas) => thetas,
                    Decision::Deterministic { ignored } => {
                        break (plan.settings.forms.emulating(plan.effective_inputs(&ignored)), Vec::new());
                    }
                    Decision::Ready { exact } => break (plan.settings.forms.clone(), exact),
                    Decision::NotRandom { example, pairs } => return Err(ledger.not_random(example, pairs)),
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
        let own = done..ledger.batch_from(done).map_or(done, |batch| batch.ids().end).min(ledger.budget());
        ledger.start(&Round { ids: own.clone(), ..Round::pilot(own.end) }, &[])?;
        if done == 0 && context.lineage.inherited == 0 {
            head_start.propose(own.end, ledger)?;
        }
        done = own.end;
        let executor = &ledger.runner.executor;
        if executor.is_queued()
            || executor.backend.batch_size().is_none() && ledger.runner.is_busy_after(SLOW)
        {
            head_start.start(ledger)?;
        }
        ledger.wait_for(own)?;
    };
    let observation =
        observation.ok_or_else(|| Error::Simulator("no simulation gave any output".to_owned()))?;
    head_start.start(ledger)?;
    Ok(Findings { done, observation, forms, exact })
}

/// Makes pairs of the first draws, as many as it is likely to take to show that the program is deterministic.
fn with_pairs(
    RunContext { plan, seed, .. }: RunContext,
    mut thetas: Vec<Vec<f64>>,
    emulable: Option<&[usize]>,
) -> Vec<Vec<f64>> {
    let has_few_values =
        plan.observed.as_given().is_some_and(|given| given.trials.width() < TOO_MANY_FOR_CHANCE);
    let pairs = if emulable.is_some() && has_few_values { PAIRS_OF_FEW_VALUES } else { 1 };
    for id in (0..pairs).map(|pair| 2 * pair) {
        let first = plan.with_conditions(thetas[id].clone(), id, seed);
        thetas[id + 1] = pilot::repeat_of(first, &thetas[id + 1], emulable.unwrap_or_default());
    }
    thetas
}

/// The start of the first round, which needs no model, and so can run beside the pilot.
struct HeadStart<'a> {
    context: RunContext<'a>,
    forms: Forms,
    schedule: Schedule,
    /// The id that follows it, or 0.
    end: usize,
    /// Until it has been started.
    waiting: Option<Round>,
}

impl<'a> HeadStart<'a> {
    fn new(context: RunContext<'a>, ledger: &Ledger) -> Self {
        let forms = planning::presumed_forms(context.plan);
        let schedule = planning::schedule(context.plan, &forms, ledger.budget());
        let mut head_start = Self { context, schedule, forms, end: 0, waiting: None };
        if context.lineage.inherited > 0 {
            head_start.find(ledger);
        }
        head_start
    }

    /// Records it from the id `first` on, unless another batch is there.
    fn propose(&mut self, first: usize, ledger: &mut Ledger) -> Result<()> {
        let most = HEAD_START_END.min((HEAD_START_SHARE * ledger.budget() as f64) as usize);
        let end = self.schedule.first_end().min(most).min(first + ledger.room_at(first));
        if end > first && self.context.plan.imported.is_empty() {
            let drawn =
                proposals::from_prior(self.context, first..end, &self.schedule.cuts(), self.forms.profile());
            ledger.propose(1, first, ProposedBatch { origin: Origin::HeadStart, ..drawn })?;
        }
        self.find(ledger);
        Ok(())
    }

    fn find(&mut self, ledger: &Ledger) {
        if let Some(ids) = ledger.head_start() {
            self.end = ids.end.min(ledger.budget());
            self.waiting = Some(Round { number: 1, ids: ids.start..self.end, ..Round::pilot(self.end) });
        }
    }

    fn start(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.waiting.take().map_or(Ok(()), |round| ledger.start(&round, &self.schedule.cuts()))
    }
}
