//! A run's simulations: those that the journal holds, and the making of the rest.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::Study;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::executor::{Executor, Finished};
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::simulator::{Failure, Job, Measurement, Simulation};
use crate::store::{Batch, History, Journal};
use crate::workflow::Plan;

pub struct Campaign<'a> {
    study: Study<'a>,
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

impl<'a> Campaign<'a> {
    pub fn new(study: Study<'a>, executor: Executor, journal: Journal, mut history: History) -> Self {
        // A failure that a setting caused is no fact about θ once that setting is relaxed.
        let is_outdated = |failure: &Failure| {
            study.plan.program.as_ref().is_some_and(|program| program.has_relaxed(failure.cause))
        };
        history.simulations.retain(|_, simulation| !simulation.failure.as_deref().is_some_and(is_outdated));
        // Simulations past a lowered budget are used up to the first gap, which could otherwise favour fast runs.
        let asked = study.plan.settings.simulations;
        let budget = (asked..).find(|id| !history.simulations.contains_key(id)).unwrap_or(asked);
        let (measurement, reused) = (study.plan.measurement.clone(), history.simulations.len());
        let mut imported = study.plan.imported.clone();
        imported
            .iter_mut()
            .for_each(|row| row.job.seed = study.seed.child("table", 0).for_simulation(row.job.id));
        Self { study, executor, journal, history, imported, budget, measurement, reused }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn damaged_records(&self) -> &[usize] {
        &self.history.damaged
    }

    /// The first `count` simulations, in the order of their ids.
    pub fn simulations(&self, count: usize) -> Vec<&Simulation> {
        self.history.simulations.range(..count).map(|(_, simulation)| simulation).collect()
    }

    /// How many of the simulations were proposed from a posterior.
    pub fn guided(&self) -> usize {
        let guided = self.history.batches.values().filter(|batch| !batch.from_prior);
        guided.map(|batch| batch.ids().end.min(self.budget).saturating_sub(batch.first)).sum()
    }

    pub fn imported(&self) -> &[Simulation] {
        &self.imported
    }

    /// The first batch on record that starts at or after an id.
    pub fn batch_from(&self, id: usize) -> Option<&Batch> {
        self.history.batches.range(id..).next().map(|(_, batch)| batch)
    }

    /// The ids of the round that follows `simulated` simulations: as recorded, or else by the schedule.
    pub fn next_round(&self, round: usize, simulated: usize) -> Range<usize> {
        let rounds = self.study.plan.settings.rounds;
        let half_a_round = if round == 1 { 0 } else { self.budget / (2 * rounds) };
        let scheduled =
            (1..=rounds).map(|k| k * self.budget / rounds).find(|end| *end > simulated + half_a_round);
        let end = match self.batch_from(simulated) {
            Some(batch) if batch.first == simulated => batch.ids().end,
            later => scheduled.unwrap_or(self.budget).min(later.map_or(usize::MAX, |batch| batch.first)),
        };
        simulated..end.min(self.budget).max(simulated)
    }

    pub fn is_proposed(&self, ids: &Range<usize>) -> bool {
        ids.is_empty() || self.history.batches.contains_key(&ids.start)
    }

    pub fn record(
        &mut self,
        round: usize,
        first: usize,
        thetas: Vec<Vec<f64>>,
        from_prior: bool,
    ) -> Result<()> {
        let plan = self.study.plan;
        let (seed, written) = (self.study.seed, thetas.into_par_iter().enumerate());
        let written: Vec<Vec<f64>> = written
            .map(|(offset, theta)| as_written(plan, with_conditions(plan, seed, first + offset, theta)))
            .collect();
        let batch =
            Batch { round, first, from_prior, thetas: Matrix::from_rows(plan.inputs().len(), written) };
        self.journal.propose(&batch)?;
        self.history.batches.insert(first, batch);
        Ok(())
    }

    /// Runs those of a recorded batch's ids that have no result yet.
    pub fn simulate(&mut self, round: usize, ids: Range<usize>) -> Result<()> {
        let Self { study, executor, journal, history, budget, measurement, .. } = self;
        let (mut jobs, mut finished) = (Vec::new(), Vec::new());
        for (id, theta) in
            ids.clone().zip(history.batches.get(&ids.start).iter().flat_map(|batch| batch.thetas.rows()))
        {
            match history.simulations.get(&id) {
                Some(simulation) => finished.push(&simulation.job),
                None => jobs.push(Job { id, seed: study.seed.for_simulation(id), theta: theta.to_vec() }),
            }
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let notify = |done: usize| {
            (study.notify)(Event::Simulated { round: round.max(1), done: done.min(*budget), total: *budget })
        };
        notify(history.simulations.len());
        let interrupted = finished.into_iter().cloned().collect();
        let ran = executor.run(jobs, interrupted, measurement, |arrived: Vec<Finished>| {
            journal.finish(arrived.iter().map(|finished| &finished.simulation))?;
            history.simulations.extend(
                arrived.into_iter().map(|finished| (finished.simulation.job.id, finished.simulation)),
            );
            notify(history.simulations.len());
            Ok(())
        });
        let synced = journal.sync();
        ran.and(synced).inspect(|()| executor.tidy())
    }

    /// Notes that these simulations say nothing about θ, so that the next run starts afresh.
    pub fn abandon(&mut self) -> Result<()> {
        self.journal.abandon()
    }

    /// A simulation's row of x under today's noise, summaries and observation.
    pub fn measure(&self, simulation: &Simulation, copy: usize) -> Result<Vec<f64>, Failure> {
        match &simulation.failure {
            Some(failure) if simulation.outputs.is_empty() => Err(failure.cause.because(&failure.detail)),
            _ => self.measurement.measure(&simulation.job, &simulation.outputs, copy),
        }
    }

    /// An error that shows how one simulation was run and what it printed.
    pub fn blame(&self, simulation: &Simulation, headline: &str) -> Error {
        let Simulation { job, failure, .. } = simulation;
        let mut lines = vec![headline.to_owned()];
        lines.extend(
            self.measure(simulation, 0)
                .err()
                .map(|failure| format!("  simulation {}: {}", job.id, failure.detail)),
        );
        lines.push(self.executor.backend.describe(job, &self.study.plan.inputs()));
        match failure {
            Some(failure) if !failure.printed.is_empty() => lines.push(failure.printed.clone()),
            _ if simulation.outputs.is_empty() => {}
            _ => lines
                .push(format!("  it gave: {}", crate::error::excerpt(&format!("{:?}", simulation.outputs)))),
        }
        let kept = self.study.folder.failed().join(job.id.to_string());
        lines.extend(kept.is_dir().then(|| format!("  its files are kept in {}", kept.display())));
        Error::Simulator(lines.join("\n"))
    }

    /// The failed simulation that is best to show: one whose files were kept, if there is any.
    pub fn example_failure(&self, count: usize) -> Option<&Simulation> {
        let all = self.history.simulations.range(..count).map(|entry| entry.1).chain(&self.imported);
        let failed = all.filter(|simulation| self.measure(simulation, 0).is_err());
        failed
            .take(1000)
            .min_by_key(|simulation| !self.study.folder.failed().join(simulation.job.id.to_string()).is_dir())
    }
}

pub fn draw_from_prior(plan: &Plan, seed: Seed, ids: Range<usize>) -> Vec<Vec<f64>> {
    ids.into_par_iter()
        .map(|id| with_conditions(plan, seed, id, plan.prior.draw(&mut seed.child("prior draw", id).rng())))
        .collect()
}

/// Adds the conditions of one of the observed trials to θ, unless it has some.
pub fn with_conditions(plan: &Plan, seed: Seed, id: usize, mut theta: Vec<f64>) -> Vec<f64> {
    if theta.len() == plan.parameters.len() {
        theta.extend(
            plan.observed.conditions().choose(&mut seed.child("conditions", id).rng()).into_iter().flatten(),
        );
    }
    theta
}

/// θ as the simulator will read it, so that the θ recorded is the one that was used.
pub fn as_written(plan: &Plan, mut theta: Vec<f64>) -> Vec<f64> {
    for (column, (value, marginal)) in theta.iter_mut().zip(plan.prior.marginals()).enumerate() {
        let write =
            |value: f64| plan.program.as_ref().map_or(value, |program| program.as_written(column, value));
        let drawn = std::mem::replace(value, write(*value));
        if !marginal.contains(*value) {
            // Rounding crossed a bound, so the nearest value inside it is sought.
            let centre = marginal.quantile(0.5);
            let mut nudged =
                (0..=56).rev().map(|halvings| write(drawn + (centre - drawn) * 0.5_f64.powi(halvings)));
            *value = nudged.find(|nudged| marginal.contains(*nudged)).unwrap_or(*value);
        }
    }
    theta
}
