//! Parameters that the data do not inform, or that press on a bound of their prior.

use super::CheckResult;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::{Code, Note, Warning};
use crate::problem::name_ranges;
use crate::problem::{Domain, Joint, Law, Marginal, Prior, Support};

/// A posterior this close to its prior, in Kolmogorov's distance, has learnt nothing.
const SAME: f64 = 0.07;
/// A parameter presses on a bound if this much of it lies in the prior's nearest tenth...
const CROWDED: f64 = 0.3;
/// ...and its 5% quantile is this much nearer than its median. For half of a normal distribution it is 0.09.
const UNDIMINISHED: f64 = 0.13;
const LONGEST_BY_ELEMENT: usize = 8;
const MOST_NAMED: usize = 12;

/// What the prior comes to that the workflow does not show.
pub fn notes(prior: &Prior) -> Vec<Warning> {
    let of_population = prior.factors.iter().filter(|factor| prior.is_population[factor.columns.start]);
    let names: Vec<&str> = of_population.map(|factor| factor.name.as_str()).collect();
    let population = format!(
        "The population's parameters, `{}`, only shape the priors of groups: the simulator is not given them, and no output is taken to depend on them.",
        names.join("`, `")
    );
    let cut = format!(
        "At {:.0}% of draws, `min` and `max` leave almost none of a prior that depends on other parameters. Those draws are cut off, as by a constraint.",
        100.0 * prior.emptied
    );
    let notes = [
        (!names.is_empty()).then(|| Warning::note(Note::Population, population)),
        (prior.emptied >= 0.01).then(|| Warning::note(Note::CutPrior, cut)),
    ];
    notes.into_iter().flatten().collect()
}

/// Kolmogorov's distance of some draws from a prior.
fn distance(marginal: &Marginal, values: &[f64]) -> f64 {
    let (sorted, mut up_to, mut widest) = (stats::sorted(values), 0.0, 0.0_f64);
    for equal in sorted.chunk_by(|a, b| a == b) {
        let (below, prior) = (up_to, marginal.cdf(equal[0]));
        up_to += equal.len() as f64 / values.len() as f64;
        widest =
            widest.max((up_to - prior).abs()).max((below - prior + marginal.probability(equal[0])).abs());
    }
    widest
}

/// The ends of this column's prior that these draws press on.
fn pressed_ends(prior: &Prior, column: usize, values: &[f64]) -> Vec<f64> {
    let (Support { domain, ends, .. }, marginal) = (&prior.supports[column], prior.marginal(column));
    let below: Vec<f64> = values.iter().map(|value| marginal.cdf(*value)).collect();
    let above = below.iter().map(|probability| 1.0 - probability).collect();
    let presses = |end: f64, distances: Vec<f64>| match domain {
        // No count is less, and no spread or share.
        Domain::Whole if end == 0.0 || end == 1.0 => false,
        Domain::Real
            if prior.is_population[column] && end == 0.0
                || matches!(prior.factor_of(column).law, Law::Dirichlet) =>
        {
            false
        }
        Domain::Whole => {
            marginal.probability(end) < CROWDED
                && values.iter().filter(|value| **value == end).count() as f64 > CROWDED * values.len() as f64
        }
        Domain::Real => {
            let distances = stats::sorted(&distances);
            let at = |probability| stats::quantile(&distances, probability);
            at(CROWDED) < 0.1 && at(0.05) <= UNDIMINISHED * at(0.5)
        }
        Domain::Periodic(_) | Domain::Levels(_) => false,
    };
    ends.iter()
        .zip([below, above])
        .filter_map(|(end, distances)| end.filter(|end| presses(*end, distances)))
        .collect()
}

pub fn compare(joint: &Joint, draws: &Matrix) -> [CheckResult; 2] {
    let (prior, names) = (joint.prior(), &joint.names());
    let sample = draws.select((0..draws.height()).step_by(draws.height().div_ceil(4000)));
    let (mut unidentified, mut pressing) = (Vec::new(), Vec::new());
    for (variable, factor) in
        joint.parameters().iter().zip(&prior.factors).filter(|(_, factor)| factor.dimension() > 0)
    {
        let mut same = Vec::new();
        for (column, source) in variable.columns.clone().zip(factor.columns.clone().cycle()) {
            let values = sample.column(column);
            same.extend(
                (distance(prior.marginal(source), &values) < SAME + (values.len() as f64).sqrt().recip())
                    .then_some(column),
            );
            let ends = pressed_ends(prior, source, &values).into_iter();
            pressing.extend(ends.map(|end| format!("`{}` at {}", names[column], stats::rounded(end, 3))));
        }
        // The data are not expected to inform every element of a field.
        if variable.columns.len() <= LONGEST_BY_ELEMENT || same.len() == variable.columns.len() {
            unidentified.extend(same);
        }
    }
    let uninformed = format!(
        "The posterior of {} is the same as its prior, so the data say nothing about it alone. Report it as an assumption, \
         fix it, or observe something that it affects.",
        name_ranges(&names.iter().cloned().map(Into::into).collect::<Vec<_>>(), &unidentified)
    );
    let bounded = format!(
        "The posterior presses on a bound of the prior: {}. Unless that bound is a fact, widen the prior and run again.",
        pressing[..pressing.len().min(MOST_NAMED)].join(", ")
            + if pressing.len() > MOST_NAMED { " and more" } else { "" }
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
