//! One round's networks, focused as tightly as they can be without their posterior leaving what they were trained on.

use super::candidates::Candidates;
use super::fit::Fit;
use super::task::{Task, Trained};
use super::time_left::Work;
use crate::base::error::Result;
use crate::base::event::Event;
use crate::likelihood::{Dataset, Form, Region, Surrogate};
use crate::problem::Joint;
use crate::rounds::design::focus::{Attempt, Focus};
use crate::rounds::design::nearness::Nearness;
use crate::rounds::design::proposal::guiding_trials;

pub fn train(task: &Task, data: &Dataset, earlier: Option<&Fit>) -> Result<Trained> {
    let problem = &task.context.plan.problem;
    let (all, guide) = (Vec::from_iter(0..data.len()), guiding_trials(task.observation, Form::Flow));
    let focusing = earlier.filter(|_| task.round.may_focus());
    let nearness =
        focusing.map(|fit| Nearness::new(problem, &fit.surrogate, &guide, fit.floor, data)).transpose()?;
    let log_likelihoods = nearness.as_ref().map(|nearness| nearness.at(&data.inputs)).unwrap_or_default();
    let focus = nearness.as_ref().map(|nearness| Focus {
        log_likelihoods: &log_likelihoods,
        successes: &data.successes.groups,
        floor: nearness.floor,
        near_power: nearness.power,
        parameters: data.standardiser.width_of(problem.prior.width()),
        phase: task.round.phase,
    });

    let progress =
        |done, total| (task.context.notify)(Event::Trained { round: task.round.number.max(1), done, total });
    let (candidates, options) = (Candidates::new(task, data), task.flow_options(&progress));
    let standing =
        earlier.and_then(|fit| fit.comparison.as_ref()).filter(|comparison| comparison.holds_for(data.len()));
    let comparison = match standing {
        Some(comparison) if candidates.may_keep(comparison)? => comparison.clone(),
        _ => {
            let tightest = focus.as_ref().and_then(|focus| focus.choices().into_iter().next());
            let positions = tightest.as_ref().map_or(&all, |(_, positions)| positions);
            task.times.measure(Work::Comparing, || candidates.compare(positions, options))?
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
    let Some((focus, nearness)) = focus.zip(nearness.as_ref()) else { return train_on(&all) };
    let focused = focus.tightest(|positions| {
        let model = train_on(positions)?;
        let joint = Joint::new(problem, &task.served);
        let inputs = joint.some_inputs(&model.particles.posterior.thetas(&problem.prior));
        Ok(Attempt {
            log_likelihoods: nearness.at(&inputs),
            thetas: inputs.split(problem.prior.width()).0,
            model,
        })
    })?;
    focused.map_or_else(|| train_on(&all), Ok)
}
