//! One output, or one of its channels, as a series: how its values are put on the real line, and which of its past is read.

use std::sync::Arc;

use super::map::SiteMap;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::Interval;
use crate::likelihood::encoding::{EncodedValue, Encoding};
use crate::likelihood::nn::{Unit, squash};
use crate::problem::Channel;

/// A series that never turns back is modelled by its steps, which have no edge at the last value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Increments {
    No,
    /// The first step is from `origin`.
    Rising {
        origin: f64,
    },
    Falling {
        origin: f64,
    },
}

/// Digits of two values that their difference keeps.
const DIGITS: i32 = 12;

/// Without the rounding error, by which equal steps of printed values would differ.
fn step(from: f64, to: f64) -> f64 {
    let (exact, scale) = (
        to - from,
        10_f64.powi(DIGITS - from.abs().max(to.abs()).log10().ceil().clamp(-280.0, 280.0) as i32),
    );
    if exact.fract() == 0.0 { exact } else { (exact * scale).round() / scale }
}

impl Increments {
    pub fn origin(self) -> f64 {
        match self {
            Self::No => 0.0,
            Self::Rising { origin } | Self::Falling { origin } => origin,
        }
    }

    /// What is modelled of the value `x` that follows `last`.
    pub fn amount(self, last: f64, x: f64) -> f64 {
        match self {
            Self::No => x,
            Self::Rising { .. } => step(last, x),
            Self::Falling { .. } => step(x, last),
        }
    }

    pub fn value(self, last: f64, amount: f64) -> f64 {
        match self {
            Self::No => amount,
            Self::Rising { .. } => last + amount,
            Self::Falling { .. } => last - amount,
        }
    }

    /// The amount of each value. A gap stays one.
    pub fn amounts(self, values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        values.scan(self.origin(), move |last, x| {
            let amount = self.amount(*last, x);
            *last = if x.is_nan() { *last } else { x };
            Some(amount)
        })
    }
}

/// The earlier values that a value's networks read.
#[derive(Clone)]
pub enum Neighbourhood {
    Lags(Vec<usize>),
    Map(Arc<SiteMap>),
    /// Rows in no order. `count` is the series that has their number, unless that is constant.
    Catalogue {
        count: Option<usize>,
    },
}

/// Where a series lies in x.
#[derive(Clone)]
pub struct Track {
    /// Among the columns of x.
    pub channel: Channel,
    pub length: usize,
    pub neighbourhood: Neighbourhood,
    /// A value at its limit lies there or beyond. One for all sites, or one for each.
    pub limits: Vec<Interval>,
}

impl Track {
    pub fn map(&self) -> Option<&Arc<SiteMap>> {
        if let Neighbourhood::Map(map) = &self.neighbourhood { Some(map) } else { None }
    }

    pub fn is_catalogue(&self) -> bool {
        matches!(self.neighbourhood, Neighbourhood::Catalogue { .. })
    }

    fn site(&self, position: usize) -> usize {
        self.map().map_or(position, |map| map.order[position])
    }

    /// The column of x at each position.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.length).map(|position| self.channel.position(self.site(position)))
    }

    pub fn limits_at(&self, position: usize) -> Interval {
        self.limits[self.site(position) % self.limits.len()]
    }
}

#[derive(Clone)]
pub struct Series {
    pub track: Track,
    /// The first positions, whose values are read and not modelled.
    pub given: usize,
    pub increments: Increments,
    /// The encoding of the amounts.
    pub encoding: Encoding,
    /// The mean and sd of the encoded amounts.
    pub unit: Unit,
    /// The median amount.
    pub typical: f64,
    /// The correlation of neighbours, by which an innovation is told from a level.
    pub memory: f64,
    /// The other series whose past it reads.
    pub others: Vec<usize>,
    /// Patterns over the positions that the simulations share, as a forcing inside the program gives them.
    pub forcing: Vec<Vec<f64>>,
    pub response: Option<PositionEffect>,
}

/// The part of θ's linear effect that differs between positions, as where θ weighs a forcing. Its sd is about 1.
#[derive(Clone, Debug)]
pub struct PositionEffect {
    /// The mean context.
    pub centre: Vec<f64>,
    /// The regression's slopes on the context, for each position.
    pub slopes: Vec<Vec<f64>>,
}

impl PositionEffect {
    /// The effect at one position, as the networks read it.
    pub fn at(&self, position: usize, context: &[f64]) -> f32 {
        let terms = self.slopes[position].iter().zip(context).zip(&self.centre);
        squash(terms.map(|((slope, input), centre)| slope * (input - centre)).sum())
    }
}

impl Series {
    pub fn cell(&self, last: f64, x: f64) -> EncodedValue {
        self.encoding.encode(self.increments.amount(last, x))
    }

    /// Makes a gap of each value that its encoding rules out, as another draw of the noise may give now and then.
    pub fn drop_impossible(&self, x: &mut Matrix, is_modelled: &[bool]) {
        for row in x.rows_mut() {
            let mut last = self.increments.origin();
            for column in self.track.columns().filter(|column| is_modelled[*column]) {
                let value = &mut row[column];
                if !value.is_nan() && self.encoding.admits(self.increments.amount(last, *value)) {
                    last = *value;
                } else {
                    *value = f64::NAN;
                }
            }
        }
    }

    /// The input that its response gives the networks, if it has one.
    pub fn responding(&self, position: usize, context: &[f64]) -> Option<f32> {
        self.response.as_ref().map(|response| response.at(position, context))
    }

    pub fn standardised(&self, amount: f64) -> f64 {
        ((self.encoding.encode(amount).centre - self.unit.centre) / self.unit.spread).clamp(-1e12, 1e12)
    }

    pub fn describe(&self) -> String {
        let kind = self.encoding.describe();
        match self.increments {
            Increments::No if self.track.is_catalogue() => format!("the rows of a catalogue ({kind})"),
            Increments::No if self.track.map().is_some() => {
                format!("a map, by each value's neighbours ({kind})")
            }
            Increments::No if self.track.length == 1 => kind,
            Increments::No => format!("a sequence ({kind})"),
            Increments::Rising { .. } => format!("a rising sequence, by its steps ({kind})"),
            Increments::Falling { .. } => format!("a falling sequence, by its steps ({kind})"),
        }
    }
}
