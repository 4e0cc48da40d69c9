//! Which parameters of a hierarchy move together.

use std::ops::Range;

use super::link::{Link, Linked};
use crate::base::math::matrix::Matrix;
use crate::posterior::Posterior;
use crate::problem::Joint;

/// One factor's values for one label.
#[derive(Clone, Copy)]
pub struct FactorNode {
    /// The position among the factors.
    pub position: usize,
    pub label: usize,
}

impl FactorNode {
    pub fn columns(self, joint: &Joint) -> Range<usize> {
        joint.variables[self.position].of_label(self.label)
    }
}

/// The parameters that trials have by one grouping. Given all others, those of one label are independent of the rest.
pub struct Level {
    pub grouping: usize,
    /// The positions of the level's factors among all.
    pub factors: Vec<usize>,
    /// The real columns of each label.
    pub real: Vec<Vec<Linked>>,
    /// The factors that are not real.
    pub others: Vec<usize>,
}

pub struct Structure<'a> {
    pub posterior: &'a Posterior<'a>,
    pub joint: &'a Joint<'a>,
    /// One for each column of a trial's θ.
    pub links: Vec<Link>,
    pub levels: Vec<Level>,
    /// The real columns that all trials share, and then those of the population.
    pub globals: Vec<Linked>,
    pub shared: usize,
    /// The other parameters that all trials share.
    pub other_shared: Vec<FactorNode>,
    /// The population's factors, of any kind.
    pub population: Vec<FactorNode>,
}

impl<'a> Structure<'a> {
    pub fn new(posterior: &'a Posterior<'a>) -> Self {
        let (joint, prior) = (&posterior.joint, posterior.prior);
        let links: Vec<Link> = (0..prior.width()).map(|column| Link::new(prior, column)).collect();
        let is_population = |position: &usize| prior.is_population[prior.factors[*position].columns.start];
        let is_real = |position: &usize| prior.factors[*position].is_real();
        let free = || (0..prior.factors.len()).filter(|position| prior.factors[*position].dimension() > 0);
        let of_trials = |groupings: &[usize]| -> Vec<usize> {
            free()
                .filter(|position| {
                    !is_population(position) && joint.variables[*position].groupings == groupings
                })
                .collect()
        };
        let nodes = |position: usize| {
            (0..joint.variables[position].cells.len()).map(move |label| FactorNode { position, label })
        };
        let linked = |nodes: &[FactorNode]| -> Vec<Linked> {
            let real = nodes.iter().filter(|node| is_real(&node.position));
            let pairs =
                real.flat_map(|node| node.columns(joint).zip(prior.factors[node.position].columns.clone()));
            pairs.map(|(column, source)| Linked { column, source, link: links[source] }).collect()
        };
        let level = |grouping: usize| {
            let factors = of_trials(&[grouping]);
            let of_label = |label: usize| {
                linked(&factors.iter().map(|&position| FactorNode { position, label }).collect::<Vec<_>>())
            };
            let real = (0..joint.groups().groupings[grouping].labels.len()).map(of_label).collect();
            Level {
                grouping,
                real,
                others: factors.iter().copied().filter(|position| !is_real(position)).collect(),
                factors,
            }
        };
        let levels = (0..joint.groups().groupings.len())
            .map(level)
            .filter(|level| !level.factors.is_empty())
            .collect();
        let shared: Vec<FactorNode> = of_trials(&[]).into_iter().flat_map(nodes).collect();
        let population: Vec<FactorNode> = free().filter(is_population).flat_map(nodes).collect();
        Self {
            globals: [linked(&shared), linked(&population)].concat(),
            shared: linked(&shared).len(),
            other_shared: shared.into_iter().filter(|node| !is_real(&node.position)).collect(),
            posterior,
            joint,
            links,
            levels,
            population,
        }
    }

    /// A row for each θ, with the log likelihood of each cell: -∞ if it is undefined, or a constraint is broken there.
    pub fn evaluate(&self, thetas: &Matrix) -> Matrix {
        let mut logs = Matrix::filled(thetas.height(), self.posterior.cells.len(), f64::NEG_INFINITY);
        for (index, cell) in self.posterior.cells.iter().enumerate() {
            let own = self.posterior.in_cell(thetas, index);
            for (row, log) in cell.log_likelihood(&own).into_iter().enumerate() {
                if log.is_finite() && self.posterior.prior.meets_constraints(own.row(row)) {
                    logs.row_mut(row)[index] = log;
                }
            }
        }
        logs
    }

    pub fn label_of(&self, level: &Level, cell: usize) -> usize {
        self.joint.groups().cells[cell][level.grouping]
    }

    /// The sum, for each of the level's labels, of a term of each cell.
    pub fn by_label(&self, level: &Level, cells: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; level.real.len()];
        cells.iter().enumerate().for_each(|(cell, term)| sums[self.label_of(level, cell)] += term);
        sums
    }

    /// For each of the level's labels, all the terms of the log density that its values are in.
    pub fn log_densities(&self, level: &Level, theta: &[f64], cells: &[f64], power: f64) -> Vec<f64> {
        let mut sums: Vec<f64> = self.by_label(level, cells).iter().map(|sum| power * sum).collect();
        for &position in &level.factors {
            crate::base::math::stats::add_scaled(&mut sums, 1.0, &self.joint.log_densities(theta, position));
        }
        sums
    }

    pub fn copy_label(&self, level: &Level, label: usize, from: &[f64], to: &mut [f64]) {
        for columns in
            level.factors.iter().map(|&position| FactorNode { position, label }.columns(self.joint))
        {
            to[columns.clone()].copy_from_slice(&from[columns]);
        }
    }
}
