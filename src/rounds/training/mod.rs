//! Fits each round's model, or finds it in the run folder.

mod fingerprint;
mod fit;
mod round_fit;
mod time_left;

pub use fit::Fit;

use super::context::RunContext;
use super::design::proposal::{Particles, proposal_trials};
use super::design::stopping::{self, RoundResult};
use super::design::{Round, truncation};
use super::ledger::{Ledger, ProposedBatch};
use super::pilot::Pilot;
use super::proposals;
use crate::base::error::{Error, Result};
use crate::base::event::Event;
use crate::likelihood::{Dataset, Forms, Phase};
use crate::posterior::{Posterior, Sample};
use crate::problem::Observation;
use round_fit::RoundFit;
use time_left::Timing;

pub struct Trainer<'a> {
    context: RunContext<'a>,
    pilot: &'a Pilot,
    budget: usize,
    /// The latest model, and the one before it, in case that round is fitted again.
    models: Vec<RoundModel>,
}

struct RoundModel {
    round: Round,
    fit: Fit,
    /// Kept from training, since they follow from the model and would only be worked out again.
    particles: Option<Particles>,
    /// `None` if the model was found in the folder.
    timing: Option<Timing>,
}

impl<'a> Trainer<'a> {
    pub fn new(context: RunContext<'a>, pilot: &'a Pilot, budget: usize) -> Self {
        Self { context, pilot, budget, models: Vec::new() }
    }

    /// The pilot's forms, unless the latest model shows that they have given way.
    fn forms(&self) -> Forms {
        let has_networks = |model: &RoundModel| !model.fit.surrogate.likelihood.profile().has_exact_noise;
        let fallback = self.pilot.forms.fallback().filter(|_| self.models.last().is_some_and(has_networks));
        fallback.unwrap_or_else(|| self.pilot.forms.clone())
    }

    /// Learns from the simulations that this round is to know. `None` if a proposal round has too few successes.
    pub fn fit(
        &mut self,
        round: &Round,
        ledger: &Ledger,
        earlier: &[RoundResult],
    ) -> Result<Option<RoundResult>> {
        let RunContext { plan, folder, notify, .. } = self.context;
        notify(Event::Trained { round: round.number.max(1), done: 0, total: 1 });
        let data = ledger.dataset(round.known());
        if data.success_count() < truncation::FEWEST_SUCCESSES {
            return if round.phase == Phase::Final {
                Err(too_few_successes(&data, ledger))
            } else {
                Ok(None)
            };
        }
        self.models.retain(|model| model.round.number < round.number);
        self.models.drain(..self.models.len().saturating_sub(1));

        let (forms, before) = (self.forms(), self.models.last().map(|model| &*model.fit.fingerprint));
        let fingerprint =
            fingerprint::of(self.context, round, &forms, &data, &self.pilot.observation, before);
        let model = match folder.load_model(round.number)?.filter(|saved| saved.fingerprint == fingerprint) {
            Some(saved) => {
                let fit = Fit::from_record(saved, &plan.problem);
                RoundModel { round: round.clone(), fit, particles: None, timing: None }
            }
            None => {
                let mut model = self.train(&forms, round, &data, &fingerprint)?;
                if let Some(fallback) = forms.fallback().filter(|_| self.should_fall_back(&model, earlier)) {
                    tracing::info!("the emulator fits the program badly, so the flow takes its place");
                    model = self.train(&fallback, round, &data, &fingerprint)?;
                }
                folder.save_model(round.number, model.fit.to_record())?;
                model
            }
        };
        let result = model.fit.result(round);
        self.models.push(model);
        Ok(Some(result))
    }

    fn train(&self, forms: &Forms, round: &Round, data: &Dataset, fingerprint: &str) -> Result<RoundModel> {
        let training = RoundFit::new(self.context, round, forms, &self.pilot.observation);
        let (fit, particles) =
            training.train(data, self.models.last().map(|model| &model.fit), fingerprint)?;
        let timing = training.times.timing(data.len(), forms.profile().time_growth, training.final_effort());
        Ok(RoundModel { round: round.clone(), fit, particles: Some(particles), timing: Some(timing) })
    }

    fn should_fall_back(&self, RoundModel { round, fit, .. }: &RoundModel, earlier: &[RoundResult]) -> bool {
        let (plan, observation) = (self.context.plan, &self.pilot.observation);
        let history = [earlier, &[fit.result(round)]].concat();
        let is_amortized = plan.settings.is_amortized(self.pilot.forms.profile());
        (stopping::fits_badly(&history, self.budget, is_amortized) || has_stray_zero(fit, observation))
            && observation.check_limits(observation, &plan.problem.measurement).is_ok()
    }

    /// Says how long these rounds will take, if the latest model was timed.
    pub fn announce(&self, rounds: &[Round]) {
        let timing = self.models.last().and_then(|model| model.timing);
        if let Some((timing, (next, last))) = timing.zip(rounds.first().zip(rounds.last())) {
            (self.context.notify)(Event::Planned {
                round: next.number,
                done: next.ids.start,
                total: self.budget,
                expected: last.ids.end,
                computing: timing.project(rounds),
            });
        }
    }

    /// Draws a round's θ from the latest model, or from the prior until there is one.
    pub fn propose(&mut self, round: &Round, ledger: &Ledger, cuts: &[usize]) -> Result<ProposedBatch> {
        let profile = self.forms().profile();
        let Some((particles, latest)) = self.take_particles()?.zip(self.models.last()) else {
            return Ok(proposals::from_prior(self.context, round.ids.clone(), cuts, profile));
        };
        let trials = proposal_trials(&self.pilot.observation, profile.proposal_trials);
        let posterior = Posterior::new(&self.context.plan.problem, &latest.fit.surrogate, &trials)?;
        let under_way: Vec<&[f64]> =
            ledger.proposed(latest.round.known()..round.ids.start).map(|(_, inputs)| inputs).collect();
        proposals::from_posterior(self.context, round, self.budget, posterior, particles, &under_way)
    }

    /// The latest model, and particles at its posterior.
    pub fn finish(mut self) -> Result<(Fit, Sample)> {
        let last = self.take_particles()?.zip(self.models.pop());
        let (particles, model) = last.ok_or_else(|| Error::Inference("no model was trained".to_owned()))?;
        Ok((model.fit, particles.posterior))
    }

    /// `None` if there is no model yet.
    fn take_particles(&mut self) -> Result<Option<Particles>> {
        let forms = self.forms();
        let Some(RoundModel { round, fit, particles, .. }) = self.models.last_mut() else { return Ok(None) };
        let again =
            || RoundFit::new(self.context, round, &forms, &self.pilot.observation).particles(&fit.surrogate);
        particles.take().map_or_else(again, Ok).map(Some)
    }
}

/// Whether the likelihood has no density at an observed 0, which a flow can give a probability of its own.
fn has_stray_zero(fit: &Fit, observation: &Observation) -> bool {
    let is_limit =
        |column: usize| observation.censored.iter().any(|one| observation.column_of(one) == column);
    let has_one = |x: &[f64]| {
        fit.surrogate.likelihood.impossible(x).into_iter().any(|column| x[column] == 0.0 && !is_limit(column))
    };
    observation.trials.rows().any(has_one)
}

fn too_few_successes(data: &Dataset, ledger: &Ledger) -> Error {
    let headline = format!(
        "only {} of {} simulations succeeded, too few to learn from",
        data.success_count(),
        data.len()
    );
    match ledger.example_failure(ledger.budget()) {
        Some(example) => ledger.error_showing(example, &headline),
        None => Error::input("`table`", &headline),
    }
}
