//! The runs that teach an emulator most about the posterior.

use super::proposal::Powers;
use super::schedule::Round;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::Phase;
use crate::likelihood::sizes::MOST_SEARCHED;
use crate::problem::{Observation, Prior, Problem};

/// The share of the budget after which no more runs are spent on looking for other modes.
const EXPLORING_SHARE: f64 = 0.7;
const EXPLORING_SHARE_IF_ACCURATE: f64 = 0.85;
/// With this error, more runs in the posterior would change nothing.
const NEGLIGIBLE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Wherever the data might be fitted, given what the emulator does not know. Alone, this drifts to where it knows least.
    Explore,
    /// Where its mean fits them.
    Refine,
    /// Plain draws from the posterior, on which the emulator is judged fairly.
    Test,
}

/// Whether an emulator's variance can show where other modes may lie.
pub fn seeks_modes(prior: &Prior, observation: &Observation) -> bool {
    observation.groups.is_empty() && prior.dimension() <= MOST_SEARCHED
}

/// `error` is the emulator's at its best runs, in sd of the noise.
pub fn aim(round: &Round, budget: usize, error: f64, problem: &Problem) -> Aim {
    // Predictions are learnt from the runs in the posterior, however few of those the outputs need.
    let serves_predictions = error < NEGLIGIBLE && !round.is_searching && !problem.predictions.is_empty();
    let (period, share) = match round.is_searching {
        true => (3, EXPLORING_SHARE),
        false if error < NEGLIGIBLE => (1, EXPLORING_SHARE_IF_ACCURATE),
        false => (2, EXPLORING_SHARE),
    };
    if round.phase == Phase::Final || serves_predictions && !round.number.is_multiple_of(2) {
        Aim::Test
    } else if round.number.is_multiple_of(period) && (round.ids.start as f64) < share * budget as f64 {
        Aim::Explore
    } else {
        Aim::Refine
    }
}

/// The powers from which exploring runs are drawn. Once the error is negligible, they test what the emulator believes of the
/// whole prior.
pub fn exploring_powers(error: f64) -> Powers {
    Powers { wide: if error < NEGLIGIBLE { 0.02 } else { 0.5 }, near: 1.0 }
}

/// Chooses candidates one by one. Each takes the most variance from them all, given those before it (Cohn 1996).
///
/// The covariance is of the candidates, and then of the runs that are `under_way`, whose variance is as good as gone.
pub fn most_informative(mut covariance: Matrix, under_way: usize, count: usize) -> Vec<usize> {
    let candidates = covariance.height() - under_way;
    let (mut picks, mut is_free) = (Vec::new(), vec![true; candidates]);
    // Below this a variance is rounding.
    let least =
        1e-9 * (0..is_free.len()).map(|index| covariance.row(index)[index]).fold(f64::MIN_POSITIVE, f64::max);
    for run in candidates..covariance.height() {
        if covariance.row(run)[run] > least {
            condition_on(run, &mut covariance);
        }
    }
    while picks.len() < count {
        let gain = |index: usize| {
            let row = &covariance.row(index)[..candidates];
            if row[index] > least { stats::dot(row, row) / row[index] } else { 0.0 }
        };
        let gains = (0..is_free.len()).filter(|index| is_free[*index]).map(|index| (gain(index), index));
        let Some((gain, pick)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        picks.push(pick);
        is_free[pick] = false;
        if gain > 0.0 {
            condition_on(pick, &mut covariance);
        }
    }
    picks
}

fn condition_on(run: usize, covariance: &mut Matrix) {
    let learnt = covariance.row(run).to_vec();
    for (row, share) in covariance.rows_mut().zip(&learnt) {
        stats::add_scaled(row, -share / learnt[run], &learnt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_run_goes_to_each_cluster_before_any_gets_a_second() {
        let cluster = |index: usize| [0, 0, 0, 0, 0, 1, 1, 2][index];
        let covariance =
            Matrix::from_fn(8, 8, |a, b| f64::from(cluster(a) == cluster(b)) + 0.01 * f64::from(a == b));
        let clusters = |picks: Vec<usize>| picks.into_iter().map(cluster).collect::<Vec<_>>();
        assert_eq!(clusters(most_informative(covariance.clone(), 0, 3)), [0, 1, 2]);
        let order = [7, 6, 5, 4, 3, 2, 1, 0];
        let reversed = covariance.select(order).select_columns(&order);
        let picks = most_informative(reversed, 1, 2).into_iter().map(|pick| order[pick]).collect();
        assert_eq!(clusters(picks), [1, 2], "a run is under way in the first cluster");
    }
}
