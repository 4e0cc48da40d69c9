//! The observed images, maps and catalogues beside those that the model generates at the posterior.

use std::ops::Range;

use super::axis::Axis;
use super::figure::{BLUE, Figure, INK, Panel, PlotMark, Points};
use super::image::{Picture, image_of_values};
use crate::base::math::stats::{self, Band};
use crate::problem::{Field, LagClass};
use crate::results::analysis::Results;

const MOST_IMAGES: usize = 2;
const MOST_PANELS: usize = 6;
const MOST_DRAWS: usize = 200;
const STEPS: usize = 40;

/// An observable that the likelihood draws, in the first trial.
struct Generated<'a> {
    name: &'a str,
    observed: &'a [f64],
    /// One for each of some posterior draws.
    drawn: Vec<&'a [f64]>,
}

fn generated<'a>(results: &'a Results) -> impl Iterator<Item = Generated<'a>> {
    let Results { observation, predictive, .. } = results;
    let of_observable = move |(name, columns): (&'a str, Range<usize>)| {
        let rows = predictive.rows().step_by(observation.trials.height()).take(MOST_DRAWS);
        let drawn: Vec<&[f64]> = rows.map(|row| &row[columns.clone()]).collect();
        let is_drawn = drawn.iter().copied().flatten().any(|value| !value.is_nan());
        (is_drawn && !observation.is_absent()).then(|| Generated {
            name,
            observed: &observation.trials.row(0)[columns],
            drawn,
        })
    };
    results.observables().filter_map(of_observable)
}

/// Each image, and two that are generated.
pub fn images(results: &Results) -> Option<Figure> {
    let three = |Generated { name, observed, drawn }: Generated| {
        let Picture { shape, positions } = Picture::of(&results.coordinates(name, observed.len()))?;
        let all = [observed, drawn[0], drawn[drawn.len() - 1]];
        let all = all.map(|values| Vec::from_iter(positions.iter().map(|at| values[*at])));
        let (scale, titles) = (all.concat(), ["observed", "generated", "generated"]);
        Some([0, 1, 2].map(|at| image_of_values(&format!("{name} {}", titles[at]), &shape, &all[at], &scale)))
    };
    let panels = generated(results).filter_map(three).take(MOST_IMAGES).flatten().collect();
    Figure::grid(panels, 3, &[]).map(Figure::squared)
}

/// The observed `statistic` at each of the `steps`, over bands of the generated ones.
fn compared(
    one: &Generated,
    steps: &[f64],
    statistic: impl Fn(&[f64]) -> Vec<f64>,
    x: Axis,
    y: &str,
) -> Panel {
    let drawn: Vec<Vec<f64>> = one.drawn.iter().map(|values| statistic(values)).collect();
    let band = |(at, step): (usize, &f64)| Some((*step, stats::band(drawn.iter().map(|curve| curve[at]))?));
    let bands: Vec<(f64, Band)> = steps.iter().enumerate().filter_map(band).collect();
    let observed: Points = steps.iter().copied().zip(statistic(one.observed)).collect();
    let heights = bands.iter().flat_map(|(_, band)| *band).chain(observed.iter().map(|point| point.1));
    let y = Axis::around(y, heights.chain([0.0]), [Some(0.0), None]);
    let mut marks = PlotMark::bands(BLUE, &bands);
    marks.push(PlotMark::Dots(INK, observed));
    Panel { x, y, has_scale: true, marks }
}

/// A panel for each channel of the observables that `panel` has one for.
fn of_channels(
    results: &Results,
    panel: impl Fn(&Generated, &Field, usize, &str) -> Option<Panel>,
) -> Option<Figure> {
    let mut panels = Vec::new();
    for one in generated(results) {
        let coordinates = results.coordinates(one.name, one.observed.len());
        let field = Field::of(&coordinates, one.observed.len());
        for channel in (0..field.channels.len()).take(MOST_PANELS.saturating_sub(panels.len())) {
            let name = match coordinates.timeline.columns.get(channel) {
                _ if field.channels.len() == 1 => one.name.to_owned(),
                Some(column) => format!("{}: {column}", one.name),
                None => format!("{} {}", one.name, channel + 1),
            };
            panels.extend(panel(&one, &field, channel, &name));
        }
    }
    Figure::grid(panels, 2, &[(INK, "observed"), (BLUE, "generated")])
}

pub fn variograms(results: &Results) -> Option<Figure> {
    of_channels(results, |one, Field { sites, channels }, channel, name| {
        let classes =
            Some(sites).filter(|sites| sites.is_map()).map(LagClass::all_of).filter(|all| all.len() > 1)?;
        let alike = || classes.chunk_by(|a, b| a.distance == b.distance);
        let (steps, gaps) = (
            Vec::from_iter(alike().map(|own| own[0].distance)),
            channels[channel].of(one.observed, sites.count()),
        );
        let variogram = |values: &[f64]| {
            let mut values = channels[channel].of(values, sites.count());
            values
                .iter_mut()
                .zip(&gaps)
                .filter(|(_, seen)| seen.is_nan())
                .for_each(|(value, _)| *value = f64::NAN);
            let mean = |own: &[LagClass]| {
                own.iter().map(|class| class.mean(&values, |gap| 0.5 * gap * gap)).sum::<f64>()
                    / own.len() as f64
            };
            alike().map(mean).collect()
        };
        let x = Axis::around("distance, in steps", steps.iter().copied().chain([0.0]), [Some(0.0), None]);
        Some(compared(one, &steps, variogram, x.followed_by(name), "semivariance"))
    })
}

/// For each column of a catalogue, the number of rows up to each value.
pub fn catalogues(results: &Results) -> Option<Figure> {
    of_channels(results, |one, Field { sites, channels }, channel, name| {
        results.is_catalogue(one.name).then_some(())?;
        let sorted = |values: &[f64]| {
            stats::sorted(&Vec::from_iter(
                channels[channel].of(values, sites.count()).into_iter().filter(|value| !value.is_nan()),
            ))
        };
        let all = stats::sorted(&Vec::from_iter(
            one.drawn.iter().chain([&one.observed]).flat_map(|values| sorted(values)),
        ));
        let mut steps: Vec<f64> =
            (0..STEPS).map(|step| stats::quantile(&all, (step as f64 + 0.5) / STEPS as f64)).collect();
        steps.dedup();
        let counts = |values: &[f64]| {
            let values = sorted(values);
            steps.iter().map(|step| values.partition_point(|value| value <= step) as f64).collect()
        };
        (!all.is_empty()).then(|| {
            compared(one, &steps, counts, Axis::spanning(name, &steps, [None; 2]), "rows up to this")
        })
    })
}
