//! Trains one round's model: chooses its form, and truncates its simulations as tightly as its posterior allows.

use std::sync::OnceLock;

use super::fit::Fit;
use super::time_left::{Stopwatch, Work};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::{
    Dataset, FitContext, FlowOptions, Forms, Learners, Learnt, Parents, Phase, Ranking, Success, Surrogate,
    TrainedFor,
};
use crate::posterior::{Posterior, RoundPosterior};
use crate::problem::{Joint, Observation};
use crate::rounds::context::RunContext;
use crate::rounds::design::nearness::Nearness;
use crate::rounds::design::proposal::{PROPOSAL_PARTICLES, Particles, proposal_trials};
use crate::rounds::design::truncation::{self, Attempt, Truncation};
use crate::rounds::design::{Round, acquisition};
use crate::workflow::Until;

/// The share of the full training that the networks of a proposal round have.
const PROPOSAL_LENGTH: f64 = 0.2;
/// The final training grows with this power of the number of trials.
const LENGTH_BY_TRIALS: f64 = 0.2;
/// The last round fixes the modes' weights, so it has more particles than any other.
const FINAL_PARTICLES: usize = 2048;
/// The particles that find the floor, if the round's own are at the posterior of more trials.
const FLOOR_PARTICLES: usize = 1024;

pub struct RoundFit<'a> {
    context: RunContext<'a>,
    round: &'a Round,
    forms: &'a Forms,
    observation: &'a Observation,
    /// The trials that proposals are drawn for.
    proposing: Observation,
    pub times: Stopwatch,
}

/// A model, and particles on their way to its posterior.
struct Tempered {
    surrogate: Surrogate,
    particles: Particles,
}

impl<'a> RoundFit<'a> {
    pub fn new(
        context: RunContext<'a>,
        round: &'a Round,
        forms: &'a Forms,
        observation: &'a Observation,
    ) -> Self {
        let proposing = proposal_trials(observation, forms.profile().proposal_trials);
        Self { context, round, forms, observation, proposing, times: Stopwatch::default() }
    }

    /// The trials that this round's model must serve.
    fn served(&self) -> &Observation {
        if self.round.phase == Phase::Final { self.observation } else { &self.proposing }
    }

    /// `earlier` is the model of the round before.
    pub fn train(
        &self,
        data: &Dataset,
        earlier: Option<&Fit>,
        fingerprint: &str,
    ) -> Result<(Fit, Particles)> {
        let RunContext { plan, seed, stop, .. } = self.context;
        // An emulator picks its own runs, and one that has given way is no guide to where networks should learn.
        let earlier = earlier.filter(|fit| !fit.surrogate.likelihood.profile().picks_its_runs);
        let (Tempered { surrogate, particles }, ranking) =
            self.times.measure(Work::Whole, || self.choose_and_train(data, earlier))?;

        let (prior, target) =
            (&plan.problem.prior, Posterior::new(&plan.problem, &surrogate, &self.proposing)?);
        let has_more_trials = self.served().trials.height() > self.proposing.trials.height();
        let own = has_more_trials
            .then(|| Particles::new(&target, FLOOR_PARTICLES, seed.child("floor", self.round.number), stop))
            .transpose()?;
        let Particles { near, posterior, .. } = own.as_ref().unwrap_or(&particles);
        let (thetas, allowance) = (posterior.thetas(prior), posterior.error_allowance(prior));
        let errors = target.errors(&thetas, Some(data));
        drop(target);
        let fit = Fit {
            surrogate,
            floor: truncation::floor(&near.log_likelihoods()),
            posterior: RoundPosterior::new(data.len(), &thetas),
            error: errors.iter().map(|error| (error.sd / allowance).min(f64::MAX)).reduce(f64::max),
            ranking: Some(ranking),
            fingerprint: fingerprint.to_owned(),
        };
        Ok((fit, particles))
    }

    fn choose_and_train(&self, data: &Dataset, earlier: Option<&Fit>) -> Result<(Tempered, Ranking)> {
        let (RunContext { plan, seed, notify, .. }, round) = (self.context, self.round);
        let (problem, all) = (&plan.problem, Vec::from_iter(0..data.len()));
        let truncating = earlier.filter(|_| round.may_truncate());
        let nearness = truncating
            .map(|fit| Nearness::new(problem, &fit.surrogate, &self.proposing, fit.floor, data))
            .transpose()?;
        let truncation = nearness.as_ref().map(|nearness| Truncation {
            log_likelihoods: nearness.at(&data.inputs),
            successes: &data.successes.origins,
            floor: nearness.floor,
            near_power: nearness.power,
            parameters: data.standardiser.width_of(problem.prior.width()),
            phase: round.phase,
        });

        let is_hierarchy = !self.observation.groups.is_empty();
        let of_proposals = is_hierarchy.then(|| Nearness::of_proposals(data).at(&data.inputs));
        let context = self.fit_context(data, of_proposals.as_deref());
        let progress = |done, total| notify(Event::Trained { round: round.number.max(1), done, total });
        let (learners, options) = (Learners::new(&context), self.options(&progress));
        let ranking = match earlier.and_then(|fit| fit.ranking.as_ref()) {
            Some(ranking) if learners.accept(ranking)? => ranking.clone(),
            _ => {
                let tightest =
                    truncation.as_ref().and_then(|truncation| truncation.choices().into_iter().next());
                let positions = tightest.as_ref().map_or(&all, |(_, positions)| positions);
                self.times.measure(Work::Comparing, || learners.compare(positions, options))?
            }
        };

        let of_success =
            FlowOptions { seed: seed.child("success", round.number), progress: &|_, _| {}, ..options };
        let success = Success::fit(data, plan.settings.failures, of_success)?;
        let train_on = |positions: &[usize]| {
            let Learnt { likelihood, region } =
                learners.fit(ranking.winner(), positions, self.served(), options)?;
            self.temper(Surrogate { likelihood, success: success.clone(), region })
        };
        let mut truncated = None;
        if let Some((truncation, nearness)) = truncation.zip(nearness.as_ref()) {
            truncated = truncation.tightest(|positions| {
                let model = train_on(positions)?;
                let thetas = model.particles.posterior.thetas(&problem.prior);
                let inputs = Joint::new(problem, self.served()).some_inputs(&thetas);
                let thetas = inputs.split(problem.prior.width()).0;
                Ok(Attempt { log_likelihoods: nearness.at(&inputs), thetas, model })
            })?;
        }
        let tempered = truncated.map_or_else(|| train_on(&all), Ok)?;
        Ok((tempered, ranking))
    }

    fn fit_context<'b>(&'b self, data: &'b Dataset, nearness: Option<&'b [f64]>) -> FitContext<'b> {
        let (plan, settings) = (self.context.plan, &self.context.plan.settings);
        FitContext {
            data,
            prior: &plan.problem.prior,
            observation: self.observation,
            forms: self.forms,
            phase: self.round.phase,
            coverage: if settings.rounds == Some(1) { TrainedFor::Prior } else { TrainedFor::Posterior },
            is_amortized: settings.is_amortized(self.forms.profile()),
            nearness,
            outline: OnceLock::new(),
        }
    }

    /// Finds the posterior, and does so again with a discount if a part of it may be a false mode.
    fn temper(&self, mut surrogate: Surrogate) -> Result<Tempered> {
        let (prior, mut particles) = (&self.context.plan.problem.prior, self.particles(&surrogate)?);
        if let Some(emulation) = surrogate.likelihood.emulation()
            && surrogate.region.is_truncated
            && acquisition::seeks_modes(prior, self.observation)
            && let Some(discounted) =
                emulation.discounted(&self.served().distinct_trials(), &particles.posterior.thetas(prior))
        {
            surrogate.likelihood = discounted;
            particles = self.particles(&surrogate)?;
        }
        Ok(Tempered { surrogate, particles })
    }

    pub fn particles(&self, surrogate: &Surrogate) -> Result<Particles> {
        let RunContext { plan, seed, stop, notify, .. } = self.context;
        let count = match self.round.phase {
            Phase::Proposal => PROPOSAL_PARTICLES,
            Phase::Final => FINAL_PARTICLES,
        };
        let mut target = Posterior::new(&plan.problem, surrogate, self.served())?;
        if target.has_very_many_trials() {
            // Their posterior lies within that of these, and is found when they have been weighed.
            target = Posterior::new(&plan.problem, surrogate, &self.proposing)?;
        }
        let (target, seed) = (target.reporting_to(notify), seed.child("population", self.round.number));
        self.times.measure(Work::Tempering, || Particles::new(&target, count, seed, stop))
    }

    fn effort(&self, phase: Phase) -> Effort {
        let (settings, terms) = (&self.context.plan.settings, self.observation.trials.height());
        let members = settings.members;
        match phase {
            Phase::Final => Effort { terms, ..Effort::new(members, (terms as f64).powf(LENGTH_BY_TRIALS)) },
            // Errors add up over trials, and would cost simulations where these models say when to stop.
            Phase::Proposal if terms > 1 || settings.until == Until::Settled => Effort {
                terms,
                ..Effort::new(members.div_ceil(2).max(2).min(members), 2.0 * PROPOSAL_LENGTH)
            },
            Phase::Proposal => Effort { terms, members: members.min(2), ..Effort::brief(PROPOSAL_LENGTH) },
        }
    }

    /// Roughly how many times as long as a proposal round's the final training takes.
    pub fn final_effort(&self) -> f64 {
        let work = |effort: Effort| (effort.members * effort.depth) as f64 * effort.length;
        let of_networks = work(self.effort(Phase::Final)) / work(self.effort(Phase::Proposal));
        if self.forms.profile().has_exact_noise { 1.0 } else { of_networks }
    }

    fn options<'b>(&'b self, progress: &'b (dyn Fn(usize, usize) + Sync)) -> FlowOptions<'b> {
        let Round { number, phase, .. } = *self.round;
        FlowOptions {
            architecture: self.forms.architecture(),
            effort: self.effort(phase),
            parents: if phase == Phase::Final { Parents::Tested } else { Parents::Neighbours },
            seed: self.context.seed.child("flow", number),
            stop: self.context.stop,
            progress,
        }
    }
}
