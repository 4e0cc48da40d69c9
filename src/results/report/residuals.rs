//! The residuals of each series against its times, and their autocorrelation.

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREY, INK, Panel, PlotMark, Points};
use super::series::{column_name, thinned};
use crate::base::error::Result;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::problem::Coordinates;
use crate::results::analysis::Results;
use crate::results::checks::NormalScores;

const DRAWS: usize = 15;
const SHORTEST: usize = 8;
const MOST_SERIES: usize = 6;
const MOST_LAGS: usize = 40;

/// `None` unless there is one trial.
pub fn figure(results: &Results) -> Result<Option<Figure>> {
    let is_shown = results.observation.trials.height() == 1
        && results.observables().any(|(_, columns)| columns.len() >= SHORTEST);
    let Some(scores) = is_shown.then(|| NormalScores::new(results.likelihood, &results.joint, 1)).flatten()
    else {
        return Ok(None);
    };
    let draws = scores.at(&results.draws.select(stratified(results.draws.height(), DRAWS)))?;
    let median =
        |column: usize| stats::band(draws.iter().map(|z| z.row(0)[column])).map_or(f64::NAN, |band| band[2]);
    let mut panels = Vec::new();
    for (name, columns) in results.observables() {
        let coordinates = results.coordinates(name, columns.len());
        let timeline = &coordinates.timeline;
        for column in 0..timeline.width() {
            let z: Vec<f64> = columns.clone().skip(column).step_by(timeline.width()).map(median).collect();
            if z.iter().filter(|z| z.is_finite()).count() >= SHORTEST && panels.len() < 2 * MOST_SERIES {
                let name = column_name(name, timeline, column);
                panels.extend([against_time(&name, &coordinates, &z), autocorrelation(&z)]);
            }
        }
    }
    Ok(Figure::grid(panels, 2, &[(GREY, "90% should lie here")]))
}

fn strip(from: f64, to: f64, reach: f64) -> PlotMark {
    PlotMark::Area(GREY, 0.2, vec![(from, -reach), (to, -reach), (to, reach), (from, reach)])
}

fn against_time(name: &str, coordinates: &Coordinates, z: &[f64]) -> Panel {
    let timeline = &coordinates.timeline;
    let dots: Points =
        timeline.times.iter().copied().zip(z.iter().copied()).filter(|dot| dot.1.is_finite()).collect();
    let (x, reach) = (
        Axis::of_rows(coordinates, timeline.times.iter().copied()),
        dots.iter().map(|dot| dot.1.abs()).fold(3.0, f64::max) * 1.05,
    );
    let marks = vec![strip(x.value(0.0), x.value(1.0), 1.645), PlotMark::Dots(INK, thinned(dots))];
    Panel { x, y: Axis::between(name, -reach, reach).followed_by("residual, sd"), has_scale: true, marks }
}

/// About 0 and not about their mean, since a bias is a misfit too. Gaps are passed over.
fn autocorrelation(z: &[f64]) -> Panel {
    let products = |lag: usize| {
        z.iter().zip(&z[lag..]).map(|(a, b)| a * b).filter(|product| product.is_finite()).collect::<Vec<_>>()
    };
    let (squares, lags) = (products(0), (z.len() / 3).clamp(2, MOST_LAGS));
    let correlations: Vec<f64> =
        (1..=lags).map(|lag| products(lag).iter().sum::<f64>() / squares.iter().sum::<f64>()).collect();
    let (chance, end) = (1.645 / (squares.len() as f64).sqrt(), lags as f64 + 0.7);
    let bar = |(lag, height): (usize, &f64)| {
        let (left, right) = (lag as f64 + 0.7, lag as f64 + 1.3);
        PlotMark::Area(BLUE, 0.8, vec![(left, 0.0), (left, *height), (right, *height), (right, 0.0)])
    };
    let marks =
        [strip(0.3, end, chance)].into_iter().chain(correlations.iter().enumerate().map(bar)).collect();
    let y = Axis::around(
        "autocorrelation",
        correlations.iter().copied().chain([-2.0 * chance, 2.0 * chance, 0.3]),
        [Some(-1.0), Some(1.0)],
    );
    Panel { x: Axis::between("lag", 0.3, end).of(&crate::problem::Domain::Whole), y, has_scale: true, marks }
}
