//! Tests a finished run's likelihood on fresh simulations, which never enter training.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rayon::prelude::*;

use super::Study;
use super::campaign::{as_written, with_conditions};
use super::learner::{guide, wide_power};
use crate::diagnostics::rehearsal::{self, Ranks, Rehearsal};
use crate::diagnostics::{Diagnosis, calibration, misspecification};
use crate::error::{Error, Result};
use crate::event::{Event, Warning};
use crate::executor::{Executor, Finished};
use crate::matrix::Matrix;
use crate::mcmc::Target;
use crate::posterior::{Likelihood, Posterior};
use crate::simulator::{Job, Measurement};
use crate::stats;
use crate::store::{History, Journal};
use crate::workflow::Observation;

/// Far past any run's own ids, so that no seed repeats.
const FIRST_ID: usize = 1 << 30;

/// A finished run, and the means to simulate again.
pub struct Examination<'a> {
    pub study: Study<'a>,
    pub likelihood: &'a Likelihood,
    pub observation: &'a Observation,
    /// The run's posterior draws.
    pub draws: &'a Matrix,
    /// The simulations that the likelihood was learnt from.
    pub trained_on: usize,
    pub executor: Executor,
    pub journal: Journal,
    pub history: History,
}

impl Examination<'_> {
    /// Of every three simulations, two test the calibration and one is at a draw from the posterior.
    pub fn diagnose(mut self, simulations: usize) -> Result<Diagnosis> {
        let Self { study: Study { plan, stop, notify, .. }, likelihood, observation, draws, .. } = self;
        let (seed, guide, size) =
            (self.study.seed.child("diagnosis", 0), guide(observation), plan.parameters.len());
        let posterior = Posterior::new(&plan.prior, likelihood, &guide.trials, &guide.conditions)?;
        let fit = || rehearsal::fit_prior(&posterior, wide_power(&guide), seed.child("test prior", 0), stop);
        let fitted = (plan.settings.rounds > 1).then(fit).transpose()?;
        let fitted = fitted.as_ref();

        // A job that tests the calibration comes with its θ in free coordinates.
        let propose = |index: usize| {
            let (id, mut rng) = (FIRST_ID + index, seed.child("theta", index).rng());
            let truth = (index % 3 < 2 || observation.is_absent())
                .then(|| Rehearsal { posterior: &posterior, fitted }.draw_prior(&mut rng));
            let theta = match &truth {
                Some(free) => plan.prior.to_own(free),
                None => draws.row(rng.random_range(0..draws.height()))[..size].to_vec(),
            };
            let theta = as_written(plan, with_conditions(plan, seed, id, theta));
            (Job { id, seed: self.study.seed.for_simulation(id), theta }, truth)
        };
        let (jobs, truths): (Vec<Job>, Vec<_>) = (0..simulations).into_par_iter().map(propose).unzip();
        let mut measurement = plan.measurement.clone();
        observation.fix_lengths(&mut measurement);
        let results = self.simulate(&jobs, &measurement)?;

        let (mut tests, mut predictive) = (Vec::new(), Matrix::with_width(observation.trials.width()));
        for ((job, truth), x) in jobs.iter().zip(&truths).zip(&results) {
            match (truth, x) {
                (Some(truth), Some(x)) => tests.push((job, truth, Matrix::from_rows(x.len(), [x]))),
                (None, Some(x)) => predictive.push(x),
                (_, None) => {}
            }
        }
        if tests.len() < calibration::FEWEST {
            return Err(Error::Simulator(format!(
                "only {} test observations succeeded, too few to judge by; raise `--simulations`",
                tests.len()
            )));
        }
        let done = AtomicUsize::new(0);
        let rehearse = |(job, truth, x): &(&Job, &Vec<f64>, Matrix)| {
            let conditions = [job.theta[size..].to_vec()];
            let posterior = &Posterior::new(&plan.prior, likelihood, x, &conditions)?;
            let ranks = Rehearsal { posterior, fitted }.ranks(truth, seed.child("rehearsal", job.id), stop);
            notify(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total: tests.len() });
            ranks
        };
        let ranks: Vec<Ranks> = tests.par_iter().map(rehearse).collect::<Result<_>>()?;

        let matched = (predictive.height() >= calibration::FEWEST).then(|| {
            misspecification::predictive(
                &posterior,
                &predictive,
                &observation.trials,
                &measurement.column_names(),
            )
        });
        Ok(Diagnosis {
            notes: notes(fitted.is_some(), observation.trials.height(), matched.is_some()),
            predictive: (0..predictive.width())
                .map(|column| stats::band(predictive.column(column)))
                .collect(),
            ..Diagnosis::new(simulations, &ranks, &plan.parameters, self.trained_on, matched)
        })
    }

    /// Each job's x, unless it failed. Only the jobs that the journal lacks are run.
    fn simulate(&mut self, jobs: &[Job], measurement: &Measurement) -> Result<Vec<Option<Vec<f64>>>> {
        let Self { study, executor, journal, history: History { simulations, .. }, .. } = self;
        let is_known = |job: &Job| simulations.get(&job.id).is_some_and(|simulation| simulation.job == *job);
        let (known, missing): (Vec<Job>, Vec<Job>) = jobs.iter().cloned().partition(is_known);
        let mut done = known.len();
        let ran = executor.run(missing, known, measurement, |arrived: Vec<Finished>| {
            journal.finish(arrived.iter().map(|finished| &finished.simulation))?;
            done = jobs.len().min(done + arrived.len());
            simulations.extend(
                arrived.into_iter().map(|finished| (finished.simulation.job.id, finished.simulation)),
            );
            (study.notify)(Event::Simulated { round: 0, done, total: jobs.len() });
            Ok(())
        });
        let synced = journal.sync();
        ran.and(synced).inspect(|()| executor.tidy())?;
        let measure = |job: &Job| {
            let outputs = &simulations.get(&job.id)?.outputs;
            if outputs.is_empty() { None } else { measurement.measure(job, outputs, 0).ok() }
        };
        Ok(jobs.iter().map(measure).collect())
    }
}

fn notes(is_focused: bool, trials: usize, has_predictive: bool) -> Vec<Warning> {
    let region = if is_focused {
        (
            "focused",
            "The model is focused on one observation, so it was tested within the region that it was trained on, with a prior that matches that region. This says nothing of modes outside it.",
        )
    } else {
        ("amortized", "The model was tested over the whole prior.")
    };
    let one_trial = (trials > 1).then_some((
        "one_trial",
        "Each test observation is one trial; an error too small to see there can add up over many.",
    ));
    let unchecked = (!has_predictive).then_some((
        "no_predictive",
        "There is no predictive check: it needs an observation, and 30 runs at its posterior.",
    ));
    [region]
        .into_iter()
        .chain(one_trial)
        .chain(unchecked)
        .map(|(code, message)| Warning::new(code, message.to_owned()))
        .collect()
}
