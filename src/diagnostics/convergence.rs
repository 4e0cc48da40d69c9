//! Whether the chains, the rounds and the members of the ensemble have each come to agree.

use rayon::prelude::*;

use super::finding::more_simulations;
use super::{CheckResult, Estimate, RoundPosterior};
use crate::likelihood::Likelihood;
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::stats;
use crate::warning::Code;

/// Two normal distributions that lie 1 sd apart differ by this much.
const MOST_CHANGE: f64 = 0.38;
const MOST_DISAGREEMENT: f64 = 0.3;

pub fn chains(parameters: &[Estimate], draws: usize, chains: usize) -> CheckResult {
    // R-hat is above 1 by about this much even for independent draws, in chains this short.
    let limit = 1.01 + 3.0 * (chains as f64).sqrt() / draws as f64 + if draws < 1000 { 0.03 } else { 0.0 };
    let ess = |estimate: &Estimate| estimate.ess_bulk.min(estimate.ess_tail);
    let poor = parameters
        .iter()
        .filter(|estimate| estimate.r_hat > limit || ess(estimate) < (0.1 * draws as f64).min(400.0));
    let worst = poor.clone().max_by(|a, b| a.r_hat.total_cmp(&b.r_hat)).unwrap_or(&parameters[0]);
    let message = format!(
        "The Markov chains did not mix, even when run much longer: `{}` has R-hat {:.3} and ESS {:.0}. The weights of \
         separate modes may be wrong. More simulations give a smoother likelihood; parameters that are less correlated help too.",
        worst.name,
        worst.r_hat,
        ess(worst)
    );
    CheckResult::count(
        Code::NotConverged,
        "parameters whose Markov chains did not mix",
        poor.count(),
        message,
    )
}

/// Nothing if only one round was trained.
pub fn rounds(stages: &[RoundPosterior], names: &[String]) -> Option<CheckResult> {
    let [before, last] = stages.last_chunk()?;
    let change = |(before, last): (&Vec<f64>, &Vec<f64>)| {
        let below = |quantiles: &[f64], value: f64| quantiles.partition_point(|own| *own <= value);
        let gaps = before.iter().chain(last).map(|value| below(before, *value).abs_diff(below(last, *value)));
        gaps.max().unwrap_or(0) as f64 / (last.len() + 1) as f64
    };
    let (change, name) = before
        .quantiles
        .iter()
        .zip(&last.quantiles)
        .map(change)
        .zip(names)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    let message = format!(
        "The posterior is still changing: {:.0}% of that of `{name}` moved in the last round. {}",
        100.0 * change,
        more_simulations(last.simulations)
    );
    Some(CheckResult::new(
        Code::Unsettled,
        "share of a parameter's posterior that moved in the last round",
        change,
        MOST_CHANGE,
        message,
    ))
}

/// The standard error of the ensemble's log likelihood across `thetas` from the posterior. Nothing without an ensemble.
pub fn members(posterior: &Posterior, thetas: &Matrix, simulations: usize) -> Option<CheckResult> {
    let members = posterior.surrogate.likelihood.members();
    if members.len() < 2 || posterior.observation.is_absent() {
        return None;
    }
    let together = posterior.likelihood.log_likelihood(thetas);
    let variance = |member: &dyn Likelihood| {
        let alone = member.bind(&posterior.trials)?.log_likelihood(thetas);
        let gaps = alone.iter().zip(&together).map(|(own, all)| own - all);
        // One member's thin tail hardly moves a mean of densities, so the far gaps are left out.
        Some(stats::band(gaps).map_or(0.0, |band| ((band[4] - band[0]) / 3.29).powi(2)))
    };
    let variances: Vec<f64> = members.par_iter().map(|member| variance(&**member)).collect::<Option<_>>()?;
    let error = (stats::mean(&variances) / (members.len() - 1) as f64).sqrt();
    let message = format!(
        "The members of the ensemble disagree, so the flow has not yet learnt the likelihood: across the posterior it is \
         uncertain by a factor of {}. {}",
        stats::rounded(error.exp(), 2),
        more_simulations(simulations)
    );
    Some(CheckResult::new(
        Code::Undertrained,
        "error of the log likelihood, from the ensemble's spread",
        error,
        MOST_DISAGREEMENT,
        message,
    ))
}
