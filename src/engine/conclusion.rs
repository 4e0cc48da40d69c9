//! The end of a run: the answer, and the checks that look at the simulations.

use super::answer::{Conclusion, Question};
use super::dataset::Dataset;
use super::learner::Learner;
use super::opening::Opening;
use super::{Campaign, Study};
use crate::diagnostics::{Details, Failures, calibration, convergence, failure_rates, held_out, warnings};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::stats;
use crate::workflow::Plan;

/// No more than a focused flow is trained on.
const FEWEST_NEAREST: usize = 200;

pub fn conclude(
    study: Study,
    campaign: &Campaign,
    mut learner: Learner,
    opening: &Opening,
) -> Result<Conclusion> {
    let (Study { plan, seed, stop, notify, .. }, observation) = (study, &opening.observation);
    let (model, mut population) = learner.finish()?;
    let posterior = learner.posterior(&model.likelihood, observation)?;
    let data = Dataset::new(campaign, campaign.budget(), plan, observation.trials.width());
    let simulations = data.simulations.len();
    let question = Question { plan, posterior: &posterior, observation, simulations, seed, stop, notify };
    let mut conclusion = question.answer(&mut population)?;
    let guided = if learner.is_amortized() { campaign.guided() } else { 0 };

    let scores =
        learner.posterior(&model.likelihood, &learner.guide)?.log_likelihood_in_parallel(&data.contexts);
    let nearby: Vec<bool> = scores.iter().map(|score| *score >= model.floor).collect();
    let pool = nearest(&data, &scores, model.floor);
    let near = data.successes.x.select(pool.iter().copied().step_by(pool.len().div_ceil(1000)));
    conclusion.details = Details {
        stages: learner.stages.clone(),
        ranks: held_out::ranks(
            &model.likelihood.flow,
            &data.successes,
            &pool,
            plan.parameters.len(),
            seed.child("held out", 0),
        ),
        failure_rates: failure_rates(&data.simulations, &data.causes, plan.parameters.len()),
        nearby: (0..near.width()).map(|column| stats::band(near.column(column))).collect(),
    };

    let Conclusion { summary, details, draws } = &mut conclusion;
    summary.record(convergence::rounds(&details.stages, &plan.parameters));
    summary.record(calibration::judge(&details.ranks, &plan.parameters, "held-out simulations", simulations));
    summary.reused = campaign.reused.min(data.simulations.len());
    summary.rounds = learner.round;
    summary.failures = Failures::of(&data.simulations, &data.causes, &nearby, &plan.parameters);
    let flows = [&model.likelihood.flow]
        .into_iter()
        .chain(&model.likelihood.partial)
        .chain(&model.likelihood.success);
    let found = [
        // Rounds follow the posterior, and a table cannot.
        question.outside_training(&population).filter(|_| !plan.imported.is_empty()),
        warnings::not_amortized(guided, simulations),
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
    // These come first, since the others may follow from them.
    let causes =
        opening.warnings.iter().cloned().chain(warnings::coarse_format(&coarsely_written(plan, draws)));
    summary.warnings.splice(..0, causes);
    summary.warnings.extend(found.into_iter().flatten());
    Ok(conclusion)
}

/// The parameters whose format rounds them in steps wider than their posterior sd.
fn coarsely_written<'a>(plan: &'a Plan, draws: &Matrix) -> Vec<&'a str> {
    let Some(program) = &plan.program else { return Vec::new() };
    let is_coarse = |column: usize| {
        let values = &draws.column(column)[..draws.height().min(500)];
        let errors: Vec<f64> =
            values.iter().map(|value| (program.as_written(column, *value) - value).abs()).collect();
        // Rounding moves a value by a quarter of a step, on average.
        4.0 * stats::mean(&errors) > stats::sd(values)
    };
    (0..plan.parameters.len())
        .filter(|column| is_coarse(*column))
        .map(|column| &*plan.parameters[column])
        .collect()
}

/// The successes that lie within the posterior, or the nearest if those are too few. `scores` are of all simulations.
fn nearest(data: &Dataset, scores: &[f64], floor: f64) -> Vec<usize> {
    let scores: Vec<f64> = data.successes.groups.iter().map(|group| scores[*group].max(f64::MIN)).collect();
    let threshold = floor.min(stats::sorted(&scores)[scores.len().saturating_sub(FEWEST_NEAREST)]);
    (0..scores.len()).filter(|row| scores[*row] >= threshold).collect()
}
