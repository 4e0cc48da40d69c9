//! The log evidence, and what it is the evidence of.

use serde::Serialize;

use crate::digest;
use crate::likelihood::{ErrorEstimate, Form, Surrogate};
use crate::matrix::Matrix;
use crate::mcmc::LogEvidence;
use crate::posterior::Posterior;
use crate::stats;

/// Below this, failures move the log evidence by more than its usual error.
const LEAST_SUCCESS: f64 = 0.95;
/// Importance sampling with a larger error rests on ten draws or fewer.
const FEW_WEIGHTS: f64 = 0.3;

/// The probability, or density, of the observed values that were modelled, with θ integrated out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Its natural logarithm.
    pub log_evidence: f64,
    /// The Monte Carlo error, with the least error that a likelihood learnt from this many simulations has.
    pub error: f64,
    /// A digest of the values that it is of. Two evidences are comparable only if their bases are equal.
    pub basis: String,
    /// Why it cannot be compared with most other runs', if that is so.
    pub caution: Option<String>,
}

impl Evidence {
    /// `thetas` are draws from the posterior, and `errors` are those of the likelihood across them.
    pub(crate) fn new(
        sampled: LogEvidence,
        posterior: &Posterior,
        thetas: &Matrix,
        errors: &[ErrorEstimate],
    ) -> Self {
        let Surrogate { likelihood, region, .. } = posterior.surrogate;
        let (mut basis, mut trials, mut left_out) = (Vec::new(), 0.0, false);
        for trial in &posterior.observation.distinct_trials() {
            let modelled =
                likelihood.marginal(trial.x).map(|marginal| marginal.modelled(trial.x)).unwrap_or_default();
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
        // A fit of k weights to n rows misses the log density of a typical row by √(k / n).
        let weights = layout.modelled.len()
            * (posterior.joint.problem.standardiser().width_of(posterior.prior.width()) + 2);
        let learning_error = match likelihood.form() {
            Form::Flow | Form::Sequence => trials * (weights as f64 / region.simulations as f64).sqrt(),
            Form::Emulator => {
                errors.first().map_or(0.0, |error| error.sd * (posterior.cells.len() as f64).sqrt())
            }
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
            caution: (!cautions.is_empty()).then(|| cautions.join(" ")),
        }
    }
}
