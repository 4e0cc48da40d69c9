//! What the comparison of forms chose, and what that form loses.

use crate::base::warning::{Code, Note, Warning};
use crate::likelihood::{Ranking, Standing};
use crate::results::checks::CheckResult;

/// The nats that a form may lose. It is what a posterior loses if one parameter's is 1.5 times too wide.
const MOST_LOST: f64 = 0.4;
/// Standard errors past which a loss is real.
const SIGNIFICANT: f64 = 2.5;

/// There are two standings or more.
pub fn note(comparison: &Ranking) -> Warning {
    let rival = |standing: &Standing| {
        let name = standing.form.profile().description;
        if comparison.is_decisive() {
            format!("{name} {:+.2} ± {:.2}", standing.lead, standing.standard_error)
        } else {
            name.to_owned()
        }
    };
    let (winner, rivals) = (
        comparison.winner().profile().description,
        comparison.standings[1..].iter().map(rival).collect::<Vec<_>>().join("; "),
    );
    let message = if comparison.is_decisive() {
        format!(
            "The likelihood is {winner}. Against it, the mean log posterior of the true θ of {} held-out simulations was, for {rivals}.",
            comparison.tests
        )
    } else {
        format!("The likelihood is {winner}. Too few simulations were held out to compare it with {rivals}.")
    };
    Warning::note(Note::Compared, message)
}

pub fn information_lost(comparison: &Ranking) -> CheckResult {
    let rivals = comparison.standings.iter();
    let best = rivals.max_by(|a, b| a.lead.total_cmp(&b.lead)).unwrap_or(&comparison.standings[0]);
    let advice = comparison.advice();
    let message = format!(
        "The posterior is wider than the data allow: on held-out simulations, {} put {:.1} times the probability on the true θ. {advice}",
        best.form.profile().description,
        best.lead.exp()
    );
    let limit = MOST_LOST.max(SIGNIFICANT * best.standard_error);
    CheckResult::new(
        Code::InformationLost,
        "log posterior of the true θ that another form gains",
        best.lead,
        limit,
        message,
    )
}
