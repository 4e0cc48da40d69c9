//! How many simulations failed, why, and where in θ.

use indexmap::IndexMap;
use serde::Serialize;

use crate::base::math::stats;
use crate::base::warning::{Code, Warning};
use crate::problem::{Cause, FailurePolicy, Simulation};

/// The standard normal score past which a difference in the rate of failure is real.
const SIGNIFICANT: f64 = 4.5;
const OVERLAP: f64 = 0.05;

/// The simulations that failed.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Failures {
    /// How many.
    pub count: usize,
    /// Each cause, the commonest first.
    pub causes: Vec<FailureCause>,
    /// For each parameter that the rate of failure depends on, the range in which it is highest.
    pub regions: Vec<FailureRegion>,
    /// The share of the simulations within the posterior that failed.
    pub rate_in_posterior: f64,
    /// How many more failed by accident or in an outage, and succeeded when they were run again.
    pub accidents: usize,
}

/// The failures that have one cause.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailureCause {
    /// The cause in words, such as `timeout`.
    pub cause: String,
    /// How many.
    pub count: usize,
    /// What went wrong in the first.
    pub example: String,
}

/// A range of one parameter in which runs fail more often than elsewhere.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailureRegion {
    /// The parameter's name.
    pub parameter: String,
    /// The lowest value simulated in the range.
    pub low: f64,
    /// The highest.
    pub high: f64,
    /// The share of the runs in the range that failed.
    pub rate: f64,
    /// The share of the others that failed.
    pub rate_elsewhere: f64,
}

impl FailureRegion {
    pub(crate) fn in_words(&self) -> String {
        let [low, high] = [self.low, self.high].map(|value| stats::resolving(value, self.high - self.low));
        format!("{} from {low} to {high}", self.parameter)
    }
}

impl Failures {
    /// `nearby` says which simulations lie within the posterior.
    pub(crate) fn of(
        simulations: &[&Simulation],
        causes: &[Option<Cause>],
        nearby: &[bool],
        parameters: &[String],
    ) -> Self {
        let mut by_cause: IndexMap<&str, FailureCause> = IndexMap::new();
        for (simulation, cause) in simulations
            .iter()
            .zip(causes)
            .filter_map(|(simulation, cause)| Some((simulation, cause.as_ref()?.describe())))
        {
            let detail = simulation.failure.as_ref().map_or(cause, |failure| &failure.detail);
            let first = || FailureCause {
                cause: cause.to_owned(),
                count: 0,
                example: format!("simulation {}: {detail}", simulation.job.id),
            };
            by_cause.entry(cause).or_insert_with(first).count += 1;
        }
        by_cause.sort_by_cached_key(|_, cause| std::cmp::Reverse(cause.count));
        let count = causes.iter().flatten().count();
        let region =
            |(column, name): (usize, &String)| worst_range(name, &along(column, simulations, causes));
        let near = || causes.iter().zip(nearby).filter(|(_, near)| **near);
        Self {
            count,
            accidents: 0,
            causes: by_cause.into_values().collect(),
            regions: parameters.iter().enumerate().filter(|_| count > 0).filter_map(region).collect(),
            rate_in_posterior: near().filter(|(cause, _)| cause.is_some()).count() as f64
                / near().count().max(1) as f64,
        }
    }

    pub(crate) fn warning(&self, policy: FailurePolicy) -> Option<Warning> {
        let consequence = if policy != FailurePolicy::Accidental {
            "The posterior takes a failure to mean that such a θ could not have given the data. If the failures are \
             numerical accidents, mend them or set `inference.failures: accidental`."
        } else {
            "They are taken for accidents and left out, so the posterior is biased if failure depends on the outcome."
        };
        let message = format!(
            "{:.0}% of the simulations within the posterior failed. {consequence}",
            100.0 * self.rate_in_posterior
        );
        (self.rate_in_posterior >= OVERLAP).then(|| Warning::new(Code::FailuresOverlap, message))
    }
}

/// A run's value of one parameter, and whether it failed.
pub(super) struct RunAtValue {
    pub value: f64,
    pub failed: bool,
}

/// The run of neighbouring values with the largest excess of failures, if chance does not explain it.
pub(super) fn worst_range(parameter: &str, runs: &[RunAtValue]) -> Option<FailureRegion> {
    let (total, failed) = (runs.len() as f64, runs.iter().filter(|run| run.failed).count() as f64);
    let overall = failed / total;
    let (mut largest, mut worst) = (0.0, 0..=0);
    let (mut excess, mut start) = (0.0, 0);
    for (index, run) in runs.iter().enumerate() {
        if excess <= 0.0 {
            (excess, start) = (0.0, index);
        }
        excess += f64::from(run.failed) - overall;
        if excess > largest {
            (largest, worst) = (excess, start..=index);
        }
    }
    let (first, last) = worst.into_inner();
    let inside = (last - first + 1) as f64;
    let failed_inside = runs[first..=last].iter().filter(|run| run.failed).count() as f64;
    // The sd that the excess would have in half of the runs, which is the most that it can be.
    let chance = (overall * (1.0 - overall) * total / 4.0).sqrt();
    (largest > SIGNIFICANT * chance).then(|| FailureRegion {
        parameter: parameter.to_owned(),
        low: runs[first].value,
        high: runs[last].value,
        rate: failed_inside / inside,
        rate_elsewhere: (failed - failed_inside) / (total - inside),
    })
}

/// For each parameter, the middle and the rate of failure of each of ten equally large groups of runs.
pub fn failure_rates(
    simulations: &[&Simulation],
    causes: &[Option<Cause>],
    parameters: usize,
) -> Vec<Vec<(f64, f64)>> {
    let rates = |column: usize| {
        let runs = along(column, simulations, causes);
        let rate = |group: &[RunAtValue]| {
            (
                group[group.len() / 2].value,
                group.iter().filter(|run| run.failed).count() as f64 / group.len() as f64,
            )
        };
        runs.chunks(runs.len().div_ceil(10)).map(rate).collect()
    };
    (0..parameters).filter(|_| causes.iter().any(Option::is_some)).map(rates).collect()
}

/// The runs in the order of one parameter.
fn along(column: usize, simulations: &[&Simulation], causes: &[Option<Cause>]) -> Vec<RunAtValue> {
    let mut runs: Vec<_> = simulations
        .iter()
        .zip(causes)
        .map(|(simulation, cause)| RunAtValue {
            value: simulation.job.theta[column],
            failed: cause.is_some(),
        })
        .collect();
    runs.sort_by(|a, b| a.value.total_cmp(&b.value));
    runs
}
