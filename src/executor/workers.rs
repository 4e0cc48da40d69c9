//! The loops of workers that take one job at a time, and what every worker does with an outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::failures::KeptFailures;
use super::queue::Queue;
use super::{Backend, Finished};
use crate::error::{Error, Result, excerpt};
use crate::problem::{Cause, Failure, Job, Measurement, Simulation};
use crate::simulator::read::{self, Output, Sources};
use crate::simulator::{Guardian, Outcome, Program, Scratch, Simulator};

/// The pause before each new attempt at a lost job.
const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// What to do about an attempt.
pub enum Next {
    Report,
    Retry,
    /// Another worker has the job, and this one ends.
    GiveWay,
}

/// What all the workers of one batch share.
pub struct Shared {
    pub backend: Backend,
    pub outputs: Arc<[Output]>,
    pub names: Arc<[String]>,
    pub measurement: Measurement,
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

    /// `losses` counts the attempts at this job that were lost.
    pub async fn next(&self, job: &Job, outcome: &Outcome, losses: &mut usize) -> Result<Next> {
        let why = match outcome {
            Outcome::Done(..) | Outcome::Failed(_) => return Ok(Next::Report),
            Outcome::Unstarted(_) if self.queue.give_way(job) => return Ok(Next::GiveWay),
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
        let simulation =
            Simulation { job, seconds: took.as_secs_f32(), outputs, failure: failure.map(Box::new) };
        Finished { simulation, lines, printed }
    }

    pub async fn report(&self, finished: Finished) -> Result<()> {
        self.results.send(finished).await.map_err(|_| Error::Stopped)
    }
}

/// Starts a process for each job.
pub async fn launch(shared: &Shared, program: &Program, scratch: &Scratch) -> Result<()> {
    while let Some(job) = shared.queue.take_one() {
        let mut losses = 0;
        loop {
            let started = Instant::now();
            let ran = program.run(&job, &shared.outputs, scratch, &shared.guardian).await;
            let (outcome, sources) = ran.map_err(|cause| shared.broken(&job, &cause))?;
            match shared.next(&job, &outcome, &mut losses).await? {
                Next::Retry => {}
                Next::GiveWay => return Ok(()),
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
                    break shared.report(finished).await?;
                }
            }
        }
    }
    Ok(())
}

/// Calls a Rust simulator on this thread.
pub fn call(shared: &Shared, simulator: &dyn Simulator) -> Result<()> {
    while let Some(job) = shared.queue.take_one() {
        let started = Instant::now();
        let readings = match catch_unwind(AssertUnwindSafe(|| simulator.simulate(&job.theta, job.seed))) {
            Err(_) => Err(Cause::Crash.because("the simulator panicked")),
            Ok(Err(why)) => Err(Cause::Declared.because(excerpt(&why))),
            Ok(Ok(values)) => match &shared.outputs[..] {
                [only] if only.is_plain() => only.accept(values).map(|reading| vec![reading]),
                outputs => {
                    let line: String = values.iter().map(|value| format!("{value:e} ")).collect();
                    read::read_all(outputs, &mut Sources::of_text(line.into_bytes()))
                }
            },
        };
        let outcome =
            readings.map_or_else(Outcome::Failed, |readings| Outcome::Done(readings, String::new()));
        shared
            .results
            .blocking_send(shared.finish(job, outcome, started.elapsed()))
            .map_err(|_| Error::Stopped)?;
    }
    Ok(())
}
