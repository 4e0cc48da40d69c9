//! The log evidence, and what it is the evidence of.

use indexmap::IndexSet;
use serde::Serialize;

use super::NormalScores;
use crate::base::digest;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::{ErrorEstimate, Likelihood, Surrogate};
use crate::posterior::sampler::LogEvidence;
use crate::posterior::{Cell, Posterior};

/// Below this, failures move the log evidence by more than its usual error.
const LEAST_SUCCESS: f64 = 0.95;
/// Importance sampling with a larger error rests on ten draws or fewer.
const FEW_WEIGHTS: f64 = 0.3;
/// Networks have about this many times the free weights of a regression.
const NETWORK_WEIGHTS: f64 = 4.0;
/// The normal score at which a tail begins, and the greatest error that is counted for one value there.
const TAIL: f64 = 3.0;
const MOST_IN_TAIL: f64 = 3.0;
const DRAWS: usize = 8;
const MOST_VALUES: usize = 20_000;

/// The probability, or density, of the observed values that were modelled, with θ integrated out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The natural logarithm of the evidence.
    pub log_evidence: f64,
    /// The Monte Carlo error, with that of the learnt likelihood.
    pub error: f64,
    /// A digest of the values that it is of. Two evidences are comparable only if their bases are equal.
    pub basis: String,
    /// The steps of the grids that those values are on, other than 1. They must be equal too.
    pub steps: Vec<String>,
    /// Why it cannot be compared with most other runs', if that is so.
    pub caution: Option<String>,
}

impl Evidence {
    /// `thetas` are draws from the posterior, and `errors` are those of the likelihood across them. `inliers` is the
    /// posterior without any likely outliers, whose density owes nothing to what was learnt.
    pub(crate) fn new(
        sampled: LogEvidence,
        posterior: &Posterior,
        inliers: &Posterior,
        thetas: &Matrix,
        errors: &[ErrorEstimate],
    ) -> Self {
        let Surrogate { likelihood, .. } = posterior.surrogate;
        let (mut basis, mut trials, mut left_out) = (Vec::new(), 0.0, false);
        let mut steps = IndexSet::new();
        for trial in &posterior.observation.distinct_trials() {
            let modelled =
                likelihood.marginal(trial.x).map(|marginal| marginal.modelled(trial.x)).unwrap_or_default();
            let grids = modelled.iter().filter(|one| !one.value.is_nan()).filter_map(|one| one.step);
            steps.extend(grids.filter(|step| *step != 1.0).map(|step| stats::rounded(step, 3)));
            let values: Vec<f64> = modelled.iter().map(|one| one.value).collect();
            let mut discreteness: Vec<bool> = modelled.iter().map(|one| one.is_discrete).collect();
            discreteness.extend(trial.censored.iter().map(|_| true));
            let count = |values: &[f64]| values.iter().filter(|value| !value.is_nan()).count();
            left_out |= count(&values) < count(trial.x);
            // Bases are compared between releases, so this text must not change.
            basis.push(format!("({values:?}, {discreteness:?}, {:?})", trial.count));
            trials += trial.count;
        }
        let layout = likelihood.layout();
        let learning_error = match likelihood.profile().has_exact_noise {
            false => error_of_networks(inliers, thetas, trials),
            true => errors.first().map_or(0.0, |error| error.sd * (posterior.cells.len() as f64).sqrt()),
        };
        let success =
            stats::mean(&posterior.log_success(thetas).iter().map(|log| log.exp()).collect::<Vec<_>>());
        let mut cautions = Vec::new();
        if !layout.summaries.is_empty() {
            cautions.push("It is of learnt summaries, and comparable with no other run's.".to_owned());
        } else if left_out {
            cautions.push("It is of the modelled outputs alone, and comparable only with runs that model the same ones.".to_owned());
        }
        if posterior.joint.is_hierarchy() && sampled.standard_error > FEW_WEIGHTS {
            cautions
                .push("It rests on a few draws, and may be too low by far more than its error.".to_owned());
        }
        if success < LEAST_SUCCESS {
            cautions.push(format!(
                "It includes the chance that the simulator succeeds, whose logarithm is {:.2} within the posterior, so a fragile solver counts against its model.",
                success.ln()
            ));
        }
        Self {
            log_evidence: sampled.value,
            error: sampled.standard_error.hypot(learning_error),
            basis: digest::of_bytes(format!("[{}]", basis.join(", "))),
            steps: Vec::from_iter(steps),
            caution: (!cautions.is_empty()).then(|| cautions.join(" ")),
        }
    }
}

/// The error of learning in the log likelihood of all trials.
///
/// A fit of k weights to n simulations misses the log density of a row by √(k / n). Over N trials that the model could have
/// given, those errors mostly cancel, and leave √(N k / n) and a bias of N k / 2n. A misfit of the trials does not cancel,
/// and nor do values in the tails, where few simulations fell, or what the members disagree on.
fn error_of_networks(posterior: &Posterior, thetas: &Matrix, trials: f64) -> f64 {
    let (Surrogate { likelihood, region, .. }, joint) = (posterior.surrogate, &posterior.joint);
    let inputs = joint.problem.standardiser().width_of(posterior.prior.width());
    let (weights, simulations) =
        ((likelihood.layout().modelled.len() * (inputs + 2)) as f64, region.simulations as f64);
    if trials <= 1.0 {
        return trials * (weights / simulations).sqrt();
    }
    let weights =
        weights * if likelihood.training_log().linear_terms.is_some() { 1.0 } else { NETWORK_WEIGHTS };
    let few = thetas.select(0..thetas.height().min(DRAWS));
    let scores = NormalScores::new(&**likelihood, joint, MOST_VALUES)
        .and_then(|scores| scores.at(&few.select(0..1)).ok());
    let misfit = |z: Vec<f64>| {
        let z: Vec<f64> = z.into_iter().filter(|z| z.is_finite()).collect();
        // The scores of discrete values have a variance below 1.
        let (mean, excess) = (stats::mean(&z), (stats::dot(&z, &z) / z.len() as f64 - 1.0).max(0.0));
        if z.is_empty() { 0.0 } else { trials * (mean * mean + excess * excess / 2.0) }
    };
    let misfit: f64 =
        scores.iter().flatten().flat_map(|z| (0..z.width()).map(|column| misfit(z.column(column)))).sum();
    let in_tails = |z: &Matrix| {
        let far = z.values().iter().filter(|z| z.abs() > TAIL);
        let errors =
            far.map(|z| (2.0 * simulations * stats::normal_cdf(-z.abs())).sqrt().recip().min(MOST_IN_TAIL));
        errors.sum::<f64>() * trials / z.height() as f64
    };
    let in_tails: f64 = scores.iter().flatten().map(in_tails).sum();
    let of_member = |member: &dyn Likelihood| {
        let cell = |(index, cell): (usize, &Cell)| {
            let own = Matrix::from_rows(
                posterior.prior.width(),
                few.rows().map(|theta| joint.in_cell(theta, index)),
            );
            Some(stats::mean(&member.bind(&cell.trials)?.log_likelihood(&own)))
        };
        posterior.cells.iter().enumerate().map(cell).sum::<Option<f64>>().filter(|log| log.is_finite())
    };
    let members: Vec<f64> = likelihood.members().iter().filter_map(|member| of_member(&**member)).collect();
    let of_members = if members.len() > 1 { stats::variance(&members) / members.len() as f64 } else { 0.0 };
    (trials * (weights + misfit) / simulations
        + (trials * weights / (2.0 * simulations)).powi(2)
        + of_members
        + in_tails.powi(2))
    .sqrt()
}
