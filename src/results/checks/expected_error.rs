//! How far the noise of its simulations may have moved the posterior of a likelihood that networks have learnt.
//!
//! The members of an ensemble share those simulations, so their spread cannot show it.

use super::CheckResult;
use super::finding::more_simulations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::likelihood::ErrorEstimate;
use crate::posterior::{NEAR_TRIALS, Posterior};

/// The error, in posterior sd, that is worth a caution, and that which is a fault.
const NOTABLE: f64 = 0.3;
const MOST: f64 = 0.42;
/// The free coefficients that an ensemble has for each input, in effect. Fitted to the errors of the benchmarks, as is
/// the next.
const COEFFICIENTS: usize = 4;
/// Further outputs add as much information as noise, until there are very many.
const MOST_OUTPUTS: usize = 3;

#[derive(Clone, Copy)]
pub struct ExpectedError {
    /// The expected error of a typical mean, in posterior sd.
    pub shift: f64,
    trials: usize,
    /// Whether the likelihood learnt from only a sample of the values, which more simulations would not enlarge.
    is_sampled: bool,
}

impl ExpectedError {
    /// After n simulations, the slope of the log likelihood is off on average by enough to move N trials by √(N / n), and
    /// its k coefficients add √(k / n) for proposals as wide as one trial's posterior. Those narrow as the trials grow.
    pub fn of(posterior: &Posterior, thetas: &Matrix, errors: &[ErrorEstimate]) -> Self {
        let (log, region) = (posterior.surrogate.likelihood.training_log(), &posterior.surrogate.region);
        let inputs = posterior.joint.problem.standardiser().width();
        let of_output = log.linear_terms.map_or(COEFFICIENTS * inputs, |terms| terms + 1);
        let trials = posterior.observation.trials.height();
        let of_few = (log.outputs.min(MOST_OUTPUTS) * of_output) as f64 * (trials as f64).powf(NEAR_TRIALS);
        // Each output's own slope on θ errs by the less, the wider the simulations are than the posterior. A parameter that the
        // data do not narrow has no slopes.
        let near = posterior.joint.some_inputs(thetas);
        let ratios = region.variance_ratios(&near, posterior.prior.width());
        let shares: Vec<f64> = ratios.iter().map(|ratio| (ratio * (1.0 - ratio)).max(0.0)).collect();
        let of_many = log.outputs as f64 * stats::mean(&shares);

        let simulations = log.worth.unwrap_or(usize::MAX).min(region.simulations);
        // Every trial has succeeded, so the error in the slope of that chance never cancels between them.
        let success = posterior.surrogate.success.as_ref().filter(|_| trials > 1);
        let of_success = success.map_or(0.0, |success| success.noise(&near, trials as f64))
            * (trials as f64 / posterior.cells.len() as f64).powi(2)
            * stats::mean(&ratios);
        let variance = (trials as f64 + of_few.max(of_many) + of_success) / simulations as f64;
        let of_members = errors.iter().find_map(ErrorEstimate::shift).unwrap_or(0.0);
        Self {
            shift: variance.sqrt().hypot(of_members),
            trials,
            is_sampled: simulations < region.simulations,
        }
    }

    /// The run had `simulations`.
    pub fn judge(self, simulations: usize) -> CheckResult {
        let Self { shift, trials, is_sampled } = self;
        let (code, limit) = match trials {
            _ if shift > MOST => (Code::Undertrained, MOST),
            1 if shift > NOTABLE => (Code::MoreNeeded, NOTABLE),
            1 => (Code::Undertrained, MOST),
            _ => (Code::ManyTrials, NOTABLE),
        };
        let cause = match trials {
            1 if is_sampled => "The learnt likelihood's error adds up along x, and".to_owned(),
            1 => "The likelihood was learnt from few simulations, and its error".to_owned(),
            _ => format!("The learnt likelihood's error adds up over the {trials} trials, and"),
        };
        let remedy = match is_sampled {
            true => "It learns from only a sample of so many values, so more simulations would not help. Declare `summaries`.".to_owned(),
            false => more_simulations(simulations),
        };
        let message = format!("{cause} may move the posterior by about {shift:.1} of its sd. {remedy}");
        CheckResult::new(code, "expected error of a mean, in posterior sd", shift, limit, message)
    }
}
