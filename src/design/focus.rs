//! Which simulations a flow trains on: those whose θ is not far below the posterior, by the last round's likelihood.
//!
//! A *score* is that log likelihood. The choice depends on θ alone, so it biases nothing.

use super::schedule::{Phase, Round};
use crate::stats;

const FIRST_FOCUSED_ROUND: usize = 3;
/// It trains on everything again, so that a mode that was lost early can come back.
const UNFOCUSED_ROUND: usize = 5;
/// How far below the posterior's floor a focus reaches, for each guiding trial: at first, and if that fails.
const MARGINS: [f64; 2] = [15.0, 60.0];
const FEWEST_FOCUSED: usize = 200;

pub fn is_allowed(round: &Round) -> bool {
    round.number >= FIRST_FOCUSED_ROUND && (round.number != UNFOCUSED_ROUND || round.phase == Phase::Final)
}

/// The score that 99% of the posterior exceeds.
pub fn floor(posterior_scores: &[f64]) -> f64 {
    stats::quantile(&stats::sorted(posterior_scores), 0.01).max(f64::MIN)
}

/// The lowest score of each focus to try, the tightest first. `scores` are those of the successes.
pub fn thresholds(scores: &[f64], floor: f64, trials: usize, parameters: usize) -> [f64; 2] {
    let fewest = FEWEST_FOCUSED.max(20 * parameters);
    let enough = stats::quantile(&stats::sorted(scores), 1.0 - fewest as f64 / scores.len() as f64);
    MARGINS.map(|margin| (floor - margin * trials as f64).min(enough))
}

/// Whether the posterior of a focused flow lies within its focus. Beyond it the flow extrapolates into false modes.
pub fn holds(posterior_scores: &[f64], threshold: f64, phase: Phase) -> bool {
    let escaped = posterior_scores.iter().filter(|score| **score < threshold).count();
    let most = match phase {
        Phase::Guiding => 0.2,
        Phase::Final => 0.02,
    };
    escaped as f64 / posterior_scores.len() as f64 <= most
}
