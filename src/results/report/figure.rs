//! A grid of small plots, drawn as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use super::axis::{Axis, LETTER, Ticked};
use crate::base::math::stats::Band;

/// plotters has whole pixels alone, so it draws this many to a pixel of the page.
const FINE: u32 = 4;
/// Room for an axis's numbers and name.
const LEFT: u32 = 56;
const BELOW: u32 = 40;
const LEGEND: u32 = 26;
const RIGHT: u32 = 16;
const WIDTH: u32 = 940;
const WIDEST_ON_A_PHONE: u32 = 520;

// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const BLUE: RGBColor = RGBColor(0, 114, 178);
pub const ORANGE: RGBColor = RGBColor(213, 94, 0);
pub const GREEN: RGBColor = RGBColor(0, 158, 115);
pub const PINK: RGBColor = RGBColor(204, 121, 167);
pub const GREY: RGBColor = RGBColor(140, 140, 140);
pub const INK: RGBColor = RGBColor(30, 30, 30);

pub type Points = Vec<(f64, f64)>;

pub enum PlotMark {
    Line(RGBColor, Points),
    /// A filled area, with its opacity.
    Area(RGBColor, f64, Points),
    Dots(RGBColor, Points),
    /// Large dots with a grey rim, so that pale ones show.
    Discs(RGBColor, Points),
    /// Words just above a point.
    Text(String, (f64, f64)),
}

impl PlotMark {
    /// The 90% and 50% ranges, and the median.
    pub fn bands(colour: RGBColor, bands: &[(f64, Band)]) -> Vec<Self> {
        let edge = |which: usize| bands.iter().map(move |(x, band)| (*x, band[which]));
        let between = |low, high| Self::Area(colour, 0.2, edge(low).chain(edge(high).rev()).collect());
        vec![between(0, 4), between(1, 3), Self::Line(colour, edge(2).collect())]
    }
}

pub struct Panel {
    pub x: Axis,
    pub y: Axis,
    /// Whether the y axis has numbers; a density's has none.
    pub has_scale: bool,
    pub marks: Vec<PlotMark>,
}

pub struct Figure {
    /// Row by row.
    pub panels: Vec<Option<Panel>>,
    pub columns: usize,
    /// A panel's width and height, without its labels.
    pub size: (u32, u32),
    /// Whether only the outer panels are labelled.
    pub shares_axes: bool,
    pub legend: Vec<(RGBColor, &'static str)>,
}

#[derive(Serialize)]
pub struct Parts {
    /// Each panel as SVG.
    panels: Vec<String>,
    legend: Vec<LegendEntry>,
    /// Whether it scrolls on a narrow screen, where it would otherwise be too small to read.
    is_wide: bool,
}

#[derive(Serialize)]
struct LegendEntry {
    colour: String,
    name: &'static str,
}

type DrawResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

impl Figure {
    /// As many panels in a row as suit their number, up to `most_columns`. `None` if there are none.
    pub fn grid(
        panels: Vec<Panel>,
        most_columns: usize,
        legend: &[(RGBColor, &'static str)],
    ) -> Option<Self> {
        let rows = Some(panels.len().div_ceil(most_columns)).filter(|rows| *rows > 0)?;
        let columns = panels.len().div_ceil(rows);
        let width = (WIDTH / columns as u32 - LEFT - RIGHT).min(if most_columns > 2 { 380 } else { WIDTH });
        let size = (width, (width * 2 / 3).clamp(90, 230));
        Some(Self {
            panels: panels.into_iter().map(Some).collect(),
            columns,
            size,
            shares_axes: false,
            legend: legend.to_vec(),
        })
    }

    /// With panels as high as they are wide, for maps and images.
    pub fn squared(self) -> Self {
        let side = self.size.0.min(380);
        Self { size: (side, side), ..self }
    }

    /// All of it, with its legend.
    pub fn svg(&self) -> DrawResult<String> {
        self.draw(&self.panels, self.columns, &self.legend)
    }

    /// For a page, on which the panels fall into as many columns as there is room for.
    pub fn in_parts(&self) -> DrawResult<Parts> {
        let size = if self.shares_axes { self.panels.len() } else { 1 };
        let columns = if self.shares_axes { self.columns } else { 1 };
        let entry = |(RGBColor(red, green, blue), name): &(RGBColor, &'static str)| LegendEntry {
            colour: format!("rgb({red}, {green}, {blue})"),
            name,
        };
        Ok(Parts {
            panels: self
                .panels
                .chunks(size)
                .map(|panels| self.draw(panels, columns, &[]))
                .collect::<DrawResult<_>>()?,
            legend: self.legend.iter().map(entry).collect(),
            is_wide: self.size.0 * columns as u32 > WIDEST_ON_A_PHONE,
        })
    }

    fn draw(
        &self,
        panels: &[Option<Panel>],
        columns: usize,
        legend: &[(RGBColor, &str)],
    ) -> DrawResult<String> {
        let (rows, columns) = (panels.len().div_ceil(columns) as u32, columns as u32);
        let left = panels.iter().flatten().map(|panel| panel.left_margin(self.size)).max().unwrap_or(LEFT);
        let (gap, top) = (
            if self.shares_axes { (8, 8) } else { (left + RIGHT, BELOW + 10) },
            if legend.is_empty() { 8 } else { LEGEND },
        );
        let step = (self.size.0 + gap.0, self.size.1 + gap.1);
        let legend_width = LEFT + legend.iter().map(|(_, name)| 28 + 6 * name.len() as u32).sum::<u32>();
        let (width, height) = (
            (left + columns * step.0 - gap.0 + RIGHT).max(legend_width),
            top + rows * step.1 - gap.1 + BELOW + 4,
        );
        let mut svg = String::new();
        {
            let page = SVGBackend::with_string(&mut svg, (FINE * width, FINE * height)).into_drawing_area();
            page.fill(&WHITE)?;
            draw_legend(legend, &page)?;
            for (index, panel) in
                (0..).zip(panels).filter_map(|(index, panel)| Some((index, panel.as_ref()?)))
            {
                let (row, column) = (index / columns, index % columns);
                let corner = (FINE * column * step.0, FINE * (top + row * step.1));
                let area =
                    page.clone().shrink(corner, (FINE * (left + self.size.0), FINE * (self.size.1 + BELOW)));
                let labelled = (!self.shares_axes || row + 1 == rows, !self.shares_axes || column == 0);
                panel.draw(&area, labelled, self.size, left)?;
            }
            page.present()?;
        }
        let size = |scale: u32| format!("width=\"{}\" height=\"{}\"", scale * width, scale * height);
        Ok(svg.replacen(&size(FINE), &size(1), 1))
    }
}

fn draw_legend(legend: &[(RGBColor, &str)], page: &DrawingArea<SVGBackend, Shift>) -> DrawResult {
    let (fine, mut left) = (FINE as i32, LEFT as i32);
    for (colour, name) in legend {
        page.draw(&Rectangle::new(
            [(fine * left, fine * 7), (fine * (left + 10), fine * 17)],
            colour.filled(),
        ))?;
        page.draw_text(
            name,
            &font(12).pos(Pos::new(HPos::Left, VPos::Center)),
            (fine * (left + 15), fine * 12),
        )?;
        left += 28 + 6 * name.len() as i32;
    }
    Ok(())
}

fn font(pixels: u32) -> TextStyle<'static> {
    // plotters' SVG divides a size by 1.24.
    ("sans-serif", 1.24 * f64::from(FINE * pixels)).into_font().color(&INK)
}

impl Panel {
    fn ticks_up(&self, height: u32) -> Vec<(f64, String)> {
        if self.has_scale { self.y.ticks(height as usize, |_| 14) } else { Vec::new() }
    }

    fn left_margin(&self, size: (u32, u32)) -> u32 {
        let longest = self.ticks_up(size.1).iter().map(|tick| tick.1.chars().count()).max().unwrap_or(0);
        LEFT.max((LETTER * longest) as u32 + if self.y.label().is_empty() { 10 } else { 20 })
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend, Shift>,
        (below, left): (bool, bool),
        size: (u32, u32),
        margin: u32,
    ) -> DrawResult {
        let Self { x, y, .. } = self;
        let (across, up) =
            (x.ticks(size.0 as usize, |text| LETTER * text.chars().count() + 7), self.ticks_up(size.1));
        let ticked = |axis: &Axis, ticks: &[(f64, String)]| Ticked {
            range: axis.range.clone(),
            ticks: ticks.iter().map(|tick| tick.0).collect(),
        };
        let mut chart = ChartBuilder::on(area)
            .x_label_area_size(FINE * BELOW)
            .y_label_area_size(FINE * margin)
            .build_cartesian_2d(ticked(x, &across), ticked(y, &up))?;
        let tick = |shown: bool, ticks: &[(f64, String)], at: &f64| {
            ticks.iter().find(|tick| shown && tick.0 == *at).map(|tick| tick.1.clone()).unwrap_or_default()
        };
        let (left, name) = (
            left && self.has_scale,
            |shown: bool, axis: &Axis| if shown { axis.label() } else { String::new() },
        );
        chart
            .configure_mesh()
            .disable_mesh()
            .axis_style(INK.stroke_width(3))
            .set_all_tick_mark_size(3 * FINE)
            .label_style(font(10))
            .axis_desc_style(font(12))
            .x_label_formatter(&|at| tick(below, &across, at))
            .y_label_formatter(&|at| tick(left, &up, at))
            .x_desc(name(below, x))
            .y_desc(name(left, y))
            .draw()?;
        let placed = |points: &Points| -> Points {
            let inside = |axis: &Axis, value: f64| axis.at(value).clamp(axis.range.start, axis.range.end);
            points
                .iter()
                .filter(|point| !(point.0.is_nan() || point.1.is_nan()))
                .map(|point| (inside(x, point.0), inside(y, point.1)))
                .collect()
        };
        for mark in &self.marks {
            match mark {
                PlotMark::Line(colour, points) => {
                    chart.draw_series([PathElement::new(placed(points), colour.stroke_width(5))])
                }
                PlotMark::Area(colour, opacity, points) => {
                    chart.draw_series([Polygon::new(placed(points), colour.mix(*opacity))])
                }
                PlotMark::Dots(colour, points) => {
                    let radius = if points.len() > 150 { 5 } else { 10 };
                    chart.draw_series(
                        placed(points).into_iter().map(|point| Circle::new(point, radius, colour.filled())),
                    )
                }
                PlotMark::Discs(colour, points) => {
                    let radius = if points.len() > 150 { 10 } else { 22 };
                    let disc = |point| {
                        [
                            Circle::new(point, radius, colour.filled()),
                            Circle::new(point, radius, GREY.stroke_width(2)),
                        ]
                    };
                    chart.draw_series(placed(points).into_iter().flat_map(disc))
                }
                PlotMark::Text(text, point) => {
                    let style = font(10).pos(Pos::new(HPos::Center, VPos::Bottom));
                    let words =
                        |point| EmptyElement::at(point) + Text::new(text.clone(), (0, -28), style.clone());
                    chart.draw_series(placed(&vec![*point]).into_iter().map(words))
                }
            }?;
        }
        Ok(())
    }
}
