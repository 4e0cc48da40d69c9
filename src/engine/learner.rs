//! Trains each round's likelihood, focused on where the last one put the posterior, and proposes from it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Study;
use super::campaign::{Campaign, draw_from_prior};
use super::dataset::Dataset;
use super::lesson::Lesson;
use crate::diagnostics::Stage;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::flow::{Effort, Flow, HasFlows};
use crate::matrix::Matrix;
use crate::mcmc::Population;
use crate::posterior::{Likelihood, Posterior};
use crate::simulator::digest;
use crate::stats;
use crate::workflow::Observation;

/// With fewer successes than this there is nothing to train on.
const FEWEST_SUCCESSES: usize = 10;
/// The population of an early round. The last has twice as many, since its modes' weights are final.
const WALKERS: usize = 1024;
/// Half of the proposals come from the prior times this power of the likelihood.
const WIDE_POWER: f64 = 0.5;
/// An early model only guides the proposals, and has this share of the full training schedule.
const EARLY_LENGTH: f64 = 0.4;
const MOST_GUIDING_TRIALS: usize = 32;
const FIRST_FOCUSED_ROUND: usize = 3;
const UNFOCUSED_ROUND: usize = 5;
/// Focusing keeps the θ whose log likelihood is within one of these of the posterior's floor.
const MARGINS: [f64; 2] = [15.0, 60.0];
const FEWEST_FOCUSED: usize = 200;
/// The share of the posterior that may lie outside the focus, in an early round and in the last.
const MOST_ESCAPED: [f64; 2] = [0.2, 0.02];

/// What a round saves.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trained {
    pub likelihood: Likelihood,
    /// The log likelihood of the guide that 99% of the posterior exceeds.
    pub floor: f64,
    /// The posterior of the guide.
    stage: Stage,
    /// A digest of all that went into it, by which a resumed run knows it.
    fingerprint: String,
}

impl HasFlows for Trained {
    fn flows(&mut self) -> Vec<&mut Flow> {
        let Likelihood { flow, partial, success, .. } = &mut self.likelihood;
        [flow].into_iter().chain(partial).chain(success).collect()
    }
}

/// A population on its way to the posterior, and the same one there.
pub struct Exploration {
    wide: Population,
    pub posterior: Population,
}

pub struct Learner<'a> {
    study: Study<'a>,
    observation: &'a Observation,
    pub guide: Observation,
    pub round: usize,
    /// The posterior after each round so far.
    pub stages: Vec<Stage>,
    model: Option<Trained>,
    /// Kept from training, since it follows from the model and would only be worked out again.
    exploration: Option<Exploration>,
    is_last: bool,
}

/// The trials that guide the rounds. More would cost time, and narrow the proposals to no purpose.
pub fn guide(observation: &Observation) -> Observation {
    let trials = observation.trials.height();
    observation.select((0..trials).step_by(trials.div_ceil(MOST_GUIDING_TRIALS)))
}

/// The power of the likelihood from which wide proposals come. A flow learns how x depends on θ only from θ far
/// enough apart to change one trial.
pub fn wide_power(observation: &Observation) -> f64 {
    WIDE_POWER / observation.trials.height() as f64
}

impl<'a> Learner<'a> {
    pub fn new(study: Study<'a>, observation: &'a Observation) -> Self {
        let guide = guide(observation);
        Self {
            study,
            observation,
            guide,
            round: 0,
            stages: Vec::new(),
            model: None,
            exploration: None,
            is_last: false,
        }
    }

    pub fn posterior<'b>(
        &'b self,
        likelihood: &'b Likelihood,
        observation: &'b Observation,
    ) -> Result<Posterior<'b>> {
        Posterior::new(&self.study.plan.prior, likelihood, &observation.trials, &observation.conditions)
    }

    /// The trials that this round's model must serve.
    fn asked(&self) -> &Observation {
        if self.is_last { self.observation } else { &self.guide }
    }

    pub fn has_model(&self) -> bool {
        self.model.is_some()
    }

    pub fn is_amortized(&self) -> bool {
        self.study.plan.settings.rounds == 1
    }

    /// θ for the next round: from the prior at first, then from the posterior and a little beyond it.
    pub fn propose(&mut self, ids: Range<usize>) -> Result<Vec<Vec<f64>>> {
        let Study { plan, seed, stop, .. } = self.study;
        let Some(model) = &self.model else { return Ok(draw_from_prior(plan, seed, ids)) };
        let mut exploration = self.exploration.take().map_or_else(|| self.explore(&model.likelihood), Ok)?;
        let target = self.posterior(&model.likelihood, &self.guide)?;
        let wide = ids.len() / 2;
        let mut points = exploration.wide.draw(&target, wide, stop)?;
        points.extend(exploration.posterior.draw(&target, ids.len() - wide, stop)?);
        Ok(points.iter().map(|free| plan.prior.to_own(free)).collect())
    }

    /// The last model, and a population at its posterior.
    pub fn finish(&mut self) -> Result<(Trained, Population)> {
        let model = self.model.take().ok_or_else(|| Error::Inference("no model was trained".to_owned()))?;
        let exploration = self.exploration.take().map_or_else(|| self.explore(&model.likelihood), Ok)?;
        Ok((model, exploration.posterior))
    }

    fn explore(&self, likelihood: &Likelihood) -> Result<Exploration> {
        let Study { plan, seed, stop, .. } = self.study;
        let target = self.posterior(likelihood, self.asked())?;
        let size = (WALKERS * (1 + usize::from(self.is_last))).max(32 * plan.parameters.len());
        let mut wide = Population::from_prior(&target, size, seed.child("population", self.round));
        wide.temper(&target, wide_power(self.asked()), stop)?;
        let mut posterior = wide.clone();
        posterior.temper(&target, 1.0, stop)?;
        Ok(Exploration { wide, posterior })
    }

    /// Trains on the first `count` simulations, unless the folder holds that model already.
    pub fn learn(&mut self, round: usize, campaign: &Campaign, count: usize, is_last: bool) -> Result<()> {
        (self.round, self.is_last, self.exploration) = (round, is_last, None);
        if self.is_amortized() && !is_last {
            return Ok(());
        }
        let data = Dataset::new(campaign, count, self.study.plan, self.observation.trials.width());
        if data.successes.groups.len() < FEWEST_SUCCESSES {
            let headline = format!(
                "only {} of {} simulations succeeded, too few to learn from",
                data.successes.groups.len(),
                data.causes.len()
            );
            let error = || {
                campaign.example_failure(count).map_or_else(
                    || Error::input("`table`", &headline),
                    |example| campaign.blame(example, &headline),
                )
            };
            return if is_last { Err(error()) } else { Ok(()) };
        }
        let fingerprint = self.fingerprint(&data);
        let saved =
            self.study.folder.load_model::<Trained>(round).filter(|saved| saved.fingerprint == fingerprint);
        if let Some(saved) = saved {
            self.stages.push(saved.stage.clone());
            self.model = Some(saved);
            return Ok(());
        }
        let (likelihood, exploration) = self.train(&data)?;
        let guide = self.posterior(&likelihood, &self.guide)?;
        // The floor is where the guide's own posterior ends, which is wider than that of all trials.
        let population = if self.asked().trials.height() == self.guide.trials.height() {
            exploration.posterior.clone()
        } else {
            let mut population =
                Population::from_prior(&guide, WALKERS, self.study.seed.child("floor", round));
            population.temper(&guide, 1.0, self.study.stop)?;
            population
        };
        let floor = stats::quantile(&stats::sorted(&population.log_likelihoods()), 0.01).max(f64::MIN);
        let (prior, points) = (&self.study.plan.prior, population.points());
        let stage = Stage::new(
            data.causes.len(),
            &Matrix::from_rows(points.width(), points.rows().map(|free| prior.to_own(free))),
        );
        self.stages.push(stage.clone());
        let model = Trained { likelihood, floor, stage, fingerprint };
        self.study.folder.save_model(round, &model)?;
        (self.model, self.exploration) = (Some(model), Some(exploration));
        Ok(())
    }

    fn fingerprint(&self, data: &Dataset) -> String {
        let settings = &self.study.plan.settings;
        let earlier = self.model.as_ref().map(|model| &model.fingerprint);
        let checksum = [&data.successes.x, &data.contexts]
            .map(|table| crc32fast::hash(bytemuck::cast_slice(table.values())));
        let inputs =
            (env!("CARGO_PKG_VERSION"), earlier, self.is_last, self.may_focus(), data.causes.len(), checksum);
        let choices = (
            self.effort().members,
            settings.failures_inform,
            &self.study.plan.measuring,
            self.observation,
            settings.architecture,
        );
        digest(format!("{inputs:?} {choices:?}").as_bytes()).unwrap_or_default()
    }

    fn effort(&self) -> Effort {
        let members = self.study.plan.settings.members;
        let (members, length) = if self.is_last {
            (members, 1.0)
        } else {
            (members.div_ceil(2).max(2).min(members), EARLY_LENGTH)
        };
        Effort { members, length, tests_dependence: self.is_last }
    }

    /// One round in the middle trains on everything again, so that a mode that was lost early can come back.
    fn may_focus(&self) -> bool {
        let looks_again = self.round == UNFOCUSED_ROUND && !self.is_last;
        self.round >= FIRST_FOCUSED_ROUND && !looks_again
    }

    /// Focuses as tightly as it can without the posterior leaving the region that it trained on.
    fn train(&self, data: &Dataset) -> Result<(Likelihood, Exploration)> {
        let Study { plan, seed, stop, notify, .. } = self.study;
        let progress = |done, total| notify(Event::Trained { round: self.round, done, total });
        let lesson = Lesson {
            plan,
            data,
            observation: self.observation,
            effort: self.effort(),
            round: self.round,
            seed,
            stop,
            progress: &progress,
        };
        let lesson = lesson.prepare()?;
        let all: Vec<usize> = (0..data.successes.groups.len()).collect();
        let attempt = |rows: &[usize]| {
            let likelihood = lesson.likelihood(rows, &self.asked().trials)?;
            self.explore(&likelihood).map(|exploration| (likelihood, exploration))
        };
        let Some(earlier) = self.model.as_ref().filter(|_| self.may_focus()) else { return attempt(&all) };
        let guide = self.posterior(&earlier.likelihood, &self.guide)?;
        let scores = guide.log_likelihood_in_parallel(&data.successes.context);
        let fewest = FEWEST_FOCUSED.max(20 * self.study.plan.parameters.len());
        let enough = stats::quantile(&stats::sorted(&scores), 1.0 - fewest as f64 / scores.len() as f64);
        for margin in MARGINS {
            let threshold = (earlier.floor - margin * self.guide.trials.height() as f64).min(enough);
            let rows: Vec<usize> = all.iter().copied().filter(|row| scores[*row] >= threshold).collect();
            if rows.len() < FEWEST_SUCCESSES {
                break;
            }
            let (likelihood, exploration) = attempt(&rows)?;
            let reached = guide.log_likelihood_in_parallel(&guide.standard(&exploration.posterior.points()));
            let escaped =
                reached.iter().filter(|score| **score < threshold).count() as f64 / reached.len() as f64;
            if rows.len() == all.len() || escaped <= MOST_ESCAPED[usize::from(self.is_last)] {
                return Ok((likelihood, exploration));
            }
        }
        attempt(&all)
    }
}
