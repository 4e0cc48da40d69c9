//! How the values of one output lie: along a line, on a grid or at places, with one or a few channels at each site.

use std::collections::HashSet;

use super::coordinates::{Coordinates, proper_shape};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;

/// A first or last axis of up to this many values holds different quantities, if there are enough sites.
const MOST_CHANNELS: usize = 4;
const FEWEST_SITES: usize = 8;
/// Fewer places are no map, but a few series.
const FEWEST_PLACES: usize = 12;
/// Axes whose spreads differ by this factor have different units.
const UNLIKE_AXES: f64 = 10.0;
const SAMPLED_FOR_SPACING: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub enum Sites {
    Line(usize),
    /// Row by row.
    Grid(Vec<usize>),
    /// A row for each, in units of the usual distance to the nearest.
    Places(Matrix),
}

/// One quantity at every site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// Its first position among the output's values, and the step to the next.
    pub first: usize,
    pub stride: usize,
}

pub struct Field {
    pub sites: Sites,
    pub channels: Vec<Channel>,
}

impl Channel {
    fn interleaved(count: usize) -> Vec<Self> {
        (0..count).map(|first| Self { first, stride: count }).collect()
    }

    pub fn position(self, site: usize) -> usize {
        self.first + self.stride * site
    }

    /// The same, among values of which the output's begin at `first`.
    pub fn from(self, first: usize) -> Self {
        Self { first: first + self.first, ..self }
    }

    pub fn of(self, values: &[f64], sites: usize) -> Vec<f64> {
        (0..sites).map(|site| values[self.position(site)]).collect()
    }
}

impl Sites {
    pub fn count(&self) -> usize {
        match self {
            Self::Line(count) => *count,
            Self::Grid(shape) => shape.iter().product(),
            Self::Places(points) => points.height(),
        }
    }

    pub fn is_map(&self) -> bool {
        !matches!(self, Self::Line(_))
    }

    pub fn points(&self) -> Matrix {
        match self {
            Self::Line(count) => Matrix::from_fn(*count, 1, |site, _| site as f64),
            Self::Grid(shape) => Matrix::from_fn(self.count(), shape.len(), |site, axis| {
                (site / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as f64
            }),
            Self::Places(points) => points.clone(),
        }
    }
}

/// The site that lies so far along each axis of a grid from `point`, if there is one.
pub fn site_beside(shape: &[usize], point: &[f64], offset: &[isize]) -> Option<usize> {
    shape.iter().zip(point).zip(offset).try_fold(0, |site, ((length, at), step)| {
        Some(site * length + (*at as usize).checked_add_signed(*step).filter(|moved| moved < length)?)
    })
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl Field {
    /// Of an output that has `length` values. A catalogue is a line of rows.
    pub fn of(coordinates: &Coordinates, length: usize) -> Self {
        let fitted = coordinates.fitted_to(length);
        let line =
            |width: usize| Self { sites: Sites::Line(length / width), channels: Channel::interleaved(width) };
        match fitted.catalogue {
            Some(width) => line(width),
            None => {
                Self::of_places(&fitted, length).or_else(|| Self::of_shape(&fitted.shape)).unwrap_or(line(1))
            }
        }
    }

    fn of_shape(shape: &[usize]) -> Option<Self> {
        let shape = proper_shape(shape);
        let (first, last, size) = (*shape.first()?, *shape.last()?, shape.iter().product::<usize>());
        let holds_channels = |length: usize| length <= MOST_CHANNELS && size / length >= FEWEST_SITES;
        let (axes, channels) = if holds_channels(last) {
            (&shape[..shape.len() - 1], Channel::interleaved(last))
        } else if holds_channels(first) {
            (
                &shape[1..],
                (0..first).map(|layer| Channel { first: layer * size / first, stride: 1 }).collect(),
            )
        } else {
            (&shape[..], Channel::interleaved(1))
        };
        let sites = if let [length] = axes { Sites::Line(*length) } else { Sites::Grid(axes.to_vec()) };
        Some(Self { sites, channels })
    }

    /// Times, and more values at a place than are channels, each give one more axis, on which a step is as far as the next place.
    fn of_places(coordinates: &Coordinates, length: usize) -> Option<Self> {
        let places = &coordinates.places.as_ref()?.points;
        let distinct = places.iter().map(|point| stats::bits(point)).collect::<HashSet<_>>().len();
        if distinct < FEWEST_PLACES {
            return None;
        }
        let (points, width) =
            (in_spacings(Matrix::from_rows(places[0].len(), places)), length / places.len());
        let timeline = &coordinates.timeline;
        let is_timed = distinct < places.len() && timeline.is_known() && timeline.times.len() == places.len();
        let mut times = if is_timed { stats::sorted(&timeline.times) } else { Vec::new() };
        times.dedup();
        let (channels, layers) = if width <= MOST_CHANNELS { (width, 1) } else { (1, width) };
        let site = |site: usize| {
            let (place, mut point) = (site / layers, points.row(site / layers).to_vec());
            point
                .extend(is_timed.then(|| times.partition_point(|time| *time < timeline.times[place]) as f64));
            point.extend((layers > 1).then_some((site % layers) as f64));
            point
        };
        let sites = Sites::Places(Matrix::from_rows(site(0).len(), (0..length / channels).map(site)));
        Some(Self { sites, channels: Channel::interleaved(channels) })
    }
}

fn in_spacings(points: Matrix) -> Matrix {
    let spreads: Vec<f64> = (0..points.width()).map(|axis| stats::sd(&points.column(axis))).collect();
    let (widest, centre) = (stats::range(&spreads).1, points.column_means());
    let unit = |axis: usize| match spreads[axis] {
        own if own > 1e-9 * widest && own * UNLIKE_AXES < widest => own,
        _ => widest,
    };
    let points = Matrix::from_fn(points.height(), points.width(), |row, axis| {
        (points.row(row)[axis] - centre[axis]) / unit(axis)
    });
    let nearest = |row: usize| {
        let squares = points.rows().map(|other| squared_distance(points.row(row), other));
        squares.filter(|square| *square > 0.0).fold(f64::INFINITY, f64::min).sqrt()
    };
    let gaps = stats::sorted(&Vec::from_iter(stratified(points.height(), SAMPLED_FOR_SPACING).map(nearest)));
    points.scaled(stats::quantile(&gaps, 0.5).recip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_first_or_last_axis_holds_channels() {
        let field = |shape: &[usize]| {
            let Field { sites, channels } = Field::of_shape(shape).unwrap();
            (sites, channels.iter().map(|channel| channel.position(1)).collect::<Vec<_>>())
        };
        assert_eq!(field(&[8, 9]), (Sites::Grid(vec![8, 9]), vec![1]));
        assert_eq!(field(&[8, 9, 3]), (Sites::Grid(vec![8, 9]), vec![3, 4, 5]));
        assert_eq!(field(&[2, 8, 9]), (Sites::Grid(vec![8, 9]), vec![1, 73]));
        assert_eq!(field(&[50, 2]), (Sites::Line(50), vec![2, 3]));
        assert_eq!(field(&[5, 6, 7]), (Sites::Grid(vec![5, 6, 7]), vec![1]));
        assert_eq!(field(&[3, 3]), (Sites::Grid(vec![3, 3]), vec![1]));
    }
}
