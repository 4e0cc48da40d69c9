//! The log evidence, and what it is the evidence of.

use serde::Serialize;

use crate::digest;
use crate::likelihood::Surrogate;
use crate::mcmc::LogEvidence;
use crate::posterior::Posterior;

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
    pub(crate) fn new(sampled: LogEvidence, posterior: &Posterior) -> Self {
        let Surrogate { likelihood, region, .. } = posterior.surrogate;
        let (mut basis, mut trials, mut left_out) = (Vec::new(), 0.0, false);
        for trial in &posterior.trials {
            let modelled =
                likelihood.marginal(trial.x).map(|marginal| marginal.modelled(trial.x)).unwrap_or_default();
            let values: Vec<f64> = modelled.iter().map(|one| one.value).collect();
            let discreteness: Vec<bool> = modelled.iter().map(|one| one.is_discrete).collect();
            let count = |values: &[f64]| values.iter().filter(|value| !value.is_nan()).count();
            left_out |= count(&values) < count(trial.x);
            // Bases are compared between releases, so this text must not change.
            basis.push(format!("({values:?}, {discreteness:?}, {:?})", trial.count));
            trials += trial.count;
        }
        let layout = likelihood.layout();
        // A fit of k weights to n rows misses the log density of a typical row by √(k / n).
        let weights = layout.modelled.len() * (posterior.prior.dimension() + 2);
        let learning_error = trials * (weights as f64 / region.simulations as f64).sqrt();
        let caution = if !layout.summaries.is_empty() {
            Some("It is of learnt summaries, and comparable with no other run's.")
        } else {
            left_out.then_some("It is of the modelled outputs alone, and comparable only with runs that model the same ones.")
        };
        Self {
            log_evidence: sampled.value,
            error: sampled.standard_error.hypot(learning_error),
            basis: digest::of_bytes(format!("[{}]", basis.join(", "))),
            caution: caution.map(str::to_owned),
        }
    }
}
