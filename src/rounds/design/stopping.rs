//! When more simulations would no longer move the posterior, and when an emulator should give way to the flow.

use std::ops::Range;

use crate::base::math::stats;
use crate::likelihood::Form;
use crate::posterior::RoundPosterior;

/// A parameter's distribution function may change by this much in a settled posterior. The particles alone give half.
const FLOW_CHANGE: f64 = 0.125;
const EMULATOR_CHANGE: f64 = 0.2;
/// And its log likelihood may have an error of this sd.
const FLOW_ERROR: f64 = 0.3;
const EMULATOR_ERROR: f64 = 0.25;
/// A flow learns slowly, so it is compared with one that had at most this share of its simulations.
const FLOW_BASELINE: f64 = 0.6;
/// With fewer simulations than this a flow could do no better than a bad emulator.
const FEWEST_FOR_FLOW: usize = 200;
/// Nor with fewer than this for each parameter, while an emulator may still be looking for the mode.
const FEWEST_PER_PARAMETER: usize = 100;
/// An emulator with an error this large is of no use.
const USELESS: f64 = 2.0;
/// An error that stays above this share of an earlier one has not fallen.
const STALLED: f64 = 0.7;
const UNTRUSTWORTHY: f64 = 0.8;

/// What one round came to.
#[derive(Clone, Debug)]
pub struct Progress {
    pub form: Form,
    pub posterior: RoundPosterior,
    /// Of its log likelihood across that posterior.
    pub error: Option<f64>,
}

impl Progress {
    fn simulations(&self) -> usize {
        self.posterior.simulations
    }

    fn change_from(&self, before: &Self) -> f64 {
        stats::range(&self.posterior.changes_from(&before.posterior)).1
    }
}

/// The factor by which the last round is from being settled, and whether an earlier one bears that out.
struct Shortfall {
    factor: f64,
    is_confirmed: bool,
}

fn shortfall(last: &Progress, earlier: &[Progress]) -> Shortfall {
    let error = last.error.unwrap_or(0.0);
    let (own, baseline) = match last.form {
        Form::Flow | Form::Sequence => {
            let is_baseline =
                |round: &&Progress| round.simulations() as f64 <= FLOW_BASELINE * last.simulations() as f64;
            (
                error / FLOW_ERROR,
                earlier.iter().rfind(is_baseline).map(|baseline| last.change_from(baseline) / FLOW_CHANGE),
            )
        }
        // Two rounds back, so that one between them has looked for other modes.
        Form::Emulator => (
            error / EMULATOR_ERROR,
            earlier.iter().nth_back(1).map(|baseline| last.change_from(baseline) / EMULATOR_CHANGE),
        ),
    };
    Shortfall { factor: own.max(baseline.unwrap_or(0.0)), is_confirmed: baseline.is_some() }
}

pub fn is_settled(history: &[Progress]) -> bool {
    history
        .split_last()
        .map(|(last, earlier)| shortfall(last, earlier))
        .is_some_and(|short| short.is_confirmed && short.factor <= 1.0)
}

/// Roughly how many more simulations the posterior needs to settle.
///
/// A flow's error falls as the root of their number, and an emulator's about as the square.
pub fn more_needed(history: &[Progress]) -> usize {
    let Some((last, earlier)) = history.split_last() else { return 0 };
    let factor = shortfall(last, earlier).factor;
    let error = last.error.unwrap_or(0.0);
    let growth = match last.form {
        _ if factor <= 1.0 => return 0,
        // What still moves is then the particles' own noise.
        Form::Emulator if error < 0.2 * EMULATOR_ERROR => return 0,
        Form::Flow | Form::Sequence => factor.powi(2).clamp(1.5, 10.0),
        Form::Emulator => (error / EMULATOR_ERROR).sqrt().clamp(1.2, 4.0),
    };
    let more = (growth - 1.0) * last.simulations() as f64;
    let unit = 10_f64.powf(more.log10().floor());
    ((more / unit).ceil() * unit) as usize
}

/// Whether the emulator of the last round should give way to the flow: half of the budget is spent, its error is useless,
/// and has not fallen. With only one round, which cannot get better, any error that would fail is enough.
pub fn fits_badly(history: &[Progress], budget: usize, is_only_round: bool) -> bool {
    let error = |round: &Progress| round.error.unwrap_or(0.0);
    let Some(last) = history.last().filter(|last| last.form == Form::Emulator) else { return false };
    if is_only_round {
        return error(last) > UNTRUSTWORTHY && last.simulations() >= FEWEST_FOR_FLOW / 2;
    }
    let least_within = |simulations: Range<usize>| {
        let rounds = history.iter().filter(|round| simulations.contains(&round.simulations()));
        rounds.map(error).reduce(f64::min).unwrap_or(0.0)
    };
    let count = last.simulations();
    let (before, lately) = (least_within(count / 3..2 * count / 3), least_within(2 * count / 3..count + 1));
    let fewest = FEWEST_FOR_FLOW.max(FEWEST_PER_PARAMETER * last.posterior.quantiles.len());
    count >= fewest.max(budget / 2) && lately > USELESS.max(STALLED * before)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::math::matrix::Matrix;

    /// Each round has its simulations, the shift of a uniform posterior of width 1, and its error.
    fn history(form: Form, rounds: &[(usize, f64, f64)]) -> Vec<Progress> {
        let round = |&(simulations, shift, error): &(usize, f64, f64)| {
            let draws = Matrix::from_fn(1000, 1, |row, _| shift + row as f64 / 1000.0);
            Progress { form, posterior: RoundPosterior::new(simulations, &draws), error: Some(error) }
        };
        rounds.iter().map(round).collect()
    }

    #[test]
    fn a_posterior_is_settled_when_it_has_stayed_put_and_its_error_is_small() {
        let settled = |rounds: &[(usize, f64, f64)]| is_settled(&history(Form::Flow, rounds));
        assert!(settled(&[(200, 0.5, 1.0), (400, 0.05, 0.4), (800, 0.0, 0.1)]));
        assert!(!settled(&[(200, 0.0, 0.1)]));
        assert!(!settled(&[(400, 0.0, 0.1), (800, 0.0, 0.5)]));
        assert!(!settled(&[(400, 0.3, 0.1), (700, 0.0, 0.1), (800, 0.0, 0.1)]));
    }

    #[test]
    fn an_emulator_gives_way_only_if_its_error_is_large_and_has_stopped_falling() {
        let gives_way = |errors: [f64; 3], budget: usize| {
            let rounds = [(150, 0.0, errors[0]), (250, 0.0, errors[1]), (300, 0.0, errors[2])];
            fits_badly(&history(Form::Emulator, &rounds), budget, false)
        };
        assert!(gives_way([5.0, 6.0, 5.0], 600));
        assert!(!gives_way([5.0, 6.0, 5.0], 1000));
        assert!(!gives_way([9.0, 6.0, 4.0], 600));
        assert!(!gives_way([1.0, 1.0, 1.0], 600));
    }

    #[test]
    fn an_emulator_of_many_parameters_is_given_longer() {
        let round = |simulations: usize| {
            let posterior = RoundPosterior::new(simulations, &Matrix::filled(100, 8, 0.0));
            Progress { form: Form::Emulator, posterior, error: Some(5.0) }
        };
        assert!(!fits_badly(&[200, 400].map(round), 400, false));
        assert!(fits_badly(&[400, 800].map(round), 1000, false));
    }

    #[test]
    fn the_need_follows_from_the_error() {
        assert_eq!(more_needed(&history(Form::Flow, &[(1000, 0.0, 0.6)])), 3000);
        assert_eq!(more_needed(&history(Form::Emulator, &[(100, 0.0, 1.0)])), 100);
        assert_eq!(more_needed(&history(Form::Emulator, &[(100, 0.0, 0.1)])), 0);
    }
}
