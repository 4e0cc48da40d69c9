//! A proposal for one value of any kind.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::structure::{FactorNode, Structure};
use crate::base::math::circular;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::Domain;

/// A step around a circle, or between shares, is from the whole down to this many e-folds less.
const RANGE: f64 = 7.0;

pub struct Steps<'a> {
    structure: &'a Structure<'a>,
    /// The sd of each column of the joint θ: on the whole line if it is real.
    spreads: Vec<f64>,
}

impl<'a> Steps<'a> {
    pub fn new(structure: &'a Structure<'a>, recent: &Matrix) -> Self {
        let mut spreads: Vec<f64> =
            (0..recent.width()).map(|column| stats::sd(&recent.column(column))).collect();
        for one in &structure.globals {
            spreads[one.column] =
                stats::sd(&recent.rows().map(|theta| one.link.apply(theta[one.column])).collect::<Vec<_>>());
        }
        Self { structure, spreads }
    }

    /// Changes one element of a node, and returns the log ratio of the proposal's densities, back over forth.
    pub fn propose(&self, node: FactorNode, element: usize, theta: &mut [f64], rng: &mut Rng) -> f64 {
        let joint = self.structure.joint;
        let (factor, columns) = (&joint.prior().factors[node.position], node.columns(joint));
        let (column, source) = (columns.start + element, factor.columns.start + element);
        let (score, fraction) = (rng.sample::<f64, _>(StandardNormal), rng.random::<f64>());
        match &joint.prior().supports[source].domain {
            _ if factor.is_real() => {
                let (link, before) = (self.structure.links[source], theta[column]);
                theta[column] = link
                    .invert(link.apply(before) + self.spreads[column] * score * (1.0 - 2.5 * fraction).exp());
                return (link.derivative(theta[column]) / link.derivative(before)).ln();
            }
            domain if matches!(domain, Domain::Levels(_)) || rng.random_bool(0.3) => {
                return self.redraw(node, element, theta, rng);
            }
            Domain::Whole => {
                theta[column] += (2.0 * self.spreads[column] + 1.0).powf(fraction).round().copysign(score)
            }
            Domain::Periodic(circle) => {
                theta[column] = circular::wrapped(
                    *circle,
                    theta[column] + circle.width() * score * (-RANGE * fraction).exp(),
                );
            }
            _ => {
                let (other, moved) = (
                    columns.start + (element + rng.random_range(1..columns.len())) % columns.len(),
                    score * (-RANGE * fraction).exp(),
                );
                theta[column] += moved;
                theta[other] -= moved;
            }
        }
        0.0
    }

    /// Draws one element afresh from its prior.
    fn redraw(&self, node: FactorNode, element: usize, theta: &mut [f64], rng: &mut Rng) -> f64 {
        let joint = self.structure.joint;
        let Ok(conditional) = joint.conditional(theta, node.position, node.label) else { return f64::NAN };
        let (values, drawn) = (&mut theta[node.columns(joint)], conditional.draw(rng));
        let before = conditional.log_density(values);
        if joint.prior().factors[node.position].law.is_joint() {
            values.copy_from_slice(&drawn);
        } else {
            values[element] = drawn[element];
        }
        before - conditional.log_density(values)
    }
}
