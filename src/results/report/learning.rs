//! Figures of how the run went: its rounds, its training, its calibration and its failures.

use super::axis::Axis;
use super::figure::{BLUE, Figure, GREY, ORANGE, Panel, PlotMark, Points};
use super::posterior::MOST_PANELS;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::nn::{Loss, Losses};
use crate::posterior::RoundPosterior;
use crate::results::checks::calibration;

const STEPS: usize = 50;

/// A column that has a panel.
pub struct Named<'a> {
    pub column: usize,
    pub name: &'a str,
}

/// The last round is shown by `draws`, which are the final posterior's. It stands apart if the others had fewer trials.
pub fn rounds(
    stages: &[RoundPosterior],
    draws: &Matrix,
    stands_apart: bool,
    shown: &[Named],
) -> Option<Figure> {
    let (last, earlier) = stages.split_last().filter(|(_, earlier)| !earlier.is_empty())?;
    let panel = |&Named { column, name }: &Named| {
        let (end, band) = (last.simulations as f64, stats::band(draws.column(column))?);
        let mut bands: Vec<_> =
            earlier.iter().map(|stage| (stage.simulations as f64, stage.band(column))).collect();
        bands.push((end, if stands_apart { last.band(column) } else { band }));
        let apart = [0.04, 0.1].map(|share| (end + share * (end - bands[0].0), band));
        let mut marks = PlotMark::bands(if stands_apart { GREY } else { BLUE }, &bands);
        if stands_apart {
            marks.extend(PlotMark::bands(BLUE, &apart));
            bands.extend(apart);
        }
        Some(Panel {
            x: Axis::around("simulations", bands.iter().map(|band| band.0), [None; 2]),
            y: Axis::spanning(name, &bands.iter().flat_map(|band| band.1).collect::<Vec<_>>(), [None; 2]),
            has_scale: true,
            marks,
        })
    };
    let legend = [(GREY, "given some of the trials"), (BLUE, "the final posterior, given all")];
    Figure::grid(
        shown.iter().take(MOST_PANELS).filter_map(panel).collect(),
        4,
        if stands_apart { &legend } else { &[] },
    )
}

pub fn losses(Losses(losses): &Losses) -> Option<Figure> {
    let line = |which: fn(&Loss) -> f64, colour| {
        PlotMark::Line(
            colour,
            (1..).zip(losses).map(|(check, loss)| (f64::from(check), which(loss))).collect(),
        )
    };
    let panel = Panel {
        x: Axis::between("check", 0.0, losses.len() as f64),
        y: Axis::around(
            "loss, nats",
            losses.iter().flat_map(|loss| [loss.training, loss.held_out]),
            [None; 2],
        ),
        has_scale: true,
        marks: vec![line(|loss| loss.training, GREY), line(|loss| loss.held_out, BLUE)],
    };
    Figure::grid(vec![panel], 3, &[(BLUE, "held out"), (GREY, "training")]).filter(|_| losses.len() > 1)
}

/// The share of `ranks` below each level, less `baseline` times that level, over the range that chance gives.
fn shares_below(ranks: &[f64], baseline: f64) -> Vec<PlotMark> {
    let (sorted, count) = (stats::sorted(ranks), ranks.len() as f64);
    let levels = || (0..=STEPS).map(|step| step as f64 / STEPS as f64);
    let edge = |side: f64| {
        levels().map(move |level| {
            (level, (1.0 - baseline) * level + side * 3.0 * (level * (1.0 - level) / count).sqrt())
        })
    };
    let share = |level: f64| sorted.partition_point(|rank| *rank <= level) as f64 / count;
    vec![
        PlotMark::Area(GREY, 0.25, edge(-1.0).chain(edge(1.0).rev()).collect()),
        PlotMark::Line(BLUE, levels().map(|level| (level, share(level) - baseline * level)).collect()),
    ]
}

pub fn ranks(ranks: &[Vec<f64>], shown: &[Named]) -> Option<Figure> {
    let panel = |(ranks, name): (&Vec<f64>, &str)| {
        let reach = 1.1 * stats::distance_from_uniform(ranks).max(2.0 / (ranks.len() as f64).sqrt());
        let (x, y) =
            (Axis::between(&format!("rank of {name}"), 0.0, 1.0), Axis::between("excess", -reach, reach));
        Panel { x, y, has_scale: true, marks: shares_below(ranks, 1.0) }
    };
    let panels = shown
        .iter()
        .filter_map(|one| Some((ranks.get(one.column)?, one.name)))
        .filter(|(ranks, _)| ranks.len() >= calibration::FEWEST)
        .take(MOST_PANELS)
        .map(panel);
    Figure::grid(panels.collect(), 4, &[(BLUE, "found"), (GREY, "range of chance")])
}

pub fn coverage(joint_ranks: &[Vec<f64>; 2]) -> Option<Figure> {
    let panel = |(ranks, name): (&Vec<f64>, &str)| Panel {
        x: Axis::between("credibility", 0.0, 1.0),
        y: Axis::between(name, 0.0, 1.0),
        has_scale: true,
        marks: shares_below(ranks, 0.0),
    };
    let panels = joint_ranks.iter().zip(["expected coverage", "TARP coverage"]).map(panel).collect();
    Figure::grid(panels, 3, &[(BLUE, "found"), (GREY, "range of chance")])
}

pub fn failures(rates: &[Points], shown: &[Named]) -> Option<Figure> {
    let top = rates.iter().flatten().map(|point| 110.0 * point.1).fold(1.0, f64::max);
    let panel = |(rates, name): (&Points, &str)| {
        let points: Points = rates.iter().map(|(value, rate)| (*value, 100.0 * rate)).collect();
        Panel {
            x: Axis::spanning(name, &rates.iter().map(|point| point.0).collect::<Vec<_>>(), [None; 2]),
            y: Axis::between("failed, %", -0.04 * top, top),
            has_scale: true,
            marks: vec![PlotMark::Line(ORANGE, points.clone()), PlotMark::Dots(ORANGE, points)],
        }
    };
    Figure::grid(
        shown
            .iter()
            .filter_map(|one| Some((rates.get(one.column)?, one.name)))
            .take(MOST_PANELS)
            .map(panel)
            .collect(),
        4,
        &[],
    )
}
