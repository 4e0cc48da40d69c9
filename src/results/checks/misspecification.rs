//! Whether the observation is one that the simulator can produce at all.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::CheckResult;
use super::rarity::{self, Rarity};
use super::trials::{self, TrialValue};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::base::warning::Code;
use crate::likelihood::{Likelihood, Oddity, Omission, Surrogate};
use crate::posterior::Posterior;
use crate::problem::{Joint, ValueName, name_ranges};

/// The chance of a false alarm that a well-specified model runs, over all outputs and trials.
const FALSE_ALARM: f64 = 1e-5;
/// That a trial of a well-specified model is called impossible.
const IMPOSSIBLE: Rarity = Rarity { alone: 0.01, together: 5e-4, far_out: 3.5 };
/// Trials whose scores are looked at, and the scores over all draws of θ.
const MOST_TRIALS: usize = 20_000;
const MOST_SCORES: usize = 100_000;

/// `thetas` are draws from the posterior.
pub fn learnt(posterior: &Posterior, thetas: &Matrix, names: &[ValueName]) -> Result<Vec<CheckResult>> {
    let (likelihood, observation) = (&posterior.surrogate.likelihood, posterior.observation);
    let (mut found, mut rare) = (out_of_range(posterior), Vec::new());
    let mut columns = Vec::new();
    if likelihood.profile().has_exact_noise {
        // Under an exact noise, the tests of the residuals can tell an outlier from a wrong model.
        columns = contradicted_limits(posterior, thetas.row(0))?;
    } else if found.is_empty() {
        // One absurd value makes all that are conditioned on it look odd, so it is named alone.
        let mut served: IndexMap<*const (), Served> = IndexMap::new();
        let has_values = |trial: &usize| observation.trials.row(*trial).iter().any(|value| !value.is_nan());
        for trial in stratified(observation.trials.height(), MOST_TRIALS).filter(has_values) {
            let Some(marginal) = likelihood.marginal(observation.trials.row(trial)) else { continue };
            let alike = served.entry(std::ptr::from_ref(marginal).cast());
            alike.or_insert(Served { likelihood: marginal, trials: Vec::new() }).trials.push(trial);
        }
        for served in served.values() {
            let surprises = served.surprises(&posterior.joint, thetas)?;
            columns.extend(surprises.on_average);
            found.extend(surprises.extreme);
            rare.extend(surprises.rare);
        }
    }
    found.sort_unstable();
    rare.sort_by(|a: &ScoredValue, b| b.size.total_cmp(&a.size));
    columns.extend(found.iter().map(|value| value.column));
    let has_trials = observation.trials.height() > 1;
    let place = if has_trials && !found.is_empty() {
        format!(" in {}", trials::name(&found, observation, names))
    } else {
        String::new()
    };
    let mut results =
        vec![unmatched(&Vec::from_iter(BTreeSet::from_iter(columns.iter().copied())), names, &place)];
    results.extend(texture(posterior));
    if has_trials && columns.is_empty() && !likelihood.profile().has_exact_noise {
        results.push(trials::impossible(
            &rare.iter().map(|one| one.value).collect::<Vec<_>>(),
            observation,
            names,
        ));
    }
    Ok(results)
}

/// Whether the observed images and maps look like the simulations'. `None` if there are none to judge.
fn texture(Posterior { surrogate, observation, joint, .. }: &Posterior) -> Option<CheckResult> {
    let measurement = &joint.problem.measurement;
    let oddities = surrogate.region.oddities(measurement, observation).into_iter();
    let Oddity { observable, trial, statistic, size, limit } =
        oddities.max_by(|a, b| (a.size / a.limit).total_cmp(&(b.size / b.limit)))?;
    let which =
        if observation.trials.height() > 1 { format!(" in trial {}", trial + 1) } else { String::new() };
    let message = format!(
        "No simulation looks like the observed `{}`{which}: by {statistic}, it lies {size:.0} sd from those that are most like it. \
         So the posterior should not be trusted. Check its units, the order of its values, and whether the simulator has all of its noise.",
        measurement.observables[observable].name
    );
    Some(CheckResult::new(
        Code::Misspecified,
        "how far a map's texture is from the simulations', in sd",
        size,
        limit,
        message,
    ))
}

/// The values that the likelihood rules out, or that lie far from all that a flow was trained on.
fn out_of_range(posterior: &Posterior) -> Vec<TrialValue> {
    let (Surrogate { likelihood, region, .. }, observation) = (posterior.surrogate, posterior.observation);
    let mut found = Vec::new();
    for (trial, x) in observation.trials.rows().enumerate() {
        let Some(marginal) = likelihood.marginal(x) else { continue };
        let mut columns = marginal.impossible(x);
        if likelihood.profile().has_exact_noise {
            let limits: Vec<usize> =
                observation.censored_in(trial).iter().map(|one| observation.column_of(one)).collect();
            columns.retain(|column| !limits.contains(column));
        } else {
            let is_far = |column: &usize| {
                let simulated = region.outputs[*column];
                simulated.width() > 0.0
                    && !x[*column].is_nan()
                    && !simulated.padded(simulated.width()).contains(x[*column])
            };
            let mut far = (0..region.outputs.len()).filter(is_far).peekable();
            let ignored =
                far.peek().map(|_| marginal.layout().omitted_as(|reason| reason == Omission::Ignored));
            columns.extend(far.filter(|column| !ignored.iter().flatten().any(|own| own == column)));
        }
        found.extend(columns.into_iter().map(|column| TrialValue { trial, column }));
    }
    found
}

/// The censored values that the noise would hardly ever take as far as their limit, at this θ. Each is judged alone.
fn contradicted_limits(posterior: &Posterior, theta: &[f64]) -> Result<Vec<usize>> {
    let (likelihood, observation) = (&posterior.surrogate.likelihood, posterior.observation);
    let modelled: Vec<usize> = likelihood.layout().modelled_columns().collect();
    let limit = -stats::normal_quantile(FALSE_ALARM / observation.censored.len().max(1) as f64);
    let mut columns = Vec::new();
    for censored in &observation.censored {
        let column = observation.column_of(censored);
        let Ok(position) = modelled.binary_search(&column) else { continue };
        let mut x = Matrix::filled(1, observation.trials.width(), f64::NAN);
        x.row_mut(0)[column] = censored.limit;
        let inputs = Matrix::of_row(&posterior.joint.inputs(theta, censored.trial));
        let z = likelihood.forward(&inputs, &x)?.row(0)[position];
        columns.extend((censored.side.sign() * z < -limit).then_some(column));
    }
    Ok(columns)
}

/// The trials that one marginal of the likelihood serves.
struct Served<'a> {
    likelihood: &'a dyn Likelihood,
    trials: Vec<usize>,
}

/// What has normal scores too large at most of the posterior.
#[derive(Default)]
struct Surprises {
    /// Columns, over the trials.
    on_average: Vec<usize>,
    extreme: Vec<TrialValue>,
    /// The values that chance does not explain, the extreme ones included.
    rare: Vec<ScoredValue>,
}

/// A value, and the size of its normal score.
struct ScoredValue {
    value: TrialValue,
    size: f64,
}

/// The furthest of one column's values in `count` trials, if chance does not explain them. `columns` are tested so.
fn too_rare(mut values: Vec<ScoredValue>, count: usize, columns: usize) -> Vec<ScoredValue> {
    values.sort_by(|a, b| b.size.total_cmp(&a.size));
    let sizes: Vec<f64> = values.iter().map(|value| value.size).collect();
    let [alone, together] = [IMPOSSIBLE.alone, IMPOSSIBLE.together].map(|chance| chance / columns as f64);
    values.truncate(rarity::unexplained(&sizes, count, Rarity { alone, together, ..IMPOSSIBLE }));
    values
}

impl Served<'_> {
    fn surprises(&self, joint: &Joint, thetas: &Matrix) -> Result<Surprises> {
        let (layout, count, mut found) = (self.likelihood.layout(), self.trials.len(), Surprises::default());
        if layout.modelled.is_empty() {
            return Ok(found);
        }
        let x = joint.observation.trials.select(self.trials.iter().copied());
        let thetas = thetas.select(0..(MOST_SCORES / x.values().len()).clamp(3, thetas.height()));
        let inputs =
            thetas.rows().flat_map(|theta| self.trials.iter().map(move |trial| joint.inputs(theta, *trial)));
        let z = self.likelihood.forward(
            &Matrix::from_rows(joint.problem.domains.len(), inputs),
            &x.select((0..thetas.height()).flat_map(|_| 0..count)),
        )?;
        let limit = -stats::normal_quantile(0.5 * FALSE_ALARM / (z.width() * count) as f64);
        let median = |values: Vec<f64>| stats::quantile(&stats::sorted(&values), 0.5);
        for (position, column) in layout.modelled_columns().enumerate() {
            let scores = z.column(position);
            let mean_square = median(
                scores.chunks(count).map(|scores| stats::dot(scores, scores) / count as f64).collect(),
            );
            found
                .on_average
                .extend((mean_square > 1.5 + limit * limit / (count as f64).sqrt()).then_some(column));
            let mut scored = Vec::new();
            for (place, &trial) in self.trials.iter().enumerate() {
                let size =
                    median(scores.iter().skip(place).step_by(count).map(|score| score.abs()).collect());
                found.extreme.extend((size > limit).then_some(TrialValue { trial, column }));
                scored.push(ScoredValue { value: TrialValue { trial, column }, size });
            }
            found.rare.extend(too_rare(scored, count, z.width()));
        }
        Ok(found)
    }
}

/// Whether the real simulator can give the observation. `simulated` are its runs at draws from the posterior.
pub fn predictive(
    posterior: &Posterior,
    simulated: &Matrix,
    observed: &Matrix,
    names: &[ValueName],
) -> CheckResult {
    let layout = posterior.surrogate.likelihood.layout();
    let uncompared =
        layout.omitted_as(|reason| matches!(reason, Omission::Ignored | Omission::Uninformative));
    let is_far = |column: &usize| {
        let (low, high) = stats::range(&simulated.column(*column));
        // A hundred normal values span five sd, so this reaches five sd from their mean.
        let reach = 0.5 * (high - low);
        !uncompared.contains(column)
            && high > low
            && stats::band(observed.column(*column))
                .is_some_and(|band| band[2] < low - reach || band[2] > high + reach)
    };
    unmatched(&(0..observed.width()).filter(is_far).collect::<Vec<_>>(), names, "")
}

/// `place` says in which trials, or is empty.
fn unmatched(columns: &[usize], names: &[ValueName], place: &str) -> CheckResult {
    let message = format!(
        "No parameters were found at which the simulator gives the observed {}{place}, so the posterior should not be trusted. \
         Check the observation's units and order, the priors' ranges and the noise. If the simulator is not meant to match a few of \
         the data, add `outliers: {{share: 0.05}}`.",
        name_ranges(names, columns)
    );
    CheckResult::count(Code::Misspecified, "outputs that the simulator cannot match", columns.len(), message)
}
