//! Shares of a variance, between 0 and 1: as bars by name, along a list's labels or times, and on its map.

use plotters::style::RGBColor;

use super::axis::Axis;
use super::figure::{BLUE, Figure, Panel, PlotMark, Points};
use super::image::{Picture, image};
use super::maps::map_of;
use super::series::{column_name, thinned};
use crate::problem::{Coordinates, Domain, Levels};

/// Each class of share: what it reaches up to, its colour and its name.
const CLASSES: [(f64, RGBColor, &str); 5] = [
    (0.02, RGBColor(240, 240, 240), "under 2%"),
    (0.1, RGBColor(200, 225, 240), "2 to 10%"),
    (0.3, RGBColor(130, 185, 220), "10 to 30%"),
    (0.6, BLUE, "30 to 60%"),
    (f64::INFINITY, RGBColor(0, 50, 95), "over 60%"),
];
const MOST_COLUMNS: usize = 4;

/// One share for each name or value. NaN is not drawn.
pub struct Shares {
    pub colour: RGBColor,
    pub values: Vec<f64>,
}

fn colour_of(share: f64) -> Option<RGBColor> {
    CLASSES.iter().find(|(reach, ..)| share <= *reach).map(|(_, colour, _)| *colour)
}

fn scale(name: &str, all: &[Shares]) -> Axis {
    let values = || all.iter().flat_map(|own| own.values.iter().copied());
    Axis::between(name, values().fold(0.0, f64::min), 1.05 * values().fold(0.05, f64::max))
}

/// The first name is at the top.
pub fn bars(title: &str, names: &[String], all: &[Shares]) -> Panel {
    let height = 0.8 / all.len() as f64;
    let mut marks = Vec::new();
    for (layer, Shares { colour, values }) in all.iter().enumerate() {
        for (row, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let top = (names.len() - row) as f64 + 0.4 - layer as f64 * height;
            marks.push(PlotMark::Area(
                *colour,
                0.9,
                vec![(0.0, top), (*value, top), (*value, top - height), (0.0, top - height)],
            ));
        }
    }
    let rows = Domain::Levels(Levels::words(names.iter().rev().cloned().collect()));
    Panel {
        x: scale(title, all),
        y: Axis::between("", 0.4, names.len() as f64 + 0.6).of(&rows),
        has_scale: true,
        marks,
    }
}

/// A panel for each of the first values in a row. `remark` follows the name of the axis below.
pub fn along([name, remark]: [&str; 2], coordinates: &Coordinates, all: &[Shares]) -> Vec<Panel> {
    let (timeline, width) = (&coordinates.timeline, coordinates.timeline.width());
    let panel = |column: usize| {
        let mark = |Shares { colour, values }: &Shares| {
            let mut points: Points = timeline
                .times
                .iter()
                .copied()
                .zip(values.iter().copied().skip(column).step_by(width))
                .collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            let is_joined = timeline.is_known() && points.iter().all(|point| !point.1.is_nan());
            let points = thinned(points.into_iter().filter(|point| !point.1.is_nan()).collect());
            if is_joined { PlotMark::Line(*colour, points) } else { PlotMark::Dots(*colour, points) }
        };
        let x = Axis::of_rows(coordinates, timeline.times.iter().copied()).followed_by(remark);
        Panel {
            x,
            y: scale(&column_name(name, timeline, column), all),
            has_scale: true,
            marks: all.iter().map(mark).collect(),
        }
    };
    (0..width.min(MOST_COLUMNS)).map(panel).collect()
}

/// `None` unless the values have places or a shape. Of several at one place, the largest is shown.
pub fn map([name, remark]: [&str; 2], coordinates: &Coordinates, values: &[f64]) -> Option<Panel> {
    if let Some(Picture { shape, positions }) = Picture::of(coordinates) {
        return Some(image(
            [name, remark],
            &shape,
            &positions.iter().map(|at| values[*at]).collect::<Vec<_>>(),
            &colour_of,
        ));
    }
    let places = coordinates.places.as_ref()?;
    let largest = |own: &[f64]| own.iter().copied().fold(f64::NAN, f64::max);
    let each: Vec<f64> = values.chunks(values.len() / places.points.len()).map(largest).collect();
    let panel = map_of([name, "share"], coordinates, places, &each, colour_of);
    Some(Panel { x: panel.x.followed_by(remark), ..panel })
}

pub fn figure_of_maps(panels: Vec<Panel>) -> Option<Figure> {
    Figure::grid(panels, 3, &CLASSES.map(|(_, colour, name)| (colour, name))).map(Figure::squared)
}
