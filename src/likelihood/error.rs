//! What a likelihood knows of its own error.

use rayon::prelude::*;

use super::{BoundLikelihood, Likelihood};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::Trial;

/// The sd of the error of a log likelihood across a posterior.
#[derive(Clone, Copy, Debug)]
pub struct ErrorEstimate {
    pub sd: f64,
    pub basis: ErrorBasis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorBasis {
    /// The spread of the members, which also shows the standard error of a typical mean, in posterior sd.
    Ensemble { shift: f64 },
    /// The exact log likelihood at this many runs, each left out of the emulator in turn.
    UnseenRuns(usize),
    /// The emulator's own variance.
    Variance,
}

impl ErrorEstimate {
    /// The root mean square of several lists that have the same bases in the same order. Empty ones are passed over.
    pub fn pooled(mut lists: Vec<Vec<Self>>) -> Vec<Self> {
        lists.retain(|list| !list.is_empty());
        let pool = |(index, first): (usize, &Self)| {
            let typical = |part: fn(&Self) -> f64| {
                let parts: Vec<f64> = lists.iter().filter_map(|list| list.get(index)).map(part).collect();
                if let [only] = parts[..] {
                    only
                } else {
                    (stats::dot(&parts, &parts) / parts.len() as f64).sqrt()
                }
            };
            let basis = match first.basis {
                ErrorBasis::Ensemble { .. } => {
                    ErrorBasis::Ensemble { shift: typical(|error| error.shift().unwrap_or(0.0)) }
                }
                other => other,
            };
            Self { sd: typical(|error| error.sd), basis }
        };
        lists.iter().take(1).flat_map(|first| first.iter().enumerate().map(pool)).collect()
    }

    pub fn shift(&self) -> Option<f64> {
        if let ErrorBasis::Ensemble { shift } = self.basis { Some(shift) } else { None }
    }
}

/// The standard error of the members' mean, which `together` is. `None` without an ensemble.
pub(super) fn of_ensemble(
    members: &[Box<dyn Likelihood>],
    together: Option<&dyn BoundLikelihood>,
    trials: &[Trial],
    thetas: &Matrix,
) -> Option<ErrorEstimate> {
    let together = together.filter(|_| members.len() > 1 && !trials.is_empty())?.log_likelihood(thetas);
    let scores: Vec<Vec<f64>> = (0..thetas.width())
        .map(|column| stats::standardised(&stats::ranks(&thetas.column(column))))
        .collect();
    let squares = |member: &dyn Likelihood| {
        let gaps = stats::difference(&member.bind(trials)?.log_likelihood(thetas), &together);
        // One member's thin tail hardly moves a mean of densities, so the far gaps are cut off.
        let [low, .., high] = stats::band(gaps.iter().copied()).unwrap_or_default();
        let gaps: Vec<f64> = gaps.iter().map(|gap| gap.max(low).min(high)).collect();
        // To first order, a change in the log likelihood moves a mean by its covariance with the parameter.
        let shifts: Vec<f64> =
            scores.iter().map(|score| (stats::dot(score, &gaps) / gaps.len() as f64).powi(2)).collect();
        Some((((high - low) / 3.29).powi(2), stats::mean(&shifts)))
    };
    let (variances, shifts): (Vec<f64>, Vec<f64>) =
        members.par_iter().filter_map(|member| squares(&**member)).unzip();
    let standard_error = |squares: &[f64]| (stats::mean(squares) / (members.len() - 1) as f64).sqrt();
    Some(ErrorEstimate {
        sd: standard_error(&variances),
        basis: ErrorBasis::Ensemble { shift: standard_error(&shifts) },
    })
}
