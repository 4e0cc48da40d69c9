//! The sequence form: one ensemble of networks gives every value of a series, from θ and the values before it.
//!
//! It learns from positions × simulations rows, so its accuracy grows with the length, and its size does not. Each
//! output is a `series`; what the networks know of the past is its `history`, which does not depend on θ.

mod affine;
mod bound;
mod fit;
mod gaps;
mod history;
mod likelihood;
mod series;
mod stored;
mod structure;
#[cfg(test)]
mod tests;
mod walk;

use affine::Regression;
pub use fit::{SequenceTrainer, learn_sequence};
use series::Series;

use super::layout::Omitted;
use crate::base::math::whitening::Whitening;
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
}

/// Every value, in the order in which they are modelled: the series advance side by side, and end together.
fn places(series: &[Series], omitted: &[Omitted]) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, one) in series.iter().enumerate() {
        places.extend(one.columns().enumerate().map(|(position, column)| Place {
            series: index,
            position,
            column,
            is_modelled: omitted.binary_search_by_key(&column, |omitted| omitted.column).is_err(),
        }));
    }
    let time = |own: &Place, other: &Place| (own.position + 1) * series[other.series].length;
    places.sort_by(|a, b| time(a, b).cmp(&time(b, a)));
    places
}

impl Place {
    fn value(&self, x: &[f64]) -> f64 {
        if self.is_modelled { x[self.column] } else { f64::NAN }
    }
}
