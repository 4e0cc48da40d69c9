//! Fits each round's model, or finds it in the run folder, and proposes from it.

mod fit;
mod flow;

pub use fit::Fit;

use crate::context::RunContext;
use crate::design::proposal::{Particles, guiding_trials};
use crate::design::{Phase, Round, focus};
use crate::diagnostics::RoundPosterior;
use crate::digest;
use crate::error::{Error, Result};
use crate::likelihood::Dataset;
use crate::mcmc::Population;
use crate::posterior::Posterior;
use crate::problem::Observation;
use crate::simulations::Simulations;
use flow::{FlowRound, GUIDING_PARTICLES, Trained};

pub struct Trainer<'a> {
    context: RunContext<'a>,
    observation: &'a Observation,
    latest: Option<Latest>,
    /// The posterior after each round so far.
    posteriors: Vec<RoundPosterior>,
}

struct Latest {
    round: Round,
    fit: Fit,
    /// Kept from training, since they follow from the model and would only be worked out again.
    particles: Option<Particles>,
}

/// What the rounds have come to.
pub struct FinalFit {
    pub fit: Fit,
    pub population: Population,
    pub rounds: usize,
    pub posteriors: Vec<RoundPosterior>,
}

impl<'a> Trainer<'a> {
    pub fn new(context: RunContext<'a>, observation: &'a Observation) -> Self {
        Self { context, observation, latest: None, posteriors: Vec::new() }
    }

    /// Learns from every simulation up to the end of this round. A guiding round with too few successes learns nothing.
    pub fn fit(&mut self, round: &Round, simulations: &Simulations) -> Result<()> {
        let RunContext { plan, folder, .. } = self.context;
        let data = simulations.dataset(round.ids.end);
        if data.success_count() < focus::FEWEST_SUCCESSES {
            return match round.phase {
                Phase::Guiding => Ok(()),
                Phase::Final => Err(too_few_successes(&data, simulations)),
            };
        }
        let fingerprint = self.fingerprint(round, &data);
        let latest = match folder.load_model(round.number)?.filter(|saved| saved.fingerprint == fingerprint) {
            Some(saved) => {
                Latest { round: round.clone(), fit: Fit::from_record(saved, &plan.problem), particles: None }
            }
            None => {
                let trained = self.train(round, &data, fingerprint)?;
                folder.save_model(round.number, trained.fit.to_record())?;
                trained
            }
        };
        self.posteriors.push(latest.fit.posterior.clone());
        self.latest = Some(latest);
        Ok(())
    }

    /// θ for the next round; nothing if no model has been trained.
    pub fn propose(&mut self, count: usize) -> Result<Option<Vec<Vec<f64>>>> {
        let Some(latest) = &mut self.latest else { return Ok(None) };
        let particles = latest.take_particles(self.context, self.observation)?;
        let guide = guiding_trials(self.observation);
        let target = Posterior::new(&self.context.plan.problem.prior, &latest.fit.surrogate, &guide)?;
        particles.propose(&target, count, self.context.stop).map(Some)
    }

    pub fn finish(self) -> Result<FinalFit> {
        let mut latest = self.latest.ok_or_else(|| Error::Inference("no model was trained".to_owned()))?;
        let population = latest.take_particles(self.context, self.observation)?.posterior;
        Ok(FinalFit { fit: latest.fit, population, rounds: latest.round.number, posteriors: self.posteriors })
    }

    fn train(&self, round: &Round, data: &Dataset, fingerprint: String) -> Result<Latest> {
        let RunContext { plan, seed, stop, .. } = self.context;
        let (prior, guide) = (&plan.problem.prior, guiding_trials(self.observation));
        let flow = FlowRound::new(self.context, round, self.observation);
        let Trained { surrogate, particles } =
            flow.train(data, self.latest.as_ref().map(|latest| &latest.fit))?;
        // The floor is where the guide's own posterior ends, which is wider than that of all trials.
        let guided = if flow.served.trials.height() == guide.trials.height() {
            particles.posterior.clone()
        } else {
            let target = Posterior::new(prior, &surrogate, &guide)?;
            let mut population =
                Population::from_prior(&target, GUIDING_PARTICLES, seed.child("floor", round.number));
            population.temper(&target, 1.0, stop)?;
            population
        };
        let fit = Fit {
            surrogate,
            floor: focus::floor(&guided.log_likelihoods()),
            posterior: RoundPosterior::new(data.len(), &prior.constrain_rows(&guided.points())),
            fingerprint,
        };
        Ok(Latest { round: round.clone(), fit, particles: Some(particles) })
    }

    fn fingerprint(&self, round: &Round, data: &Dataset) -> String {
        let RunContext { plan, seed, .. } = self.context;
        let checksums = [&data.successes.x, &data.successes.context, &data.inputs]
            .map(|table| crc32fast::hash(bytemuck::cast_slice(table.values())));
        let ingredients: &[&dyn std::fmt::Debug] = &[
            &env!("CARGO_PKG_VERSION"),
            &self.latest.as_ref().map(|latest| &latest.fit.fingerprint),
            &seed,
            round,
            &checksums,
            self.observation,
            &plan.problem.prior,
            &plan.measuring,
            &plan.settings.members,
            &plan.settings.failures,
            &plan.settings.architecture,
        ];
        digest::of_bytes(format!("{ingredients:?}"))
    }
}

impl Latest {
    fn take_particles(&mut self, context: RunContext, observation: &Observation) -> Result<Particles> {
        match self.particles.take() {
            Some(particles) => Ok(particles),
            None => FlowRound::new(context, &self.round, observation).particles(&self.fit.surrogate),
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
        Some(example) => simulations.blame(example, &headline),
        None => Error::input("`table`", &headline),
    }
}
