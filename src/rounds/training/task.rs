//! What the training of one round is given, whatever the form of its likelihood.

use super::time_left::{Times, Work};
use crate::base::error::Result;
use crate::likelihood::flow::{FlowOptions, Parents};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::{Dataset, Form, Success, Surrogate};
use crate::posterior::Posterior;
use crate::problem::Observation;
use crate::rounds::context::RunContext;
use crate::rounds::design::comparison::{Candidate, Comparison};
use crate::rounds::design::proposal::{Particles, guiding_trials};
use crate::rounds::design::{Phase, Round};

/// The share of the full training schedule that a guiding model has.
const GUIDING_LENGTH: f64 = 0.4;
/// The final training grows with this power of the number of trials.
const LENGTH_BY_TRIALS: f64 = 0.2;
const SEQUENCE_MEMBERS: usize = 4;
pub const GUIDING_PARTICLES: usize = 1024;
/// An emulator has twice the rounds, and far fewer runs to place in each.
pub const EMULATOR_PARTICLES: usize = 512;
/// The modes' weights are final, so there are more.
const FINAL_PARTICLES: usize = 2048;

pub struct Task<'a> {
    pub context: RunContext<'a>,
    pub round: &'a Round,
    pub observation: &'a Observation,
    /// The trials that this round's model must serve.
    pub served: Observation,
    pub times: Times,
}

/// A model, and particles at its posterior.
pub struct Trained {
    pub surrogate: Surrogate,
    pub particles: Particles,
    /// That chose its form.
    pub comparison: Option<Comparison>,
}

fn guiding_members(members: usize) -> usize {
    members.div_ceil(2).max(2).min(members)
}

impl<'a> Task<'a> {
    pub fn new(context: RunContext<'a>, round: &'a Round, observation: &'a Observation, form: Form) -> Self {
        let served = match round.phase {
            Phase::Guiding => guiding_trials(observation, form),
            Phase::Final => observation.clone(),
        };
        Self { context, round, observation, served, times: Times::default() }
    }

    pub fn particles(&self, surrogate: &Surrogate) -> Result<Particles> {
        let RunContext { plan, seed, stop, notify, .. } = self.context;
        let count = match (self.round.phase, surrogate.likelihood.form()) {
            (Phase::Guiding, Form::Flow | Form::Sequence) => GUIDING_PARTICLES,
            (Phase::Guiding, Form::Emulator) => EMULATOR_PARTICLES,
            (Phase::Final, _) => FINAL_PARTICLES,
        };
        let guide = guiding_trials(self.observation, surrogate.likelihood.form());
        let mut target = Posterior::new(&plan.problem, surrogate, &self.served)?;
        if target.has_very_many_trials() {
            // Their posterior lies within the guide's, and is found when they have been weighed.
            target = Posterior::new(&plan.problem, surrogate, &guide)?;
        }
        let (target, seed) = (target.reporting_to(notify), seed.child("population", self.round.number));
        self.times.measure(Work::Tempering, || Particles::new(&target, count, seed, stop))
    }

    /// Nothing if no run failed, or failures are accidents.
    pub fn success(&self, data: &Dataset) -> Result<Option<Success>> {
        let RunContext { plan, seed, .. } = self.context;
        let options =
            FlowOptions { seed: seed.child("success", self.round.number), ..self.flow_options(&|_, _| {}) };
        Success::fit(data, plan.settings.failures, options)
    }

    /// A sequence's networks see so many rows that fewer members do, and their cost is in every evaluation.
    pub fn options_for<'b>(&self, candidate: Candidate, options: FlowOptions<'b>) -> FlowOptions<'b> {
        let most = if self.round.phase == Phase::Final { SEQUENCE_MEMBERS } else { SEQUENCE_MEMBERS / 2 };
        let members = match candidate {
            Candidate::Sequence => options.effort.members.min(most),
            _ => options.effort.members,
        };
        FlowOptions { effort: Effort { members, ..options.effort }, ..options }
    }

    /// Roughly how many times the training of a guide the final networks take.
    pub fn final_effort(&self) -> f64 {
        let (members, trials) = (self.context.plan.settings.members, self.observation.trials.height() as f64);
        members as f64 / guiding_members(members) as f64 * trials.powf(LENGTH_BY_TRIALS) / GUIDING_LENGTH
    }

    pub fn flow_options<'b>(&'b self, progress: &'b (dyn Fn(usize, usize) + Sync)) -> FlowOptions<'b> {
        let RunContext { plan, seed, stop, .. } = self.context;
        let (members, terms) = (plan.settings.members, self.observation.trials.height());
        let length = (terms as f64).powf(LENGTH_BY_TRIALS);
        let full = FlowOptions {
            architecture: plan.settings.architecture,
            effort: Effort { members, length, terms },
            parents: Parents::Tested,
            seed: seed.child("flow", self.round.number),
            stop,
            progress,
        };
        match self.round.phase {
            Phase::Final => full,
            Phase::Guiding => FlowOptions {
                effort: Effort { members: guiding_members(members), length: GUIDING_LENGTH, terms },
                parents: Parents::Neighbours,
                ..full
            },
        }
    }
}
