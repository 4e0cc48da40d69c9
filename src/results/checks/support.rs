//! Whether the data have a value that lies between the few which the program ever gives, as 0 does between -1 and 1.
//!
//! A model of counts gives such a value a small chance, and no number of simulations would mend that.

use super::CheckResult;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::Code;
use crate::problem::{Observation, ValueName};

const MOST_LEVELS: usize = 10;
/// If both neighbours of a value were seen this often, it was not missed by chance.
const OFTEN: usize = 20;

/// For each column of x that takes only a few values, each of those and how often the simulations gave it.
pub struct SimulatedLevels(Vec<Vec<(f64, usize)>>);

impl SimulatedLevels {
    pub fn of(x: &Matrix) -> Self {
        let of_column = |column: usize| {
            let mut levels: Vec<(f64, usize)> = Vec::new();
            for row in x.rows() {
                match levels.iter().position(|(level, _)| *level == row[column]) {
                    Some(known) => levels[known].1 += 1,
                    None if levels.len() == MOST_LEVELS => return Vec::new(),
                    None => levels.push((row[column], 1)),
                }
            }
            levels.sort_by(|a, b| a.0.total_cmp(&b.0));
            levels
        };
        Self((0..x.width()).map(of_column).collect())
    }

    /// `None` if the data have no such value.
    pub fn check(&self, observation: &Observation, names: &[ValueName]) -> Option<CheckResult> {
        let between = |(column, levels): (usize, &Vec<(f64, usize)>)| {
            let gaps = || levels.windows(2).filter(|pair| pair.iter().all(|(_, count)| *count >= OFTEN));
            // A summary of the data may differ from a level by its rounding.
            let is_between = |value: &f64| {
                gaps().any(|pair| (value - pair[0].0).min(pair[1].0 - value) > 0.01 * (pair[1].0 - pair[0].0))
            };
            let is_limit = |value: &f64| observation.censored.iter().any(|one| one.limit == *value);
            let mut values = observation.trials.rows().map(|x| x[column]).filter(|value| !value.is_nan());
            values.find(|value| is_between(value) && !is_limit(value)).map(|value| (column, value))
        };
        let found: Vec<(usize, f64)> = self.0.iter().enumerate().filter_map(between).collect();
        let &(column, value) = found.first()?;
        let levels: Vec<String> = self.0[column].iter().map(|(level, _)| plain(*level)).collect();
        let message = format!(
            "The program never gives {} for {}: its runs gave only {}. Code the data as the program does.",
            plain(value),
            names[column],
            levels.join(", ")
        );
        Some(CheckResult::count(
            Code::Misspecified,
            "outputs with a value that the program never gives",
            found.len(),
            message,
        ))
    }
}

fn plain(value: f64) -> String {
    if value.fract() == 0.0 { (value + 0.0).to_string() } else { stats::rounded(value, 4) }
}
