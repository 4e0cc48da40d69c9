//! How far the noise of its simulations may have moved the posterior of a likelihood that networks have learnt.
//!
//! The members of an ensemble share those simulations, so their spread cannot show it.

use super::CheckResult;
use super::finding::more_simulations;
use crate::likelihood::ErrorEstimate;
use crate::posterior::Posterior;
use crate::warning::Code;

/// In posterior sd: the error that is worth a caution over many trials, and that which is a fault.
const NOTABLE: f64 = 0.3;
const MOST: f64 = 0.42;
/// The free coefficients that an ensemble has for each input, in effect. Fitted to the errors of the benchmarks, as are
/// the next two.
const COEFFICIENTS: usize = 4;
/// Further outputs add as much information as noise.
const MOST_OUTPUTS: usize = 3;
/// Proposals narrow with this power of the number of trials, and show the effect of θ less well.
const NARROWING: f64 = 0.6;

/// Of a typical mean, in posterior sd.
///
/// After n simulations, the slope of the log likelihood is off on average by enough to move N trials by √(N / n), and
/// its k coefficients add √(k / n) for proposals as wide as one trial's posterior.
pub fn estimate(posterior: &Posterior, errors: &[ErrorEstimate]) -> f64 {
    let (log, observation) = (posterior.surrogate.likelihood.training_log(), posterior.observation);
    let inputs = posterior.joint.problem.standardiser().width();
    let coefficients =
        log.outputs.min(MOST_OUTPUTS) * log.linear_terms.map_or(COEFFICIENTS * inputs, |terms| terms + 1);
    let trials = observation.trials.height() as f64;
    let variance = (trials + coefficients as f64 * trials.powf(NARROWING))
        / posterior.surrogate.region.simulations as f64;
    let of_members = errors.iter().find_map(ErrorEstimate::shift);
    variance.sqrt().hypot(of_members.unwrap_or(0.0))
}

/// The likelihood was learnt from `simulations`.
pub fn judge(error: f64, trials: usize, simulations: usize) -> CheckResult {
    let (code, limit) =
        if error > MOST || trials == 1 { (Code::Undertrained, MOST) } else { (Code::ManyTrials, NOTABLE) };
    let cause = match trials {
        1 => "The likelihood was learnt from few simulations, and its error".to_owned(),
        _ => format!("The learnt likelihood's error adds up over the {trials} trials, and"),
    };
    let message = format!(
        "{cause} may move the posterior by about {error:.1} of its sd. {}",
        more_simulations(simulations)
    );
    CheckResult::new(code, "expected error of a mean, in posterior sd", error, limit, message)
}
