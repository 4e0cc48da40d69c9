//! A run's posterior draws as the parameters of a scenario.

use super::table::DrawSelection;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::problem::{Groups, Joint, Observation, Problem};

/// The trials whose conditions and groups a scenario's runs have. `own` are the conditions in its table, if it has one.
pub fn scenario_trials(run: &Joint, problem: &Problem, own: &[Vec<f64>]) -> Result<Observation, String> {
    let mut observation = run.observation.clone();
    if problem.prior.factors.iter().all(|factor| factor.per.is_none()) {
        observation.groups = Groups::default();
    }
    let domains = |problem: &Problem| problem.domains[problem.parameters.len()..].to_vec();
    if problem.conditions.is_empty() {
        observation.conditions.iter_mut().for_each(Vec::clear);
    } else if observation.groups.is_empty() {
        observation.conditions = own.to_vec();
    } else if own != observation.conditions || domains(problem) != domains(run.problem) {
        return Err(
            "a hierarchy is predicted at the run's own trials; to set a condition, make it a constant"
                .to_owned(),
        );
    }
    Ok(observation)
}

/// A joint θ of the scenario for each selected draw of the run. A parameter that the scenario fixes has that value, and
/// one that the run did not learn is drawn from its prior. `is_unchanged` says whether a prior is as it was typed then.
pub fn scenario_draws(
    run: &Joint,
    draws: &Matrix,
    selection: &DrawSelection,
    scenario: &Joint,
    is_unchanged: impl Fn(&str) -> bool,
    seed: Seed,
) -> Result<Matrix, String> {
    let mut thetas = Matrix::filled(selection.rows.len(), scenario.width(), 0.0);
    for (variable, factor) in scenario.parameters().iter().zip(&scenario.prior().factors) {
        let name = &variable.name;
        let mut earlier = run.parameters().iter().zip(&run.prior().factors);
        let learnt =
            earlier.find(|(old, law)| old.name == *name && law.dimension() > 0 && factor.dimension() > 0);
        if let Some((old, _)) = learnt {
            if !is_unchanged(name) || old.columns.len() != variable.columns.len() {
                return Err(format!(
                    "`{name}` has another prior than in the run, and its draws are the posterior's; leave it as it was, or make it `fixed`"
                ));
            }
            for (theta, row) in thetas.rows_mut().zip(&selection.rows) {
                theta[variable.columns.clone()].copy_from_slice(&draws.row(row.draw)[old.columns.clone()]);
            }
        } else if factor.per.is_some() {
            return Err(format!("`{name}` has `per`, and the run did not learn it"));
        } else {
            for (row, theta) in thetas.rows_mut().enumerate() {
                let conditional = factor
                    .given(&scenario.in_cell(theta, 0))
                    .map_err(|cause| format!("`{name}`: {cause}"))?;
                theta[variable.columns.clone()]
                    .copy_from_slice(&conditional.draw(&mut seed.child(name, row).rng()));
            }
        }
    }
    match thetas
        .rows()
        .all(|theta| scenario.meets_constraints(theta) && scenario.log_density(theta).is_finite())
    {
        true => Ok(thetas),
        false => {
            Err("its constraints, or the bounds of its priors, rule out some of the posterior's draws"
                .to_owned())
        }
    }
}
