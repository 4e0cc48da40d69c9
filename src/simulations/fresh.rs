//! Simulations at the posterior or about it, which never enter training and have a journal of their own.

use crate::error::Result;
use crate::event::Event;
use crate::executor::{Executor, Finished};
use crate::problem::{Job, Measurement, Simulation};
use crate::store::{History, Journal};

pub struct FreshRuns {
    pub executor: Executor,
    pub journal: Journal,
    pub history: History,
}

impl FreshRuns {
    pub fn result_of(&self, job: &Job) -> Option<&Simulation> {
        self.history.simulations.get(&job.id).filter(|simulation| simulation.job == *job)
    }

    /// Runs those of the jobs that the journal lacks. They are the first of `total`.
    pub fn run(
        &mut self,
        jobs: &[Job],
        total: usize,
        measurement: &Measurement,
        notify: &dyn Fn(Event),
    ) -> Result<()> {
        let (known, missing): (Vec<Job>, Vec<Job>) =
            jobs.iter().cloned().partition(|job| self.result_of(job).is_some());
        if missing.is_empty() {
            return Ok(());
        }
        let (Self { executor, journal, history }, mut done) = (self, known.len());
        notify(Event::Simulated { round: 0, done, total });
        let ran = executor.run(missing, known, measurement, |arrived: Vec<Finished>| {
            journal.finish(arrived.iter().map(|finished| &finished.simulation))?;
            done = total.min(done + arrived.len());
            history.simulations.extend(
                arrived.into_iter().map(|finished| (finished.simulation.job.id, finished.simulation)),
            );
            notify(Event::Simulated { round: 0, done, total });
            Ok(())
        });
        let synced = journal.sync();
        ran.and(synced).inspect(|()| executor.tidy())
    }
}
