//! Calibration with no new simulation and no MCMC.
//!
//! Take a pool of simulations, chosen by θ alone, and hide which θ gave one x. The posterior over the pool is then
//! proportional to the likelihood, exactly, and the true θ has a uniform rank in it.

use rand::RngExt;
use rand::distr::Open01;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::likelihood::{Dataset, Likelihood};
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

const TESTS: usize = 192;
/// The θ that each test chooses among.
const CANDIDATES: usize = 128;

/// For each parameter, the ranks of the simulations that a member held out. `pool` holds rows of `data.successes`.
pub fn ranks(
    likelihood: &dyn Likelihood,
    data: &Dataset,
    pool: &[usize],
    parameters: usize,
    seed: Seed,
) -> Vec<Vec<f64>> {
    let members = likelihood.members();
    // The rows of a table may come in any order, such as that of a grid.
    let mut pool = pool.to_vec();
    pool.shuffle(&mut seed.child("order", 0).rng());
    let position = |place: usize| data.successes.groups[pool[place % pool.len()]];
    let held_out: Vec<(usize, &dyn Likelihood)> = (0..pool.len())
        .filter_map(|place| Some((place, &*members[likelihood.held_out_by(position(place))?])))
        .collect();
    let test = |&(place, member): &(usize, &dyn Likelihood)| {
        let count = CANDIDATES.min(pool.len());
        // Evenly around the pool, so that each is as likely to be among the others' candidates.
        let candidates =
            data.inputs.select((0..count).map(|step| position(place + step * pool.len() / count)));
        let log_likelihoods = member.log_density(&candidates, &data.successes.x.select([pool[place]]));
        let mut rng = seed.child("ties", place).rng();
        rank_of_first(&candidates, &log_likelihoods, parameters, || rng.sample(Open01))
    };
    let tests: Vec<Vec<f64>> = held_out.par_iter().take(TESTS).filter_map(test).collect();
    (0..parameters).map(|column| tests.iter().map(|ranks| ranks[column]).collect()).collect()
}

/// Nothing if no candidate is possible.
fn rank_of_first(
    candidates: &Matrix,
    log_likelihoods: &[f64],
    parameters: usize,
    mut uniform: impl FnMut() -> f64,
) -> Option<Vec<f64>> {
    let total = Some(stats::log_sum_exp(log_likelihoods)).filter(|total| total.is_finite())?;
    let rank = |column: usize| {
        let (truth, tie) = (candidates.row(0)[column], uniform());
        let share = |value: f64| if value == truth { tie } else { f64::from(value < truth) };
        candidates
            .rows()
            .zip(log_likelihoods)
            .map(|(theta, log)| share(theta[column]) * (log - total).exp())
            .sum::<f64>()
            .min(1.0)
    };
    Some((0..parameters).map(rank).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::calibration;
    use crate::testing::{self, normal};

    /// The warnings for a flow that learnt x = θ + 0.3 z, on rows that have x = θ + shift + sd z.
    fn codes(shift: f64, sd: f64) -> Vec<String> {
        let (problem, mut rng) = (testing::problem(1, 1), Seed::new(1).rng());
        let mut simulate = |shift: f64, sd: f64| {
            testing::simulations(1000, || {
                let theta = normal(&mut rng);
                (vec![theta], vec![theta + shift + sd * normal(&mut rng)])
            })
        };
        let (learnt, tested) = (simulate(0.0, 0.3), simulate(shift, sd));
        let likelihood = testing::flow(&testing::dataset(&learnt, &problem));
        let pool: Vec<usize> = (0..1000).collect();
        let ranks = ranks(&likelihood, &testing::dataset(&tested, &problem), &pool, 1, Seed::new(3));
        let (mut checks, mut warnings) = (Vec::new(), Vec::new());
        calibration::judge(&ranks, &["theta".to_owned()], "rows", 1000)
            .into_iter()
            .for_each(|one| one.record(&mut checks, &mut warnings));
        assert_eq!(checks.len(), 2);
        warnings.into_iter().map(|warning| warning.code).collect()
    }

    #[test]
    fn a_narrow_flow_and_a_shifted_one_each_raise_their_own_warning() {
        assert_eq!(codes(0.0, 0.3), [""; 0]);
        assert_eq!(codes(0.0, 0.5), ["overconfident"]);
        assert_eq!(codes(0.2, 0.3), ["biased"]);
    }
}
