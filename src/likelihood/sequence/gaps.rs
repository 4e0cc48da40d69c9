//! The gaps that simulations are given for training, so that the networks learn the density of what is left.

use rand::RngExt;

use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::problem::{Measurement, Portion};

/// This share of the simulations has gaps at random, so that the model serves other observations too.
const RANDOM_SHARE: f64 = 0.1;
const MOST_MISSING: f64 = 0.6;
const LONGEST_MEAN_GAP: f64 = 20.0;

/// Gives each row the gaps of one of the observed `trials`, or random ones. A catalogue keeps its count, and the observed one's end
/// is no gap.
pub fn add(x: &mut Matrix, trials: &Matrix, measurement: &Measurement, seed: Seed) {
    let portions: Vec<Portion> =
        measurement.columns().flat_map(|(one, columns)| vec![one.portion; columns.len()]).collect();
    let observed: Vec<&[f64]> =
        trials.rows().filter(|trial| trial.iter().any(|value| !value.is_nan())).collect();
    let mut rng = seed.rng();
    for row in x.rows_mut() {
        if rng.random_bool(RANDOM_SHARE) {
            let missing = MOST_MISSING * rng.random::<f64>();
            let renewal = LONGEST_MEAN_GAP.powf(-rng.random::<f64>().powi(2));
            let mut is_gap = rng.random_bool(missing);
            for (value, _) in
                row.iter_mut().zip(&portions).filter(|(_, own)| !matches!(own, Portion::Count(_)))
            {
                is_gap = if rng.random_bool(renewal) { rng.random_bool(missing) } else { is_gap };
                *value = if is_gap { f64::NAN } else { *value };
            }
        } else if !observed.is_empty() {
            let trial = observed[rng.random_range(0..observed.len())];
            row.iter_mut()
                .zip(trial.iter().zip(&portions))
                .filter(|(_, (seen, portion))| seen.is_nan() && **portion == Portion::Whole)
                .for_each(|(value, _)| *value = f64::NAN);
        }
    }
}
