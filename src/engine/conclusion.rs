//! The end of a run: the final chains, and the checks on them.

use super::dataset::Dataset;
use super::learner::Learner;
use super::opening::Opening;
use super::{Campaign, Study};
use crate::diagnostics::{self, Estimate, Failures, Summary, warnings};
use crate::error::Result;
use crate::event::Event;
use crate::expression::Inputs;
use crate::matrix::Matrix;
use crate::mcmc;
use crate::workflow::Plan;

pub struct Conclusion {
    /// Chain after chain: the parameters in their own units, then the derived values.
    pub draws: Matrix,
    pub summary: Summary,
}

pub fn conclude(
    study: Study,
    campaign: &Campaign,
    mut learner: Learner,
    opening: &Opening,
) -> Result<Conclusion> {
    let Study { plan, seed, stop, report, .. } = study;
    let (model, mut population) = learner.finish()?;
    let (posterior, flow, observed) =
        (learner.posterior(&model.likelihood), &model.likelihood.flow, &opening.observation.trials);
    let progress = |done, total| report(Event::Sampled { done, total });
    let chains = mcmc::sample(
        &posterior,
        &mut population,
        plan.settings.draws,
        seed.child("chains", 0),
        stop,
        &progress,
    )?;

    let names: Vec<&String> =
        plan.parameters.iter().chain(plan.derived.iter().flat_map(|(_, columns)| columns)).collect();
    let draws = Matrix::from_rows(
        names.len(),
        chains.points.rows().map(|free| with_derived(plan, plan.prior.to_own(free))),
    );
    let mut parameters = Estimate::of_columns(&names, &draws, chains.count);
    let derived = parameters.split_off(plan.parameters.len());

    let data = Dataset::new(campaign, campaign.budget(), &plan.prior, observed.width());
    let nearby: Vec<bool> = posterior
        .log_likelihood_in_parallel(&data.contexts)
        .iter()
        .map(|score| *score >= model.floor)
        .collect();
    let failures = Failures::of(&data.simulations, &data.causes, &nearby, &plan.parameters);
    let outputs = campaign.measurement.column_names();
    let typical = posterior.contexts(&population.points().select(0..32));
    let found = [
        warnings::misspecified(flow, &typical, observed, &data.successes.x, &outputs)?,
        warnings::uninformative(flow),
        warnings::unconverged(&parameters, draws.height(), chains.count),
        warnings::few_simulations(
            nearby.iter().filter(|near| **near).count(),
            plan.parameters.len(),
            campaign.budget(),
        ),
        failures.warning(plan.settings.failures_inform),
        warnings::many_trials(observed.height()),
        warnings::diverged(
            flow.divergences() + model.likelihood.success.as_ref().map_or(0, |success| success.divergences()),
        ),
        warnings::unused(&plan.unused_parameters()),
        warnings::unseeded(
            plan.program.as_ref().is_some_and(|program| !program.receives_seed())
                && !campaign.measurement.adds_noise(),
        ),
        warnings::damaged(campaign.damaged_records()),
    ];
    let summary = Summary {
        simulations: data.simulations.len(),
        reused: campaign.reused.min(data.simulations.len()),
        rounds: learner.round,
        trials: observed.height(),
        draws: draws.height(),
        chains: chains.count,
        thinning: chains.thinning,
        parameters,
        derived,
        failures,
        notes: diagnostics::notes(flow, &outputs, observed.row(0), model.likelihood.region.focused),
        warnings: found.into_iter().flatten().chain(opening.warnings.iter().cloned()).collect(),
    };
    Ok(Conclusion { draws, summary })
}

fn with_derived(plan: &Plan, mut row: Vec<f64>) -> Vec<f64> {
    for (expression, columns) in &plan.derived {
        let values = expression.evaluate(Inputs { theta: &row, ..Inputs::default() });
        row.extend(
            values
                .ok()
                .filter(|values| values.len() == columns.len())
                .unwrap_or_else(|| vec![f64::NAN; columns.len()]),
        );
    }
    row
}
