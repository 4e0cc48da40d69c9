//! The end of a run: the answer, and the checks that look at the simulations.

use super::answer::{Conclusion, Question};
use super::dataset::Dataset;
use super::learner::Learner;
use super::opening::Opening;
use super::{Campaign, Study};
use crate::diagnostics::{Failures, warnings};
use crate::error::Result;

pub fn conclude(
    study: Study,
    campaign: &Campaign,
    mut learner: Learner,
    opening: &Opening,
) -> Result<Conclusion> {
    let (Study { plan, seed, stop, report, .. }, observation) = (study, &opening.observation);
    let (model, mut population) = learner.finish()?;
    let posterior = learner.posterior(&model.likelihood, observation)?;
    let mut conclusion =
        Question { plan, posterior: &posterior, observation, seed, stop, report }.answer(&mut population)?;

    let data = Dataset::new(campaign, campaign.budget(), plan, observation.trials.width());
    let scores =
        learner.posterior(&model.likelihood, &learner.guide)?.log_likelihood_in_parallel(&data.contexts);
    let nearby: Vec<bool> = scores.iter().map(|score| *score >= model.floor).collect();
    let summary = &mut conclusion.summary;
    summary.simulations = data.simulations.len();
    summary.reused = campaign.reused.min(data.simulations.len());
    summary.rounds = learner.round;
    summary.failures = Failures::of(&data.simulations, &data.causes, &nearby, &plan.parameters);
    let flows = [&model.likelihood.flow]
        .into_iter()
        .chain(&model.likelihood.partial)
        .chain(&model.likelihood.success);
    let found = [
        warnings::few_simulations(
            nearby.iter().filter(|near| **near).count(),
            plan.parameters.len(),
            data.simulations.len(),
        ),
        summary.failures.warning(plan.settings.failures_inform),
        warnings::diverged(flows.map(|flow| flow.divergences()).sum()),
        warnings::unused(&plan.unused_parameters()),
        warnings::unseeded(
            plan.program.as_ref().is_some_and(|program| !program.receives_seed())
                && !campaign.measurement.adds_noise(),
        ),
        warnings::damaged(campaign.damaged_records()),
    ];
    summary.warnings.extend(found.into_iter().flatten().chain(opening.warnings.iter().cloned()));
    Ok(conclusion)
}
