//! Which simulations a flow trains on: those whose θ is not far below the posterior, by the last round's likelihood.
//!
//! The choice depends on θ alone, so it biases nothing.

use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::Phase;

/// How far below the floor a truncation reaches, under the near proposals' power of the likelihood: at first, and if that fails.
const MARGINS: [f64; 2] = [15.0, 60.0];
/// Untempered proposals are of one simulation's posterior. Its networks gain more from a small region than from far slopes.
const UNTEMPERED_MARGINS: [f64; 2] = [8.0, 60.0];
/// A truncation keeps so many simulations, and so many for each parameter, unless they lie `USELESS` below the floor.
const ENOUGH: [usize; 2] = [200, 20];
const USELESS: f64 = 50.0;
/// It keeps these wherever they lie.
const FEWEST: [usize; 2] = [30, 6];
/// With fewer successes than this there is nothing to train on.
pub const FEWEST_SUCCESSES: usize = 10;
/// The factor by which the draws outside the truncated region may raise a parameter's sd.
const MOST_WIDENING: f64 = 1.1;

/// The log likelihood that 99% of the near proposals exceed. With one trial, those are the posterior.
pub fn floor(of_near: &[f64]) -> f64 {
    stats::quantile(&stats::sorted(of_near), 0.01).max(f64::MIN)
}

/// The simulations, as the last round's likelihood sees them.
pub struct Truncation<'a> {
    /// One for each simulation.
    pub log_likelihoods: Vec<f64>,
    /// The positions of those that succeeded.
    pub successes: &'a [usize],
    pub floor: f64,
    pub near_power: f64,
    pub parameters: usize,
    pub phase: Phase,
}

/// A model, with draws from its posterior and their log likelihoods.
pub struct Attempt<T> {
    pub model: T,
    pub thetas: Matrix,
    pub log_likelihoods: Vec<f64>,
}

impl Truncation<'_> {
    /// Each threshold from the tightest on, with the positions of the simulations that reach it.
    pub fn choices(&self) -> Vec<(f64, Vec<usize>)> {
        let log_likelihoods = stats::sorted(
            &self.successes.iter().map(|position| self.log_likelihoods[*position]).collect::<Vec<_>>(),
        );
        let keeping = |[in_all, for_each]: [usize; 2]| {
            let count = in_all.max(for_each * self.parameters);
            stats::quantile(&log_likelihoods, 1.0 - count as f64 / log_likelihoods.len() as f64)
        };
        let highest = keeping(ENOUGH).max(self.floor - USELESS / self.near_power).min(keeping(FEWEST));
        let choice = |margin: &f64| {
            let threshold = (self.floor - margin / self.near_power).min(highest);
            let kept = log_likelihoods.iter().filter(|log| **log >= threshold).count();
            let positions = (0..self.log_likelihoods.len())
                .filter(|position| self.log_likelihoods[*position] >= threshold);
            (kept >= FEWEST_SUCCESSES && kept < log_likelihoods.len())
                .then(|| (threshold, positions.collect()))
        };
        let margins = if self.near_power < 1.0 { MARGINS } else { UNTEMPERED_MARGINS };
        margins.iter().map_while(choice).collect()
    }

    /// The model from the tightest truncation that holds its own posterior. `None` if none does: train on everything.
    ///
    /// `train` is given positions of simulations.
    pub fn tightest<T>(&self, mut train: impl FnMut(&[usize]) -> Result<Attempt<T>>) -> Result<Option<T>> {
        for (threshold, positions) in self.choices() {
            let attempt = train(&positions)?;
            if self.holds(&attempt, threshold) {
                return Ok(Some(attempt.model));
            }
        }
        Ok(None)
    }

    /// Beyond its simulations a flow extrapolates into false modes. Even a light one, if far away, would mislead.
    fn holds<T>(&self, Attempt { thetas, log_likelihoods, .. }: &Attempt<T>, threshold: f64) -> bool {
        let inside =
            thetas.select((0..log_likelihoods.len()).filter(|draw| log_likelihoods[*draw] >= threshold));
        let escaped = 1.0 - inside.height() as f64 / thetas.height() as f64;
        let keeps_spread = |column: usize| {
            stats::sd(&thetas.column(column)) <= MOST_WIDENING * stats::sd(&inside.column(column))
        };
        match self.phase {
            Phase::Proposal => escaped <= 0.2,
            Phase::Final => escaped <= 0.02 && (0..thetas.width()).all(keeps_spread),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    /// The simulations in each attempt and the one that is kept, if `stray` of 1,000 draws have this θ and log.
    fn attempts(phase: Phase, stray: usize, theta: f64, log: f64) -> (Vec<usize>, Option<usize>) {
        let log_likelihoods: Vec<f64> = (0..2000).map(|position| -f64::from(position) / 20.0).collect();
        let successes: Vec<usize> = (0..2000).collect();
        let truncation = Truncation {
            log_likelihoods,
            successes: &successes,
            floor: 0.0,
            near_power: 1.0,
            parameters: 1,
            phase,
        };
        let mut sizes = Vec::new();
        let kept = truncation.tightest(|positions| {
            sizes.push(positions.len());
            let (mut thetas, mut log_likelihoods) = (normals(1000, 1, 1), vec![0.0; 1000]);
            (0..stray).for_each(|draw| thetas.row_mut(draw)[0] = theta);
            log_likelihoods[..stray].fill(log);
            Ok(Attempt { model: positions.len(), thetas, log_likelihoods })
        });
        (sizes, kept.unwrap())
    }

    #[test]
    fn a_posterior_that_leaves_the_region_widens_it_and_then_ends_it() {
        assert_eq!(attempts(Phase::Final, 0, 0.0, 0.0), (vec![200], Some(200)));
        assert_eq!(attempts(Phase::Final, 50, 1.0, -30.0), (vec![200, 1201], Some(1201)));
        assert_eq!(attempts(Phase::Final, 50, 1.0, -90.0), (vec![200, 1201], None));
        assert_eq!(attempts(Phase::Proposal, 50, 1.0, -90.0), (vec![200], Some(200)));
    }

    #[test]
    fn a_light_mode_outside_the_region_counts_if_it_is_far_away() {
        assert_eq!(attempts(Phase::Final, 15, 2.0, -90.0).1, Some(200));
        assert_eq!(attempts(Phase::Final, 15, 20.0, -90.0).1, None);
    }
}
