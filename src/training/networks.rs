//! One round's networks, focused as tightly as they can be without their posterior leaving what they were trained on.

use super::candidates::Candidates;
use super::fit::Fit;
use super::task::{Task, Trained};
use crate::design::Phase;
use crate::design::focus::{self, Attempt, Focus};
use crate::design::proposal::{Powers, guiding_trials};
use crate::error::Result;
use crate::event::Event;
use crate::likelihood::{Dataset, Form, Region, Surrogate};
use crate::posterior::Posterior;

pub fn train(task: &Task, data: &Dataset, earlier: Option<&Fit>) -> Result<Trained> {
    let prior = &task.context.plan.problem.prior;
    let (all, guide) = (Vec::from_iter(0..data.len()), guiding_trials(task.observation, Form::Flow));
    let focusing = earlier.filter(|_| focus::is_allowed(task.round));
    let last_posterior = focusing.map(|fit| Posterior::new(prior, &fit.surrogate, &guide)).transpose()?;
    let log_likelihoods =
        last_posterior.as_ref().map(|last| last.log_likelihood_at(&data.inputs)).unwrap_or_default();
    let focus = focusing.zip(last_posterior.as_ref()).map(|(fit, last)| Focus {
        log_likelihoods: &log_likelihoods,
        successes: &data.successes.groups,
        floor: fit.floor,
        near_power: Powers::of(last).near,
        parameters: prior.dimension(),
        phase: task.round.phase,
    });

    let progress =
        |done, total| (task.context.notify)(Event::Trained { round: task.round.number, done, total });
    let (candidates, options) = (Candidates::new(task, data), task.flow_options(&progress));
    let standing = earlier
        .and_then(|fit| fit.comparison.as_ref())
        .filter(|comparison| task.round.phase == Phase::Guiding && comparison.holds_for(data.len()));
    let comparison = match standing {
        Some(comparison) if candidates.can_train(comparison.winner())? => comparison.clone(),
        _ => {
            let tightest = focus.as_ref().and_then(|focus| focus.choices().into_iter().next());
            candidates.compare(tightest.as_ref().map_or(&all, |(_, positions)| positions), options)?
        }
    };

    let options = task.options_for(comparison.winner(), options);
    let success = task.success(data)?;
    let train_on = |positions: &[usize]| {
        let likelihood = candidates.fit(comparison.winner(), positions, &task.served, options)?;
        let surrogate =
            Surrogate { likelihood, success: success.clone(), region: Region::of(data, positions) };
        Ok(Trained {
            particles: task.particles(&surrogate)?,
            surrogate,
            comparison: Some(comparison.clone()),
        })
    };
    let Some((focus, last_posterior)) = focus.zip(last_posterior.as_ref()) else { return train_on(&all) };
    let focused = focus.tightest(|positions| {
        let model = train_on(positions)?;
        let thetas = prior.constrain_rows(&model.particles.posterior.points());
        Ok(Attempt { log_likelihoods: last_posterior.log_likelihood_at(&thetas), thetas, model })
    })?;
    focused.map_or_else(|| train_on(&all), Ok)
}
