//! One round's flow, focused as tightly as it can be without its posterior leaving what it was trained on.

use super::fit::Fit;
use super::task::{Task, Trained};
use crate::design::focus::{self, Attempt, Focus};
use crate::design::proposal::guiding_trials;
use crate::error::Result;
use crate::event::Event;
use crate::likelihood::flow::FlowTrainer;
use crate::likelihood::{Dataset, Region, Surrogate};
use crate::posterior::Posterior;

pub fn train(task: &Task, data: &Dataset, earlier: Option<&Fit>) -> Result<Trained> {
    let prior = &task.context.plan.problem.prior;
    let progress =
        |done, total| (task.context.notify)(Event::Trained { round: task.round.number, done, total });
    let trainer = FlowTrainer::new(data, task.observation, task.flow_options(&progress))?;
    let success = task.success(data)?;
    let train_on = |positions: &[usize]| {
        let likelihood = Box::new(trainer.fit(positions, &task.served.trials)?);
        let surrogate =
            Surrogate { likelihood, success: success.clone(), region: Region::of(data, positions) };
        Ok(Trained { particles: task.particles(&surrogate)?, surrogate })
    };

    let all: Vec<usize> = (0..data.len()).collect();
    let Some(earlier) = earlier.filter(|_| focus::is_allowed(task.round)) else { return train_on(&all) };
    let guide = guiding_trials(task.observation);
    let last_posterior = Posterior::new(prior, &earlier.surrogate, &guide)?;
    let focus = Focus {
        log_likelihoods: &last_posterior.log_likelihood_at(&data.inputs),
        successes: &data.successes.groups,
        floor: earlier.floor,
        guiding_trials: guide.trials.height(),
        parameters: prior.dimension(),
        phase: task.round.phase,
    };
    let focused = focus.tightest(|positions| {
        let model = train_on(positions)?;
        let thetas = prior.constrain_rows(&model.particles.posterior.points());
        Ok(Attempt { log_likelihoods: last_posterior.log_likelihood_at(&thetas), thetas, model })
    })?;
    focused.map_or_else(|| train_on(&all), Ok)
}
