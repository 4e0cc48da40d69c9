//! Whether the observation is one that the simulator can produce at all.

use super::{Measured, name_ranges};
use crate::error::Result;
use crate::flow::Omission;
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::stats;

/// The chance of a false alarm that a well-specified model runs, over all outputs and trials.
const FALSE_ALARM: f64 = 1e-5;

/// `thetas` are draws from the posterior.
pub fn learnt(posterior: &Posterior, thetas: &Matrix, names: &[String]) -> Result<Measured> {
    let mut columns = Vec::new();
    for (_, trial) in posterior.trials() {
        let is_beyond = |(column, (low, high)): &(usize, &(f64, f64))| {
            let is_far = high > low
                && (trial.x[*column] < low - (high - low) || trial.x[*column] > high + (high - low));
            is_far && !trial.flow.omissions().contains(&(*column, Omission::Ignored))
        };
        columns.extend(
            posterior
                .likelihood
                .region
                .outputs
                .iter()
                .enumerate()
                .filter(is_beyond)
                .map(|(column, _)| column),
        );
        columns.extend(trial.flow.impossible(trial.x));
    }
    // One absurd value makes all that are conditioned on it look odd, so it is named alone.
    if columns.is_empty() {
        columns = surprising(posterior, thetas)?;
    }
    columns.sort_unstable();
    columns.dedup();
    Ok(unmatched(&columns, names))
}

/// The outputs whose normal scores are extreme, singly or on average over trials, at most of the posterior.
fn surprising(posterior: &Posterior, thetas: &Matrix) -> Result<Vec<usize>> {
    let flow = &posterior.likelihood.flow;
    let served: Vec<_> = posterior.trials().filter(|(_, trial)| std::ptr::eq(trial.flow, flow)).collect();
    // Trials come sorted by value, so a sample must be spread over them.
    let served: Vec<_> = served.iter().step_by(served.len().div_ceil(1000).max(1)).collect();
    let Some((conditions, first)) = served.first().filter(|_| flow.outputs().next().is_some()) else {
        return Ok(Vec::new());
    };
    let contexts = thetas
        .rows()
        .flat_map(|theta| served.iter().map(move |(conditions, _)| [theta, conditions].concat()));
    let x = thetas.rows().flat_map(|_| served.iter().map(|(_, trial)| trial.x));
    let z = flow.forward(
        &Matrix::from_rows(thetas.width() + conditions.len(), contexts),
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
    Ok(flow
        .outputs()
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
) -> Measured {
    let is_far = |column: &usize| {
        let ((low, high), flow) = (stats::range(&simulated.column(*column)), &posterior.likelihood.flow);
        let is_compared = !flow.omissions().iter().any(|(output, why)| {
            output == column && matches!(why, Omission::Ignored | Omission::Uninformative)
        });
        // A hundred normal values span five sd, so this reaches five sd from their mean.
        let reach = 0.5 * (high - low);
        is_compared
            && high > low
            && stats::band(observed.column(*column))
                .is_some_and(|band| band[2] < low - reach || band[2] > high + reach)
    };
    unmatched(&(0..observed.width()).filter(is_far).collect::<Vec<_>>(), names)
}

fn unmatched(columns: &[usize], names: &[String]) -> Measured {
    let message = format!(
        "No parameters were found at which the simulator gives the observed {}, so the posterior should not be trusted. \
         Check the observation's units and order, the priors' ranges and the noise.",
        name_ranges(names, columns)
    );
    Measured::count("misspecified", "outputs that the simulator cannot match", columns.len(), message)
}
