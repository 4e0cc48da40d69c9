//! Fits each round's model, or finds it in the run folder, and proposes from it.

mod candidates;
mod emulator;
mod fit;
mod networks;
mod task;
mod time_left;

use std::time::Duration;

pub use fit::Fit;

use crate::base::digest;
use crate::base::error::{Error, Result};
use crate::base::event::Event;
use crate::likelihood::{Dataset, Form};
use crate::posterior::{Posterior, RoundPosterior, Sample};
use crate::problem::Observation;
use crate::rounds::context::RunContext;
use crate::rounds::design::proposal::{self, Particles, guiding_trials};
use crate::rounds::design::stopping::{self, Progress};
use crate::rounds::design::{Phase, Round, Schedule, acquisition, focus};
use crate::rounds::ledger::Simulations;
use crate::store::Origin;
use crate::store::record::FORMAT;
use crate::workflow::{Plan, Until};
use task::{GUIDING_PARTICLES, Task, Trained};
use time_left::Work;

/// The form of likelihood to fit.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// A flow or a sequence form, whichever does best.
    Networks,
    /// Of the inputs that the outputs depend on.
    Emulator { inputs: Vec<usize> },
}

impl Method {
    pub fn emulator(plan: &Plan, ignored: &[usize]) -> Self {
        Self::Emulator { inputs: plan.effective_inputs(ignored) }
    }

    fn form(&self) -> Form {
        match self {
            Self::Networks => Form::Flow,
            Self::Emulator { .. } => Form::Emulator,
        }
    }

    fn schedule(&self, plan: &Plan, budget: usize) -> Schedule {
        let settings = &plan.settings;
        match (self, settings.rounds, settings.until) {
            _ if settings.is_amortized(self.form()) => Schedule::equal(budget, 1),
            (_, Some(rounds), _) => Schedule::equal(budget, rounds),
            (Self::Networks, None, Until::Budget) => Schedule::equal(budget, settings.flow_rounds()),
            (Self::Networks, None, Until::Settled) => {
                Schedule::growing(budget, (budget / 8).clamp(100, 500), 0.4)
            }
            (Self::Emulator { inputs }, None, Until::Budget) => Schedule::for_emulator(budget, inputs.len()),
            (Self::Emulator { inputs }, None, Until::Settled) => {
                Schedule::growing(budget, (budget / 5).clamp(10, 10 + 10 * inputs.len()), 0.15)
            }
        }
    }
}

pub struct Trainer<'a> {
    context: RunContext<'a>,
    observation: &'a Observation,
    method: Method,
    /// Whether an emulator has given way to the flow.
    fell_back: bool,
    is_amortized: bool,
    pub schedule: Schedule,
    /// Each round so far that had a model.
    pub history: Vec<Progress>,
    latest: Option<Latest>,
}

struct Latest {
    round: Round,
    fit: Fit,
    /// Kept from training, since they follow from the model and would only be worked out again.
    particles: Option<Particles>,
    /// How long the later rounds will take, unless the model was found in the folder.
    time_left: Option<Duration>,
}

pub struct Proposal {
    pub thetas: Vec<Vec<f64>>,
    pub origin: Origin,
}

/// What the rounds have come to.
pub struct FinalFit {
    pub fit: Fit,
    pub sample: Sample,
    pub round: Round,
    pub history: Vec<Progress>,
    pub fell_back: bool,
}

impl<'a> Trainer<'a> {
    pub fn new(context: RunContext<'a>, observation: &'a Observation, method: Method, budget: usize) -> Self {
        Self {
            context,
            observation,
            fell_back: false,
            is_amortized: context.plan.settings.is_amortized(method.form()),
            schedule: method.schedule(context.plan, budget),
            method,
            history: Vec::new(),
            latest: None,
        }
    }

    /// Learns from every simulation up to the end of this round. A guiding round learns nothing if it has too few
    /// successes, or nothing to guide.
    pub fn fit(&mut self, round: &Round, simulations: &Simulations) -> Result<()> {
        if let Some(latest) = self.load_or_train(round, simulations)? {
            self.accept(latest);
        }
        Ok(())
    }

    /// As `fit`, but it keeps the model only if that needs no more simulations, and says whether it did.
    pub fn fit_if_settled(&mut self, round: &Round, simulations: &Simulations) -> Result<bool> {
        let Some(latest) = self.load_or_train(round, simulations)? else { return Ok(false) };
        let is_settled = stopping::more_needed(&self.history_with(&latest.fit)) == 0;
        if is_settled {
            self.accept(latest);
        }
        Ok(is_settled)
    }

    fn load_or_train(&self, round: &Round, simulations: &Simulations) -> Result<Option<Latest>> {
        if self.is_amortized && round.phase == Phase::Guiding {
            return Ok(None);
        }
        let RunContext { plan, folder, notify, .. } = self.context;
        notify(Event::Trained { round: round.number.max(1), done: 0, total: 1 });
        let data = simulations.dataset(round.ids.end);
        if data.success_count() < focus::FEWEST_SUCCESSES {
            return match round.phase {
                Phase::Guiding => Ok(None),
                Phase::Final => Err(too_few_successes(&data, simulations)),
            };
        }
        let fingerprint = self.fingerprint(round, &data);
        let latest = match folder.load_model(round.number)?.filter(|saved| saved.fingerprint == fingerprint) {
            Some(saved) => Latest {
                round: round.clone(),
                fit: Fit::from_record(saved, &plan.problem),
                particles: None,
                time_left: None,
            },
            None => {
                let mut trained = self.train(&self.method, round, &data, &fingerprint)?;
                if self.should_fall_back(&trained.fit) {
                    trained = self.train(&Method::Networks, round, &data, &fingerprint)?;
                }
                folder.save_model(round.number, trained.fit.to_record())?;
                trained
            }
        };
        Ok(Some(latest))
    }

    fn accept(&mut self, latest: Latest) {
        if self.method != Method::Networks && latest.fit.surrogate.likelihood.form() != Form::Emulator {
            tracing::info!("the emulator fits the program badly, so the flow takes its place");
            (self.method, self.fell_back) = (Method::Networks, true);
        }
        self.history.push(latest.fit.progress());
        self.schedule = self.schedule_after(&latest.round, &self.history);
        self.latest = Some(latest);
    }

    fn history_with(&self, fit: &Fit) -> Vec<Progress> {
        [&self.history[..], &[fit.progress()]].concat()
    }

    /// From the prior, until a model has been trained.
    pub fn propose(&mut self, round: &Round) -> Result<Proposal> {
        let RunContext { plan, seed, stop, notify, .. } = self.context;
        let (prior, count) = (&plan.problem.prior, round.ids.len());
        let Some(latest) = &mut self.latest else {
            let thetas = match self.method {
                Method::Networks => proposal::from_prior(prior, round.ids.clone(), seed),
                Method::Emulator { .. } => {
                    proposal::spread_over_prior(prior, count, seed.child("hypercube", round.number))
                }
            };
            return Ok(Proposal { thetas, origin: Origin::Prior });
        };
        if let Some(computing) = latest.time_left {
            notify(Event::Planned {
                round: round.number,
                done: round.ids.start,
                total: self.schedule.budget(),
                computing,
            });
        }
        let particles = latest.take_particles(self.context, self.observation)?;
        let guide = guiding_trials(self.observation, self.method.form());
        let target = Posterior::new(&plan.problem, &latest.fit.surrogate, &guide)?;
        let thetas = match latest.fit.surrogate.likelihood.as_emulator() {
            Some(emulator) => emulator::propose(
                self.context,
                round,
                acquisition::aim(round, self.schedule.budget()),
                emulator,
                target,
                particles,
            )?,
            None => particles.propose(&target, count, stop)?,
        };
        Ok(Proposal { thetas, origin: Origin::Posterior })
    }

    pub fn finish(self) -> Result<FinalFit> {
        let mut latest = self.latest.ok_or_else(|| Error::Inference("no model was trained".to_owned()))?;
        let sample = latest.take_particles(self.context, self.observation)?.posterior;
        Ok(FinalFit {
            fit: latest.fit,
            sample,
            round: latest.round,
            history: self.history,
            fell_back: self.fell_back,
        })
    }

    /// `history` ends with `round`.
    fn schedule_after(&self, round: &Round, history: &[Progress]) -> Schedule {
        let (settings, mut schedule) = (&self.context.plan.settings, self.schedule.clone());
        let is_free =
            settings.rounds.is_none() && settings.until == Until::Budget && self.method == Method::Networks;
        if is_free && stopping::is_settled(history) {
            schedule.shorten(round);
        }
        schedule
    }

    fn should_fall_back(&self, fit: &Fit) -> bool {
        let plan = self.context.plan;
        let history = self.history_with(fit);
        plan.settings.likelihood.is_none()
            && (stopping::fits_badly(&history, self.schedule.budget(), self.is_amortized)
                || self.has_stray_zero(fit))
            && self.observation.check_limits(self.observation, &plan.problem.measurement).is_ok()
    }

    /// Whether an emulator has no density at an observed 0, which a flow can give a probability of its own.
    fn has_stray_zero(&self, fit: &Fit) -> bool {
        let likelihood = &fit.surrogate.likelihood;
        let is_limit = |column: usize| {
            self.observation.censored.iter().any(|one| self.observation.column_of(one) == column)
        };
        let has_one = |x: &[f64]| {
            likelihood.impossible(x).into_iter().any(|column| x[column] == 0.0 && !is_limit(column))
        };
        likelihood.form() == Form::Emulator && self.observation.trials.rows().any(has_one)
    }

    fn train(&self, method: &Method, round: &Round, data: &Dataset, fingerprint: &str) -> Result<Latest> {
        let RunContext { plan, seed, stop, .. } = self.context;
        let (prior, guide) = (&plan.problem.prior, guiding_trials(self.observation, method.form()));
        let task = Task::new(self.context, round, self.observation, method.form());
        let Trained { surrogate, particles, comparison } =
            task.times.measure(Work::Whole, || match method {
                Method::Emulator { inputs } => emulator::train(&task, data, inputs),
                Method::Networks => {
                    // An emulator that fitted badly is no guide to where a flow should focus.
                    let earlier = self
                        .latest
                        .as_ref()
                        .map(|latest| &latest.fit)
                        .filter(|fit| fit.surrogate.likelihood.form() != Form::Emulator);
                    networks::train(&task, data, earlier)
                }
            })?;
        let target = Posterior::new(&plan.problem, &surrogate, &guide)?;
        // The floor is where the guide's own posterior ends, which is wider than that of all trials.
        let is_guide = task.served.trials.height() == guide.trials.height();
        let own = (!is_guide)
            .then(|| Particles::new(&target, GUIDING_PARTICLES, seed.child("floor", round.number), stop))
            .transpose()?;
        let guided = own.as_ref().unwrap_or(&particles);
        let (floor, thetas) = (focus::floor(&guided.near.log_likelihoods()), guided.posterior.thetas(prior));
        let errors = target.errors(&thetas, Some(data));
        let spread_over = guided.posterior.error_allowance(prior);
        drop(target);
        let fit = Fit {
            surrogate,
            floor,
            posterior: RoundPosterior::new(data.len(), &thetas),
            error: errors.iter().map(|error| (error.sd / spread_over).min(f64::MAX)).reduce(f64::max),
            comparison,
            fingerprint: fingerprint.to_owned(),
        };
        let later = self.schedule_after(round, &self.history_with(&fit)).rest(round);
        let time_left = task.times.project(data.len(), &later, method.form(), task.final_effort());
        Ok(Latest { round: round.clone(), fit, particles: Some(particles), time_left: Some(time_left) })
    }

    fn fingerprint(&self, round: &Round, data: &Dataset) -> String {
        let RunContext { plan, seed, .. } = self.context;
        let checksums = [&data.successes.x, &data.inputs]
            .map(|table| crc32fast::hash(bytemuck::cast_slice(table.values())));
        let settings = &plan.settings;
        let ingredients: &[&dyn std::fmt::Debug] = &[
            &(env!("CARGO_PKG_VERSION"), FORMAT),
            &self.latest.as_ref().map(|latest| &latest.fit.fingerprint),
            &seed,
            round,
            &checksums,
            self.observation,
            &plan.identity,
            &plan.measuring,
            &plan.lists_digest(),
            &self.method,
            &settings.likelihood,
            &(settings.rounds == Some(1)),
            &settings.members,
            &settings.failures,
            &settings.architecture,
        ];
        digest::of_bytes(format!("{ingredients:?}"))
    }
}

impl Latest {
    fn take_particles(&mut self, context: RunContext, observation: &Observation) -> Result<Particles> {
        match self.particles.take() {
            Some(particles) => Ok(particles),
            None => Task::new(context, &self.round, observation, self.fit.surrogate.likelihood.form())
                .particles(&self.fit.surrogate),
        }
    }
}

fn too_few_successes(data: &Dataset, simulations: &Simulations) -> Error {
    let headline = format!(
        "only {} of {} simulations succeeded, too few to learn from",
        data.success_count(),
        data.len()
    );
    match simulations.example_failure(simulations.budget()) {
        Some(example) => simulations.error_showing(example, &headline),
        None => Error::input("`table`", &headline),
    }
}
