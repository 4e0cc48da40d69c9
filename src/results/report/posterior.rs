//! Figures of the posterior: the corner plot, the marginals and the chains.

use plotters::style::RGBColor;
use rayon::prelude::*;

use super::axis::Axis;
use super::density;
use super::figure::{BLUE, Figure, GREEN, GREY, ORANGE, PINK, Panel, PlotMark, Points};
use crate::base::math::circular;
use crate::base::math::stats;
use crate::base::seed::scatter;
use crate::problem::{self, Domain, Marginal, Variable};
use crate::results::analysis::Results;

/// A corner plot of more parameters cannot be read.
pub const MOST_IN_CORNER: usize = 7;
pub const MOST_PANELS: usize = 40;
/// A longer vector has one panel.
pub const LONGEST_IN_PANELS: usize = 8;
const MOST_BARS: f64 = 60.0;
/// Half of its width.
const BAR: f64 = 0.4;
const MOST_DRAWS: usize = 20_000;
const LONGEST_TRACE: usize = 200;

/// One column of the posterior, as it is drawn: a category at its position, and an angle within half a turn of its mean.
pub struct PlottedQuantity<'a> {
    column: usize,
    values: Vec<f64>,
    axis: Axis,
    domain: &'a Domain,
    /// A derived value has none.
    prior: Option<&'a Marginal>,
}

/// Whether it has one panel for all of its values.
pub fn is_long(variable: &Variable) -> bool {
    variable.columns.len() > LONGEST_IN_PANELS || !variable.groupings.is_empty()
}

pub fn drawn(domain: &Domain, values: Vec<f64>) -> Vec<f64> {
    match domain {
        Domain::Periodic(circle) => circular::unwrapped(*circle, &values),
        Domain::Levels(levels) => values
            .iter()
            .map(|value| levels.position(*value).map_or(f64::NAN, |at| at as f64 + 1.0))
            .collect(),
        Domain::Real | Domain::Whole => values,
    }
}

pub fn quantities<'a>(
    Results { problem, quantities, draws, .. }: &'a Results<'a>,
    columns: &[usize],
) -> Vec<PlottedQuantity<'a>> {
    let quantity = |&column: &usize| {
        let problem::Quantity { name, domain, source } = &quantities[column];
        let values = drawn(
            domain,
            draws.rows().step_by(draws.height().div_ceil(MOST_DRAWS)).map(|row| row[column]).collect(),
        );
        let sorted =
            stats::sorted(&values.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>());
        let (support, bulk) = (
            source.map(|source| &problem.prior.supports[source]),
            [0.001, 0.999].map(|share| stats::quantile(&sorted, share)),
        );
        let ends = support.map_or([None; 2], |support| support.ends);
        let axis = match domain {
            Domain::Levels(levels) => Axis::between(name, 0.4, levels.values.len() as f64 + 0.6),
            Domain::Whole => Axis::between(name, bulk[0] - 1.4, bulk[1] + 1.4),
            Domain::Periodic(_) => Axis::between(name, bulk[0], bulk[1]),
            Domain::Real if support.is_none_or(|support| support.is_logarithmic) => {
                Axis::spanning(name, &bulk, ends)
            }
            Domain::Real => Axis::around(name, bulk, ends),
        };
        PlottedQuantity {
            column,
            values,
            axis: axis.of(domain),
            domain,
            prior: source.map(|source| problem.prior.marginal(source)),
        }
    };
    columns.par_iter().map(quantity).collect()
}

/// A curve with the area under it.
pub fn hill(colour: RGBColor, curve: Points) -> [PlotMark; 2] {
    let feet = [curve[curve.len() - 1].0, curve[0].0].map(|x| (x, 0.0));
    [PlotMark::Area(colour, 0.2, curve.iter().copied().chain(feet).collect()), PlotMark::Line(colour, curve)]
}

impl PlottedQuantity<'_> {
    fn marginal(&self) -> Panel {
        let (low, high) = (self.axis.value(0.0).ceil(), self.axis.value(1.0).floor());
        if self.domain.is_discrete() && high - low < MOST_BARS {
            return self.bars((0..=(high - low) as usize).map(|step| low + step as f64));
        }
        let curve = density::curve(&self.axis, &self.values);
        let y = Axis::between("", 0.0, 1.12 * curve.iter().map(|point| point.1).fold(1e-9, f64::max));
        let prior = self.prior.map(|prior| {
            PlotMark::Line(GREY, density::exact_curve(&self.axis, |value| self.prior_below(prior, value)))
        });
        Panel {
            x: self.axis.clone(),
            y,
            has_scale: false,
            marks: prior.into_iter().chain(hill(BLUE, curve)).collect(),
        }
    }

    /// Past its ends, an angle's goes on rising.
    fn prior_below(&self, prior: &Marginal, value: f64) -> f64 {
        match self.domain {
            Domain::Periodic(circle) => {
                ((value - circle.low) / circle.width()).floor() + prior.cdf(circular::wrapped(*circle, value))
            }
            _ => prior.cdf(value),
        }
    }

    /// The probability at each of these places.
    fn bars(&self, places: impl Iterator<Item = f64>) -> Panel {
        let (mut marks, mut top) = (Vec::new(), 0.0_f64);
        for place in places {
            let share =
                self.values.iter().filter(|value| **value == place).count() as f64 / self.values.len() as f64;
            let value = if let Domain::Levels(levels) = self.domain {
                levels.values[place as usize - 1]
            } else {
                place
            };
            let prior = self.prior.map_or(0.0, |prior| prior.probability(value));
            let (left, right) = (place - BAR, place + BAR);
            marks.push(PlotMark::Area(
                BLUE,
                0.5,
                vec![(left, 0.0), (left, share), (right, share), (right, 0.0)],
            ));
            marks.push(PlotMark::Line(GREY, vec![(left, prior), (right, prior)]));
            top = top.max(share).max(prior);
        }
        Panel {
            x: self.axis.clone(),
            y: Axis::between("probability", 0.0, 1.12 * top),
            has_scale: true,
            marks,
        }
    }

    /// Discrete values are spread over their bars, so that they have contours.
    fn spread(&self) -> Vec<f64> {
        let width = if self.domain.is_discrete() { 2.0 * BAR } else { 0.0 };
        let offset = |draw: usize| scatter(draw * (MOST_DRAWS + 1) + self.column, 1000) as f64 / 999.0 - 0.5;
        self.values.iter().enumerate().map(|(draw, value)| value + width * offset(draw)).collect()
    }

    fn against(&self, other: &Self) -> Panel {
        let mut marks = Vec::new();
        for (rings, opacity) in
            density::contours((&self.axis, &self.spread()), (&other.axis, &other.spread()))
                .into_iter()
                .zip([0.2, 0.5])
        {
            // One outline that returns to its start after each ring keeps the holes empty.
            let joined = rings.iter().flat_map(|ring| ring.iter().chain(&rings[0][..1])).copied().collect();
            marks.push(PlotMark::Area(BLUE, opacity, joined));
            marks.extend(rings.into_iter().map(|ring| PlotMark::Line(BLUE, ring)));
        }
        Panel { x: self.axis.clone(), y: other.axis.clone(), has_scale: true, marks }
    }
}

pub fn corner(parameters: &[PlottedQuantity]) -> Figure {
    let (columns, parameter) = (parameters.len(), |position: usize| &parameters[position]);
    let panel = |index: usize| match (index / columns, index % columns) {
        (row, column) if row == column => Some(parameter(row).marginal()),
        (row, column) => (column < row).then(|| parameter(column).against(parameter(row))),
    };
    let side = (860 / columns as u32 - 8).min(200);
    Figure {
        panels: (0..columns * columns).into_par_iter().map(panel).collect(),
        columns,
        size: if columns == 1 { (420, 240) } else { (side, side) },
        shares_axes: true,
        legend: vec![(BLUE, "posterior"), (GREY, "prior")],
    }
}

pub fn marginals(quantities: &[PlottedQuantity]) -> Option<Figure> {
    let legend = [(BLUE, "posterior"), (GREY, "prior")];
    let legend = &legend[..1 + usize::from(quantities.iter().any(|quantity| quantity.prior.is_some()))];
    Figure::grid(quantities.iter().take(MOST_PANELS).map(PlottedQuantity::marginal).collect(), 5, legend)
}

pub fn traces(Results { draws, chains, .. }: &Results, parameters: &[PlottedQuantity]) -> Option<Figure> {
    let length = draws.height() / chains;
    let shown = length.min(LONGEST_TRACE);
    let panel = |parameter: &PlottedQuantity| {
        let values = drawn(parameter.domain, draws.column(parameter.column));
        let trace = |(chain, colour)| {
            PlotMark::Line(
                colour,
                (0..shown).map(|draw| (draw as f64, values[chain * length + draw])).collect(),
            )
        };
        let marks = (0..*chains).zip([PINK, GREEN, ORANGE, BLUE]).map(trace).collect();
        Panel {
            x: Axis::between("draw", 0.0, shown as f64),
            y: parameter.axis.clone(),
            has_scale: true,
            marks,
        }
    };
    Figure::grid(parameters.iter().take(MOST_PANELS).map(panel).collect(), 4, &[])
}
