//! Calibration with no new simulation and no MCMC.
//!
//! Take a pool of simulations, chosen by θ alone, and hide which θ gave one x. The posterior over the pool is then
//! proportional to the likelihood, exactly, and the true θ has a uniform rank in it.

use std::collections::HashSet;

use rand::RngExt;
use rand::distr::Open01;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::likelihood::{Dataset, Explosions, Likelihood};

pub const TESTS: usize = 192;
/// The θ that each test chooses among.
const CANDIDATES: usize = 128;
/// A long x has fewer tests, so that they hold about this many values, and then half the candidates.
const MOST_VALUES: usize = 100_000;
const FEWEST_TESTS: usize = 64;
/// The share of a posterior that is spread evenly before it is scored, so that one miss cannot decide.
const DOUBT: f64 = 0.01;

/// Simulations to test on, and the θ among which each one's own is hidden.
pub struct HeldOut<'a> {
    data: &'a Dataset<'a>,
    /// Rows of `data.successes`, shuffled.
    rows: Vec<usize>,
    /// The places in `rows` that are tested.
    tests: Vec<usize>,
    seed: Seed,
}

/// One simulation, as a member that has not seen it judges it.
struct HeldOutTest {
    place: usize,
    /// The true θ is the first.
    candidates: Matrix,
    log_likelihoods: Vec<f64>,
}

/// A value for each test.
pub struct HeldOutScores {
    pub log_densities: Vec<f64>,
    pub log_posteriors: Vec<f64>,
}

impl<'a> HeldOut<'a> {
    /// `rows` are of `data.successes`. Those that every one of the likelihoods held out are tested, unless they explode.
    pub fn new(
        data: &'a Dataset<'a>,
        rows: &[usize],
        likelihoods: &[&dyn Likelihood],
        explosions: &Explosions,
        seed: Seed,
    ) -> Self {
        // A test may be chosen by its x, as an observation is.
        let whole: HashSet<usize> = explosions.whole(&data.successes.x, rows.to_vec()).into_iter().collect();
        // The rows of a table may come in any order, such as that of a grid.
        let mut rows = rows.to_vec();
        rows.shuffle(&mut seed.child("order", 0).rng());
        let is_unseen = |place: &usize| {
            whole.contains(&rows[*place])
                && likelihoods
                    .iter()
                    .all(|likelihood| likelihood.held_out_by(data.successes.origins[rows[*place]]).is_some())
        };
        let most = (MOST_VALUES / data.successes.x.width()).clamp(FEWEST_TESTS, TESTS);
        Self { data, tests: (0..rows.len()).filter(is_unseen).take(most).collect(), rows, seed }
    }

    /// Whether a member of it has held out each test.
    pub fn is_unseen_by(&self, likelihood: &dyn Likelihood) -> bool {
        let origin = |place: &usize| self.data.successes.origins[self.rows[*place]];
        self.tests.iter().all(|place| likelihood.held_out_by(origin(place)).is_some())
    }

    fn run(&self, likelihood: &dyn Likelihood) -> Vec<HeldOutTest> {
        let (Self { data, rows, .. }, members) = (self, likelihood.members());
        let position = |place: usize| data.successes.origins[rows[place % rows.len()]];
        let is_long = TESTS * data.successes.x.width() > MOST_VALUES;
        let count = rows.len().min(if is_long { CANDIDATES / 2 } else { CANDIDATES });
        let test = |&place: &usize| {
            // Evenly around the pool, so that each is as likely to be among the others' candidates.
            let candidates =
                data.inputs.select((0..count).map(|step| position(place + step * rows.len() / count)));
            let member = &members[likelihood.held_out_by(position(place)).unwrap_or(0)];
            HeldOutTest {
                place,
                log_likelihoods: member.log_density(&candidates, &data.successes.x.select([rows[place]])),
                candidates,
            }
        };
        self.tests.par_iter().map(test).collect()
    }

    /// For each parameter, the rank of each true value.
    pub fn ranks(&self, likelihood: &dyn Likelihood, parameters: usize) -> Vec<Vec<f64>> {
        let rank = |test: &HeldOutTest| {
            let mut rng = self.seed.child("ties", test.place).rng();
            rank_of_first(&test.candidates, &test.log_likelihoods, parameters, || rng.sample(Open01))
        };
        let tests: Vec<Vec<f64>> = self.run(likelihood).iter().filter_map(rank).collect();
        (0..parameters).map(|column| tests.iter().map(|ranks| ranks[column]).collect()).collect()
    }

    pub fn scores(&self, likelihood: &dyn Likelihood) -> HeldOutScores {
        let score = |HeldOutTest { log_likelihoods: logs, .. }: HeldOutTest| {
            let posterior = (logs[0] - stats::log_sum_exp(&logs)).exp().max(0.0);
            (logs[0].max(f64::MIN), ((1.0 - DOUBT) * posterior + DOUBT / logs.len() as f64).ln())
        };
        let (log_densities, log_posteriors) = self.run(likelihood).into_iter().map(score).unzip();
        HeldOutScores { log_densities, log_posteriors }
    }
}

/// `None` if no candidate is possible.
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
