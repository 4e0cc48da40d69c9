//! An array of values as a picture.

use plotters::style::RGBColor;

use super::axis::Axis;
use super::figure::{Panel, PlotMark};
use crate::base::math::stats;
use crate::problem::{Coordinates, Domain, Field, Levels, Sites};

/// A larger image is drawn as the means of blocks.
const MOST_PIXELS: usize = 64;
const SHADES: f64 = 24.0;

/// The values of an array that are drawn: those of its first channel, if it has several.
pub struct Picture {
    pub shape: Vec<usize>,
    pub positions: Vec<usize>,
}

impl Picture {
    pub fn of(coordinates: &Coordinates) -> Option<Self> {
        let length = coordinates.shape.iter().product();
        (coordinates.shape.len() > 1 && coordinates.catalogue.is_none()).then(|| {
            match Field::of(coordinates, length) {
                Field { sites: Sites::Grid(shape), channels } => Self {
                    positions: (0..shape.iter().product()).map(|site| channels[0].position(site)).collect(),
                    shape,
                },
                _ => Self { shape: coordinates.shape.clone(), positions: (0..length).collect() },
            }
        })
    }
}

/// From dark at the least of `scale` to light at its greatest.
pub fn image_of_values(name: &str, shape: &[usize], values: &[f64], scale: &[f64]) -> Panel {
    let (low, high) =
        stats::range(&scale.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>());
    let shade = |value: f64| {
        let share = ((value - low) / (high - low).max(f64::MIN_POSITIVE) * SHADES).round() / SHADES;
        let between = |dark: f64, light: f64| (dark + share * (light - dark)) as u8;
        value.is_finite().then(|| RGBColor(between(15.0, 250.0), between(30.0, 235.0), between(80.0, 120.0)))
    };
    let range = format!("{} to {}", stats::rounded(low, 3), stats::rounded(high, 3));
    image([name, &range], shape, values, &shade)
}

/// The first row is at the top. Of three axes, the middle layer is drawn.
pub fn image(
    [name, remark]: [&str; 2],
    shape: &[usize],
    values: &[f64],
    colour: &dyn Fn(f64) -> Option<RGBColor>,
) -> Panel {
    let (height, width) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let layer = &values[values.len() / (height * width) / 2 * height * width..][..height * width];
    let (down, across) = (height.div_ceil(MOST_PIXELS), width.div_ceil(MOST_PIXELS));
    let mut marks = Vec::new();
    for (block, rows) in layer.chunks(down * width).enumerate() {
        let mean = |left: usize| {
            let own = rows.chunks(width).flat_map(|row| &row[left..width.min(left + across)]);
            stats::mean(&own.copied().filter(|value| !value.is_nan()).collect::<Vec<_>>())
        };
        let colours: Vec<Option<RGBColor>> =
            (0..width).step_by(across).map(|left| colour(mean(left))).collect();
        let (top, mut left) = ((height - block * down) as f64 + 0.5, 0.5);
        // Each block runs on under its neighbours, or the page would show between them.
        let bottom = top - (rows.len() / width) as f64 - 0.3;
        for run in colours.chunk_by(|a, b| a == b) {
            let right = left + (run.len() * across) as f64;
            marks.extend(run[0].map(|colour| {
                PlotMark::Area(
                    colour,
                    1.0,
                    vec![(left, top), (right + 0.3, top), (right + 0.3, bottom), (left, bottom)],
                )
            }));
            left = right;
        }
    }
    let rows = Levels::words((1..=height).rev().map(|row| row.to_string()).collect());
    Panel {
        x: Axis::between(name, 0.5, width as f64 + 0.5).of(&Domain::Whole).followed_by(remark),
        y: Axis::between("row", 0.5, height as f64 + 0.5).of(&Domain::Levels(rows)),
        has_scale: true,
        marks,
    }
}
