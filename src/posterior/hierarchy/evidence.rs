//! A hierarchy's evidence, by importance sampling twice over: of the globals, and of each group given those.

use rayon::prelude::*;

use super::gibbs::Gibbs;
use super::link::{self, Linked};
use super::structure::{FactorNode, Structure};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::posterior::sampler::{GROUP, LogEvidence, StudentMixture};

const GLOBAL_DRAWS: usize = 192;

/// Under the prior before any constraint has cut it. `example` is any joint θ.
pub fn estimate(gibbs: &Gibbs, example: &[f64], seed: Seed) -> LogEvidence {
    let weight = |index: usize| log_weight(gibbs, example.to_vec(), &mut seed.child("draw", index).rng());
    let weights = (0..GLOBAL_DRAWS)
        .into_par_iter()
        .map(|index| weight(index).filter(|log| !log.is_nan()).unwrap_or(f64::NEG_INFINITY));
    LogEvidence::of_weights(&weights.collect::<Vec<_>>())
}

/// Sets these columns to a map of a draw from the mixture. Returns the log density of their values, less the map's part in it.
fn draw_from(
    mixture: &StudentMixture,
    columns: &[Linked],
    map: impl Fn(&[f64]) -> Vec<f64>,
    theta: &mut [f64],
    rng: &mut Rng,
) -> f64 {
    let mut point = vec![0.0; columns.len()];
    mixture.step(&point.clone(), 0.0, rng, &mut point);
    link::write(columns, &map(&point), theta);
    mixture.log_density(&point) - mixture.log_normaliser() - link::log_derivative(columns, theta)
}

/// Sets a node to a draw from its prior, and returns the log density of that.
fn draw_node(structure: &Structure, node: FactorNode, theta: &mut [f64], rng: &mut Rng) -> Option<f64> {
    let conditional = structure.joint.conditional(theta, node.position, node.label).ok()?;
    let values = conditional.draw(rng);
    theta[node.columns(structure.joint)].copy_from_slice(&values);
    Some(conditional.log_density(&values))
}

fn log_weight(gibbs: &Gibbs, mut theta: Vec<f64>, rng: &mut Rng) -> Option<f64> {
    let structure @ Structure { joint, levels, globals, population, other_shared, .. } = gibbs.structure;
    let factors = &joint.prior().factors;
    let mut log_weight = -gibbs
        .mixture
        .as_ref()
        .map_or(0.0, |mixture| draw_from(mixture, globals, <[f64]>::to_vec, &mut theta, rng));
    for &node in population.iter().chain(other_shared).filter(|node| !factors[node.position].is_real()) {
        log_weight -= draw_node(structure, node, &mut theta, rng)?;
    }
    let is_global = |position: &usize| levels.iter().all(|level| !level.factors.contains(position));
    log_weight += (0..factors.len())
        .filter(is_global)
        .flat_map(|position| joint.log_densities(&theta, position))
        .sum::<f64>();

    // For each level, a row for each of a batch of draws, and a column for each label.
    let (mut thetas, mut ratios) = (Matrix::from_rows(theta.len(), [&theta; GROUP]), Vec::new());
    for (index, level) in levels.iter().enumerate() {
        let (normals, student) =
            (gibbs.conditionals(index, &theta)?, StudentMixture::standard(level.real[0].len()));
        let mut own = Matrix::filled(GROUP, level.real.len(), 0.0);
        for (theta, ratios) in thetas.rows_mut().zip(own.rows_mut()) {
            for (label, ratio) in ratios.iter_mut().enumerate() {
                if let Some(normal) = normals.get(label) {
                    *ratio -= draw_from(&student, &level.real[label], |scores| normal.at(scores), theta, rng)
                        + normal.log_determinant();
                }
                for &position in &level.others {
                    *ratio -= draw_node(structure, FactorNode { position, label }, theta, rng)
                        .unwrap_or(f64::INFINITY);
                }
            }
            level
                .factors
                .iter()
                .for_each(|position| stats::add_scaled(ratios, 1.0, &joint.log_densities(theta, *position)));
        }
        ratios.push(own);
    }
    let cells = structure.evaluate(&thetas);
    // Groups that cross do not part into independent ones.
    let terms = |row: usize| match (&levels[..], &ratios[..]) {
        ([level], [own]) => {
            structure.by_label(level, cells.row(row)).iter().zip(own.row(row)).map(|(a, b)| a + b).collect()
        }
        _ => vec![ratios.iter().flat_map(|own| own.row(row)).chain(cells.row(row)).sum()],
    };
    let terms: Vec<Vec<f64>> = (0..GROUP).map(terms).collect();
    let log_mean = |part: usize| {
        LogEvidence::of_weights(&terms.iter().map(|row| row[part].max(f64::NEG_INFINITY)).collect::<Vec<_>>())
            .value
    };
    Some(log_weight + (0..terms[0].len()).map(log_mean).sum::<f64>())
}
