//! One round's flow, focused as tightly as it can be without its posterior leaving what it was trained on.

use super::fit::Fit;
use crate::context::RunContext;
use crate::design::focus::{self, Attempt, Focus};
use crate::design::proposal::{Particles, guiding_trials};
use crate::design::{Phase, Round};
use crate::error::Result;
use crate::event::Event;
use crate::likelihood::flow::{FlowOptions, FlowTrainer, Parents};
use crate::likelihood::{Dataset, Region, Success, Surrogate};
use crate::nn::ensemble::Effort;
use crate::posterior::Posterior;
use crate::problem::{FailurePolicy, Observation};

/// The share of the full training schedule that a guiding model has.
const GUIDING_LENGTH: f64 = 0.4;
pub const GUIDING_PARTICLES: usize = 1024;
/// The modes' weights are final, so there are more.
const FINAL_PARTICLES: usize = 2048;

pub struct FlowRound<'a> {
    context: RunContext<'a>,
    round: &'a Round,
    observation: &'a Observation,
    /// The trials that this round's model must serve.
    pub served: Observation,
}

/// A model, and the particles that were needed to accept it.
pub struct Trained {
    pub surrogate: Surrogate,
    pub particles: Particles,
}

impl<'a> FlowRound<'a> {
    pub fn new(context: RunContext<'a>, round: &'a Round, observation: &'a Observation) -> Self {
        let served = match round.phase {
            Phase::Guiding => guiding_trials(observation),
            Phase::Final => observation.clone(),
        };
        Self { context, round, observation, served }
    }

    pub fn particles(&self, surrogate: &Surrogate) -> Result<Particles> {
        let RunContext { plan, seed, stop, .. } = self.context;
        let count = match self.round.phase {
            Phase::Guiding => GUIDING_PARTICLES,
            Phase::Final => FINAL_PARTICLES,
        };
        let target = Posterior::new(&plan.problem.prior, surrogate, &self.served)?;
        Particles::new(&target, count, seed.child("population", self.round.number), stop)
    }

    pub fn train(&self, data: &Dataset, earlier: Option<&Fit>) -> Result<Trained> {
        let RunContext { plan, seed, notify, .. } = self.context;
        let (prior, number) = (&plan.problem.prior, self.round.number);
        let progress = |done, total| notify(Event::Trained { round: number, done, total });
        let options = self.options(&progress);
        let trainer = FlowTrainer::new(data, self.observation, options)?;
        let has_failures =
            plan.settings.failures == FailurePolicy::Informative && data.success_count() < data.len();
        let quiet = FlowOptions { seed: seed.child("success", number), progress: &|_, _| {}, ..options };
        let success = has_failures.then(|| Success::fit(data, quiet)).transpose()?;
        let train_on = |positions: &[usize]| {
            let likelihood = Box::new(trainer.fit(positions, &self.served.trials)?);
            let surrogate =
                Surrogate { likelihood, success: success.clone(), region: Region::of(data, positions) };
            Ok(Trained { particles: self.particles(&surrogate)?, surrogate })
        };

        let all: Vec<usize> = (0..data.len()).collect();
        let Some(earlier) = earlier.filter(|_| focus::is_allowed(self.round)) else { return train_on(&all) };
        let guide = guiding_trials(self.observation);
        let last_posterior = Posterior::new(prior, &earlier.surrogate, &guide)?;
        let focus = Focus {
            scores: &last_posterior.log_likelihood_at(&data.inputs),
            successes: &data.successes.groups,
            floor: earlier.floor,
            guiding_trials: guide.trials.height(),
            parameters: prior.dimension(),
            phase: self.round.phase,
        };
        let focused = focus.tightest(|positions| {
            let model = train_on(positions)?;
            let thetas = prior.constrain_rows(&model.particles.posterior.points());
            Ok(Attempt { scores: last_posterior.log_likelihood_at(&thetas), thetas, model })
        })?;
        focused.map_or_else(|| train_on(&all), Ok)
    }

    fn options<'b>(&'b self, progress: &'b (dyn Fn(usize, usize) + Sync)) -> FlowOptions<'b> {
        let RunContext { plan, seed, stop, .. } = self.context;
        let members = plan.settings.members;
        let full = FlowOptions {
            architecture: plan.settings.architecture,
            effort: Effort { members, length: 1.0 },
            parents: Parents::Tested,
            seed: seed.child("flow", self.round.number),
            stop,
            progress,
        };
        match self.round.phase {
            Phase::Final => full,
            Phase::Guiding => FlowOptions {
                effort: Effort { members: members.div_ceil(2).max(2).min(members), length: GUIDING_LENGTH },
                parents: Parents::Neighbours,
                ..full
            },
        }
    }
}
