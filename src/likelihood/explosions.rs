//! Ends each simulated series where it leaves the observed one behind.
//!
//! Under a vague prior most series explode, and would set the scale of everything. A value's density is learnt given its past, so
//! to choose values by their past biases nothing.

use std::ops::Range;

use super::Dataset;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Interval};
use crate::base::seed::stratified;
use crate::problem::{Observable, Observation};

/// Series explode if a hundredth of their values lie this many times as far from the data as the bulk does, or as the data's width.
const EXPLODED: f64 = 1000.0;
/// Each is then followed up to that width beyond the data, and further if this share of all values would not be left.
const BULK: f64 = 0.2;
/// The value that goes past is kept, unless it is this many times as far.
const LONGEST_LEAP: f64 = 10.0;
const FEWEST_KEPT: usize = 20;
const MOST_SAMPLED: usize = 500;

/// The outputs whose series explode.
#[derive(Default)]
pub struct Explosions(Vec<ObservedRange>);

struct ObservedRange {
    columns: Range<usize>,
    data: Interval,
}

impl ObservedRange {
    fn beyond(&self, value: f64) -> f64 {
        (value - self.data.high).max(self.data.low - value)
    }

    /// For each value of some rows, the furthest that its series has been, in rising order.
    fn reached(&self, x: &Matrix) -> Vec<f64> {
        let furthest = |most: &mut f64, value: &f64| {
            *most = most.max(self.beyond(*value));
            Some(*most)
        };
        let of_row = |row: usize| x.row(row)[self.columns.clone()].iter().scan(0.0, furthest);
        stats::sorted(&Vec::from_iter(stratified(x.height(), MOST_SAMPLED).flat_map(of_row)))
    }

    fn limit(&self, reached: &[f64]) -> f64 {
        self.data.width().max(stats::quantile(reached, BULK))
    }
}

impl Explosions {
    pub fn find(Dataset { successes, measurement, .. }: &Dataset, observation: &Observation) -> Self {
        let x = &successes.x;
        // On a map or in a catalogue, the columns before a value are not its past.
        let is_series = |(one, columns): &(&Observable, Range<usize>)| {
            !one.is_catalogue() && !measurement.field_of(one, columns.len()).sites.is_map()
        };
        let series = measurement.observables.iter().zip(observation.columns()).filter(is_series);
        let range = |columns: Range<usize>| {
            let values = observation.trials.rows().flat_map(|row| &row[columns.clone()]);
            ObservedRange { data: Interval::spanning(&Vec::from_iter(values.copied())), columns }
        };
        let explodes = |own: &ObservedRange| {
            let reached = own.reached(x);
            own.columns.len() > 1
                && own.data.width() > 0.0
                && stats::quantile(&reached, 0.99) > EXPLODED * own.limit(&reached)
        };
        Self(series.map(|(_, columns)| range(columns)).filter(explodes).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Turns the rest of each series that has left the data into gaps.
    pub fn cut_off(&self, x: &mut Matrix) {
        for own in &self.0 {
            let limit = own.limit(&own.reached(x));
            for row in x.rows_mut().map(|row| &mut row[own.columns.clone()]) {
                let Some(last) = row.iter().position(|value| own.beyond(*value) > limit) else { continue };
                let is_kept = own.beyond(row[last]) < LONGEST_LEAP * limit;
                row[last + usize::from(is_kept)..].fill(f64::NAN);
            }
        }
    }

    /// Those of these rows of `x` that stay whole, or all if too few would.
    pub fn whole(&self, x: &Matrix, rows: Vec<usize>) -> Vec<usize> {
        if self.is_empty() {
            return rows;
        }
        let mut own = x.select(rows.iter().copied());
        self.cut_off(&mut own);
        let is_whole =
            |place: &usize| !self.0.iter().any(|series| own.row(*place)[series.columns.end - 1].is_nan());
        let kept: Vec<usize> = (0..rows.len()).filter(is_whole).map(|place| rows[place]).collect();
        if kept.len() < FEWEST_KEPT { rows } else { kept }
    }
}
