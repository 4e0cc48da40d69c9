//! Whether the chains, the rounds and the likelihood have each converged.

use super::finding::more_simulations;
use super::{CheckResult, Estimate};
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::likelihood::{ErrorBasis, ErrorEstimate};
use crate::posterior::RoundPosterior;
use crate::problem::Domain;

/// Two normal distributions that lie 1.35 sd apart differ by this much. The round before the last is only a rough guide.
const MOST_CHANGE: f64 = 0.5;
const MOST_DISAGREEMENT: f64 = 0.4;
/// The largest error of an emulator's log likelihood, in nats. Runs are picked where the emulator knows least, so its error
/// on them is about twice that across the posterior.
const MOST_EMULATOR_ERROR: f64 = 0.8;
/// The limit on the error that it expects, where too few runs lie in the posterior to measure it.
const MOST_EXPECTED_ERROR: f64 = 0.5;

pub fn chains(parameters: &[Estimate], draws: usize, chains: usize) -> CheckResult {
    // R-hat is above 1 by about this much even for independent draws, in chains this short.
    let limit = 1.01 + 3.0 * (chains as f64).sqrt() / draws as f64 + if draws < 1000 { 0.03 } else { 0.0 };
    let ess = |estimate: &Estimate| estimate.ess_bulk.min(estimate.ess_tail);
    let poor = parameters.iter().filter(|estimate| {
        let is_stuck = estimate.kind == Domain::Real.name() && estimate.q05 == estimate.q95;
        is_stuck
            || estimate.r_hat > limit
            || estimate.r_hat.is_nan()
            || ess(estimate) < (0.1 * draws as f64).min(400.0)
    });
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

/// `None` if only one round was trained.
pub fn rounds(stages: &[RoundPosterior], names: &[String]) -> Option<CheckResult> {
    let [before, last] = stages.last_chunk()?;
    let (change, name) =
        last.changes_from(before).into_iter().zip(names).max_by(|a, b| a.0.total_cmp(&b.0))?;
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

/// Judges a likelihood's estimates of its own error. It was learnt from `simulations`, and `allowance` is a factor on the limits.
pub fn own_errors(errors: &[ErrorEstimate], allowance: f64, simulations: usize) -> Vec<CheckResult> {
    let is_measured = errors.iter().any(|error| matches!(error.basis, ErrorBasis::UnseenRuns(_)));
    let most_expected = if is_measured { MOST_EMULATOR_ERROR } else { MOST_EXPECTED_ERROR };
    errors.iter().map(|error| own_error(*error, most_expected, allowance, simulations)).collect()
}

fn own_error(
    ErrorEstimate { sd, basis }: ErrorEstimate,
    most_expected: f64,
    allowance: f64,
    simulations: usize,
) -> CheckResult {
    let (factor, advice) = (stats::rounded(sd.exp(), 2), more_simulations(simulations));
    match basis {
        ErrorBasis::Ensemble { .. } => CheckResult::new(
            Code::Undertrained,
            "error of the log likelihood, from the ensemble's spread",
            sd,
            MOST_DISAGREEMENT * allowance,
            format!(
                "The members of the ensemble disagree, so the flow has not yet learnt the likelihood: across the posterior it is \
                 uncertain by a factor of {factor}. {advice}"
            ),
        ),
        ErrorBasis::UnseenRuns(count) => CheckResult::new(
            Code::Undertrained,
            &format!(
                "error of the emulator's log likelihood on {count} runs within the posterior that it had not seen"
            ),
            sd,
            MOST_EMULATOR_ERROR * allowance,
            format!(
                "The emulator does not yet match the program: on {count} runs that it had not seen, its log likelihood is off by {}. {advice}",
                stats::rounded(sd, 2)
            ),
        ),
        ErrorBasis::Variance => CheckResult::new(
            Code::OutsideTraining,
            "error of the log likelihood that the emulator expects across the posterior",
            sd,
            most_expected * allowance,
            format!(
                "The posterior lies too far from the runs that the emulator was fitted to: it expects its log likelihood to be off by {} there. {advice}",
                stats::rounded(sd, 2)
            ),
        ),
    }
}
