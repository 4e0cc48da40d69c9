//! The checks made after every run. Each says what it means and what to do.

use super::{Estimate, name_ranges};
use crate::error::Result;
use crate::event::Warning;
use crate::flow::{Flow, Omission};
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::stats;

/// The chance of a false alarm that a well-specified model runs, over all outputs and trials.
const FALSE_ALARM: f64 = 1e-5;
const MOST_OUTSIDE: f64 = 0.05;
const MANY_TRIALS: usize = 20;

fn warn(applies: bool, code: &str, message: impl FnOnce() -> String) -> Option<Warning> {
    applies.then(|| Warning::new(code, message()))
}

/// Whether the observation is one that the simulator can produce. `thetas` are draws from the posterior.
pub fn misspecified(posterior: &Posterior, thetas: &Matrix, names: &[String]) -> Result<Option<Warning>> {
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
    Ok(warn(!columns.is_empty(), "misspecified", || {
        format!(
            "No parameters were found at which the simulator gives the observed {}, so the posterior should not be trusted. \
             Check the observation's units and order, the priors' ranges and the noise.",
            name_ranges(names, &columns)
        )
    }))
}

/// The outputs whose normal scores are extreme, singly or on average over trials, at most of the posterior.
fn surprising(posterior: &Posterior, thetas: &Matrix) -> Result<Vec<usize>> {
    let flow = &posterior.likelihood.flow;
    let served: Vec<_> =
        posterior.trials().filter(|(_, trial)| std::ptr::eq(trial.flow, flow)).take(1000).collect();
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

pub fn no_observation(applies: bool) -> Option<Warning> {
    warn(applies, "no_observation", || {
        "Nothing is observed, so these draws are the prior's. The model serves `simfer infer`, `sample` and `density`.".to_owned()
    })
}

/// `share` of `what` lies where the model has seen no simulations.
pub fn outside_training(what: &str, share: f64, focused: bool) -> Option<Warning> {
    warn(share > MOST_OUTSIDE, "outside_training", || {
        let advice = if focused {
            "This model was focused on the run's own posterior. Run again for this case, or with `inference.rounds: 1` for a model of the whole prior."
        } else {
            "Run again with a prior that covers it."
        };
        format!(
            "{:.0}% of the {what} lies outside the region that the model was trained on, where it should not be trusted. {advice}",
            100.0 * share
        )
    })
}

pub fn uninformative(flow: &Flow) -> Option<Warning> {
    warn(flow.outputs().next().is_none(), "uninformative", || {
        "No output varies between simulations, so the data say nothing. See with `simfer check` that the parameters reach \
         the program."
            .to_owned()
    })
}

pub fn unconverged(parameters: &[Estimate], draws: usize, chains: usize) -> Option<Warning> {
    // R-hat is above 1 by about this much even for independent draws, in chains this short.
    let limit = 1.01 + 3.0 * (chains as f64).sqrt() / draws as f64 + if draws < 1000 { 0.03 } else { 0.0 };
    let is_poor = |estimate: &&Estimate| {
        estimate.r_hat > limit || estimate.ess_bulk.min(estimate.ess_tail) < (0.1 * draws as f64).min(400.0)
    };
    let worst = parameters.iter().filter(is_poor).max_by(|a, b| a.r_hat.total_cmp(&b.r_hat))?;
    warn(true, "not_converged", || {
        format!(
            "The Markov chains did not mix, even when run much longer: `{}` has R-hat {:.3} and ESS {:.0}. The weights of \
             separate modes may be wrong. More simulations give a smoother likelihood; parameters that are less correlated help too.",
            worst.name,
            worst.r_hat,
            worst.ess_bulk.min(worst.ess_tail)
        )
    })
}

pub fn few_simulations(nearby: usize, parameters: usize, budget: usize) -> Option<Warning> {
    warn(nearby < 30 + 5 * parameters, "few_simulations", || {
        format!(
            "Only {nearby} simulations lie within the posterior, so the likelihood there is mostly extrapolated. Run again \
             with `inference.simulations` at {} or more, in several rounds; the present ones are reused.",
            3 * budget
        )
    })
}

pub fn many_trials(trials: usize) -> Option<Warning> {
    warn(trials >= MANY_TRIALS, "many_trials", || {
        format!(
            "The learnt likelihood's error adds up over the {trials} trials, so the posterior may be off by more than its \
             width. See whether it moves with more simulations, or with another `--seed`."
        )
    })
}

pub fn diverged(count: usize) -> Option<Warning> {
    warn(count > 0, "member_diverged", || {
        format!(
            "Training diverged {count} time(s); each such member of the ensemble was restarted or left out. Look for extreme outputs."
        )
    })
}

pub fn unused(parameters: &[&str]) -> Option<Warning> {
    warn(!parameters.is_empty(), "unused_parameter", || {
        format!(
            "Neither the program nor the noise is given `{}`, so the data cannot inform it.",
            parameters.join("`, `")
        )
    })
}

pub fn unseeded(applies: bool) -> Option<Warning> {
    warn(applies, "unseeded", || {
        "The program is not given \"{{seed}}\", so this run cannot be reproduced. If it seeds itself from the clock, runs \
         that start together share their noise, and the posterior is wrong."
            .to_owned()
    })
}

pub fn damaged(offsets: &[usize]) -> Option<Warning> {
    warn(!offsets.is_empty(), "journal_damaged", || {
        format!(
            "The journal is damaged in {} place(s), first at byte {}. What was lost has been made again; check the disk.",
            offsets.len(),
            offsets[0]
        )
    })
}
