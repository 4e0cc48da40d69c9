//! One sweep over a hierarchy: all groups at once, then the global parameters with the groups in tow, then the population alone.

use std::ops::Range;

use rand::RngExt;

use super::link::{self, Linked};
use super::sites::{self, Normal, Site};
use super::steps::Steps;
use super::structure::{FactorNode, Level, Structure};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::posterior::sampler::{Kernel, StudentMixture, accepts};

#[derive(Clone)]
pub struct Chain {
    pub theta: Vec<f64>,
    /// The log likelihood of each cell.
    pub cells: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GibbsMove {
    /// A fresh draw from an approximation.
    Independent,
    /// A step that it is reversible for.
    Local,
    /// A step along the difference of two recent states, which needs none.
    Difference,
}

use GibbsMove::{Difference, Independent, Local};

const GROUP_CYCLE: [GibbsMove; 5] = [Independent, Independent, Local, Independent, Difference];
const GLOBAL_CYCLE: [GibbsMove; 4] = [Independent, Local, Independent, Difference];
/// The population's own moves cost no likelihood, so each parameter has several.
const POPULATION_STEPS: usize = 2;

/// A kernel that leaves prior × likelihood^`power` invariant.
pub struct Gibbs<'a> {
    pub structure: &'a Structure<'a>,
    power: f64,
    /// The sites of each level.
    sites: Vec<Vec<Site>>,
    /// A mixture that is fitted to the globals, if there are any.
    pub mixture: Option<StudentMixture>,
    recent: Matrix,
    steps: Steps<'a>,
}

/// The share of its position that a move remembers.
fn memory(kind: GibbsMove, rng: &mut Rng) -> f64 {
    if kind == Local { 1.0 - 0.6 * (-3.0 * rng.random::<f64>()).exp() } else { 0.0 }
}

/// Moves `point`, and returns the log ratio of the proposal's densities.
fn step_within(mixture: &StudentMixture, kind: GibbsMove, point: &mut [f64], rng: &mut Rng) -> f64 {
    let before = point.to_vec();
    mixture.step(&before, memory(kind, rng), rng, point);
    mixture.log_density(&before) - mixture.log_density(point)
}

pub fn thetas_of(chains: &[Chain]) -> Matrix {
    Matrix::from_rows(chains[0].theta.len(), chains.iter().map(|chain| &chain.theta))
}

impl<'a> Gibbs<'a> {
    /// `recent` holds states of the chains at about that power, and `latest` the last of each.
    pub fn new(
        structure: &'a Structure<'a>,
        latest: &Matrix,
        recent: &Matrix,
        power: f64,
        rng: &mut Rng,
    ) -> Self {
        let globals = recent.rows().map(|theta| link::read(&structure.globals, theta));
        let globals = Matrix::from_rows(
            structure.globals.len(),
            globals.filter(|row| row.iter().all(|value| value.is_finite())),
        );
        let mixture = (globals.height() > 0).then(|| StudentMixture::fit(&globals, rng));
        Self {
            structure,
            power,
            sites: sites::fit(structure, latest),
            mixture,
            recent: recent.clone(),
            steps: Steps::new(structure, recent),
        }
    }

    /// The normal approximation for each label of the level at this position; empty if it has no real column.
    pub fn conditionals(&self, level: usize, theta: &[f64]) -> Option<Vec<Normal>> {
        sites::conditionals(
            self.structure,
            &self.structure.levels[level],
            &self.sites[level],
            theta,
            self.power,
        )
    }

    /// Steps along the difference of two chains, and returns what `link::write` does. The whole difference jumps between
    /// modes.
    fn step_by_difference(&self, columns: &[Linked], theta: &mut [f64], rng: &mut Rng) -> f64 {
        let [from, to] =
            [(); 2].map(|()| link::read(columns, self.recent.row(rng.random_range(0..self.recent.height()))));
        let optimal = 2.38 / (2.0 * columns.len() as f64).sqrt();
        let scale =
            if rng.random_bool(0.15) { 1.0 } else { optimal * (-3.0 * rng.random::<f64>().powi(2)).exp() };
        let mut point = link::read(columns, theta);
        stats::add_scaled(&mut point, scale, &stats::difference(&to, &from));
        link::write(columns, &point, theta)
    }

    /// Each label accepts or refuses alone. `propose` changes a θ, and gives each label's log ratio of proposal densities.
    fn move_groups(
        &self,
        level: &Level,
        chains: &mut [Chain],
        rng: &mut Rng,
        propose: impl Fn(&mut [f64], &mut Rng) -> Vec<f64>,
    ) {
        let (structure, mut proposals) = (self.structure, thetas_of(chains));
        let corrections: Vec<Vec<f64>> = proposals.rows_mut().map(|theta| propose(theta, rng)).collect();
        let logs = structure.evaluate(&proposals);
        for (row, (Chain { theta, cells }, corrections)) in chains.iter_mut().zip(corrections).enumerate() {
            let before = structure.log_densities(level, theta, cells, self.power);
            let after = structure.log_densities(level, proposals.row(row), logs.row(row), self.power);
            let accepted: Vec<bool> = (0..before.len())
                .map(|label| accepts(after[label] - before[label] + corrections[label], rng))
                .collect();
            for label in (0..accepted.len()).filter(|label| accepted[*label]) {
                structure.copy_label(level, label, proposals.row(row), theta);
            }
            for cell in (0..cells.len()).filter(|cell| accepted[structure.label_of(level, *cell)]) {
                cells[cell] = logs.row(row)[cell];
            }
        }
    }

    fn propose_real(&self, index: usize, kind: GibbsMove, theta: &mut [f64], rng: &mut Rng) -> Vec<f64> {
        let real = &self.structure.levels[index].real;
        let Some(normals) = (kind != Difference).then(|| self.conditionals(index, theta)).flatten() else {
            return real.iter().map(|columns| self.step_by_difference(columns, theta, rng)).collect();
        };
        let student = StudentMixture::standard(real[0].len());
        let step = |(columns, normal): (&Vec<Linked>, &Normal)| {
            let mut scores = normal.standardise(&link::read(columns, theta));
            step_within(&student, kind, &mut scores, rng) + link::write(columns, &normal.at(&scores), theta)
        };
        real.iter().zip(&normals).map(step).collect()
    }

    /// One verdict for the whole θ. `propose` changes it, and gives the log ratio of proposal densities.
    fn move_all(&self, chains: &mut [Chain], rng: &mut Rng, propose: impl Fn(&mut [f64], &mut Rng) -> f64) {
        let mut proposals = thetas_of(chains);
        let corrections: Vec<f64> = proposals.rows_mut().map(|theta| propose(theta, rng)).collect();
        let logs = self.structure.evaluate(&proposals);
        let height = |theta: &[f64], cells: &[f64]| {
            self.structure.joint.log_density(theta) + self.power * cells.iter().sum::<f64>()
        };
        for (row, chain) in chains.iter_mut().enumerate() {
            if accepts(
                height(proposals.row(row), logs.row(row)) - height(&chain.theta, &chain.cells)
                    + corrections[row],
                rng,
            ) {
                *chain = Chain { theta: proposals.row(row).to_vec(), cells: logs.row(row).to_vec() };
            }
        }
    }

    /// Each group keeps its scores under its approximate conditional. If that is right, it is as if the groups were
    /// integrated out, so neither a small spread nor a large one slows the move.
    fn propose_globals(
        &self,
        mixture: &StudentMixture,
        kind: GibbsMove,
        theta: &mut [f64],
        rng: &mut Rng,
    ) -> Option<f64> {
        let Structure { globals, levels, .. } = self.structure;
        let all = |theta: &[f64]| {
            (0..levels.len()).map(|level| self.conditionals(level, theta)).collect::<Option<Vec<_>>>()
        };
        let (before, mut point) = (all(theta)?, link::read(globals, theta));
        let mut correction =
            step_within(mixture, kind, &mut point, rng) + link::write(globals, &point, theta);
        for ((level, before), after) in levels.iter().zip(before).zip(all(theta)?) {
            for ((columns, before), after) in level.real.iter().zip(before).zip(after) {
                let moved = after.at(&before.standardise(&link::read(columns, theta)));
                correction +=
                    link::write(columns, &moved, theta) + before.log_determinant() - after.log_determinant();
            }
        }
        Some(correction)
    }

    fn propose_element(&self, node: FactorNode, theta: &mut [f64], rng: &mut Rng) -> f64 {
        self.steps.propose(
            node,
            rng.random_range(0..self.structure.joint.variables[node.position].length),
            theta,
            rng,
        )
    }

    /// With every group's values held, so that no likelihood changes.
    fn move_population(&self, theta: &mut [f64], rng: &mut Rng) {
        let joint = self.structure.joint;
        for &node in &self.structure.population {
            let (factors, columns) = (&joint.prior().factors, node.columns(joint));
            let own = &factors[node.position].columns;
            let is_affected = |position: &usize| {
                *position == node.position
                    || factors[*position].parents.iter().any(|parent| own.contains(parent))
            };
            let affected: Vec<usize> = (0..factors.len()).filter(is_affected).collect();
            let height = |theta: &[f64]| {
                affected.iter().flat_map(|position| joint.log_densities(theta, *position)).sum::<f64>()
            };
            let mut reached = height(theta);
            for element in (0..columns.len()).cycle().take(POPULATION_STEPS * columns.len()) {
                let before = theta[columns.clone()].to_vec();
                let (correction, proposed) = (self.steps.propose(node, element, theta, rng), height(theta));
                if accepts(proposed - reached + correction, rng) && joint.meets_constraints(theta) {
                    reached = proposed;
                } else {
                    theta[columns.clone()].copy_from_slice(&before);
                }
            }
        }
    }

    fn sweep(&self, chains: &mut [Chain], number: usize, rng: &mut Rng) {
        let Structure { levels, globals, shared, other_shared, .. } = self.structure;
        for (index, level) in levels.iter().enumerate() {
            if !level.real[0].is_empty() {
                let kind = GROUP_CYCLE[number % GROUP_CYCLE.len()];
                self.move_groups(level, chains, rng, |theta, rng| self.propose_real(index, kind, theta, rng));
            }
            for &position in &level.others {
                let each = |theta: &mut [f64], rng: &mut Rng| {
                    (0..level.real.len())
                        .map(|label| self.propose_element(FactorNode { position, label }, theta, rng))
                        .collect()
                };
                self.move_groups(level, chains, rng, each);
            }
        }
        match (&self.mixture, GLOBAL_CYCLE[number % GLOBAL_CYCLE.len()]) {
            (Some(_), Difference) if *shared > 0 => {
                self.move_all(chains, rng, |theta, rng| {
                    self.step_by_difference(&globals[..*shared], theta, rng)
                });
            }
            (Some(mixture), kind) => self.move_all(chains, rng, |theta, rng| {
                self.propose_globals(mixture, kind, theta, rng).unwrap_or(f64::NAN)
            }),
            (None, _) => {}
        }
        for &node in other_shared {
            self.move_all(chains, rng, |theta, rng| self.propose_element(node, theta, rng));
        }
        chains.iter_mut().for_each(|chain| self.move_population(&mut chain.theta, rng));
    }
}

impl Kernel for Gibbs<'_> {
    type State = Chain;

    fn advance(&self, chains: &mut [Chain], steps: Range<usize>, rng: &mut Rng) {
        steps.for_each(|number| self.sweep(chains, number, rng));
    }

    fn position(chain: &Chain) -> &[f64] {
        &chain.theta
    }
}
