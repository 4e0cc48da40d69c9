//! Parameters that the data do not inform, or that press on a bound of their prior.

use super::{CheckResult, name_ranges};
use crate::matrix::Matrix;
use crate::problem::Prior;
use crate::stats;
use crate::warning::Code;

/// A posterior this close to its prior, in Kolmogorov's distance, has learnt nothing.
const SAME: f64 = 0.07;
/// A parameter presses on a bound if this much of it lies in the prior's nearest tenth...
const CROWDED: f64 = 0.3;
/// ...and its 5% quantile is this much nearer than its median. For half of a normal distribution it is 0.09.
const UNDIMINISHED: f64 = 0.13;

pub fn compare(prior: &Prior, draws: &Matrix, names: &[String]) -> [CheckResult; 2] {
    let sample = draws.select((0..draws.height()).step_by(draws.height().div_ceil(4000)));
    let (mut unidentified, mut pressing) = (Vec::new(), Vec::new());
    for (column, marginal) in prior.marginals().iter().enumerate() {
        let below: Vec<f64> = sample.column(column).into_iter().map(|value| marginal.cdf(value)).collect();
        let chance = 1.0 / (below.len() as f64).sqrt();
        unidentified.extend((stats::distance_from_uniform(&below) < SAME + chance).then_some(column));
        let above = below.iter().map(|probability| 1.0 - probability).collect();
        for (end, distances) in marginal.ends().into_iter().zip([below, above]) {
            let distances = stats::sorted(&distances);
            let at = |probability| stats::quantile(&distances, probability);
            let end = end.filter(|_| at(CROWDED) < 0.1 && at(0.05) <= UNDIMINISHED * at(0.5));
            pressing.extend(end.map(|end| format!("`{}` at {}", names[column], stats::rounded(end, 3))));
        }
    }
    let uninformed = format!(
        "The posterior of {} is the same as its prior, so the data say nothing about it alone. Report it as an assumption, \
         fix it, or observe something that it affects.",
        name_ranges(names, &unidentified)
    );
    let bounded = format!(
        "The posterior presses on a bound of the prior: {}. Unless that bound is a fact, widen the prior and run again.",
        pressing.join(", ")
    );
    [
        CheckResult::count(
            Code::Unidentified,
            "parameters that the data do not inform",
            unidentified.len(),
            uninformed,
        ),
        CheckResult::count(
            Code::PriorBound,
            "bounds of the prior that the posterior presses on",
            pressing.len(),
            bounded,
        ),
    ]
}
