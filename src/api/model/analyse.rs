//! One observation's posterior from a finished run's model, with what that run says of it.

use std::collections::BTreeSet;

use super::Model;
use crate::base::error::{Error, Result};
use crate::base::event::{CONCLUDING_STEPS, Event};
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::base::warning::{Code, Note, Reach, Warning};
use crate::likelihood::Dataset;
use crate::posterior::{Drawn, LearntProposal, Posterior, Sample};
use crate::problem::{Observation, name_ranges};
use crate::results::analysis::{Analyser, Analysis};
use crate::results::checks::support::SimulatedLevels;
use crate::results::checks::warnings::{self, Remedy};

/// Codes for a few outcomes lie this near each other.
const WIDEST_CODES: f64 = 20.0;
const FEWEST_PARTICLES: usize = 512;
const MOST_PARTICLES: usize = 2048;

impl Model {
    /// A flow knows only the limits of censoring that it was trained with.
    pub(super) fn check_limits(&self, observation: &Observation) -> Result<()> {
        if self.surrogate.likelihood.profile().has_exact_noise {
            return Ok(());
        }
        let limits = observation.check_limits(&self.observation, &self.plan.problem.measurement);
        limits.map_err(|cause| Error::input("the observation", cause))
    }

    /// What the model's own run, and any diagnosis of it, say about its answer for this observation.
    fn inherited(&self, observation: &Observation) -> Result<Vec<Warning>> {
        let is_same =
            stats::bits(observation.trials.values()) == stats::bits(self.observation.trials.values());
        let needed =
            if is_same || self.surrogate.region.is_truncated { Reach::SameRegion } else { Reach::EveryUse };
        let mut inherited = warnings::inherited(self.archive.warnings()?, needed);
        let [then, now] =
            [&self.observation, observation].map(|one| one.unobserved(&self.plan.problem.measurement));
        let mut unused: BTreeSet<usize> = (0..now.len())
            .filter(|column| {
                then[*column] && !now[*column] && !self.surrogate.likelihood.profile().has_exact_noise
            })
            .collect();
        for x in observation.trials.rows().filter(|x| x.iter().any(|value| value.is_nan())) {
            let marginal = self.surrogate.likelihood.marginal(x);
            unused.extend(marginal.into_iter().flat_map(|marginal| marginal.layout().needed_copies(x)));
        }
        let unused = Vec::from_iter(unused);
        inherited.extend(warnings::not_modelled(
            (!unused.is_empty()).then(|| name_ranges(&self.value_names(), &unused)),
        ));
        Ok(inherited)
    }

    /// The values that the simulations take. The journal is read for them only if these data could lie between two.
    fn levels(&self, observation: &Observation) -> Result<Option<&SimulatedLevels>> {
        let is_whole = |column: usize| {
            let is_inside = |value: f64| {
                self.surrogate.region.outputs.get(column).is_some_and(|range| {
                    range.low < value && value < range.high && range.width() <= WIDEST_CODES
                })
            };
            observation.trials.rows().any(|x| x[column].fract() == 0.0 && is_inside(x[column]))
        };
        if self.surrogate.likelihood.profile().has_exact_noise
            || !(0..observation.trials.width()).any(is_whole)
        {
            return Ok(None);
        } else if self.levels.get().is_none() {
            let measurement = self.trained_measurement();
            let data = Dataset::new(
                self.simulations(&measurement)?.iter().collect(),
                &self.trained_for,
                &measurement,
            );
            self.levels.get_or_init(|| SimulatedLevels::of(&data.successes.x));
        }
        Ok(self.levels.get())
    }

    /// By importance sampling if there is a `proposal` and it is good enough, and otherwise by tempering and chains.
    pub(super) fn analyse(
        &self,
        observation: &Observation,
        proposal: Option<&LearntProposal>,
        seed: Seed,
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<Analysis> {
        let (plan, region) = (&self.plan, &self.surrogate.region);
        let prior = &plan.problem.prior;
        self.check_limits(observation)?;
        let mut posterior = Posterior::new(&plan.problem, &self.surrogate, observation)?.reporting_to(notify);
        let drawn = self.draw(&mut posterior, proposal, seed)?;
        notify(Event::Concluded { done: 0, total: CONCLUDING_STEPS });
        let totals = self.archive.totals()?;
        let sampler = Analyser {
            plan,
            posterior: &posterior,
            simulations: totals.simulations,
            runs: None,
            seed,
            stop: &self.stop,
        };
        let mut analysis = sampler.analyse(&drawn)?;

        let (inliers, summary) = (analysis.inliers(), &mut analysis.summary);
        summary.rounds = totals.rounds;
        summary.notes.extend(self.notes.clone());
        summary
            .record(self.levels(observation)?.and_then(|levels| levels.check(&inliers, &self.value_names())));
        summary.warnings.extend(self.inherited(observation)?);
        let remedy = Remedy::for_reuse(region);
        summary.warnings.extend(sampler.outside_training(&drawn, remedy));
        if region.is_truncated {
            if summary.warns_of(Code::Misspecified) {
                summary.warnings.extend(warnings::misfit_by_extrapolation(&summary.checks));
            }
            // It never covers the prior, so the posterior alone is judged.
            summary.notes.push(Warning::note(
                Note::Focused,
                "The model was focused on the run's own posterior, and cannot see modes far from that.",
            ));
        } else if self.has_new_prior {
            let from_prior =
                Sample::from_prior(&posterior, FEWEST_PARTICLES, seed.child("population", 0)).thetas(prior);
            let from_prior = posterior.joint.some_inputs(&from_prior).split(prior.width()).0;
            let beyond = from_prior.rows().filter(|theta| !region.spans(theta)).count();
            summary.warnings.extend(warnings::outside_training(
                "new prior",
                beyond as f64 / from_prior.height() as f64,
                remedy,
            ));
        }
        // Far from where it was trained, a focused model misfits data that the simulator could well give.
        if !(region.is_truncated && summary.warns_of(Code::OutsideTraining)) {
            summary.blame_model_first();
        }
        Ok(analysis)
    }

    pub(super) fn draw(
        &self,
        posterior: &mut Posterior,
        proposal: Option<&LearntProposal>,
        seed: Seed,
    ) -> Result<Drawn> {
        let (draws, stop, observation) = (self.plan.settings.draws, &self.stop, posterior.observation);
        if let Some(given) = proposal.and_then(|proposal| proposal.given(observation))
            && let Some(drawn) = Drawn::by_importance(posterior, &given, draws, seed, stop)?
        {
            return Ok(drawn);
        }
        posterior.is_one_of_many = proposal.is_some();
        let sample = if posterior.has_very_many_trials() {
            posterior.weigh_trials(seed.child("weighted trials", 0), stop)?
        } else {
            let usual = (draws / 2).clamp(FEWEST_PARTICLES, MOST_PARTICLES);
            let mut sample = Sample::from_prior(posterior, usual, seed.child("population", 0));
            sample.temper(posterior, 1.0, stop)?;
            sample
        };
        Drawn::by_chains(posterior, sample, draws, seed, stop)
    }
}
