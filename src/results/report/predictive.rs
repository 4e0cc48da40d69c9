//! Figures that set the observed data against what the posterior predicts.

use std::ops::Range;

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREEN, GREY, INK, ORANGE, Panel, PlotMark, Points};
use super::predictions::density_panel;
use super::series::{self, Stretch, bands_of};
use super::trials;
use crate::base::math::stats::{self, Band};
use crate::results::analysis::Results;
use crate::results::checks::Details;

pub const MOST_PANELS: usize = 12;

pub struct Predictive<'a> {
    results: &'a Results<'a>,
    details: &'a Details,
    /// The band of each column of x.
    bands: Vec<Option<Band>>,
    /// The bands from the real simulator, if a diagnosis has run it.
    simulated: &'a [Option<Band>],
}

impl<'a> Predictive<'a> {
    pub fn new(results: &'a Results<'a>, details: &'a Details, simulated: &'a [Option<Band>]) -> Self {
        let band = |column: usize| {
            stats::band(results.predictive.column(column)).or_else(|| *details.replicated.get(column)?)
        };
        Self { results, details, bands: (0..results.predictive.width()).map(band).collect(), simulated }
    }

    /// The share of the observed values that lie within the 90% bands, and their number. Censored ones do not count.
    pub fn coverage(&self) -> Option<(f64, usize)> {
        let observation = self.results.observation;
        let is_censored =
            |trial: usize, value: f64| observation.censored_in(trial).iter().any(|one| one.limit == value);
        let all = observation
            .trials
            .rows()
            .enumerate()
            .flat_map(|(trial, x)| x.iter().zip(&self.bands).map(move |pair| (trial, pair)));
        let held = all.filter(|(trial, (value, _))| !value.is_nan() && !is_censored(*trial, **value));
        let held: Vec<f64> = held
            .filter_map(|(_, (value, band))| Some(f64::from(((*band)?[0]..=(*band)?[4]).contains(value))))
            .collect();
        (!held.is_empty()).then(|| (stats::mean(&held), held.len()))
    }

    /// Whether some observed value has no band.
    pub fn has_unbanded(&self) -> bool {
        let observation = self.results.observation;
        !observation.is_absent()
            && observation.lacking().iter().zip(&self.bands).any(|(lacks, band)| !lacks && band.is_none())
    }

    pub fn has_replicated(&self) -> bool {
        self.details.replicated.iter().any(Option::is_some)
    }

    /// `None` if the trials have figures of their own.
    pub fn figure(&self) -> Option<Figure> {
        let shown: Vec<_> = self
            .results
            .observables()
            .filter(|(name, columns)| {
                !trials::shows(self.results, columns) && !self.results.is_catalogue(name)
            })
            .take(MOST_PANELS)
            .collect();
        let panels = shown.iter().flat_map(|(name, columns)| match columns.len() {
            1 => vec![self.alone(name, columns.start)],
            _ => self.series(name, columns),
        });
        let panels: Vec<Panel> = panels.take(MOST_PANELS).collect();
        let has = |colour| {
            panels
                .iter()
                .flat_map(|panel| &panel.marks)
                .any(|mark| matches!(mark, PlotMark::Line(own, _) if *own == colour))
        };
        let further = [(ORANGE, "not observed: forecast"), (GREEN, "the simulator's 90% range")];
        let legend: Vec<_> = [(INK, "observed"), (BLUE, "predicted")]
            .into_iter()
            .chain(further.into_iter().filter(|one| has(one.0)))
            .collect();
        Figure::grid(panels, columns_for(shown.iter().map(|(_, columns)| columns.len())), &legend)
    }

    /// The predicted median of a column of x.
    pub fn median(&self, column: usize) -> f64 {
        self.bands[column].map_or(f64::NAN, |band| band[2])
    }

    /// The mean of a column's observed values.
    pub fn observed(&self, column: usize) -> f64 {
        let values = self.results.observation.trials.column(column);
        stats::mean(&values.into_iter().filter(|value| !value.is_nan()).collect::<Vec<_>>())
    }

    /// How far that lies from the predicted median, in sd of one value, judged by the band on its side. NaN if there is none.
    pub fn residual(&self, column: usize) -> f64 {
        let (Some([low, _, middle, _, high]), observed) = (self.bands[column], self.observed(column)) else {
            return f64::NAN;
        };
        let reach = if observed > middle { high - middle } else { middle - low };
        if reach > 0.0 { (1.645 * (observed - middle) / reach).clamp(-8.0, 8.0) } else { f64::NAN }
    }

    /// Every output at a glance, for when there are too many to see one by one.
    pub fn misfit(&self) -> Option<Figure> {
        let trials = &self.results.observation.trials;
        if self.results.observables().count() <= MOST_PANELS || trials.height() > 1 {
            return None;
        }
        let dots = (0..trials.width()).map(|column| (column as f64 + 1.0, self.residual(column)));
        let dots = series::thinned(dots.filter(|dot| !dot.1.is_nan()).collect());
        let (end, reach) =
            (trials.width() as f64 + 1.0, dots.iter().map(|dot| dot.1.abs()).fold(3.5, f64::max) + 0.3);
        let marks = vec![
            PlotMark::Area(GREY, 0.2, vec![(0.0, -1.645), (end, -1.645), (end, 1.645), (0.0, 1.645)]),
            PlotMark::Dots(INK, dots),
        ];
        let (x, y) =
            (Axis::between("output", 0.0, end), Axis::between("observed − predicted, sd", -reach, reach));
        Figure::grid(vec![Panel { x, y, has_scale: true, marks }], 1, &[(GREY, "90% should lie here")])
    }

    fn series(&self, name: &str, columns: &Range<usize>) -> Vec<Panel> {
        let Results { observation, predicted, problem, .. } = self.results;
        let observed: Vec<f64> =
            observation.trials.rows().flat_map(|x| &x[columns.clone()]).copied().collect();
        let coordinates = self.results.coordinates(name, columns.len());
        let mut stretches = vec![Stretch {
            observed,
            ..Stretch::new(coordinates.clone(), self.bands[columns.clone()].to_vec(), BLUE)
        }];
        for one in
            predicted.iter().flat_map(|predicted| &predicted.series).filter(|_| self.results.is_output(name))
        {
            if one.name == name && one.clean.width() == columns.len() && observation.trials.height() == 1 {
                let (mut bands, fitted) = (bands_of(one.measured()), &mut stretches[0]);
                for ((gap, own), value) in bands.iter_mut().zip(&mut fitted.bands).zip(&fitted.observed) {
                    *(if value.is_nan() { own } else { gap }) = None;
                }
                stretches.push(Stretch::new(coordinates.clone(), bands, ORANGE));
            } else if let own = problem.coordinates_of(&one.name, one.clean.width())
                && own.timeline.continues.as_deref() == Some(name)
            {
                stretches.push(Stretch::new(own, bands_of(one.measured()), ORANGE));
            }
        }
        let (mut panels, timeline) = (series::panels(name, &stretches), &stretches[0].coordinates.timeline);
        for (column, panel) in panels.iter_mut().enumerate().filter(|_| !self.simulated.is_empty()) {
            let own = self.simulated[columns.clone()].iter().skip(column).step_by(timeline.width());
            let edge = |edge: usize| -> Points {
                timeline
                    .times
                    .iter()
                    .zip(own.clone())
                    .filter_map(|(time, band)| Some((*time, (*band)?[edge])))
                    .collect()
            };
            panel.marks.extend([0, 4].map(|which| PlotMark::Line(GREEN, series::thinned(edge(which)))));
        }
        panels
    }

    fn alone(&self, name: &str, column: usize) -> Panel {
        let (drawn, observed) =
            (self.results.predictive.column(column), self.results.observation.trials.column(column));
        let mut panel = density_panel(name, &drawn, BLUE, &observed, self.bands[column]);
        if let Some(Some(band)) = self.simulated.get(column) {
            let top = panel.y.value(0.5);
            panel.marks.extend(
                [band[0], band[4]].map(|value| PlotMark::Line(GREEN, vec![(value, 0.0), (value, top)])),
            );
        }
        panel
    }
}

/// Panels in a row, for things of these lengths.
pub fn columns_for(lengths: impl Iterator<Item = usize>) -> usize {
    match lengths.max().unwrap_or(1) {
        ..=1 => 4,
        2..=100 => 2,
        _ => 1,
    }
}
