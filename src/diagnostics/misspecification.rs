//! Whether the observation is one that the simulator can produce at all.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{CheckResult, name_ranges};
use crate::error::Result;
use crate::likelihood::{Form, Likelihood, Omission, Surrogate};
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::problem::Trial;
use crate::seed::stratified;
use crate::stats;
use crate::warning::Code;

/// The chance of a false alarm that a well-specified model runs, over all outputs and trials.
const FALSE_ALARM: f64 = 1e-5;

/// `thetas` are draws from the posterior.
pub fn learnt(posterior: &Posterior, thetas: &Matrix, names: &[String]) -> Result<CheckResult> {
    let Surrogate { likelihood, region, .. } = posterior.surrogate;
    let mut columns = Vec::new();
    if likelihood.form() == Form::Emulator {
        // Under an exact noise, the tests of the residuals can tell an outlier from a wrong model.
        let is_limit = |trial: &Trial, column: usize| {
            trial.censored.iter().any(|one| posterior.observation.column_of(one) == column)
        };
        for trial in &posterior.trials {
            columns.extend(
                likelihood.impossible(trial.x).into_iter().filter(|column| !is_limit(trial, *column)),
            );
        }
        columns.extend(contradicted_limits(posterior, thetas.row(0))?);
        return Ok(unmatched(&Vec::from_iter(BTreeSet::from_iter(columns)), names));
    }
    for trial in &posterior.trials {
        let Some(marginal) = likelihood.marginal(trial.x) else { continue };
        let is_far = |column: &usize| {
            let (simulated, observed) = (region.outputs[*column], trial.x[*column]);
            simulated.width() > 0.0
                && !observed.is_nan()
                && !simulated.padded(simulated.width()).contains(observed)
        };
        let mut far: Vec<usize> = (0..region.outputs.len()).filter(is_far).collect();
        if !far.is_empty() {
            let ignored = marginal.layout().omitted_as(|reason| reason == Omission::Ignored);
            far.retain(|column| !ignored.contains(column));
        }
        columns.extend(far);
        columns.extend(marginal.impossible(trial.x));
    }
    // One absurd value makes all that are conditioned on it look odd, so it is named alone.
    if columns.is_empty() {
        let mut served: IndexMap<*const (), Served> = IndexMap::new();
        for trial in &posterior.trials {
            let Some(marginal) = likelihood.marginal(trial.x) else { continue };
            let alike = served.entry(std::ptr::from_ref(marginal).cast());
            alike.or_insert(Served { likelihood: marginal, trials: Vec::new() }).trials.push(trial);
        }
        for served in served.values() {
            columns.extend(surprising(served, thetas)?);
        }
    }
    columns.sort_unstable();
    columns.dedup();
    Ok(unmatched(&columns, names))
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
        let inputs = Matrix::of_row(&[theta, &observation.conditions[censored.trial]].concat());
        let z = likelihood.forward(&inputs, &x)?.row(0)[position];
        columns.extend((censored.side.sign() * z < -limit).then_some(column));
    }
    Ok(columns)
}

/// The trials that one marginal of the likelihood serves.
struct Served<'a> {
    likelihood: &'a dyn Likelihood,
    trials: Vec<&'a Trial<'a>>,
}

/// The outputs whose normal scores are extreme, singly or on average over trials, at most of the posterior.
fn surprising(Served { likelihood, trials }: &Served, thetas: &Matrix) -> Result<Vec<usize>> {
    let served: Vec<&Trial> = stratified(trials.len(), 1000).map(|trial| trials[trial]).collect();
    let layout = likelihood.layout();
    let Some(first) = served.first().filter(|_| !layout.modelled.is_empty()) else {
        return Ok(Vec::new());
    };
    let inputs =
        thetas.rows().flat_map(|theta| served.iter().map(move |trial| [theta, trial.conditions].concat()));
    let x = thetas.rows().flat_map(|_| served.iter().map(|trial| trial.x));
    let z = likelihood.forward(
        &Matrix::from_rows(thetas.width() + first.conditions.len(), inputs),
        &Matrix::from_rows(first.x.len(), x),
    )?;
    let trials = served.len();
    let limit = -stats::normal_quantile(0.5 * FALSE_ALARM / (z.width() * trials) as f64);
    let is_surprising = |position: usize| {
        let scores = z.column(position);
        let extreme = |scores: &&[f64]| {
            let mean_square = stats::dot(scores, scores) / trials as f64;
            scores.iter().any(|score| score.abs() > limit)
                || mean_square > 1.5 + limit * limit / (trials as f64).sqrt()
        };
        2 * scores.chunks(trials).filter(extreme).count() > thetas.height()
    };
    Ok(layout
        .modelled_columns()
        .enumerate()
        .filter(|(position, _)| is_surprising(*position))
        .map(|(_, column)| column)
        .collect())
}

/// The same question, put to the real simulator: `simulated` are its runs at draws from the posterior.
pub fn predictive(
    posterior: &Posterior,
    simulated: &Matrix,
    observed: &Matrix,
    names: &[String],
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
    unmatched(&(0..observed.width()).filter(is_far).collect::<Vec<_>>(), names)
}

fn unmatched(columns: &[usize], names: &[String]) -> CheckResult {
    let message = format!(
        "No parameters were found at which the simulator gives the observed {}, so the posterior should not be trusted. \
         Check the observation's units and order, the priors' ranges and the noise.",
        name_ranges(names, columns)
    );
    CheckResult::count(Code::Misspecified, "outputs that the simulator cannot match", columns.len(), message)
}
