//! The contents of summary.json.

use serde::Serialize;

use super::{CheckResult, Estimate, Evidence, Failures, Finding, Outlier, PredictionEstimate, Verdict};
use crate::base::warning::{Code, Warning};

/// A finished run in brief.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Simulations, failed ones included.
    pub simulations: usize,
    /// How many of them the folder already held.
    #[serde(skip)]
    pub reused: usize,
    /// Rounds of simulation and training.
    pub rounds: usize,
    /// The form of the learnt likelihood: `flow`, `sequence` or `emulator`.
    pub likelihood: String,
    /// Whether more simulations would move the posterior. Absent where a finished run's model was used again.
    pub stopping: Option<Stopping>,
    /// Independent trials in the observation.
    pub trials: usize,
    /// How far the learnt likelihood's error, added over the trials, may have moved a mean, in posterior sd. Absent for
    /// one trial, and for an emulator.
    pub error_over_trials: Option<f64>,
    /// Posterior draws, over all chains.
    pub draws: usize,
    /// Markov chains, all of one length.
    pub chains: usize,
    /// Steps of a chain between its draws.
    pub thinning: usize,
    /// The posterior of each parameter.
    pub parameters: Vec<Estimate>,
    /// The posterior of each derived value.
    pub derived: Vec<Estimate>,
    /// Each prediction, and each output that has gaps, as the run learnt it.
    pub predictions: Vec<PredictionEstimate>,
    /// Under `outliers`, up to fifty values or trials that may well be some, the most probable first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outliers: Vec<Outlier>,
    /// How probable the observation is under the model and its prior.
    pub evidence: Evidence,
    /// The simulations that failed.
    pub failures: Failures,
    /// How each output was modelled, or why it was left out.
    pub notes: Vec<Warning>,
    /// What each check measured.
    pub checks: Vec<Finding>,
    /// Reasons to doubt the posterior.
    pub warnings: Vec<Warning>,
}

/// Whether a run had simulations enough.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Stopping {
    /// Whether more would hardly move the posterior.
    pub settled: bool,
    /// Simulations of the budget that `until: settled` did not need.
    pub saved: usize,
    /// Roughly how many more it would take to settle; 0 if it has, or if none would help.
    pub more_needed: usize,
}

impl Summary {
    /// What the warnings come to.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.warnings)
    }

    pub(crate) fn warns_of(&self, code: Code) -> bool {
        self.warnings.iter().any(|warning| warning.typed_code() == Some(code))
    }

    /// Where the model cannot give the data, the signs of too few simulations follow from that, and more would not help.
    pub(crate) fn blame_model_first(&mut self) {
        if self.warns_of(Code::Misspecified) {
            self.warnings.retain(|warning| !warning.typed_code().is_some_and(Code::blames_budget));
            self.stopping.iter_mut().for_each(|stopping| stopping.more_needed = 0);
        }
    }

    pub(crate) fn record(&mut self, results: impl IntoIterator<Item = CheckResult>) {
        results.into_iter().for_each(|one| one.record(&mut self.checks, &mut self.warnings));
    }
}
