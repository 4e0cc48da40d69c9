//! Runs jobs into a journal, with the repeats and replays that say whether to believe their results.
//!
//! A *repeat* runs a failed job again, and a *replay* one that gave values. A *control* is a replay at the end of a
//! batch: it shows that the program was still up, and still the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::flight::{Arrival, Dispatch, Flight, Recorder};
use super::suspects::Streak;
use crate::base::error::{Error, Result};
use crate::base::event::{Event, Stop};
use crate::problem::{Cause, Condenser, Failure, FailurePolicy, Job, Measurement, Patience, Simulation};
use crate::rounds::context::RunContext;
use crate::simulator::executor::{Backend, Executor};
use crate::store::record::v6::Reproducibility;
use crate::store::{Journal, JournalContents};
use crate::workflow::Plan;

/// Where nothing is wrong, repeats and replays number at most so many, and this share of the budget.
const EXTRA_RUNS: usize = 4;
const EXTRA_SHARE: f64 = 0.045;
/// The last batch is left this many of the extra runs: its control and a repeat.
const KEPT_FOR_THE_END: usize = 2;
/// A program whose runs take this many seconds is not kept waiting for a repeat or a replay.
const EXPENSIVE: f32 = 0.5;
/// The latest runs, which stand for all in their time and their spread.
pub(super) const RECENT: usize = 16;
/// How often the progress of other flights is looked at, while one is waited for.
const PROGRESS_PAUSE: Duration = Duration::from_millis(200);
const POLLING_PAUSE: Duration = Duration::from_millis(1);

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
    /// It is told how many results the journal has.
    pub progress: &'a dyn Fn(usize),
}

impl<'a> Intake<'a> {
    pub fn quiet(measurement: &'a Measurement) -> Self {
        Self { measurement, progress: &drop }
    }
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
    pub executor: Arc<Executor>,
    pub journal: Journal,
    /// The results of the flights that are still `ahead` are not in it yet.
    pub history: JournalContents,
    recorder: Recorder,
    /// The flights of batches that have been started, by their first ids.
    ahead: BTreeMap<usize, Flight>,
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
        executor: &Arc<Executor>,
        journal: Journal,
        mut history: JournalContents,
        budget: usize,
    ) -> Self {
        forget_relaxed(&mut history, plan);
        let mut runner = Self {
            executor: executor.clone(),
            recorder: Recorder {
                executor: executor.clone(),
                journal: journal.clone(),
                condenser: Arc::default(),
                keeping: plan.settings.keeping.clone(),
                stop: stop.child(),
            },
            ahead: BTreeMap::new(),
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
        if runner.has_program() {
            runner.choose_replays();
        }
        runner
    }

    /// Without one, the journal's simulations are taken as they are.
    pub(super) fn has_program(&self) -> bool {
        !matches!(self.executor.backend, Backend::Absent)
    }

    pub fn result_of(&self, job: &Job) -> Option<&Simulation> {
        self.history.simulations.get(&job.id).filter(|simulation| simulation.job == *job)
    }

    /// From now on, long outputs are dropped from memory once they have been measured.
    pub fn condense_by(&self, condenser: Condenser) {
        self.recorder.condenser.get_or_init(|| condenser);
    }

    /// Starts those of the jobs that the journal lacks, after all that were started before.
    pub fn start(&mut self, jobs: &[Job], stage: Stage, measurement: &Measurement) -> Result<()> {
        let Some(first) = jobs.first().filter(|first| !self.ahead.contains_key(&first.id)) else {
            return Ok(());
        };
        let (finished, missing): (Vec<Job>, Vec<Job>) =
            jobs.iter().cloned().partition(|job| self.result_of(job).is_some());
        if !missing.is_empty() && !self.has_program() {
            return Err(Error::Simulator(
                "that takes new simulations, which only `simfer run` makes".to_owned(),
            ));
        } else if !missing.is_empty() {
            let dispatch = self.with_checks(missing, finished, stage);
            let flight = self.launch(dispatch, measurement)?;
            self.ahead.insert(first.id, flight);
        }
        Ok(())
    }

    /// Returns when each of the jobs has a result that can be believed. Others go on meanwhile.
    pub fn run(&mut self, jobs: &[Job], stage: Stage, intake: Intake) -> Result<()> {
        loop {
            self.start(jobs, stage, intake.measurement)?;
            let mut returns = match jobs.first().and_then(|first| self.ahead.remove(&first.id)) {
                Some(flight) => self.land(flight, intake)?,
                None => Returns::default(),
            };
            if !self.is_up && self.is_expensive() {
                self.is_up = self.has_success_ahead()?;
            }
            let is_complete = jobs.iter().all(|job| self.result_of(job).is_some());
            let stage = if is_complete { stage } else { Stage::Earlier };
            self.settle_replays(&mut returns, stage, intake)?;
            self.settle_failures(returns, stage, intake)?;
            self.journal.save_audit(&self.history.audit)?;
            if is_complete {
                if stage == Stage::Last {
                    self.executor.tidy();
                }
                return Ok(());
            }
        }
    }

    /// Whether the jobs that have been started are still running after this long, and the program may well be sound.
    pub fn is_busy_after(&self, time: Duration) -> bool {
        let (began, flights) = (Instant::now(), || self.ahead.values());
        while began.elapsed() < time && !flights().all(Flight::has_ended) {
            std::thread::sleep(POLLING_PAUSE);
        }
        flights().any(|flight| !flight.has_ended() && (flight.successes() > 0 || flight.failures() == 0))
    }

    /// Waits to see whether a later job gives values, which shows what a control would.
    fn has_success_ahead(&self) -> Result<bool> {
        let flights = || self.ahead.values();
        while flights().all(|flight| flight.successes() == 0) {
            if flights().all(Flight::has_ended) || flights().map(Flight::failures).sum::<usize>() >= RECENT {
                return Ok(flights().any(|flight| flight.successes() > 0));
            }
            self.stop.sleep(10 * POLLING_PAUSE)?;
        }
        Ok(true)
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
        self.run(jobs, stage, Intake { measurement, progress: &progress })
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
        if self.is_expensive() && self.ahead.values().all(|flight| flight.repeated.is_empty()) {
            dispatch.repeats = self.suspects(Stage::Earlier);
        }
        let needs_test = self.is_untested() && self.ahead.values().all(|flight| flight.controls.is_empty());
        // The other half of what is spare is for repeats.
        let is_affordable = self.spare(Stage::Earlier) > 1 && self.history.audit.is_exact();
        if stage == Stage::Last || needs_test || is_affordable {
            dispatch.controls = self.controls();
            dispatch.controls.retain(|control| dispatch.replays.iter().all(|other| other.job != control.job));
        }
        dispatch
    }

    pub(super) fn is_being_repeated(&self, id: usize) -> bool {
        self.ahead.values().any(|flight| flight.repeated.contains(&id))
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
        due.saturating_sub(self.spent + self.ahead.values().map(Flight::checks).sum::<usize>())
    }

    /// Runs these after all that have been started, and waits for them.
    pub(super) fn dispatch(&mut self, dispatch: Dispatch, intake: Intake) -> Result<Returns> {
        if dispatch.replays.is_empty() && dispatch.repeats.is_empty() && dispatch.controls.is_empty() {
            return Ok(Returns::default());
        }
        let flight = self.launch(dispatch, intake.measurement)?;
        self.land(flight, intake)
    }

    fn launch(&self, dispatch: Dispatch, measurement: &Measurement) -> Result<Flight> {
        let failed_for = |id: usize| self.history.simulations.get(&id)?.broke_off();
        Flight::start(dispatch, &self.recorder, measurement, failed_for)
    }

    /// Waits for a flight to end, and takes its results into the history.
    fn land(&mut self, mut flight: Flight, intake: Intake) -> Result<Returns> {
        let (replays, controls) = (std::mem::take(&mut flight.replays), std::mem::take(&mut flight.controls));
        let recorded: BTreeMap<usize, &Simulation> =
            replays.iter().chain(&controls).map(|run| (run.job.id, run)).collect();
        let (mut again, mut failed_again) = (BTreeMap::new(), BTreeSet::new());
        let (has_jobs, mut failing_seconds, mut shown) = (flight.last.is_some(), 0.0, None);
        let mut arrivals = Some(Vec::new());
        while let Some(arrived) = arrivals {
            for arrival in arrived {
                match arrival {
                    Arrival::FailedAgain(id) => _ = failed_again.insert(id),
                    Arrival::Replayed(run) => {
                        if flight.ends_at_success && !run.outputs.is_empty() {
                            flight.pause.request();
                        } else if has_jobs && self.contradicts(recorded[&run.job.id], &run) {
                            self.pause_with(&flight);
                        }
                        again.insert(run.job.id, run);
                    }
                    Arrival::Recorded(run) => {
                        failing_seconds += if run.broke_off().is_some() { run.seconds } else { 0.0 };
                        self.unvouched.insert(run.job.id);
                        self.history.simulations.insert(run.job.id, run);
                    }
                }
            }
            // Failures that come quickly cost nothing, and can be looked into after the batch.
            if has_jobs && failing_seconds > Patience::DEFAULT_TIME.as_secs_f32() {
                failing_seconds = 0.0;
                if self.plan.settings.failures == FailurePolicy::Auto
                    && !Streak::all(&self.history).is_empty()
                {
                    self.pause_with(&flight);
                }
            }
            let ahead: usize = self.ahead.values().map(|other| other.successes() + other.failures()).sum();
            let done = self.history.simulations.len() + ahead;
            if shown.replace(done) != Some(done) {
                (intake.progress)(done);
            }
            arrivals = flight.receive(PROGRESS_PAUSE);
        }
        flight.ending().map_err(|error| self.first_cause(error))?;

        let has_values =
            |id: &usize| self.history.simulations.get(id).is_some_and(|run| run.broke_off().is_none());
        let recovered = flight.repeated.iter().filter(|id| has_values(id)).count();
        self.is_up = match controls.last() {
            Some(control) => again.get(&control.job.id).is_some_and(|run| !run.outputs.is_empty()),
            None => flight.last.map_or(self.is_up, |last| has_values(&last)),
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

    /// Starts no more jobs, of this flight or any other.
    fn pause_with(&self, flight: &Flight) {
        self.ahead.values().chain([flight]).for_each(|one| one.pause.request());
    }

    /// A flight may have been stopped by the error of another.
    fn first_cause(&mut self, error: Error) -> Error {
        let others = self.ahead.values_mut().filter_map(|flight| flight.ending().err());
        [error]
            .into_iter()
            .chain(others)
            .find(|error| !matches!(error, Error::Stopped))
            .unwrap_or(Error::Stopped)
    }

    /// Ends the flights ahead, whose results are in doubt too. Their other jobs are started again when they are needed.
    pub(super) fn recall_ahead(&mut self, intake: Intake) -> Result<()> {
        self.ahead.values().for_each(|flight| flight.pause.request());
        while let Some((_, flight)) = self.ahead.pop_first() {
            let replayed = self.land(flight, intake)?.replays;
            self.unreplayed.extend(replayed.into_iter().map(|one| one.recorded));
        }
        Ok(())
    }

    /// Withdraws every result that no replay has vouched for. Returns their number.
    pub(super) fn withdraw_unvouched(&mut self, intake: Intake) -> Result<usize> {
        self.recall_ahead(intake)?;
        Ok(self.withdraw(self.unvouched.clone())?.len())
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

impl Drop for Runner<'_> {
    /// All flights are told at once, so that none starts a job on the workers that another leaves.
    fn drop(&mut self) {
        self.recorder.stop.request();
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
