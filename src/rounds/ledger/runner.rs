//! Runs jobs into a journal, with the repeats and replays that say whether to believe their results.
//!
//! A *repeat* runs a failed job again, and a *replay* one that gave values. A *control* is a replay at the end of a
//! batch: it shows that the program was still up, and still the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

use super::suspects::Streak;
use crate::base::error::Result;
use crate::base::event::{Event, Stop};
use crate::problem::{
    Cause, Condenser, Failure, FailurePolicy, Job, LONGEST_KEPT, Measurement, Patience, Simulation,
};
use crate::rounds::context::RunContext;
use crate::simulator::executor::{Executor, Finished};
use crate::store::record::v6::Reproducibility;
use crate::store::{Journal, JournalContents};
use crate::workflow::Plan;

/// Where nothing is wrong, repeats and replays number at most so many, and this share of the budget.
const EXTRA_RUNS: usize = 4;
const EXTRA_SHARE: f64 = 0.045;
/// The last batch is left this many of the extra runs: its control and a repeat.
const KEPT_FOR_THE_END: usize = 2;
/// A program whose runs take this many seconds is not kept waiting for a repeat or a replay.
const EXPENSIVE: f32 = 1.0;
/// The latest runs, which stand for all in their time and their spread.
pub(super) const RECENT: usize = 16;

/// Whether more batches will follow, beside which a repeat or a replay could run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Earlier,
    Last,
}

/// What becomes of results as they arrive.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub measurement: &'a Measurement,
    pub condenser: Option<&'a Condenser<'a>>,
    /// It is told how many results the journal has.
    pub progress: &'a dyn Fn(usize),
}

impl<'a> Intake<'a> {
    pub fn quiet(measurement: &'a Measurement) -> Self {
        Self { measurement, condenser: None, progress: &drop }
    }
}

/// One call of the executor, which starts these in order.
#[derive(Default)]
pub(super) struct Dispatch {
    pub replays: Vec<Simulation>,
    pub repeats: Vec<Job>,
    pub jobs: Vec<Job>,
    pub controls: Vec<Simulation>,
    /// The batch's other jobs, for a stream worker that may have to take its answers back.
    pub finished: Vec<Job>,
    /// Whether the first replay that gives values is enough.
    pub ends_at_success: bool,
}

/// A recorded simulation, and what its job gave this time.
pub(super) struct Replayed {
    pub recorded: Simulation,
    pub again: Simulation,
}

#[derive(Default)]
pub(super) struct Returns {
    pub replays: Vec<Replayed>,
    pub controls: Vec<Replayed>,
    /// The ids of the repeats that failed again.
    pub failed_again: Vec<usize>,
    /// How many did not.
    pub recovered: usize,
}

pub struct Runner<'a> {
    pub executor: &'a Executor,
    pub journal: Journal,
    pub history: JournalContents,
    pub(super) plan: &'a Plan,
    pub(super) stop: &'a Stop,
    pub(super) folder: PathBuf,
    pub(super) budget: usize,
    /// The ids from here on were made by this process.
    pub(super) first_new: usize,
    /// Simulations of an earlier process, or rows of a table, that are still to be replayed.
    pub(super) unreplayed: Vec<Simulation>,
    /// The ids of the results that have arrived since a replay last gave its recorded values.
    pub(super) unvouched: BTreeSet<usize>,
    /// Whether the last run to start gave values.
    pub(super) is_up: bool,
    /// Repeats and replays so far.
    pub(super) spent: usize,
    /// Replays in a row that gave their recorded values.
    pub(super) matches: usize,
    /// The causes of failure of which this process has repeated a run.
    pub(super) repeated_causes: BTreeSet<Cause>,
    /// Why some of the simulations were taken on trust.
    pub(super) doubts: BTreeSet<String>,
}

impl<'a> Runner<'a> {
    /// `budget` is the number of simulations that the journal is to hold.
    pub fn new(
        RunContext { plan, folder, stop, .. }: RunContext<'a>,
        executor: &'a Executor,
        journal: Journal,
        mut history: JournalContents,
        budget: usize,
    ) -> Self {
        forget_relaxed(&mut history, plan);
        let mut runner = Self {
            executor,
            plan,
            stop,
            folder: folder.path().to_owned(),
            budget: budget.max(history.simulations.len()),
            first_new: history.simulations.last_key_value().map_or(0, |(id, _)| id + 1),
            spent: history.audit.confirmed.len(),
            journal,
            history,
            unreplayed: Vec::new(),
            unvouched: BTreeSet::new(),
            is_up: false,
            matches: 0,
            repeated_causes: BTreeSet::new(),
            doubts: BTreeSet::new(),
        };
        runner.choose_replays();
        runner
    }

    pub fn result_of(&self, job: &Job) -> Option<&Simulation> {
        self.history.simulations.get(&job.id).filter(|simulation| simulation.job == *job)
    }

    /// Runs those of the jobs that the journal lacks, and returns when their results can be believed.
    pub fn run(&mut self, jobs: &[Job], stage: Stage, intake: Intake) -> Result<()> {
        loop {
            let (finished, missing): (Vec<Job>, Vec<Job>) =
                jobs.iter().cloned().partition(|job| self.result_of(job).is_some());
            let mut returns = Returns::default();
            if !missing.is_empty() {
                (intake.progress)(self.history.simulations.len());
                let dispatch = self.with_checks(missing, finished, stage);
                returns = self.dispatch(dispatch, intake)?;
                self.executor.tidy();
            }
            let is_complete = jobs.iter().all(|job| self.result_of(job).is_some());
            let stage = if is_complete { stage } else { Stage::Earlier };
            self.settle_replays(&mut returns, stage, intake)?;
            self.settle_failures(returns, stage, intake)?;
            self.journal.save_audit(&self.history.audit)?;
            if is_complete {
                return Ok(());
            }
        }
    }

    /// As `run`, for simulations that never enter training. The jobs are the first of `total`.
    pub fn run_fresh(
        &mut self,
        jobs: &[Job],
        total: usize,
        measurement: &Measurement,
        notify: &dyn Fn(Event),
    ) -> Result<()> {
        let progress = |done: usize| notify(Event::Simulated { round: 0, done: done.min(total), total });
        let stage = if jobs.len() < total { Stage::Earlier } else { Stage::Last };
        self.run(jobs, stage, Intake { measurement, condenser: None, progress: &progress })
    }

    /// The jobs, with whatever should run beside them.
    fn with_checks(&mut self, jobs: Vec<Job>, finished: Vec<Job>, stage: Stage) -> Dispatch {
        let mut dispatch = Dispatch { jobs, finished, ..Dispatch::default() };
        if let Some(size) = self.executor.backend.batch_size() {
            // One more row would change the randomness of the whole call.
            if self.history.simulations.is_empty() {
                self.history.audit.first_call = dispatch.jobs.iter().take(size).map(|job| job.id).collect();
            }
            return dispatch;
        }
        dispatch.replays = std::mem::take(&mut self.unreplayed);
        if self.is_expensive() {
            dispatch.repeats = self.suspects(Stage::Earlier);
        }
        let count = dispatch.replays.len() + dispatch.repeats.len() + dispatch.jobs.len();
        let is_free = !self.is_expensive() || !count.is_multiple_of(self.executor.workers());
        // The other half of what is spare is for repeats.
        let is_affordable = self.spare(Stage::Earlier) > 1 && self.history.audit.is_exact();
        if stage == Stage::Last || self.is_untested() || is_free && is_affordable {
            dispatch.controls = self.controls();
            dispatch.controls.retain(|control| dispatch.replays.iter().all(|other| other.job != control.job));
        }
        dispatch
    }

    pub(super) fn is_untested(&self) -> bool {
        self.history.audit.reproducibility == Reproducibility::Untested
    }

    /// Whether a check should wait for the next batch, and not have the workers wait for it.
    pub(super) fn is_expensive(&self) -> bool {
        let seconds: Vec<f32> = self.replayable().rev().take(RECENT).map(|run| run.seconds).collect();
        let is_slow = seconds.iter().sum::<f32>() > EXPENSIVE * seconds.len() as f32;
        (is_slow || self.executor.is_queued()) && self.executor.backend.batch_size().is_none()
    }

    pub(super) fn allowance(&self) -> usize {
        EXTRA_RUNS + (EXTRA_SHARE * self.budget as f64) as usize
    }

    /// The repeats and replays that may be made now. They become due as the budget is spent.
    pub(super) fn spare(&self, stage: Stage) -> usize {
        let due = match stage {
            Stage::Last => self.allowance(),
            Stage::Earlier => {
                (self.allowance() - KEPT_FOR_THE_END) * self.history.simulations.len() / self.budget.max(1)
            }
        };
        due.saturating_sub(self.spent)
    }

    /// Results go to the journal as they arrive, but for those of replays and of repeats that fail again.
    pub(super) fn dispatch(&mut self, dispatch: Dispatch, intake: Intake) -> Result<Returns> {
        let Dispatch { replays, repeats, jobs, controls, mut finished, ends_at_success } = dispatch;
        let recorded: BTreeMap<usize, &Simulation> =
            replays.iter().chain(&controls).map(|run| (run.job.id, run)).collect();
        let repeated: BTreeSet<usize> = repeats.iter().map(|job| job.id).collect();
        finished.retain(|job| !recorded.contains_key(&job.id) && !repeated.contains(&job.id));
        let jobs_of = |runs: &[Simulation]| runs.iter().map(|run| run.job.clone()).collect::<Vec<_>>();
        let (may_pause, last) = (!jobs.is_empty(), jobs.last().map(|job| job.id));
        let mut all = [jobs_of(&replays), repeats].concat();
        all.extend(jobs.into_iter().chain(jobs_of(&controls)));

        if all.is_empty() {
            return Ok(Returns::default());
        }
        let (executor, pause) = (self.executor, Stop::new());
        let (mut again, mut failed_again) = (BTreeMap::new(), BTreeSet::new());
        let mut failing_seconds = 0.0;
        let ran = executor.run(all, finished, intake.measurement, &pause, |arrived: Vec<Finished>| {
            let mut results = Vec::with_capacity(arrived.len());
            for Finished { simulation, .. } in arrived {
                let id = simulation.job.id;
                if let Some(recorded) = recorded.get(&id) {
                    let is_enough = ends_at_success && !simulation.outputs.is_empty();
                    if is_enough || may_pause && self.contradicts(recorded, &simulation) {
                        pause.request();
                    }
                    again.insert(id, simulation);
                } else if repeated.contains(&id) && self.fails_alike(&simulation) {
                    failed_again.insert(id);
                } else {
                    failing_seconds +=
                        if simulation.broke_off().is_some() { simulation.seconds } else { 0.0 };
                    results.push(simulation);
                }
            }
            self.record(results, intake)?;
            // Failures that come quickly cost nothing, and can be looked into after the batch.
            if may_pause && failing_seconds > Patience::DEFAULT_TIME.as_secs_f32() {
                failing_seconds = 0.0;
                if self.plan.settings.failures == FailurePolicy::Auto
                    && !Streak::all(&self.history).is_empty()
                {
                    pause.request();
                }
            }
            Ok(())
        });
        ran.and(self.journal.sync())?;

        let has_values =
            |id: &usize| self.history.simulations.get(id).is_some_and(|run| run.broke_off().is_none());
        let recovered = repeated.iter().filter(|id| has_values(id)).count();
        self.is_up = match controls.last() {
            Some(control) => again.get(&control.job.id).is_some_and(|run| !run.outputs.is_empty()),
            None => last.map_or(self.is_up, |last| has_values(&last)),
        };
        self.spent += again.len() + failed_again.len();
        let mut paired =
            |recorded: Simulation| Some(Replayed { again: again.remove(&recorded.job.id)?, recorded });
        let mut returns =
            Returns { failed_again: Vec::from_iter(failed_again), recovered, ..Returns::default() };
        for recorded in replays {
            match paired(recorded.clone()) {
                Some(replayed) => returns.replays.push(replayed),
                // A pause came first.
                None => self.unreplayed.push(recorded),
            }
        }
        returns.controls = controls.into_iter().filter_map(paired).collect();
        Ok(returns)
    }

    /// Whether a repeat has nothing to add: it failed, and gives no declared reason that the record lacks.
    fn fails_alike(&self, repeat: &Simulation) -> bool {
        let recorded = self.history.simulations.get(&repeat.job.id).and_then(Simulation::broke_off);
        repeat.broke_off().zip(recorded).is_some_and(|(now, then)| then.is_declared() || !now.is_declared())
    }

    fn record(&mut self, mut results: Vec<Simulation>, intake: Intake) -> Result<()> {
        self.journal.finish(results.iter())?;
        if let Some(condenser) = intake.condenser
            && results.iter().any(|simulation| simulation.size() > LONGEST_KEPT)
        {
            results.par_iter_mut().for_each(|simulation| condenser.condense(simulation));
        }
        self.unvouched.extend(results.iter().map(|simulation| simulation.job.id));
        self.history
            .simulations
            .extend(results.into_iter().map(|simulation| (simulation.job.id, simulation)));
        (intake.progress)(self.history.simulations.len());
        Ok(())
    }

    /// Takes these results back, so that they cost no budget and are made again. Returns their jobs.
    pub(super) fn withdraw(&mut self, ids: BTreeSet<usize>) -> Result<Vec<Job>> {
        if !ids.is_empty() {
            self.journal.withdraw(ids.iter().copied().collect())?;
        }
        self.history.audit.confirmed.retain(|id| !ids.contains(id));
        self.unvouched.retain(|id| !ids.contains(id));
        Ok(ids.iter().filter_map(|id| self.history.simulations.remove(id)).map(|run| run.job).collect())
    }
}

/// A failure that a setting caused is no fact about θ once that setting is relaxed.
pub(super) fn forget_relaxed(history: &mut JournalContents, plan: &Plan) {
    let is_outdated = |failure: &Failure| {
        plan.program.as_ref().is_some_and(|program| program.has_relaxed(failure.cause))
            || plan.outputs.iter().any(|output| output.now_allows(failure))
    };
    history.simulations.retain(|_, simulation| !simulation.failure.as_deref().is_some_and(is_outdated));
}
