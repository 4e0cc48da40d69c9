//! Figures of the posterior: the corner plot, the marginals and the chains.

use rayon::prelude::*;

use super::axis::Axis;
use super::density;
use super::figure::{BLUE, Figure, GREEN, GREY, Mark, ORANGE, PINK, Panel, Points};
use crate::analysis::Results;
use crate::problem::Scalar;
use crate::stats;

/// A corner plot of more parameters cannot be read.
pub const MOST_IN_CORNER: usize = 7;
pub const MOST_PANELS: usize = 40;
const MOST_DRAWS: usize = 20_000;
const LONGEST_TRACE: usize = 200;

/// One column of the posterior.
pub struct Quantity<'a> {
    values: Vec<f64>,
    axis: Axis,
    /// A derived value has none.
    prior: Option<&'a Scalar>,
}

pub fn quantities<'a>(Results { problem, draws, .. }: &Results<'a>) -> Vec<Quantity<'a>> {
    let quantity = |(column, name): (usize, &String)| {
        let values: Vec<f64> =
            draws.rows().step_by(draws.height().div_ceil(MOST_DRAWS)).map(|row| row[column]).collect();
        let sorted =
            stats::sorted(&values.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>());
        let (prior, bulk) = (
            problem.prior.marginals().get(column),
            [0.001, 0.999].map(|share| stats::quantile(&sorted, share)),
        );
        let ends = prior.map_or([None; 2], Scalar::ends);
        let axis = if prior.is_none_or(Scalar::is_logarithmic) {
            Axis::spanning(name, &bulk, ends)
        } else {
            Axis::around(name, bulk, ends)
        };
        Quantity { values, axis, prior }
    };
    problem.quantities().par_iter().enumerate().map(quantity).collect()
}

/// A curve with the area under it.
pub fn hill(curve: Points) -> [Mark; 2] {
    let feet = [curve[curve.len() - 1].0, curve[0].0].map(|x| (x, 0.0));
    [Mark::Area(BLUE, 0.2, curve.iter().copied().chain(feet).collect()), Mark::Line(BLUE, curve)]
}

impl Quantity<'_> {
    fn marginal(&self) -> Panel {
        let curve = density::curve(&self.axis, &self.values);
        let y = Axis::between("", 0.0, 1.12 * curve.iter().map(|point| point.1).fold(1e-9, f64::max));
        let prior = self
            .prior
            .map(|prior| Mark::Line(GREY, density::exact_curve(&self.axis, |value| prior.cdf(value))));
        Panel {
            x: self.axis.clone(),
            y,
            has_scale: false,
            marks: prior.into_iter().chain(hill(curve)).collect(),
        }
    }

    fn against(&self, other: &Self) -> Panel {
        let mut marks = Vec::new();
        for (rings, opacity) in density::contours((&self.axis, &self.values), (&other.axis, &other.values))
            .into_iter()
            .zip([0.2, 0.5])
        {
            // One outline that returns to its start after each ring keeps the holes empty.
            let joined = rings.iter().flat_map(|ring| ring.iter().chain(&rings[0][..1])).copied().collect();
            marks.push(Mark::Area(BLUE, opacity, joined));
            marks.extend(rings.into_iter().map(|ring| Mark::Line(BLUE, ring)));
        }
        Panel { x: self.axis.clone(), y: other.axis.clone(), has_scale: true, marks }
    }
}

/// Of many parameters, it shows those that are most strongly correlated with another.
pub fn corner(parameters: &[Quantity]) -> Figure {
    let scaled: Vec<Vec<f64>> =
        parameters.iter().map(|one| stats::standardised(&one.values[..one.values.len().min(4000)])).collect();
    let strongest = |a: usize| {
        (0..scaled.len())
            .filter(|b| *b != a)
            .map(|b| stats::dot(&scaled[a], &scaled[b]).abs())
            .fold(0.0, f64::max)
    };
    let mut shown: Vec<usize> = (0..parameters.len()).collect();
    shown.sort_by_cached_key(|column| std::cmp::Reverse(strongest(*column) as u64));
    shown.truncate(MOST_IN_CORNER);
    shown.sort_unstable();
    let (columns, parameter) = (shown.len(), |position: usize| &parameters[shown[position]]);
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

pub fn marginals(quantities: &[Quantity]) -> Option<Figure> {
    let legend = [(BLUE, "posterior"), (GREY, "prior")];
    let legend = &legend[..1 + usize::from(quantities.iter().any(|quantity| quantity.prior.is_some()))];
    Figure::grid(quantities.iter().take(MOST_PANELS).map(Quantity::marginal).collect(), 5, legend)
}

pub fn traces(Results { draws, chains, .. }: &Results, parameters: &[Quantity]) -> Option<Figure> {
    let length = draws.height() / chains;
    let shown = length.min(LONGEST_TRACE);
    let panel = |(column, parameter): (usize, &Quantity)| {
        let trace = |(chain, colour)| {
            Mark::Line(
                colour,
                (0..shown).map(|draw| (draw as f64, draws.row(chain * length + draw)[column])).collect(),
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
    Figure::grid(parameters.iter().take(MOST_PANELS).enumerate().map(panel).collect(), 4, &[])
}
