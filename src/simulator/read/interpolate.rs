//! Linear interpolation onto the observed times.

use super::{Reader, Reading};
use crate::problem::{Cause, Failure};

#[derive(Clone, Debug)]
pub struct Interpolation {
    pub times: Reader,
    pub at: Vec<f64>,
    /// How far past the simulated range a time may lie; the nearest two rows are extended to reach it.
    pub reach: f64,
}

impl Interpolation {
    /// `reading` holds one or more values for each of `times`, row by row.
    pub(super) fn apply(&self, times: &[f64], reading: &Reading) -> Result<Reading, Failure> {
        let rows = times.len();
        if rows < 2 || reading.values.is_empty() || !reading.values.len().is_multiple_of(rows) {
            return Err(Cause::Missing
                .because(format!("cannot interpolate {} values over {rows} times", reading.values.len())));
        }
        let (width, direction) = (reading.values.len() / rows, (times[rows - 1] - times[0]).signum());
        if let Some(pair) = times.windows(2).find(|pair| direction * (pair[1] - pair[0]) < 0.0) {
            return Err(Cause::Unreadable
                .because(format!("the times are out of order: {} follows {}", pair[1], pair[0])));
        }
        let (low, high) = crate::base::math::stats::range(times);
        // The slack covers a last time that was printed as 19.99999.
        let reach = self.reach + 1e-6 * (high - low);
        let mut result = Reading::default();
        for &time in &self.at {
            if !(low - reach..=high + reach).contains(&time) {
                return Err(Cause::Undefined
                    .because(format!("the time {time} is outside the simulated range, {low} to {high}")));
            }
            let after = times.partition_point(|known| direction * (known - time) <= 0.0).clamp(1, rows - 1);
            let span = times[after] - times[after - 1];
            let share = if span == 0.0 { 1.0 } else { (time - times[after - 1]) / span };
            for column in 0..width {
                let (first, second) = ((after - 1) * width + column, after * width + column);
                let value = (1.0 - share) * reading.values[first] + share * reading.values[second];
                result.push(value, reading.lines[if share < 0.5 { first } else { second }])?;
            }
        }
        Ok(result)
    }
}
