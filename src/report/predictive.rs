//! Figures that set the observed data against what the posterior predicts.

use std::ops::Range;

use super::axis::Axis;
use super::density;
use super::figure::{BLUE, Figure, GREEN, GREY, INK, Mark, Panel, Points};
use super::posterior::hill;
use crate::analysis::Results;
use crate::stats::{self, Band};

const MOST_PANELS: usize = 12;
const MOST_DOTS: usize = 2000;

pub struct Predictions<'a> {
    results: &'a Results<'a>,
    /// For each column of x.
    bands: Vec<Option<Band>>,
    /// The same from the real simulator, if a diagnosis has run it.
    simulated: &'a [Option<Band>],
}

impl<'a> Predictions<'a> {
    /// `nearby` stands in for the columns that the flow does not draw.
    pub fn new(results: &'a Results<'a>, nearby: &[Option<Band>], simulated: &'a [Option<Band>]) -> Self {
        let band =
            |column: usize| stats::band(results.predictive.column(column)).or_else(|| *nearby.get(column)?);
        Self { results, bands: (0..results.predictive.width()).map(band).collect(), simulated }
    }

    pub fn figure(&self) -> Option<Figure> {
        let Results { problem, observation, .. } = self.results;
        let panel = |(name, columns): (&str, Range<usize>)| match columns.len() {
            1 if !problem.conditions.is_empty() && observation.trials.height() > 1 => {
                self.by_condition(name, columns.start)
            }
            1 => self.alone(name, columns.start),
            _ => self.series(name, columns),
        };
        let panels = self
            .results
            .observables()
            .filter(|(_, columns)| self.bands[columns.clone()].iter().any(Option::is_some));
        let has_series = self.results.observables().take(MOST_PANELS).any(|(_, columns)| columns.len() > 1);
        let legend = [(INK, "observed"), (BLUE, "predicted"), (GREEN, "the simulator's 90% range")];
        let legend = &legend[..2 + usize::from(self.simulated.iter().any(Option::is_some))];
        Figure::grid(panels.take(MOST_PANELS).map(panel).collect(), if has_series { 2 } else { 4 }, legend)
    }

    /// Every output at a glance, for when there are too many to see one by one.
    pub fn misfit(&self) -> Option<Figure> {
        let trials = &self.results.observation.trials;
        if self.results.observables().count() <= MOST_PANELS && trials.width() <= 50 {
            return None;
        }
        let misfit = |(column, band): (usize, &Option<Band>)| {
            let ([low, _, middle, _, high], observed) = ((*band)?, stats::band(trials.column(column))?[2]);
            let reach = if observed > middle { high - middle } else { middle - low };
            Some((column as f64 + 1.0, (1.645 * (observed - middle) / reach).clamp(-8.0, 8.0)))
                .filter(|_| reach > 0.0)
        };
        let dots: Points = self.bands.iter().enumerate().filter_map(misfit).collect();
        let (end, reach) =
            (trials.width() as f64 + 1.0, dots.iter().map(|dot| dot.1.abs()).fold(3.5, f64::max) + 0.3);
        let marks = vec![
            Mark::Area(GREY, 0.2, vec![(0.0, -1.645), (end, -1.645), (end, 1.645), (0.0, 1.645)]),
            Mark::Dots(INK, dots),
        ];
        let panel = Panel {
            x: Axis::between("output", 0.0, end),
            y: Axis::between("observed − predicted, sd", -reach, reach),
            has_scale: true,
            marks,
        };
        Figure::grid(vec![panel], 1, &[(GREY, "90% should lie here")])
    }

    fn series(&self, name: &str, columns: Range<usize>) -> Panel {
        let (trials, first) = (&self.results.observation.trials, columns.start);
        let position = move |column: usize| (column - first + 1) as f64;
        let along = |bands: &[Option<Band>]| {
            columns
                .clone()
                .filter_map(|column| Some((position(column), (*bands.get(column)?)?)))
                .collect::<Vec<_>>()
        };
        let rows = trials.rows().take((MOST_DOTS / columns.len()).max(1));
        let dots =
            rows.flat_map(|x| columns.clone().map(move |column| (position(column), x[column]))).collect();
        let mut panel = banded("position", name, &along(&self.bands), dots);
        let simulated = along(self.simulated);
        panel.marks.extend(
            [0, 4]
                .map(|edge| Mark::Line(GREEN, simulated.iter().map(|(x, band)| (*x, band[edge])).collect())),
        );
        panel
    }

    fn by_condition(&self, name: &str, column: usize) -> Panel {
        let Results { problem, observation, predictive, .. } = self.results;
        let (count, condition) =
            (observation.trials.height(), |trial: usize| observation.conditions[trial][0]);
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|a, b| condition(*a).total_cmp(&condition(*b)));
        let band = |trials: &[usize]| {
            let draws = trials.iter().flat_map(|trial| predictive.rows().skip(*trial).step_by(count));
            Some((condition(trials[trials.len() / 2]), stats::band(draws.map(|x| x[column]))?))
        };
        let bands: Vec<_> = order.chunks(count.div_ceil(60)).filter_map(band).collect();
        let dots = (0..count)
            .step_by(count.div_ceil(MOST_DOTS))
            .map(|trial| (condition(trial), observation.trials.row(trial)[column]));
        banded(&problem.conditions[0], name, &bands, dots.collect())
    }

    fn alone(&self, name: &str, column: usize) -> Panel {
        let (drawn, mut observed) =
            (self.results.predictive.column(column), self.results.observation.trials.column(column));
        observed.retain(|value| value.is_finite());
        observed.truncate(MOST_DOTS / 10);
        let (sorted, band) = (stats::sorted(&drawn), self.bands[column].into_iter().flatten());
        let bulk = [0.005, 0.995].map(|share| stats::quantile(&sorted, share));
        let x = Axis::spanning(
            name,
            &bulk.into_iter().chain(band).chain(observed.iter().copied()).collect::<Vec<_>>(),
            [None; 2],
        );
        let curve = density::curve(&x, &drawn);
        let top = 1.12 * curve.iter().map(|point| point.1).fold(1e-9, f64::max);
        let upright =
            |colour, value: f64, height: f64| Mark::Line(colour, vec![(value, 0.0), (value, height * top)]);
        let mut marks = Vec::from(hill(curve));
        if let Some(Some(band)) = self.simulated.get(column) {
            marks.extend([band[0], band[4]].map(|value| upright(GREEN, value, 0.5)));
        }
        marks.extend(
            observed.iter().map(|value| upright(INK, *value, if observed.len() > 1 { 0.12 } else { 0.95 })),
        );
        Panel { x, y: Axis::between("", 0.0, top), has_scale: false, marks }
    }
}

fn banded(across: &str, up: &str, bands: &[(f64, Band)], dots: Points) -> Panel {
    let heights: Vec<f64> =
        bands.iter().flat_map(|(_, band)| *band).chain(dots.iter().map(|dot| dot.1)).collect();
    let x =
        Axis::around(across, bands.iter().map(|band| band.0).chain(dots.iter().map(|dot| dot.0)), [None; 2]);
    let mut marks = Mark::bands(BLUE, bands);
    marks.push(Mark::Dots(INK, dots));
    Panel { x, y: Axis::spanning(up, &heights, [None; 2]), has_scale: true, marks }
}
