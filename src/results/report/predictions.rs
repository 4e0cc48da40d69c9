//! Figures of what is predicted.

use plotters::style::RGBColor;

use super::axis::Axis;
use super::density;
use super::figure::{Figure, GREY, INK, ORANGE, Panel, PlotMark};
use super::image::image_of_values;
use super::posterior::hill;
use super::series::{self, Stretch, bands_of};
use crate::base::math::stats::{self, Band};
use crate::problem::Problem;
use crate::results::prediction::PredictedSeries;
use crate::workflow::held_back::HeldBack;

const MOST_PANELS: usize = 8;
const MOST_SCALARS: usize = 20;
const MOST_MARKED: usize = 200;
/// Up to this many whole numbers are drawn as bars.
const MOST_BARS: f64 = 40.0;

/// The distribution of one number, with a mark at each observed value. `band` is shown if there are no draws.
pub fn density_panel(
    name: &str,
    drawn: &[f64],
    colour: RGBColor,
    observed: &[f64],
    band: Option<Band>,
) -> Panel {
    let finite =
        |values: &[f64]| values.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>();
    let (sorted, observed) = (stats::sorted(&finite(drawn)), finite(observed));
    let bulk = [0.005, 0.995].map(|share| stats::quantile(&sorted, share));
    let ends = finite(&[&bulk[..], &observed, band.as_ref().map_or(&[], |band| &band[..])].concat());
    let mut x = Axis::spanning(name, &ends, [None; 2]);
    let block = |low: f64, high: f64, top: f64| {
        PlotMark::Area(colour, 0.3, vec![(low, 0.0), (low, top), (high, top), (high, 0.0)])
    };
    let (mut marks, top) = if sorted.is_empty() {
        (
            band.iter()
                .flat_map(|band| [block(band[0], band[4], 0.5), block(band[1], band[3], 0.5)])
                .collect(),
            1.0,
        )
    } else if sorted.iter().all(|value| value.fract() == 0.0) && bulk[1] - bulk[0] < MOST_BARS {
        let (low, high) = stats::range(&ends);
        x = Axis::between(name, low - 1.0, high + 1.0).of(&crate::problem::Domain::Whole);
        let ties =
            || sorted.chunk_by(|a, b| a == b).filter(|ties| (low - 0.5..high + 0.5).contains(&ties[0]));
        let bars = ties().map(|ties| block(ties[0] - 0.4, ties[0] + 0.4, ties.len() as f64));
        (bars.collect::<Vec<_>>(), ties().map(<[f64]>::len).max().unwrap_or(1) as f64)
    } else {
        let curve = density::curve(&x, &sorted);
        let top = curve.iter().map(|point| point.1).fold(1e-9, f64::max);
        (Vec::from(hill(colour, curve)), top)
    };
    let height = top * if observed.len() > 1 { 0.13 } else { 1.06 };
    let marked = crate::base::seed::stratified(observed.len(), MOST_MARKED).map(|at| observed[at]);
    marks.extend(marked.map(|value| PlotMark::Line(INK, vec![(value, 0.0), (value, height)])));
    Panel { x, y: Axis::between("", 0.0, 1.12 * top), has_scale: false, marks }
}

/// Predictands, with any observations that they are scored against.
pub struct Shown<'a> {
    pub series: Vec<&'a PredictedSeries>,
    pub problem: &'a Problem,
    pub held_back: &'a [HeldBack],
}

impl Shown<'_> {
    fn observed(&self, series: &PredictedSeries) -> Vec<f64> {
        self.held_back
            .iter()
            .filter(|one| one.name == series.name)
            .flat_map(|one| one.values.clone())
            .collect()
    }

    fn legend(&self, shown: &[&PredictedSeries]) -> Vec<(RGBColor, &'static str)> {
        let has_noise = shown.iter().any(|one| one.noisy.is_some());
        let is_scored = shown.iter().any(|one| !self.observed(one).is_empty());
        let entries = [
            (true, ORANGE, if has_noise { "before noise" } else { "predicted" }),
            (has_noise, GREY, "with noise"),
            (is_scored, INK, "held back"),
        ];
        entries.into_iter().filter(|entry| entry.0).map(|entry| (entry.1, entry.2)).collect()
    }

    /// The figure of the predictions that have several values.
    pub fn series_figure(&self) -> Option<Figure> {
        let shown: Vec<&PredictedSeries> =
            self.series.iter().copied().filter(|one| one.clean.width() > 1).take(MOST_PANELS).collect();
        let panels = shown.iter().flat_map(|one| {
            let stretch = |draws, colour| {
                Stretch::new(
                    self.problem.coordinates_of(&one.name, one.clean.width()),
                    bands_of(draws),
                    colour,
                )
            };
            let clean = Stretch { observed: self.observed(one), ..stretch(&one.clean, ORANGE) };
            series::panels(
                &one.name,
                &one.noisy.iter().map(|noisy| stretch(noisy, GREY)).chain([clean]).collect::<Vec<_>>(),
            )
        });
        let is_long = shown.iter().any(|one| one.clean.width() > 100);
        Figure::grid(panels.take(MOST_PANELS).collect(), if is_long { 1 } else { 2 }, &self.legend(&shown))
    }

    /// The median of each that has a shape.
    pub fn image_figure(&self) -> Option<Figure> {
        let image = |one: &&PredictedSeries| {
            let shape = Some(self.problem.coordinates_of(&one.name, one.clean.width()).shape)
                .filter(|shape| shape.len() > 1)?;
            let medians: Vec<f64> =
                bands_of(&one.clean).iter().map(|band| band.map_or(f64::NAN, |band| band[2])).collect();
            Some(image_of_values(&one.name, &shape, &medians, &medians))
        };
        Figure::grid(self.series.iter().filter_map(image).take(MOST_PANELS).collect(), 3, &[])
            .map(Figure::squared)
    }

    pub fn scalar_figure(&self) -> Option<Figure> {
        let shown: Vec<&PredictedSeries> =
            self.series.iter().copied().filter(|one| one.clean.width() == 1).take(MOST_SCALARS).collect();
        let panel = |one: &&PredictedSeries| {
            let band = one.noisy.as_ref().and_then(|noisy| stats::band(noisy.column(0)));
            let mut panel = density_panel(&one.name, one.clean.values(), ORANGE, &self.observed(one), band);
            let (low, high) = (panel.y.value(0.02), panel.y.value(0.07));
            let strip = |from: f64, to: f64| {
                PlotMark::Area(GREY, 0.5, vec![(from, low), (from, high), (to, high), (to, low)])
            };
            panel
                .marks
                .extend(band.iter().flat_map(|band| [strip(band[0], band[4]), strip(band[1], band[3])]));
            panel
        };
        Figure::grid(shown.iter().map(panel).collect(), 4, &self.legend(&shown))
    }
}
