//! A run's simulations: those that the journal holds, and the making of the rest.

mod fresh;
mod pilot;

use std::ops::Range;

use rayon::prelude::*;

pub use fresh::FreshRuns;

use crate::context::RunContext;
use crate::error::{Error, Result, excerpt};
use crate::event::Event;
use crate::executor::{Executor, Finished};
use crate::likelihood::Dataset;
use crate::matrix::Matrix;
use crate::problem::{Condenser, Job, LONGEST_KEPT, Measurement, Simulation};
use crate::store::{Batch, History, Journal, Keep, Origin};

pub struct Simulations<'a> {
    context: RunContext<'a>,
    executor: Executor,
    journal: Journal,
    history: History,
    imported: Vec<Simulation>,
    budget: usize,
    /// The plan's, with the observation's lengths once they are known.
    pub measurement: Measurement,
    /// How many simulations the journal held at the start.
    pub reused: usize,
}

impl<'a> Simulations<'a> {
    pub fn new(context: RunContext<'a>, executor: Executor, journal: Journal, mut history: History) -> Self {
        history.forget_relaxed(context.plan.program.as_ref(), &context.plan.outputs);
        // Simulations past a lowered budget are used up to the first gap, which could otherwise favour fast runs.
        let asked = context.plan.settings.simulations;
        let budget = (asked..).find(|id| !history.simulations.contains_key(id)).unwrap_or(asked);
        let (measurement, reused) = (context.plan.problem.measurement.clone(), history.simulations.len());
        let mut imported = context.plan.imported.clone();
        imported
            .iter_mut()
            .for_each(|row| row.job.seed = context.seed.child("table", 0).for_simulation(row.job.id));
        Self { context, executor, journal, history, imported, budget, measurement, reused }
    }

    /// Reads the journal's long outputs, which could not be measured until the pilot had shown the observation's shape.
    pub fn read_long_outputs(&mut self) -> Result<()> {
        let RunContext { plan, folder, .. } = self.context;
        if self.history.lacks_outputs {
            let condenser = Condenser::new(&plan.problem, &self.measurement);
            self.history = folder.history(Keep::Condensed(&condenser))?;
            self.history.forget_relaxed(plan.program.as_ref(), &plan.outputs);
        }
        Ok(())
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn damaged_records(&self) -> &[usize] {
        &self.history.damaged
    }

    /// The first `count` simulations, in the order of their ids.
    pub fn first(&self, count: usize) -> Vec<&Simulation> {
        self.history.simulations.range(..count).map(|(_, simulation)| simulation).collect()
    }

    /// The rows of any table, then the first `count` simulations.
    pub fn dataset(&self, count: usize) -> Dataset<'_> {
        let all = self.imported.iter().chain(self.first(count)).collect();
        Dataset::new(all, &self.context.plan.problem, &self.measurement)
    }

    /// How many of the simulations were proposed from a posterior.
    pub fn guided(&self) -> usize {
        let guided = self.history.batches.values().filter(|batch| batch.origin == Origin::Posterior);
        guided.map(|batch| batch.ids().end.min(self.budget).saturating_sub(batch.first)).sum()
    }

    /// The first batch on record that starts at or after an id.
    pub fn batch_from(&self, id: usize) -> Option<&Batch> {
        self.history.batches.range(id..).next().map(|(_, batch)| batch)
    }

    pub fn is_proposed(&self, ids: &Range<usize>) -> bool {
        ids.is_empty() || self.history.batches.contains_key(&ids.start)
    }

    /// Records θ for the ids from `first` on, before any of them runs.
    pub fn propose(
        &mut self,
        round: usize,
        first: usize,
        thetas: Vec<Vec<f64>>,
        origin: Origin,
    ) -> Result<()> {
        let RunContext { plan, seed, .. } = self.context;
        let inputs = |(offset, theta): (usize, Vec<f64>)| plan.inputs_for(theta, first + offset, seed);
        let inputs: Vec<Vec<f64>> = thetas.into_par_iter().enumerate().map(inputs).collect();
        let batch =
            Batch { round, first, origin, thetas: Matrix::from_rows(plan.problem.inputs().len(), inputs) };
        self.journal.propose(&batch)?;
        self.history.batches.insert(first, batch);
        Ok(())
    }

    /// Runs those of a recorded batch's ids that have no result yet.
    pub fn run(&mut self, round: usize, ids: Range<usize>) -> Result<()> {
        let Self { context, executor, journal, history, budget, measurement, .. } = self;
        let (mut jobs, mut finished) = (Vec::new(), Vec::new());
        for (id, theta) in
            ids.clone().zip(history.batches.get(&ids.start).iter().flat_map(|batch| batch.thetas.rows()))
        {
            match history.simulations.get(&id) {
                Some(simulation) => finished.push(&simulation.job),
                None => jobs.push(Job { id, seed: context.seed.for_simulation(id), theta: theta.to_vec() }),
            }
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let notify = |done: usize| {
            (context.notify)(Event::Simulated {
                round: round.max(1),
                done: done.min(*budget),
                total: *budget,
            })
        };
        notify(history.simulations.len());
        let interrupted = finished.into_iter().cloned().collect();
        let condenser = Condenser::new(&context.plan.problem, measurement);
        let ran = executor.run(jobs, interrupted, measurement, |mut arrived: Vec<Finished>| {
            journal.finish(arrived.iter().map(|finished| &finished.simulation))?;
            if round > 0 && arrived.iter().any(|finished| finished.simulation.size() > LONGEST_KEPT) {
                arrived.par_iter_mut().for_each(|finished| condenser.condense(&mut finished.simulation));
            }
            history.simulations.extend(
                arrived.into_iter().map(|finished| (finished.simulation.job.id, finished.simulation)),
            );
            notify(history.simulations.len());
            Ok(())
        });
        let synced = journal.sync();
        ran.and(synced).inspect(|()| executor.tidy())
    }

    /// An error that shows how one simulation was run and what it printed.
    pub fn error_showing(&self, simulation: &Simulation, headline: &str) -> Error {
        let Simulation { job, failure, .. } = simulation;
        let mut lines = vec![headline.to_owned()];
        lines.extend(
            self.measurement
                .of_simulation(simulation, 0)
                .err()
                .map(|failure| format!("  simulation {}: {}", job.id, failure.detail)),
        );
        lines.push(self.executor.backend.describe(job, &self.context.plan.problem.inputs()));
        match failure {
            Some(failure) if !failure.printed.is_empty() => lines.push(failure.printed.clone()),
            _ if simulation.outputs.is_empty() => {}
            _ => lines.push(format!("  it gave: {}", excerpt(&format!("{:?}", simulation.outputs)))),
        }
        let kept = self.context.folder.failed().join(job.id.to_string());
        lines.extend(kept.is_dir().then(|| format!("  its files are kept in {}", kept.display())));
        Error::Simulator(lines.join("\n"))
    }

    /// The failed simulation that is best to show: one whose files were kept, if there is any.
    pub fn example_failure(&self, count: usize) -> Option<&Simulation> {
        let all = self.history.simulations.range(..count).map(|entry| entry.1).chain(&self.imported);
        let failed = all.filter(|simulation| self.measurement.of_simulation(simulation, 0).is_err());
        failed.take(1000).min_by_key(|simulation| {
            !self.context.folder.failed().join(simulation.job.id.to_string()).is_dir()
        })
    }
}
