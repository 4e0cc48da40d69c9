//! The log evidence, and what it is the evidence of.

use serde::Serialize;

use crate::posterior::Posterior;
use crate::simulator::digest;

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
    pub(crate) fn new((log_evidence, sampling_error): (f64, f64), posterior: &Posterior) -> Self {
        let (mut modelled, mut trials, mut left_out) = (Vec::new(), 0.0, false);
        for (_, trial) in posterior.trials() {
            let values = trial.flow.modelled(trial.x);
            let count = |values: &[f64]| values.iter().filter(|value| !value.is_nan()).count();
            left_out |= count(&values) < count(trial.x);
            modelled.push((values, trial.encoded.discreteness(), trial.count));
            trials += trial.count;
        }
        let flow = &posterior.likelihood.flow;
        // A fit of k weights to n rows misses the log density of a typical row by √(k / n).
        let weights = flow.outputs().count() * (posterior.prior.dimension() + 2);
        let learning_error =
            trials * (weights as f64 / posterior.likelihood.region.simulations as f64).sqrt();
        let caution = if flow.has_learnt_summaries() {
            Some("It is of learnt summaries, and comparable with no other run's.")
        } else {
            left_out.then_some("It is of the modelled outputs alone, and comparable only with runs that model the same ones.")
        };
        Self {
            log_evidence,
            error: sampling_error.hypot(learning_error),
            basis: digest(format!("{modelled:?}").as_bytes()).unwrap_or_default(),
            caution: caution.map(str::to_owned),
        }
    }
}
