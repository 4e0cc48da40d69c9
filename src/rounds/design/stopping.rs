//! When more simulations would no longer move the posterior, and when an emulator should give way to the flow.

use std::ops::Range;

use super::schedule::Round;
use crate::base::math::stats;
use crate::likelihood::{Phase, Profile, Settling};
use crate::posterior::RoundPosterior;

/// With fewer simulations than this a flow could do no better than a bad emulator.
const FEWEST_FOR_FLOW: usize = 200;
/// The fewest simulations for each parameter before falling back, since an emulator may still be looking for the mode.
const FEWEST_PER_PARAMETER: usize = 100;
/// An emulator with an error this large is of no use.
const USELESS: f64 = 2.0;
/// An error that stays above this share of an earlier one has not fallen.
const STALLED: f64 = 0.7;
/// A posterior has jumped if so much of one parameter's has moved.
const JUMP: f64 = 0.7;
const UNTRUSTWORTHY: f64 = 0.8;
/// Proposals are tempered, so they bear so many times the error and the change that a result may have.
const ROUGH_ERROR: f64 = 3.0;
const ROUGH_CHANGE: f64 = 1.5;

/// What one round's model came to.
#[derive(Clone)]
pub struct RoundResult {
    pub round: Round,
    pub profile: Profile,
    pub posterior: RoundPosterior,
    /// The sd of its log likelihood's error across that posterior.
    pub error: Option<f64>,
}

impl RoundResult {
    fn simulations(&self) -> usize {
        self.posterior.simulations
    }

    /// The largest change of a parameter's distribution function since its baseline among the `earlier` rounds, as a
    /// multiple of what is allowed. `None` if there is no baseline yet.
    fn relative_change(&self, earlier: &[Self]) -> Option<f64> {
        let Settling { most_change, baseline_share, baseline_rounds, .. } = self.profile.settling;
        let had_few =
            |round: &&Self| round.simulations() as f64 <= baseline_share * self.simulations() as f64;
        let mut baselines = earlier.iter().rev().skip(baseline_rounds - 1).filter(had_few);
        let latest = baselines.next()?;
        if self.round.phase == Phase::Proposal || self.profile.has_exact_noise {
            return Some(stats::range(&self.posterior.changes_from(&latest.posterior)).1 / most_change);
        }
        // The earlier networks were trained briefly, and each has errors of its own, which their mean reduces.
        let others =
            Vec::from_iter(baselines.take_while(|other| 2 * other.simulations() > latest.simulations()));
        let baseline = latest.posterior.averaged_with(others.iter().map(|other| &other.posterior));
        let allowed = most_change * (1.0 + (1.0 + others.len() as f64).sqrt().recip());
        Some(stats::range(&self.posterior.changes_from(&baseline)).1 / allowed)
    }

    fn relative_error(&self) -> f64 {
        self.error.unwrap_or(0.0) / self.profile.settling.most_error
    }
}

/// Whether an emulator is still looking for the posterior: its error has been useless twice, or its posterior has jumped.
pub fn is_searching(history: &[RoundResult]) -> bool {
    let Some([before, last]) = history.last_chunk() else { return false };
    let has_jumped = stats::range(&last.posterior.changes_from(&before.posterior)).1 > JUMP;
    last.profile.picks_its_runs
        && history.len() > 2
        && (has_jumped || [before, last].iter().all(|one| one.error > Some(USELESS)))
}

pub fn is_settled(history: &[RoundResult]) -> bool {
    is_within(history, 1.0, 1.0)
}

/// Whether further models would propose much as the last one does.
pub fn is_roughly_settled(history: &[RoundResult]) -> bool {
    is_within(history, ROUGH_ERROR, ROUGH_CHANGE)
}

fn is_within(history: &[RoundResult], most_error: f64, most_change: f64) -> bool {
    let Some((last, earlier)) = history.split_last() else { return false };
    last.relative_error() <= most_error
        && last.relative_change(earlier).is_some_and(|change| change <= most_change)
}

/// Roughly how many more simulations the posterior needs to settle.
pub fn more_needed(history: &[RoundResult]) -> usize {
    let Some((last, earlier)) = history.split_last() else { return 0 };
    let Settling { negligible_error, rate, advised_growth: [least, most], .. } = last.profile.settling;
    let shortfall = last.relative_error().max(last.relative_change(earlier).unwrap_or(0.0));
    if shortfall <= 1.0 || last.error.unwrap_or(0.0) < negligible_error {
        return 0;
    }
    let more = (shortfall.powf(rate.recip()).clamp(least, most) - 1.0) * last.simulations() as f64;
    let unit = 10_f64.powf(more.log10().floor());
    ((more / unit).ceil() * unit) as usize
}

/// Whether the emulator of the last round should give way to the flow: half of the budget is spent, its error is useless,
/// and has not fallen. With only one round, which cannot get better, any error that would fail is enough.
pub fn fits_badly(history: &[RoundResult], budget: usize, is_only_round: bool) -> bool {
    let error = |round: &RoundResult| round.error.unwrap_or(0.0);
    let Some(last) = history.last() else { return false };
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
    use crate::likelihood::Forms;

    fn flow() -> Profile {
        Forms::new(None, None).profile()
    }

    fn emulator() -> Profile {
        Forms::new(None, None).emulating(vec![0]).profile()
    }

    /// Each round has its simulations, the shift of a uniform posterior of width 1, and its error.
    fn history(profile: Profile, rounds: &[(usize, f64, f64)]) -> Vec<RoundResult> {
        let round = |&(simulations, shift, error): &(usize, f64, f64)| {
            let draws = Matrix::from_fn(1000, 1, |row, _| shift + row as f64 / 1000.0);
            RoundResult {
                round: Round::pilot(simulations),
                profile,
                posterior: RoundPosterior::new(simulations, &draws),
                error: Some(error),
            }
        };
        rounds.iter().map(round).collect()
    }

    #[test]
    fn a_posterior_is_settled_when_it_has_stayed_put_and_its_error_is_small() {
        let settled = |rounds: &[(usize, f64, f64)]| is_settled(&history(flow(), rounds));
        assert!(settled(&[(200, 0.5, 1.0), (400, 0.05, 0.4), (800, 0.0, 0.1)]));
        assert!(!settled(&[(200, 0.0, 0.1)]));
        assert!(!settled(&[(400, 0.0, 0.1), (800, 0.0, 0.5)]));
        assert!(!settled(&[(400, 0.3, 0.1), (700, 0.0, 0.1), (800, 0.0, 0.1)]));
    }

    #[test]
    fn an_emulator_gives_way_only_if_its_error_is_large_and_has_stopped_falling() {
        let gives_way = |errors: [f64; 3], budget: usize| {
            let rounds = [(150, 0.0, errors[0]), (250, 0.0, errors[1]), (300, 0.0, errors[2])];
            fits_badly(&history(emulator(), &rounds), budget, false)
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
            RoundResult { round: Round::pilot(simulations), profile: emulator(), posterior, error: Some(5.0) }
        };
        assert!(!fits_badly(&[200, 400].map(round), 400, false));
        assert!(fits_badly(&[400, 800].map(round), 1000, false));
    }

    #[test]
    fn the_need_follows_from_the_error() {
        assert_eq!(more_needed(&history(flow(), &[(1000, 0.0, 0.6)])), 3000);
        assert_eq!(more_needed(&history(emulator(), &[(100, 0.0, 1.0)])), 100);
        assert_eq!(more_needed(&history(emulator(), &[(100, 0.0, 0.1)])), 0);
    }
}
