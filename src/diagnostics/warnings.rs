//! Warnings that follow from a plain fact about the run. Each says what it means and what to do.

use super::finding::more_simulations;
use crate::event::Warning;
use crate::flow::Flow;

const MOST_OUTSIDE: f64 = 0.05;
const MANY_TRIALS: usize = 20;

fn warn(applies: bool, code: &str, message: impl FnOnce() -> String) -> Option<Warning> {
    applies.then(|| Warning::new(code, message()))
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

pub fn few_simulations(nearby: usize, parameters: usize, budget: usize) -> Option<Warning> {
    warn(nearby < 30 + 5 * parameters, "few_simulations", || {
        format!(
            "Only {nearby} simulations lie within the posterior, so the likelihood there is mostly extrapolated. {}",
            more_simulations(budget)
        )
    })
}

pub fn not_amortized(guided: usize, simulations: usize) -> Option<Warning> {
    warn(guided > 0, "not_amortized", || {
        format!(
            "{guided} of the {simulations} simulations lie near an earlier posterior, so the rest of the prior is thinly \
             covered. For a model of the whole prior, raise `inference.simulations`, or use a new folder."
        )
    })
}

pub fn coarse_format(parameters: &[&str]) -> Option<Warning> {
    warn(!parameters.is_empty(), "coarse_format", || {
        format!(
            "The program gets `{}` in steps that are wider than the posterior's sd. Unless those steps are part of the \
             model, give the placeholder more digits; more simulations will not help.",
            parameters.join("`, `")
        )
    })
}

/// `names` are outputs that are observed now, and were missing from the run's observation.
pub fn not_modelled(names: Option<String>) -> Option<Warning> {
    names.map(|names| {
        let message = format!(
            "The model was trained without {names}, so those values are not used. `simfer run` with this \
             observation trains again from the same simulations."
        );
        Warning::new("not_modelled", message)
    })
}

/// Those of a run's warnings that hold for a later use of its model. `is_near` says that this use rests on the same
/// simulations as the run's posterior did.
pub fn inherited(of_run: Vec<Warning>, is_near: bool) -> Vec<Warning> {
    let anywhere = [
        "deterministic",
        "unseeded",
        "length_differs",
        "overconfident",
        "biased",
        "miscalibrated",
        "not_amortized",
    ];
    let near = ["few_simulations", "unsettled", "failures_overlap", "coarse_format"];
    let holds =
        |warning: &Warning| anywhere.contains(&&*warning.code) || is_near && near.contains(&&*warning.code);
    let retold =
        |Warning { code, message }| Warning::new(&code, format!("From the model's own run: {message}"));
    of_run.into_iter().filter(holds).map(retold).collect()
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
