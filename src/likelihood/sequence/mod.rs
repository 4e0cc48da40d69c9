//! The sequence form: one ensemble of networks gives every value of a series, a map or a catalogue, from θ and its earlier
//! neighbours.
//!
//! It learns from positions × simulations rows, so its accuracy grows with the length, and its size does not. Each
//! channel of an output is a `series`; what the networks know of the past is its `features`, which do not depend on θ.

mod affine;
mod bound;
mod features;
mod fit;
mod gaps;
mod history;
mod kriging;
mod likelihood;
mod map;
mod nearest;
mod rows;
mod series;
mod stored;
mod structure;
#[cfg(test)]
mod tests;
mod tracks;
mod walk;

use affine::Regression;
pub use fit::{SequenceTrainer, learn_sequence};
pub use map::AbsentSites;
use series::{Neighbourhood, Series};

use super::layout::Omitted;
use crate::base::math::stats::Interval;
use crate::base::math::whitening::Whitening;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::nn::{Losses, Network};
use crate::problem::Standardiser;

#[derive(Clone)]
pub struct Sequence {
    series: Vec<Series>,
    /// One for each series.
    conditionals: Vec<SeriesNetworks>,
    /// The columns that are left out, in increasing order. To the networks these are gaps.
    omitted: Vec<Omitted>,
    losses: Losses,
    standardiser: Standardiser,
}

/// The distribution of a series' next value. The networks read the whitened context, any response, and the whitened features.
#[derive(Clone)]
struct SeriesNetworks {
    context: Whitening,
    features: Whitening,
    regression: Regression,
    members: Vec<Network>,
    diverged: usize,
}

/// One value of one series.
#[derive(Clone, Copy)]
struct Place {
    series: usize,
    position: usize,
    /// The value's column in x.
    column: usize,
    is_modelled: bool,
    limits: Interval,
}

/// Every value, in the order in which they are modelled: the series advance side by side, and end together. The count of
/// a catalogue comes before them all.
fn places(series: &[Series], omitted: &[Omitted]) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, one) in series.iter().enumerate() {
        places.extend(one.track.columns().enumerate().map(|(position, column)| Place {
            series: index,
            position,
            column,
            is_modelled: omitted.binary_search_by_key(&column, |omitted| omitted.column).is_err(),
            limits: one.track.limits_at(position),
        }));
    }
    let counts: Vec<usize> = series.iter().filter_map(Series::count).collect();
    let time = |own: &Place, other: &Place| match counts.contains(&own.series) {
        true => 0,
        false => (own.position + 1) * series[other.series].track.length,
    };
    places.sort_by(|a, b| time(a, b).cmp(&time(b, a)));
    places
}

impl Series {
    /// The series that says how many values it has, if one does.
    fn count(&self) -> Option<usize> {
        if let Neighbourhood::Catalogue { count } = self.track.neighbourhood { count } else { None }
    }
}

impl Place {
    fn censored(&self, value: f64) -> f64 {
        value.clamp(self.limits.low, self.limits.high)
    }

    fn value(&self, x: &[f64]) -> f64 {
        if self.is_modelled { self.censored(x[self.column]) } else { f64::NAN }
    }

    /// A value at its limit has the whole tail beyond.
    fn cell(&self, series: &Series, last: f64, value: f64) -> EncodedValue {
        series.cell(last, value).opened(value <= self.limits.low, value >= self.limits.high)
    }
}
