//! A series against its dates or times: bands, with the observed values over them.

use plotters::style::RGBColor;

use super::axis::Axis;
use super::figure::{INK, Panel, PlotMark, Points};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Band};
use crate::problem::{Coordinates, Timeline};

/// A longer band is drawn as the envelope of so many parts.
const MOST_PARTS: usize = 700;
/// Up to this many labelled values each have a band of their own.
const MOST_APART: usize = 120;
/// Past this many observed values, only the least and the greatest of each part are drawn.
const MOST_DOTS: usize = 1000;

/// Some of a panel's times.
pub struct Stretch {
    /// Fitted to the bands.
    pub coordinates: Coordinates,
    /// One for each position.
    pub bands: Vec<Option<Band>>,
    pub colour: RGBColor,
    /// For each position, of one trial after another. NaN is missing.
    pub observed: Vec<f64>,
}

pub fn bands_of(draws: &Matrix) -> Vec<Option<Band>> {
    let sample = draws.select(crate::base::seed::stratified(draws.height(), 2000));
    (0..draws.width()).map(|column| stats::band(sample.column(column))).collect()
}

impl Stretch {
    pub fn new(coordinates: Coordinates, bands: Vec<Option<Band>>, colour: RGBColor) -> Self {
        Self { coordinates, bands, colour, observed: Vec::new() }
    }

    fn positions(&self, column: usize) -> impl Iterator<Item = (f64, usize)> {
        let timeline = &self.coordinates.timeline;
        timeline.times.iter().enumerate().map(move |(row, time)| (*time, row * timeline.width() + column))
    }

    /// Each run of neighbours that have a band.
    fn banded(&self, column: usize) -> Vec<Vec<(f64, Band)>> {
        let mut all: Vec<(f64, Option<Band>)> =
            self.positions(column).map(|(time, at)| (time, self.bands[at])).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let merged = |part: &[(f64, Option<Band>)]| {
            let edge = |which: usize| part.iter().filter_map(|one| Some(one.1?[which])).collect::<Vec<_>>();
            let (low, high) = (|which| stats::range(&edge(which)).0, |which| stats::range(&edge(which)).1);
            (
                part[part.len() / 2].0,
                (!edge(2).is_empty()).then(|| [low(0), low(1), stats::mean(&edge(2)), high(3), high(4)]),
            )
        };
        let parts: Vec<_> = all.chunks(all.len().div_ceil(2 * MOST_PARTS).max(1)).map(merged).collect();
        // Nothing lies between two labels.
        if self.coordinates.is_drawn_by_label() && parts.len() <= MOST_APART {
            return parts.into_iter().filter_map(|(time, band)| Some(vec![(time, band?)])).collect();
        }
        let runs = parts.split(|part| part.1.is_none()).filter(|run| !run.is_empty());
        runs.map(|run| run.iter().filter_map(|(time, band)| Some((*time, (*band)?))).collect()).collect()
    }

    fn dots(&self, column: usize) -> Points {
        let trials = || self.observed.chunks_exact(self.bands.len());
        let all = self.positions(column).flat_map(|(time, at)| trials().map(move |trial| (time, trial[at])));
        thinned(all.filter(|dot| dot.1.is_finite()).collect())
    }
}

/// With the least and the greatest of each part, so that no outlier is lost.
pub fn thinned(dots: Points) -> Points {
    if dots.len() <= MOST_DOTS {
        return dots;
    }
    let by_value = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
    let parts = dots.chunks(dots.len().div_ceil(MOST_DOTS / 2));
    parts
        .flat_map(|part| [part.iter().min_by(by_value), part.iter().max_by(by_value)])
        .flatten()
        .copied()
        .collect()
}

/// The name of one of the values that a series has at each time.
pub fn column_name(name: &str, timeline: &Timeline, column: usize) -> String {
    timeline.columns.get(column).map_or_else(|| name.to_owned(), |own| format!("{name}: {own}"))
}

/// One for each of the values at a time. The first stretch names the axes, and those that are unlike it are left out.
pub fn panels(name: &str, stretches: &[Stretch]) -> Vec<Panel> {
    let first = &stretches[0].coordinates.timeline;
    let alike = || {
        stretches.iter().filter(|one| {
            one.coordinates.timeline.label == first.label && one.coordinates.timeline.width() == first.width()
        })
    };
    let panel = |column: usize| {
        let runs: Vec<_> =
            alike().flat_map(|one| one.banded(column).into_iter().map(|run| (one.colour, run))).collect();
        let dots: Points = alike().flat_map(|one| one.dots(column)).collect();
        let bands = || runs.iter().flat_map(|(_, run)| run);
        let heights: Vec<f64> =
            bands().flat_map(|(_, band)| *band).chain(dots.iter().map(|dot| dot.1)).collect();
        let x = Axis::of_rows(
            &stretches[0].coordinates,
            bands().map(|band| band.0).chain(dots.iter().map(|dot| dot.0)),
        );
        let half = 0.4 * (x.value(1.0) - x.value(0.0)) / first.times.len().max(30) as f64;
        // A band of one time would have no width.
        let widened = |run: &Vec<(f64, Band)>| {
            if let [(time, band)] = run[..] {
                vec![(time - half, band), (time + half, band)]
            } else {
                run.clone()
            }
        };
        let mut marks: Vec<PlotMark> =
            runs.iter().flat_map(|(colour, run)| PlotMark::bands(*colour, &widened(run))).collect();
        marks.push(PlotMark::Dots(INK, dots));
        Panel { x, y: Axis::of_series(&column_name(name, first, column), &heights), has_scale: true, marks }
    };
    (0..first.width()).map(panel).collect()
}
