//! The part of a new prior that the earlier studies did not simulate, and the runs that go there first.

use super::Earlier;
use crate::base::seed::{Seed, stratified};
use crate::rounds::design::proposal;
use crate::rounds::planning;
use crate::workflow::{Plan, Translation};

/// A prior's runs do not reach past these quantiles of it.
const TAIL: f64 = 0.002;
/// A smaller share of the prior is left to the rounds.
const NEGLIGIBLE: f64 = 0.05;
/// The draws that measure a share.
const PROBES: usize = 1000;
/// The part counts as explored with this share of the runs that a fresh start would put there.
const ENOUGH: f64 = 1.0 / 3.0;

/// Enough for a first model of a new output.
const RUNS_FOR_A_PARAMETER: usize = 4;

#[derive(Default)]
pub struct Gap {
    pub thetas: Vec<Vec<f64>>,
    /// The part's share of the prior, if those are too few for it.
    pub unexplored: f64,
}

/// The part gets the runs that the first round of a fresh start would give it, up to half of the `room` in the budget.
pub fn gap(plan: &Plan, studies: &[Earlier], room: usize, seed: Seed) -> Gap {
    let (prior, seed) = (&plan.problem.prior, seed.child("gap", 0));
    let explored = studies.iter().filter(|earlier| earlier.archive.manifest.lineage.unexplored == 0.0);
    let back: Vec<(&Plan, Translation)> =
        explored.map(|earlier| (&earlier.plan, Translation::new(plan, &earlier.plan, plan))).collect();
    let is_uncovered = |theta: &Vec<f64>| {
        let inputs = plan.with_conditions(theta.clone(), 0, seed);
        !back.iter().any(|(earlier, translation)| {
            translation.apply(&inputs, seed).is_ok_and(|old| reaches(earlier, &old))
        })
    };
    let share = proposal::from_prior(prior, 0..PROBES, seed).into_iter().filter(is_uncovered).count() as f64
        / PROBES as f64;
    if share < NEGLIGIBLE {
        return Gap::default();
    }
    let schedule = planning::schedule(plan, &planning::presumed_forms(plan), plan.settings.simulations);
    let wanted = share * schedule.cuts().first().map_or(schedule.budget(), |first| *first) as f64;
    let count = (wanted.ceil() as usize).min(room / 2);
    let mut thetas = proposal::spread_over_prior(prior, (count as f64 / share) as usize, seed);
    thetas.retain(is_uncovered);
    thetas.truncate(count);
    Gap { unexplored: if (thetas.len() as f64) < ENOUGH * wanted { share } else { 0.0 }, thetas }
}

/// θ for the first runs of an output that no old run has. Until there are some no model can propose any, and the last
/// study's posterior is the best guess at the new one.
pub fn near_last_posterior(plan: &Plan, last: &Earlier, room: usize, seed: Seed) -> Vec<Vec<f64>> {
    let (prior, old) = (&plan.problem.prior, &last.plan.problem);
    let is_served = plan.settings.rounds != Some(1) && old.prior.factors.iter().all(|one| one.per.is_none());
    let Some(draws) = last.archive.draws(&old.domains[..old.prior.width()]).ok().filter(|_| is_served) else {
        return Vec::new();
    };
    let translation = Translation::new(&last.plan, plan, plan);
    let translated = |row: usize| {
        let mut inputs = draws.row(row)[..old.prior.width()].to_vec();
        inputs.resize(old.domains.len(), 1.0);
        let mut theta = translation.apply(&inputs, seed.child("near", row)).ok()?;
        theta.truncate(prior.width());
        prior.admits(&theta).then_some(theta)
    };
    let count = room.min(RUNS_FOR_A_PARAMETER * (prior.dimension() + 1));
    stratified(draws.height(), count).filter_map(translated).collect()
}

/// Whether a study's prior has runs around these inputs.
fn reaches(plan: &Plan, inputs: &[f64]) -> bool {
    let prior = &plan.problem.prior;
    let is_central = |column: usize| {
        let marginal = prior.marginal(column);
        let is_bounded = prior.supports[column].ends.iter().all(Option::is_some);
        is_bounded || (marginal.quantile(TAIL)..=marginal.quantile(1.0 - TAIL)).contains(&inputs[column])
    };
    prior.admits(&inputs[..prior.width()])
        && (0..prior.width()).filter(|column| !prior.is_population[*column]).all(is_central)
}
