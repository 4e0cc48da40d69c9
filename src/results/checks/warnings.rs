//! Warnings that follow from a plain fact about the run. Each says what it means and what to do.

use super::finding::{Finding, more_simulations};
use super::residuals::GROSS_SPREAD;
use crate::base::warning::{Code, Reach, Warning};
use crate::likelihood::{Layout, Region};
use crate::problem::Observation;

const MOST_OUTSIDE: f64 = 0.05;

fn warn(applies: bool, code: Code, message: impl FnOnce() -> String) -> Option<Warning> {
    applies.then(|| Warning::new(code, message()))
}

pub fn no_observation(applies: bool) -> Option<Warning> {
    warn(applies, Code::NoObservation, || {
        "Nothing is observed, so these draws are the prior's. The model serves `simfer infer`, `sample` and `density`.".to_owned()
    })
}

/// What would bring a question within the region that a model was trained on.
#[derive(Clone, Copy)]
pub enum Remedy {
    MoreSimulations,
    AmortizedModel,
    WiderPrior,
}

impl Remedy {
    pub fn for_reuse(region: &Region) -> Self {
        if region.is_truncated { Self::AmortizedModel } else { Self::WiderPrior }
    }
}

/// `share` of `what` lies where the model has seen no simulations.
pub fn outside_training(what: &str, share: f64, remedy: Remedy) -> Option<Warning> {
    warn(share > MOST_OUTSIDE, Code::OutsideTraining, || {
        let advice = match remedy {
            Remedy::MoreSimulations => "Raise `inference.simulations`, or give a `table` that covers it.",
            Remedy::AmortizedModel => {
                "This model was focused on the run's own posterior. Run again for this case, or with `inference.rounds: 1` for a model of the whole prior."
            }
            Remedy::WiderPrior => "Run again with a prior that covers it.",
        };
        format!(
            "{:.0}% of the {what} lies outside the region that the model was trained on, where it should not be trusted. {advice}",
            100.0 * share
        )
    })
}

/// For data that a focused emulator does not fit. Its error counts in proportion to the residuals, and may be their cause.
pub fn misfit_by_extrapolation(checks: &[Finding]) -> Option<Warning> {
    let is_unsure = |check: &Finding| {
        check.code == Code::OutsideTraining.to_string()
            && (1.0..GROSS_SPREAD).contains(&(check.limit / check.value))
    };
    warn(checks.iter().any(is_unsure), Code::OutsideTraining, || {
        "The posterior lies too far from the runs that the emulator was fitted to, which may be why it does not fit these data. Run \
         again for this case."
            .to_owned()
    })
}

/// `share` of a changed prior has too few simulations. Those that are inherited have one value of each of the `still` parameters.
pub fn unexplored(share: f64, still: &[&str]) -> Option<Warning> {
    let advice = "Raise `inference.simulations`, and new runs go there first.";
    let nothing_learnt = warn(share > 0.0 && !still.is_empty(), Code::OutsideTraining, || {
        format!(
            "The simulations hardly vary `{}`, so nothing is known of its effect. {advice}",
            still.join("`, `")
        )
    });
    nothing_learnt.or_else(|| {
        warn(share > 0.0, Code::Unexplored, || {
            format!("{:.0}% of the prior is new, and has too few simulations to show whether the data could be fitted there too. {advice}", 100.0 * share)
        })
    })
}

pub fn unseen_conditions(observation: &Observation, region: &Region) -> Option<Warning> {
    let count = observation.conditions.iter().filter(|conditions| region.excludes(conditions)).count();
    warn(count > 0, Code::OutsideTraining, || {
        format!(
            "{count} of the {} trials have conditions outside the range that was simulated, so their likelihood is \
             extrapolated. `simfer run` with these data and a larger `inference.simulations` simulates them.",
            observation.conditions.len()
        )
    })
}

pub fn uninformative(layout: &Layout) -> Option<Warning> {
    warn(layout.modelled.is_empty(), Code::Uninformative, || {
        "No output varies between simulations, so the data say nothing. See with `simfer check` that the parameters reach \
         the program."
            .to_owned()
    })
}

pub fn few_simulations(nearby: usize, parameters: usize, budget: usize) -> Option<Warning> {
    warn(nearby < 30 + 10 * parameters, Code::FewSimulations, || {
        format!(
            "Only {nearby} successful simulations lie within the posterior, so the likelihood there is mostly extrapolated. {}",
            more_simulations(budget)
        )
    })
}

pub fn more_needed(more: usize) -> Option<Warning> {
    warn(more > 0, Code::MoreNeeded, || {
        format!(
            "The posterior has not settled, and needs roughly {more} more simulations. Raise `inference.simulations`; the present \
             ones are reused."
        )
    })
}

pub fn not_amortized(from_posterior: usize, simulations: usize) -> Option<Warning> {
    warn(from_posterior > 0, Code::NotAmortized, || {
        format!(
            "{from_posterior} of the {simulations} simulations lie near an earlier posterior, so the rest of the prior is thinly \
             covered. For a model of the whole prior, raise `inference.simulations`, or use a new folder."
        )
    })
}

pub fn coarse_format(parameters: &[&str]) -> Option<Warning> {
    warn(!parameters.is_empty(), Code::CoarseFormat, || {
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
        Warning::new(Code::NotModelled, message)
    })
}

/// Those of a run's warnings that reach as far as a later use of its model.
pub fn inherited(of_run: Vec<Warning>, needed: Reach) -> Vec<Warning> {
    let retold = |warning: Warning| {
        let code = warning.typed_code().filter(|code| [Reach::EveryUse, needed].contains(&code.reach()))?;
        Some(Warning::new(code, format!("From the model's own run: {}", warning.message)))
    };
    of_run.into_iter().filter_map(retold).collect()
}

pub fn stage_limit(was_hit: bool) -> Option<Warning> {
    warn(was_hit, Code::NotConverged, || {
        "Tempering reached its limit of stages before the posterior, so modes may be missing. The data lie very far from \
         what the prior predicts; check their units."
            .to_owned()
    })
}

pub fn diverged(count: usize) -> Option<Warning> {
    warn(count > 0, Code::MemberDiverged, || {
        format!(
            "Training diverged {count} time(s); each such member of the ensemble was restarted. Look for extreme outputs."
        )
    })
}

pub fn unused(parameters: &[&str]) -> Option<Warning> {
    warn(!parameters.is_empty(), Code::UnusedParameter, || {
        format!(
            "Neither the program nor the noise is given `{}`, so the data cannot inform it.",
            parameters.join("`, `")
        )
    })
}

pub fn damaged(offsets: &[usize]) -> Option<Warning> {
    warn(!offsets.is_empty(), Code::JournalDamaged, || {
        format!(
            "The journal is damaged in {} place(s), first at byte {}. What was lost has been made again; check the disk.",
            offsets.len(),
            offsets[0]
        )
    })
}
