//! A dispatch that is under way. Its own thread writes each result to the journal as it arrives, and the run takes the
//! results over when it needs them. So what the run sees never depends on which jobs were quick.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::event::Stop;
use crate::problem::{Cause, Condenser, Job, LONGEST_KEPT, Measurement, Simulation};
use crate::simulator::executor::{Executor, Finished};
use crate::simulator::raw::Keeping;
use crate::store::Journal;

/// One assignment of the executor, which starts these in order.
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

pub(super) enum Arrival {
    /// It is in the journal.
    Recorded(Simulation),
    Replayed(Simulation),
    /// The repeat of this id had nothing to add.
    FailedAgain(usize),
}

/// What all the flights of one journal share.
#[derive(Clone)]
pub(super) struct Recorder {
    pub executor: Arc<Executor>,
    pub journal: Journal,
    /// Absent until the observation's shape is known.
    pub condenser: Arc<OnceLock<Condenser>>,
    pub keeping: Keeping,
    /// An error in one flight ends them all.
    pub stop: Stop,
}

/// How a flight's own jobs have ended so far.
#[derive(Default)]
struct JobCounts {
    successes: AtomicUsize,
    failures: AtomicUsize,
}

pub(super) struct Flight {
    pub replays: Vec<Simulation>,
    pub controls: Vec<Simulation>,
    pub repeated: BTreeSet<usize>,
    /// The id of the last of its own jobs.
    pub last: Option<usize>,
    pub ends_at_success: bool,
    pub pause: Stop,
    stop: Stop,
    counts: Arc<JobCounts>,
    arrivals: Receiver<Vec<Arrival>>,
    thread: Option<JoinHandle<Result<()>>>,
}

/// Sorts one flight's results, on its thread.
struct Sorter {
    recorder: Recorder,
    replayed: BTreeSet<usize>,
    /// Each repeat's id, with the cause for which its job failed before.
    repeated: BTreeMap<usize, Option<Cause>>,
    counts: Arc<JobCounts>,
}

impl Flight {
    /// `failed_for` gives the recorded cause of a job that is repeated.
    pub fn start(
        dispatch: Dispatch,
        recorder: &Recorder,
        measurement: &Measurement,
        failed_for: impl Fn(usize) -> Option<Cause>,
    ) -> Result<Self> {
        let Dispatch { replays, repeats, jobs, controls, mut finished, ends_at_success } = dispatch;
        let sorter = Sorter {
            recorder: recorder.clone(),
            replayed: replays.iter().chain(&controls).map(|run| run.job.id).collect(),
            repeated: repeats.iter().map(|job| (job.id, failed_for(job.id))).collect(),
            counts: Arc::default(),
        };
        let (repeated, last) = (sorter.repeated.keys().copied().collect(), jobs.last().map(|job| job.id));
        let jobs_of = |runs: &[Simulation]| runs.iter().map(|run| run.job.clone()).collect::<Vec<_>>();
        let all = jobs_of(&replays).into_iter().chain(repeats).chain(jobs).chain(jobs_of(&controls));
        let mut assignment = recorder.executor.assign(all.collect(), measurement);
        assignment.reruns = &sorter.replayed | &repeated;
        if recorder.journal.keeps() {
            assignment.keeping = recorder.keeping.clone();
        }
        finished.retain(|job| !assignment.reruns.contains(&job.id));
        (assignment.interrupted, assignment.stop) = (finished, recorder.stop.child());

        let (pause, stop, counts) =
            (assignment.pause.clone(), assignment.stop.clone(), sorter.counts.clone());
        let (sender, arrivals) = mpsc::channel();
        let work = move || {
            let Recorder { executor, journal, stop, .. } = &sorter.recorder;
            let ran = executor
                .run(assignment, |arrived| sorter.sort(arrived).map(|sorted| _ = sender.send(sorted)));
            let synced = journal.sync();
            match ran.and_then(|copies| synced.map(|()| copies)) {
                Ok(copies) => copies.into_iter().for_each(|copy| copy.remove()),
                Err(Error::Stopped) => return Err(Error::Stopped),
                Err(error) => {
                    stop.request();
                    return Err(error);
                }
            }
            Ok(())
        };
        let thread = std::thread::Builder::new().spawn(work);
        let thread =
            Some(thread.map_err(|error| Error::Simulator(format!("cannot start the workers: {error}")))?);
        Ok(Self { replays, controls, repeated, last, ends_at_success, pause, stop, counts, arrivals, thread })
    }

    /// Its repeats and replays.
    pub fn checks(&self) -> usize {
        self.replays.len() + self.controls.len() + self.repeated.len()
    }

    pub fn successes(&self) -> usize {
        self.counts.successes.load(Ordering::Relaxed)
    }

    pub fn failures(&self) -> usize {
        self.counts.failures.load(Ordering::Relaxed)
    }

    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// What has arrived, which is nothing if the wait ends first. `None` once the flight has ended.
    pub fn receive(&self, wait: Duration) -> Option<Vec<Arrival>> {
        match self.arrivals.recv_timeout(wait) {
            Ok(arrived) => Some(arrived),
            Err(RecvTimeoutError::Timeout) => Some(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }

    /// Waits for its end.
    pub fn ending(&mut self) -> Result<()> {
        let panicked = |_| Err(Error::Simulator("the executor broke down".to_owned()));
        self.thread.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(panicked))
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.stop.request();
        self.ending().ok();
    }
}

impl Sorter {
    fn sort(&self, arrived: Vec<Finished>) -> Result<Vec<Arrival>> {
        let (mut others, mut results) = (Vec::new(), Vec::with_capacity(arrived.len()));
        let mut kept = Vec::new();
        for mut finished in arrived {
            let (raw, before) = (finished.take_kept(), results.len());
            let simulation = finished.simulation;
            let (id, now) = (simulation.job.id, simulation.broke_off());
            match self.repeated.get(&id) {
                _ if self.replayed.contains(&id) => others.push(Arrival::Replayed(simulation)),
                // Only a declared reason that the record lacks is news.
                Some(Some(then)) if now.is_some_and(|now| then.is_declared() || !now.is_declared()) => {
                    others.push(Arrival::FailedAgain(id));
                }
                Some(_) => results.push(simulation),
                None => {
                    let JobCounts { successes, failures } = &*self.counts;
                    (if now.is_some() { failures } else { successes }).fetch_add(1, Ordering::Relaxed);
                    results.push(simulation);
                }
            }
            kept.extend(raw.filter(|_| results.len() > before));
        }
        self.recorder.journal.keep(kept)?;
        self.recorder.journal.finish(results.iter())?;
        if let Some(condenser) = self.recorder.condenser.get() {
            results
                .iter_mut()
                .filter(|run| run.size() > LONGEST_KEPT)
                .for_each(|run| condenser.condense(run));
        }
        Ok(others.into_iter().chain(results.into_iter().map(Arrival::Recorded)).collect())
    }
}
