//! Tests a finished run's likelihood on fresh simulations, which never enter training.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rayon::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::event::Event;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::{Note, Warning};
use crate::likelihood::{Surrogate, TrainedFor};
use crate::posterior::Posterior;
use crate::posterior::sampler::{StudentMixture, Target};
use crate::problem::{Groups, Job, Joint, Measurement, Observation};
use crate::results::checks::sbc::{self, Ranks, TestPosterior};
use crate::results::checks::{CheckResult, Diagnosis, calibration, misspecification};
use crate::rounds::context::RunContext;
use crate::rounds::design::proposal::{Powers, proposal_trials};
use crate::rounds::ledger::Runner;

/// Far past any run's own ids, so that no seed repeats.
const FIRST_ID: usize = 1 << 30;

/// A finished run, and the means to simulate again.
pub struct FinishedRun<'a> {
    pub context: RunContext<'a>,
    pub surrogate: &'a Surrogate,
    pub observation: &'a Observation,
    /// The run's posterior draws.
    pub draws: &'a Matrix,
    /// The simulations that the likelihood was learnt from.
    pub trained_on: usize,
    /// What the model was trained for, whatever the workflow at hand now says.
    pub coverage: TrainedFor,
    pub fresh: Runner<'a>,
}

/// A fresh simulation as an observation.
struct TestCase<'a> {
    id: usize,
    /// The true θ, in unconstrained coordinates.
    truth: &'a [f64],
    observation: Observation,
}

impl FinishedRun<'_> {
    /// Two simulations in three test the calibration, and the third is at a draw from the posterior.
    pub fn diagnose(mut self, simulations: usize) -> Result<Diagnosis> {
        let Self { context: RunContext { plan, stop, notify, .. }, surrogate, observation, draws, .. } = self;
        let (prior, seed) = (&plan.problem.prior, self.context.seed.child("diagnosis", 0));
        let (joint, size) = (Joint::new(&plan.problem, observation), prior.width());
        // Each test is one trial, so a hierarchy's are from where one trial of any group would leave θ.
        let proposing = Observation {
            groups: Groups::default(),
            ..proposal_trials(observation, surrogate.likelihood.profile().proposal_trials)
        };
        let posterior = Posterior::new(&plan.problem, surrogate, &proposing)?;
        let power = if joint.is_hierarchy() {
            (proposing.trials.height() as f64).recip()
        } else {
            Powers::of(&posterior).wide
        };
        let fit = || sbc::fit_prior(&posterior, power, seed.child("test prior", 0), stop);
        let fitted = (self.coverage == TrainedFor::Posterior).then(fit).transpose()?;
        let fitted = fitted.as_ref();

        let propose = |index: usize| {
            let (id, mut rng) = (FIRST_ID + index, seed.child("theta", index).rng());
            let truth = (index % 3 < 2 || observation.is_absent())
                .then(|| TestPosterior { posterior: &posterior, fitted }.draw_prior(&mut rng));
            let theta = match &truth {
                Some(point) => prior.constrain(point),
                None if joint.is_hierarchy() => joint.inputs(
                    draws.row(rng.random_range(0..draws.height())),
                    rng.random_range(0..observation.trials.height()),
                ),
                None => draws.row(rng.random_range(0..draws.height()))[..size].to_vec(),
            };
            (
                Job {
                    id,
                    seed: self.context.seed.for_simulation(id),
                    theta: plan.inputs_for(theta, id, seed),
                },
                truth,
            )
        };
        let (jobs, truths): (Vec<Job>, Vec<_>) = (0..simulations).into_par_iter().map(propose).unzip();
        let mut measurement = plan.problem.measurement.clone();
        observation.impose_on(&mut measurement);
        let results = self.simulate(&jobs, &measurement)?;

        let (mut tests, mut predictive) = (Vec::new(), Matrix::with_width(observation.trials.width()));
        for ((job, truth), x) in jobs.iter().zip(&truths).zip(&results) {
            match (truth, x) {
                (Some(truth), Some(x)) => {
                    let (trials, conditions) =
                        (Matrix::from_rows(x.len(), [x]), vec![job.theta[size..].to_vec()]);
                    tests.push(TestCase {
                        id: job.id,
                        truth,
                        observation: Observation {
                            trials,
                            conditions,
                            censored: Vec::new(),
                            ..proposing.clone()
                        },
                    });
                }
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
        let x = Matrix::from_rows(
            observation.trials.width(),
            tests.iter().map(|test| test.observation.trials.row(0)),
        );
        let rank = |(test, neighbour): (&TestCase, usize)| {
            let posterior = &Posterior::new(&plan.problem, surrogate, &test.observation)?;
            let ranks = TestPosterior { posterior, fitted }.ranks(
                test.truth,
                tests[neighbour].truth,
                seed.child("ranks", test.id),
                stop,
            );
            notify(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total: tests.len() });
            ranks
        };
        let ranks: Vec<Ranks> = tests.par_iter().zip(sbc::neighbours(&x)).map(rank).collect::<Result<_>>()?;

        let matched = (predictive.height() >= calibration::FEWEST).then(|| {
            misspecification::predictive(
                &posterior,
                &predictive,
                &observation.trials,
                &measurement.value_names(),
            )
        });
        Ok(Diagnosis {
            notes: notes(fitted, observation.trials.height(), matched.as_ref()),
            predictive: (0..predictive.width())
                .map(|column| stats::band(predictive.column(column)))
                .collect(),
            ..Diagnosis::new(simulations, &ranks, &plan.problem.parameters, self.trained_on, matched)
        })
    }

    /// Each job's x, unless it failed. Only the jobs that the journal lacks are run.
    fn simulate(&mut self, jobs: &[Job], measurement: &Measurement) -> Result<Vec<Option<Vec<f64>>>> {
        self.fresh.run_fresh(jobs, jobs.len(), measurement, self.context.notify)?;
        let measure = |job: &Job| {
            let outputs = &self.fresh.result_of(job)?.outputs;
            if outputs.is_empty() { None } else { measurement.measure(job, outputs, 0).ok() }
        };
        Ok(jobs.iter().map(measure).collect())
    }
}

/// What the tests cover, and what they do not.
fn notes(
    test_prior: Option<&StudentMixture>,
    trials: usize,
    predictive: Option<&CheckResult>,
) -> Vec<Warning> {
    let mut notes = vec![match test_prior {
        Some(_) => Warning::note(
            Note::Focused,
            "The model is focused on one observation, so it was tested within the region that it was trained on, with a prior that matches that region. This says nothing of modes outside it.",
        ),
        None => Warning::note(Note::Amortized, "The model was tested over the whole prior."),
    }];
    if trials > 1 {
        notes.push(Warning::note(
            Note::OneTrial,
            "Each test observation is one trial; an error too small to see there can add up over many.",
        ));
    }
    if predictive.is_none() {
        notes.push(Warning::note(
            Note::NoPredictive,
            "There is no predictive check: it needs an observation, and 30 runs at its posterior.",
        ));
    }
    notes
}
