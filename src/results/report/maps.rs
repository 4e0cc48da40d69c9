//! Values that have `places` as a map of their residuals, and values that have a `shape` as images.

use plotters::style::RGBColor;

use super::axis::{Axis, shortened};
use super::figure::{BLUE, Figure, ORANGE, Panel, PlotMark, Points};
use super::image::{Picture, image, image_of_values};
use super::predictive::Predictive;
use crate::base::math::stats;
use crate::problem::{Coordinates, Locations};
use crate::results::analysis::Results;

/// Each class of residual: the size that it reaches up to, in sd, its colour and its name.
const CLASSES: [(f64, RGBColor, &str); 5] = [
    (-2.5, BLUE, "below −2.5"),
    (-1.0, RGBColor(150, 200, 230), "−2.5 to −1"),
    (1.0, RGBColor(240, 240, 240), "within 1 sd"),
    (2.5, RGBColor(245, 190, 140), "1 to 2.5"),
    (f64::INFINITY, ORANGE, "above 2.5"),
];
const MOST_SHOWN: usize = 3;
/// On a crowded map, only the places that fit worst have their labels.
const MOST_LABELS: usize = 25;

fn colour_of(residual: f64) -> Option<RGBColor> {
    CLASSES.iter().find(|(reach, ..)| residual <= *reach).map(|(_, colour, _)| *colour)
}

fn figure(panels: Vec<Panel>, columns: usize) -> Option<Figure> {
    Figure::grid(panels, columns, &CLASSES.map(|(_, colour, name)| (colour, name))).map(Figure::squared)
}

pub fn of_places(results: &Results, predictive: &Predictive) -> Option<Figure> {
    let map = |(name, columns): (&str, std::ops::Range<usize>)| {
        let coordinates = results.coordinates(name, columns.len());
        let places = coordinates.places.as_ref()?;
        let residuals: Vec<f64> = columns.map(|column| predictive.residual(column)).collect();
        let furthest = |own: &[f64]| {
            own.iter().copied().filter(|z| !z.is_nan()).max_by(|a, b| a.abs().total_cmp(&b.abs()))
        };
        let each = residuals
            .chunks(residuals.len() / places.points.len())
            .map(|own| furthest(own).unwrap_or(f64::NAN));
        Some(map_of([name, "residual, sd"], &coordinates, places, &each.collect::<Vec<_>>(), colour_of))
    };
    let shown = results.observables().filter(|_| !results.observation.is_absent());
    figure(shown.filter_map(map).take(2 * MOST_SHOWN).collect(), 2)
}

/// A single axis is drawn against the values, whose heading is `measure`, and a third is left out.
pub fn map_of(
    [name, measure]: [&str; 2],
    coordinates: &Coordinates,
    places: &Locations,
    values: &[f64],
    colour_of: fn(f64) -> Option<RGBColor>,
) -> Panel {
    let point =
        |row: usize| (places.points[row][0], places.points[row].get(1).copied().unwrap_or(values[row]));
    // The largest come last, and so lie on top.
    let mut rows: Vec<usize> = (0..values.len()).filter(|row| !values[*row].is_nan()).collect();
    rows.sort_by(|a, b| values[*a].abs().total_cmp(&values[*b].abs()));
    let alike = rows.chunk_by(|a, b| colour_of(values[*a]) == colour_of(values[*b]));
    let discs = alike.filter_map(|rows| {
        Some(PlotMark::Discs(colour_of(values[rows[0]])?, rows.iter().copied().map(point).collect()))
    });
    let labelled =
        rows.iter().rev().take(if rows.len() > MOST_LABELS { MOST_LABELS / 3 } else { MOST_LABELS });
    let labelled = labelled.filter(|_| coordinates.rows() == values.len());
    let labels = labelled.map(|row| PlotMark::Text(shortened(&coordinates.row_label(*row)), point(*row)));

    let points: Points = rows.iter().copied().map(point).collect();
    let ranges = [|point: &(f64, f64)| point.0, |point: &(f64, f64)| point.1]
        .map(|along| stats::range(&points.iter().map(along).collect::<Vec<_>>()));
    let spans = ranges.map(|(low, high)| high - low);
    // Distances are true unless that would leave a thin strip, as where the axes have different units.
    let is_to_scale = places.axes.len() > 1 && spans[0].max(spans[1]) < 10.0 * spans[0].min(spans[1]);
    let axis = |at: usize, heading: &str| {
        let (middle, half) = (
            f64::midpoint(ranges[at].0, ranges[at].1),
            0.6 * if is_to_scale { spans[0].max(spans[1]) } else { spans[at] },
        );
        Axis::between(heading, middle - half, middle + half)
    };
    let y = axis(1, places.axes.get(1).map_or(measure, String::as_str));
    Panel {
        x: axis(0, &places.axes[0]).followed_by(name),
        y,
        has_scale: true,
        marks: discs.chain(labels).collect(),
    }
}

/// For each output that has a shape: the data, the predicted median and the residuals.
pub fn images(results: &Results, predictive: &Predictive) -> Option<Figure> {
    let three = |(name, columns): (&str, std::ops::Range<usize>)| {
        let Picture { shape, positions } = Picture::of(&results.coordinates(name, columns.len()))?;
        let of_each = |value: &dyn Fn(usize) -> f64| {
            Vec::from_iter(positions.iter().map(|at| value(columns.start + at)))
        };
        let (observed, median) =
            (of_each(&|column| predictive.observed(column)), of_each(&|column| predictive.median(column)));
        let both = [&observed[..], &median].concat();
        Some([
            image_of_values(&format!("{name} observed"), &shape, &observed, &both),
            image_of_values(&format!("{name} predicted"), &shape, &median, &both),
            image([name, "residual"], &shape, &of_each(&|column| predictive.residual(column)), &colour_of),
        ])
    };
    let shown = results.observables().filter(|_| !results.observation.is_absent());
    figure(shown.filter_map(three).take(MOST_SHOWN).flatten().collect(), 3)
}
