//! A normal approximation of each group's parameters, given those of the population and those that all share.
//!
//! A *site* is a quadratic that stands for one group's log likelihood, as in expectation propagation. Times a normal
//! prior it gives a conditional that follows the prior where the spread is small, and the data where it is large.

use rayon::prelude::*;

use super::link::{self, Linked};
use super::structure::{Level, Structure};
use crate::base::math::linalg::{self, Cholesky, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::nn::Scaling;

/// Steadies the regression on columns that hardly vary apart.
const RIDGE: f64 = 1e-6;

/// The gradient by a group's own columns is `gradients` less `curvature` and `coupling` times the offsets from the centres.
pub struct Site {
    centre: Vec<f64>,
    shared_centre: Vec<f64>,
    gradients: Vec<f64>,
    curvature: Matrix,
    coupling: Matrix,
}

/// A normal distribution of a group's parameters, on the whole line.
pub struct Normal {
    mean: Vec<f64>,
    precision: Cholesky,
}

impl Normal {
    pub fn standardise(&self, point: &[f64]) -> Vec<f64> {
        self.precision.transposed_times(&stats::difference(point, &self.mean))
    }

    pub fn at(&self, scores: &[f64]) -> Vec<f64> {
        let mut point = self.precision.solve_transposed(scores.to_vec());
        stats::add_scaled(&mut point, 1.0, &self.mean);
        point
    }

    /// The log determinant of the map from points to scores.
    pub fn log_determinant(&self) -> f64 {
        0.5 * self.precision.log_determinant()
    }
}

/// A group's prior, as independent normal distributions on the whole line.
#[derive(Default)]
struct GroupPrior {
    means: Vec<f64>,
    precisions: Vec<f64>,
}

impl Site {
    /// By least squares of the gradients on the points, whose first columns are the group's own.
    fn fit(points: &Matrix, gradients: &Matrix) -> Self {
        let is_finite =
            |row: &usize| points.row(*row).iter().chain(gradients.row(*row)).all(|value| value.is_finite());
        let rows: Vec<usize> = (0..points.height()).filter(is_finite).collect();
        let (points, gradients) =
            (points.select(rows.iter().copied()), gradients.select(rows.iter().copied()));
        let (own, width, Scaling(units)) = (gradients.width(), points.width(), Scaling::of(&points));
        let (centre, mean_gradients) = (points.column_means(), gradients.column_means());
        let design = Matrix::from_fn(rows.len(), width, |row, at| {
            (points.row(row)[at] - centre[at]) / units[at].spread
        });
        let responses = Matrix::from_fn(rows.len(), own, |row, at| {
            (mean_gradients[at] - gradients.row(row)[at]) * units[at].spread
        });
        let gram =
            linalg::column_products(&design, &design).plus_diagonal(|_| RIDGE * rows.len().max(1) as f64);
        let solved = Cholesky::of(&gram)
            .filter(|_| !rows.is_empty())
            .map(|gram| gram.solve(&linalg::column_products(&design, &responses)));
        // A row for each column of the points.
        let bends = solved.unwrap_or_else(|| Matrix::filled(width, own, 0.0));
        let symmetric = Matrix::from_fn(own, own, |i, j| 0.5 * (bends.row(i)[j] + bends.row(j)[i]));
        let curvature = Eigen::of(&symmetric)
            .map_or(Matrix::filled(own, own, 0.0), |eigen| eigen.mapped(|value| value.max(0.0)));
        let unscaled = |value: f64, i: usize, j: usize| value / (units[i].spread * units[j].spread);
        Self {
            centre: centre[..own].to_vec(),
            shared_centre: centre[own..].to_vec(),
            gradients: mean_gradients,
            curvature: Matrix::from_fn(own, own, |i, j| unscaled(curvature.row(i)[j], i, j)),
            coupling: Matrix::from_fn(own, width - own, |i, j| unscaled(bends.row(own + j)[i], i, own + j)),
        }
    }

    fn given(&self, prior: &GroupPrior, shared: &[f64], power: f64) -> Option<Normal> {
        let offsets = stats::difference(shared, &self.shared_centre);
        let pull = |i: usize| {
            let of_data = self.gradients[i] - stats::dot(self.coupling.row(i), &offsets);
            power * of_data + prior.precisions[i] * (prior.means[i] - self.centre[i])
        };
        let precision =
            Cholesky::of(&self.curvature.clone().scaled(power).plus_diagonal(|i| prior.precisions[i]))?;
        let mut mean = precision.solve_vector((0..self.centre.len()).map(pull).collect());
        stats::add_scaled(&mut mean, 1.0, &self.centre);
        Some(Normal { mean, precision })
    }
}

/// For each level that has real columns, a site for each label; and none for any other.
pub fn fit(structure: &Structure, thetas: &Matrix) -> Vec<Vec<Site>> {
    let posterior = structure.posterior;
    let gradients_in =
        |cell: usize| posterior.cells[cell].gradients(&posterior.in_cell(thetas, cell)).gradients;
    let by_cell: Vec<Matrix> = (0..posterior.cells.len()).into_par_iter().map(gradients_in).collect();
    let of_level = |level: &Level| {
        let mut gradients = vec![Matrix::filled(thetas.height(), level.real[0].len(), 0.0); level.real.len()];
        for (cell, by_theta) in by_cell.iter().enumerate() {
            let label = structure.label_of(level, cell);
            for (row, sums) in gradients[label].rows_mut().enumerate() {
                for (sum, Linked { column, source, link }) in sums.iter_mut().zip(&level.real[label]) {
                    *sum += by_theta.row(row)[*source] * link.derivative(thetas.row(row)[*column]);
                }
            }
        }
        let site = |(own, gradients): (&Vec<Linked>, &Matrix)| {
            let columns = [own, &structure.globals[..structure.shared]].concat();
            Site::fit(
                &Matrix::from_rows(columns.len(), thetas.rows().map(|theta| link::read(&columns, theta))),
                gradients,
            )
        };
        level.real.par_iter().zip(&gradients).filter(|(own, _)| !own.is_empty()).map(site).collect()
    };
    structure.levels.iter().map(of_level).collect()
}

/// The normal approximation for each of a level's labels. They depend on no group's own values. `None` where a setting is
/// out of range.
pub fn conditionals(
    structure: &Structure,
    level: &Level,
    sites: &[Site],
    theta: &[f64],
    power: f64,
) -> Option<Vec<Normal>> {
    let shared = link::read(&structure.globals[..structure.shared], theta);
    let is_nested = level.factors.iter().any(|position| structure.joint.varies_by_label(*position));
    let (mut prior, mut normals) = (GroupPrior::default(), Vec::with_capacity(sites.len()));
    for (label, site) in sites.iter().enumerate() {
        if label == 0 || is_nested {
            prior = prior_moments(structure, level, theta, label)?;
        }
        normals.push(site.given(&prior, &shared, power)?);
    }
    Some(normals)
}

/// A group's prior as a normal one, from the quantiles one sd each side. A parent within the group stands at its own
/// middle.
fn prior_moments(structure: &Structure, level: &Level, theta: &[f64], label: usize) -> Option<GroupPrior> {
    let joint = structure.joint;
    let (mut row, mut moments) =
        (joint.in_cell(theta, joint.variables[level.factors[0]].cells[label]), GroupPrior::default());
    for factor in level.factors.iter().map(|position| &joint.prior().factors[*position]) {
        if !factor.is_real() {
            let typical = factor.typical(&row);
            row[factor.columns.clone()].copy_from_slice(&typical);
            continue;
        }
        let conditional = factor.given(&row).ok()?;
        for (element, column) in factor.columns.clone().enumerate() {
            let link = structure.links[column];
            let [low, high] = [-1.0, 1.0]
                .map(|score| link.apply(conditional.marginal_quantile(element, stats::normal_cdf(score))));
            moments.means.push(0.5 * (low + high));
            moments
                .precisions
                .push(Some(4.0 / (high - low).powi(2)).filter(|precision| precision.is_normal())?);
            row[column] = link.invert(0.5 * (low + high));
        }
    }
    Some(moments)
}
