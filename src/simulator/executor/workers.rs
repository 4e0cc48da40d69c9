//! The loops of workers that take one job at a time, and what every worker does with an outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::failures::KeptFailures;
use super::queue::Queue;
use super::slots::Slot;
use super::{Backend, Finished};
use crate::base::error::{Error, Result};
use crate::problem::{Cause, Failure, Job, Measurement, Simulation, Subject};
use crate::simulator::raw::{self, Keeping};
use crate::simulator::read::Output;
use crate::simulator::{Guardian, Outcome, Program, Returned, Scratch, WithInputs};
use crate::store::record::v6::{Packed, Raw};

/// The pause before each new attempt at a lost job.
const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// In the results that wait to be journalled.
const MOST_VALUES_WAITING: usize = 500_000;

/// What to do about an attempt.
pub enum Next {
    Report,
    Retry,
}

/// What all the workers of one assignment share.
pub struct Shared {
    pub backend: Backend,
    pub outputs: Arc<[Output]>,
    pub names: Arc<[String]>,
    pub measurement: Measurement,
    pub keeping: Keeping,
    pub queue: Queue,
    pub results: mpsc::Sender<Finished>,
    pub kept_failures: Arc<KeptFailures>,
    pub guardian: Guardian,
}

impl Shared {
    pub fn broken(&self, job: &Job, cause: &str) -> Error {
        Error::Simulator(format!(
            "simulation {}: {cause}\n{}",
            job.id,
            self.backend.describe(job, &self.names)
        ))
    }

    /// Hands a job that could not be started to the other workers, if there are any. The caller must then end.
    pub fn give_way(&self, job: &Job, slot: &Slot) -> bool {
        slot.give_way().then(|| self.queue.put_back([job.clone()].into_iter())).is_some()
    }

    /// `losses` counts the attempts at this job that were lost.
    pub async fn next(&self, job: &Job, outcome: &Outcome, losses: &mut usize) -> Result<Next> {
        let why = match outcome {
            Outcome::Done(..) | Outcome::Failed(_) => return Ok(Next::Report),
            Outcome::Unstarted(why) | Outcome::Lost(why) => why,
        };
        let Some(pause) = PAUSES.get(*losses) else {
            let advice = "every finished simulation is kept, and the same command resumes the run";
            return Err(self.broken(job, &format!("{why}\n  that was attempt {}; {advice}", *losses + 1)));
        };
        *losses += 1;
        tracing::warn!("simulation {} will run again with the same seed: {why}", job.id);
        tokio::time::sleep(*pause).await;
        Ok(Next::Retry)
    }

    /// Holds the outputs against the observation.
    pub fn finish(&self, job: Job, outcome: Outcome, took: Duration) -> Finished {
        let (readings, printed, mut failure) = match outcome {
            Outcome::Done(readings, printed) => (readings, printed, None),
            Outcome::Failed(failure) => (Vec::new(), failure.printed.clone(), Some(failure)),
            Outcome::Lost(why) | Outcome::Unstarted(why) => unreachable!("a lost job was reported: {why}"),
        };
        let lack = readings.iter().find_map(|reading| reading.lack.as_deref().cloned());
        let (outputs, lines): (Vec<_>, Vec<_>) =
            readings.into_iter().map(|reading| (reading.values, reading.lines)).unzip();
        if failure.is_none() {
            failure = self
                .measurement
                .measure(&job, &outputs, 0)
                .err()
                .or(lack)
                .map(|unfit| Failure { printed: printed.clone(), ..unfit });
        }
        let simulation = Simulation::new(job, took.as_secs_f32(), outputs, failure.map(Box::new));
        Finished { simulation, lines, printed, raw: None }
    }

    /// Adds what the run gave, unless the program itself failed. A selector's failure may be no other's.
    pub fn with_raw(&self, mut finished: Finished, raw: impl FnOnce() -> Option<Raw>) -> Finished {
        let Simulation { outputs, failure, .. } = &finished.simulation;
        let was_read =
            !outputs.is_empty() || failure.as_ref().is_some_and(|failure| failure.subject != Subject::Run);
        if was_read && !self.keeping.is_off() {
            finished.raw = raw().and_then(|raw| Packed::of(&raw).ok());
        }
        finished
    }

    pub async fn report(&self, finished: Finished) -> Result<()> {
        if let Some(free) = self.room_needed(&finished) {
            self.results.reserve_many(free).await.map(drop).map_err(|_| Error::Stopped)?;
        }
        self.results.send(finished).await.map_err(|_| Error::Stopped)
    }

    /// A large result waits until this many places in the queue are free, which bounds the memory that it takes.
    fn room_needed(&self, finished: &Finished) -> Option<usize> {
        let size =
            finished.simulation.size() + finished.raw.as_ref().map_or(0, Packed::size) / size_of::<f64>();
        let waiting = MOST_VALUES_WAITING / size.max(1);
        self.results.max_capacity().checked_sub(waiting).filter(|free| *free > 0)
    }
}

/// Starts a process for each job.
pub async fn launch(shared: &Shared, program: &Program, scratch: &Scratch, slot: &Slot) -> Result<()> {
    while let Some(job) = shared.queue.take_one() {
        let mut losses = 0;
        loop {
            let started = Instant::now();
            let ran = program.run(&job, &shared.outputs, scratch, &shared.guardian).await;
            let (outcome, mut sources) = ran.map_err(|cause| shared.broken(&job, &cause))?;
            if matches!(outcome, Outcome::Unstarted(_)) && shared.give_way(&job, slot) {
                return Ok(());
            }
            match shared.next(&job, &outcome, &mut losses).await? {
                Next::Retry => {}
                Next::Report => {
                    let finished = shared.finish(job, outcome, started.elapsed());
                    if let Simulation { job, failure: Some(failure), .. } = &finished.simulation {
                        shared.kept_failures.keep(
                            job,
                            failure,
                            || shared.backend.describe(job, &shared.names),
                            scratch,
                            &sources,
                        );
                    }
                    let raw =
                        || Some(shared.keeping.of_process(&shared.outputs, &mut sources, scratch.path()));
                    shared.report(shared.with_raw(finished, raw)).await?;
                    // Runs that left a file as it was staged, before any had shown it to be an output.
                    break shared.queue.correct(program.staging.take_stale());
                }
            }
        }
    }
    Ok(())
}

/// Calls a Rust simulator on this thread.
pub fn call(shared: &Shared, simulator: &WithInputs) -> Result<()> {
    while let Some(jobs) = shared.queue.take_batch(simulator.simulator.batch_size().max(1)) {
        let (started, inputs) = (Instant::now(), jobs.iter().map(|job| (&job.theta[..], job.seed)));
        let results = catch_unwind(AssertUnwindSafe(|| simulator.simulate(inputs))).ok().transpose()?;
        // A panic is a fact about θ only if it is known which θ.
        if results.as_ref().map_or(1, Vec::len) != jobs.len() {
            let cause =
                results.map_or("panicked".to_owned(), |results| format!("gave {} results", results.len()));
            return Err(
                shared.broken(&jobs[0], &format!("the simulator {cause} in a batch of {}", jobs.len()))
            );
        }
        let (took, mut results) =
            (started.elapsed().div_f64(jobs.len() as f64), results.into_iter().flatten());
        for job in jobs {
            let returned = results.next();
            let keep = |cause: Cause, why: &str| {
                shared
                    .kept_failures
                    .keep_text(&job, cause, why, || shared.backend.describe(&job, &shared.names));
            };
            match &returned {
                Some(Returned::Failed(why)) => keep(Cause::Declared, why),
                Some(Returned::Crashed(why)) => keep(Cause::Exception, why),
                _ => {}
            }
            let raw = returned.as_ref().filter(|_| !shared.keeping.is_off());
            let raw = raw.and_then(|returned| raw::of_function(returned, &shared.outputs));
            let readings = returned.map_or_else(
                || Err(Cause::Crash.because("the simulator panicked")),
                |one| one.read(&shared.outputs),
            );
            let outcome =
                readings.map_or_else(Outcome::Failed, |readings| Outcome::Done(readings, String::new()));
            let finished = shared.with_raw(shared.finish(job, outcome, took), || raw);
            match shared.room_needed(&finished) {
                Some(_) => Handle::current().block_on(shared.report(finished))?,
                None => shared.results.blocking_send(finished).map_err(|_| Error::Stopped)?,
            }
        }
    }
    Ok(())
}
