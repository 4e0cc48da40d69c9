//! Names single trials that the model cannot give.

use std::collections::HashSet;

use super::CheckResult;
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::problem::{Observation, ValueName};

const MOST_NAMED: usize = 10;

/// A value of one trial, by that trial's place in the observation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrialValue {
    pub trial: usize,
    pub column: usize,
}

fn first_of_each_trial(values: &[TrialValue]) -> Vec<TrialValue> {
    let mut seen = HashSet::new();
    values.iter().copied().filter(|value| seen.insert(value.trial)).collect()
}

/// Names the values, as in "trial 17 (`rt` = 0.469)". A column past the observation's own is a learnt summary, and has no
/// value.
pub fn name(values: &[TrialValue], observation: &Observation, names: &[ValueName]) -> String {
    let trials = first_of_each_trial(values);
    let named = |&TrialValue { trial, column }: &TrialValue| {
        let value = observation
            .trials
            .row(trial)
            .get(column)
            .map(|value| format!(" = {}", stats::rounded(*value, 4)));
        let groups = &observation.groups;
        let group = if groups.is_empty() {
            String::new()
        } else {
            format!("{}, ", groups.describe(groups.cell_of(trial)))
        };
        format!("trial {} ({group}{}{})", trial + 1, names[column], value.unwrap_or_default())
    };
    let shown = trials.iter().take(MOST_NAMED).map(named).collect::<Vec<_>>().join(", ");
    if trials.len() > MOST_NAMED { format!("{shown} and {} more", trials.len() - MOST_NAMED) } else { shown }
}

pub fn impossible(values: &[TrialValue], observation: &Observation, names: &[ValueName]) -> CheckResult {
    let message = format!(
        "The model finds this all but impossible: {}. No simulation shows how unlikely such a value is, and it pulls the posterior. \
         If such slips are to be expected, add `outliers: {{share: 0.05}}`, which reuses every run; or else remove it.",
        name(values, observation, names)
    );
    let count = first_of_each_trial(values).len();
    CheckResult::count(
        Code::ImpossibleTrial,
        "trials that the model finds all but impossible",
        count,
        message,
    )
}
