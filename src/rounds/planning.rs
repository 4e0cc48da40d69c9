//! The schedule that a workflow asks for, and how far its simulations may run ahead of the models.

use super::design::Schedule;
use crate::likelihood::Forms;
use crate::workflow::{Plan, Until};

/// Where the workers outnumber a batch, the lag is this many times their number. A run may then take about three times as
/// long as the mean before any worker waits for it.
const LAG_FOR_A_WORKER: f64 = 2.5;
/// The lag's greatest share of the budget. The rest is enough to be proposed from models.
const MOST_LAG: f64 = 0.4;

/// The forms that the pilot is likely to settle on.
pub fn presumed_forms(plan: &Plan) -> Forms {
    let forms = &plan.settings.forms;
    if plan.may_emulate() { forms.emulating(plan.effective_inputs(&[])) } else { forms.clone() }
}

/// `inference.concurrency` for so many workers, if the workflow has none.
pub fn usual_concurrency(plan: &Plan, workers: usize) -> usize {
    let forms = presumed_forms(plan);
    let batch = without_lag(plan, &forms, plan.settings.simulations, 0).batch();
    workers.max(forms.profile().few_workers).max(batch)
}

pub fn schedule(plan: &Plan, forms: &Forms, budget: usize) -> Schedule {
    let (plain, profile) = (without_lag(plan, forms, budget, 0), forms.profile());
    let concurrency = plan.settings.concurrency.unwrap_or(1);
    if plain.cuts().is_empty() {
        return plain;
    }
    let (lag, least) = match concurrency {
        1 => (0.0, 0),
        _ if concurrency <= plain.batch().max(profile.few_workers) => {
            (profile.lag * concurrency.min(plain.batch()) as f64, 0)
        }
        // Larger rounds then save fits, which could not keep up with the workers.
        _ => (LAG_FOR_A_WORKER * concurrency as f64, concurrency / 2),
    };
    let lag = lag.min(MOST_LAG * budget as f64) as usize;
    without_lag(plan, forms, budget - lag, least.min(lag / 3)).lagging(lag)
}

/// Rounds that the workflow does not fix have at least `least` simulations.
fn without_lag(plan: &Plan, forms: &Forms, budget: usize, least: usize) -> Schedule {
    let (settings, profile, inputs) = (&plan.settings, forms.profile(), forms.emulated_inputs().len());
    match (settings.rounds, settings.until, profile.picks_its_runs) {
        _ if settings.is_amortized(profile) => Schedule::equal(budget, 1),
        (Some(rounds), ..) => Schedule::equal(budget, rounds),
        (None, Until::Budget, false) => Schedule::equal(budget, settings.flow_rounds()),
        (None, Until::Budget, true) => Schedule::of_small_batches(budget, inputs, least),
        (None, Until::Settled, false) => Schedule::growing(budget, (budget / 8).clamp(100, 500), 0.4, least),
        (None, Until::Settled, true) => {
            Schedule::growing(budget, (budget / 5).clamp(10, 10 + 10 * inputs), 0.15, least)
        }
    }
}
