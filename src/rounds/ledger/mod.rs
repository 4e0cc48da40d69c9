//! A run's simulations: those that the journal holds, and the making of the rest.

mod agreement;
mod flight;
mod repeats;
mod replays;
mod runner;
mod setup;
mod suspects;
mod table;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use rayon::prelude::*;

use runner::Stage;
pub use runner::{Intake, Runner};

use crate::base::error::{Error, Result, excerpt};
use crate::base::event::Event;
use crate::base::math::matrix::Matrix;
use crate::likelihood::{Dataset, Phase};
use crate::problem::{Condenser, Job, Measurement, Simulation};
use crate::rounds::context::RunContext;
use crate::rounds::design::{RecordedBatch, Round, split};
use crate::simulator::executor::Executor;
use crate::store::{Batch, Journal, JournalContents, Keep, Origin};

/// The θ of one batch.
pub struct ProposedBatch {
    pub thetas: Vec<Vec<f64>>,
    pub origin: Origin,
}

/// Jobs of one batch that are started, and then waited for, together.
struct Part {
    jobs: Vec<Job>,
    round: usize,
    stage: Stage,
}

pub struct Ledger<'a> {
    context: RunContext<'a>,
    pub runner: Runner<'a>,
    imported: Vec<Simulation>,
    budget: usize,
    /// Those that have been started and not yet waited for, by their first ids.
    parts: BTreeMap<usize, Part>,
    /// The most that have been reported. A flight's results are briefly uncounted while they are taken in.
    reported: Cell<usize>,
    /// The plan's, with the observation's lengths once they are known.
    pub measurement: Measurement,
    /// How many simulations the journal held at the start.
    pub reused: usize,
}

impl<'a> Ledger<'a> {
    /// Refuses the journal's simulations if replays show them to be another program's.
    pub fn open(
        context: RunContext<'a>,
        executor: &Arc<Executor>,
        journal: Journal,
        history: JournalContents,
    ) -> Result<Self> {
        let RunContext { plan, folder, seed, .. } = context;
        let (asked, is_past_pilot) = (plan.settings.simulations, history.is_past_pilot());
        let mut runner = Runner::new(context, executor, journal, history, asked);
        let measurement = plan.problem.measurement.clone();
        let has_missing = (0..asked).any(|id| !runner.history.simulations.contains_key(&id));
        if asked > 0 {
            match runner.verify(has_missing && is_past_pilot, Intake::quiet(&measurement)) {
                // These are the first runs of a simulator that has since been mended.
                Err(Error::Changed { .. }) if !is_past_pilot => {
                    let (journal, history) = folder.begin_afresh()?;
                    runner = Runner::new(context, executor, journal, history, asked);
                }
                verified => verified?,
            }
            runner.choose_rows();
        }
        // Simulations past a lowered budget are used up to the first gap, which could otherwise favour fast runs.
        let budget = (asked..).find(|id| !runner.history.simulations.contains_key(id)).unwrap_or(asked);
        let mut imported = plan.imported.clone();
        imported.iter_mut().for_each(|row| row.job.seed = seed.child("table", 0).for_simulation(row.job.id));
        let reused = runner.history.simulations.len();
        Ok(Self {
            context,
            runner,
            imported,
            budget,
            parts: BTreeMap::new(),
            reported: Cell::new(0),
            measurement,
            reused,
        })
    }

    /// Measures the long outputs, now that the pilot has shown the observation's shape: the journal's, and those to come.
    pub fn measure_long_outputs(&mut self) -> Result<()> {
        let RunContext { plan, folder, .. } = self.context;
        let condenser = Condenser::new(&plan.problem, &self.measurement);
        if !self.runner.history.left_on_disk.is_empty() {
            let audit = std::mem::take(&mut self.runner.history.audit);
            self.runner.history = folder.history(Keep::Condensed(&condenser))?;
            self.runner.history.audit = audit;
            runner::forget_relaxed(&mut self.runner.history, plan);
        }
        self.runner.condense_by(condenser);
        Ok(())
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn damaged_records(&self) -> &[usize] {
        &self.runner.history.damaged
    }

    /// The first `count` simulations, in the order of their ids.
    pub fn first(&self, count: usize) -> Vec<&Simulation> {
        self.runner.history.simulations.range(..count).map(|(_, simulation)| simulation).collect()
    }

    /// The rows of any table, then the first `count` simulations.
    pub fn dataset(&self, count: usize) -> Dataset<'_> {
        let all = self.imported.iter().chain(self.first(count)).collect();
        Dataset::new(all, &self.context.plan.problem, &self.measurement)
    }

    /// As `dataset`, without the runs that lack some values.
    pub fn whole_runs(&self, count: usize) -> Dataset<'_> {
        let all = self.imported.iter().chain(self.first(count)).filter(|run| !run.is_partial()).collect();
        Dataset::new(all, &self.context.plan.problem, &self.measurement)
    }

    /// How many of the simulations were proposed from a posterior.
    pub fn proposed_from_posterior(&self) -> usize {
        let batches = self.runner.history.batches.values().filter(|batch| batch.origin == Origin::Posterior);
        batches.map(|batch| batch.ids().end.min(self.budget).saturating_sub(batch.first)).sum()
    }

    /// The first batch on record that starts at or after an id.
    pub fn batch_from(&self, id: usize) -> Option<&Batch> {
        self.runner.history.batches.range(id..).next().map(|(_, batch)| batch)
    }

    /// Each batch on record, in order.
    pub fn batches(&self) -> Vec<RecordedBatch> {
        let recorded = |batch: &Batch| RecordedBatch { round: batch.round, ids: batch.ids() };
        self.runner.history.batches.values().map(recorded).collect()
    }

    /// Those of these ids that were proposed, each with its inputs, whether it has run or not.
    pub fn proposed(&self, ids: Range<usize>) -> impl Iterator<Item = (usize, &[f64])> {
        let batches = self.runner.history.batches.range(..ids.end).map(|(_, batch)| batch);
        batches.flat_map(move |batch| {
            let own = batch.ids();
            (own.start.max(ids.start)..own.end.min(ids.end))
                .map(|id| (id, batch.thetas.row(id - batch.first)))
        })
    }

    /// Records θ for the ids from `first` on, before any of them runs.
    pub fn propose(
        &mut self,
        round: usize,
        first: usize,
        ProposedBatch { thetas, origin }: ProposedBatch,
    ) -> Result<()> {
        let RunContext { plan, seed, .. } = self.context;
        let inputs = |(offset, theta): (usize, Vec<f64>)| plan.inputs_for(theta, first + offset, seed);
        let inputs: Vec<Vec<f64>> = thetas.into_par_iter().enumerate().map(inputs).collect();
        let batch =
            Batch { round, first, origin, thetas: Matrix::from_rows(plan.problem.inputs().len(), inputs) };
        self.runner.journal.propose(&batch)?;
        self.runner.history.batches.insert(first, batch);
        Ok(())
    }

    /// Starts those of a recorded round's ids that have no result yet. A model may later wait for the ids before any of the
    /// `cuts`, and for no others.
    pub fn start(&mut self, Round { number, ids, phase, .. }: &Round, cuts: &[usize]) -> Result<()> {
        for own in split(ids.clone(), cuts) {
            let job = |(id, theta): (usize, &[f64])| match self.runner.history.simulations.get(&id) {
                Some(simulation) => simulation.job.clone(),
                None => Job { id, seed: self.context.seed.for_simulation(id), theta: theta.to_vec() },
            };
            let jobs: Vec<Job> = self.proposed(own.clone()).map(job).collect();
            let stage =
                if *phase == Phase::Final && own.end == ids.end { Stage::Last } else { Stage::Earlier };
            self.runner.start(&jobs, stage, &self.measurement)?;
            self.parts.insert(own.start, Part { jobs, round: (*number).max(1), stage });
        }
        Ok(())
    }

    /// Returns when those of these ids that have been started have results that can be believed.
    pub fn wait_for(&mut self, ids: impl RangeBounds<usize>) -> Result<()> {
        let Self { context, runner, budget, measurement, parts, reported, .. } = self;
        for (_, Part { jobs, round, stage }) in parts.extract_if(ids, |_, _| true) {
            let total = *budget;
            let progress = |done: usize| {
                reported.update(|most| most.max(done));
                (context.notify)(Event::Simulated { round, done: reported.get().min(total), total });
            };
            runner.run(&jobs, stage, Intake { measurement, progress: &progress })?;
        }
        Ok(())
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
        lines.push(self.runner.executor.backend.describe(job, &self.context.plan.problem.inputs()));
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
        let all = self.runner.history.simulations.range(..count).map(|entry| entry.1).chain(&self.imported);
        let failed = all.filter(|simulation| self.measurement.of_simulation(simulation, 0).is_err());
        failed.take(1000).min_by_key(|simulation| {
            !self.context.folder.failed().join(simulation.job.id.to_string()).is_dir()
        })
    }
}
