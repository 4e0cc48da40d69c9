//! Finds outputs to leave out: copies of others and, when there are many, those unrelated to θ.
//!
//! Leaving an output out can widen the posterior, but cannot bias it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;

use super::layout::{Omission, Omitted};
use super::sizes;
use super::training_set::TrainingSet;
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::{LeastSquares, chi_squared_score};
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::problem::Kind;

/// The standard normal score past which a dependence is real.
const SIGNIFICANT: f64 = 4.5;
/// Earlier outputs among which a linear identity is sought.
const IDENTITY_WINDOW: usize = 64;

/// The outputs to leave out because they are ignored, copy another or tell nothing about the context.
pub fn screen(data: &TrainingSet, kinds: &[Option<Kind>]) -> Vec<Option<Omission>> {
    let imposed = |kind: &Option<Kind>| match kind {
        Some(Kind::Ignored) => Some(Omission::Ignored),
        Some(Kind::Series) => Some(Omission::Summarised),
        _ => None,
    };
    let mut omissions: Vec<_> = kinds.iter().map(imposed).collect();
    let independent = data.independent();
    let outputs = find_copies(&independent.x, &mut omissions);
    find_unrelated(&independent.context, &outputs, &mut omissions);
    for (omission, kind) in omissions.iter_mut().zip(kinds) {
        omission.take_if(|omission| kind.is_some() && *omission == Omission::Uninformative);
    }
    omissions
}

/// An output's values in the rows that are sampled.
pub struct Sampled {
    output: usize,
    values: Vec<f64>,
}

/// A regression on nothing, which samples a table of that height.
fn empty_design(height: usize) -> LeastSquares {
    LeastSquares::new(&Matrix::filled(height, 1, 0.0))
}

fn sample(table: &Matrix, column: usize, design: &LeastSquares) -> Vec<f64> {
    design.rows().map(|row| table.row(row)[column]).collect()
}

/// Adds the columns that never vary to `omissions`.
pub fn find_constants(x: &Matrix, omissions: &mut [Option<Omission>]) {
    for (column, (omission, &value)) in omissions.iter_mut().zip(x.row(0)).enumerate() {
        if x.rows().all(|row| row[column] == value) {
            omission.get_or_insert(Omission::Constant(value));
        }
    }
}

/// Adds the copies to `omissions`, and returns the outputs that are left and vary. The rows are independent.
pub fn find_copies(x: &Matrix, omissions: &mut [Option<Omission>]) -> Vec<Sampled> {
    let empty = empty_design(x.height());
    let varies = |values: &[f64]| values.iter().any(|value| *value != values[0]);
    let mut outputs: Vec<Sampled> = (0..x.width())
        .filter(|output| omissions[*output].is_none())
        .map(|output| Sampled { output, values: sample(x, output, &empty) })
        .filter(|sampled| varies(&sampled.values))
        .collect();
    for Omitted { column, reason } in copies(&outputs, &empty) {
        omissions[column] = Some(reason);
    }
    outputs.retain(|sampled| omissions[sampled.output].is_none());
    outputs
}

fn find_unrelated(context: &Matrix, outputs: &[Sampled], omissions: &mut [Option<Omission>]) {
    if outputs.len() <= sizes::FEW {
        return;
    }
    let empty = empty_design(context.height());
    let scores: Vec<Vec<f64>> = outputs.par_iter().map(|sampled| rank_scores(&sampled.values)).collect();
    let thetas: Vec<Vec<f64>> =
        (0..context.width()).map(|column| rank_scores(&sample(context, column, &empty))).collect();
    let informative = informative(&scores, &thetas, empty);
    if informative.contains(&true) {
        for (Sampled { output, .. }, _) in
            outputs.iter().zip(informative).filter(|(_, informative)| !informative)
        {
            omissions[*output] = Some(Omission::Uninformative);
        }
    }
}

/// The outputs that follow from an earlier one: by a monotone map, or linearly with others.
fn copies(outputs: &[Sampled], empty: &LeastSquares) -> Vec<Omitted> {
    let mut copies = Vec::new();
    let mut orders = HashMap::new();
    let (mut earlier, mut members) = (empty.clone(), Vec::<&Sampled>::new());
    for entry @ Sampled { output, values } in outputs {
        let copy_of = |original: usize| Omitted { column: *output, reason: Omission::Copy(original) };
        let ranks = stats::ranks(values);
        let reversed = ranks.iter().find(|rank| **rank != ranks[0]).is_some_and(|rank| *rank < ranks[0]);
        let mut hasher = DefaultHasher::new();
        for rank in &ranks {
            (if reversed { ranks.len() as f64 + 1.0 - rank } else { *rank }).to_bits().hash(&mut hasher);
        }
        let first = *orders.entry(hasher.finish()).or_insert(*output);
        // A few rare events can coincide by chance.
        let commonest = stats::sorted(values).chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0);
        let telling = values.len() - commonest >= 20;
        if first != *output && telling {
            copies.push(copy_of(first));
            continue;
        }
        // The typical residual, since one huge value would make the rest look exact. Six printed digits pass.
        let typical = |values: &[f64]| {
            let centre = stats::quantile(&stats::sorted(values), 0.5);
            stats::quantile(
                &stats::sorted(&values.iter().map(|v| (v - centre).abs()).collect::<Vec<_>>()),
                0.75,
            )
        };
        if telling
            && values.len() > 2 * members.len() + 20
            && typical(&earlier.residuals(values)) < 2e-5 * typical(values)
        {
            let scaled = stats::standardised(values);
            let likeness = |other: &[f64]| stats::dot(&scaled, &stats::standardised(other)).abs();
            let closest = members.iter().max_by(|a, b| likeness(&a.values).total_cmp(&likeness(&b.values)));
            copies.extend(closest.map(|closest| copy_of(closest.output)));
            continue;
        }
        if members.len() == IDENTITY_WINDOW {
            (earlier, members) = (empty.clone(), Vec::new());
        }
        earlier.add(values);
        members.push(entry);
    }
    copies
}

/// Standardised ranks, which no outlier can dominate.
fn rank_scores(values: &[f64]) -> Vec<f64> {
    stats::standardised(&stats::ranks(values))
}

/// Whether each output depends on θ in level, in spread or jointly with a neighbour, or shares noise
/// with an output that does.
fn informative(outputs: &[Vec<f64>], thetas: &[Vec<f64>], mut design: LeastSquares) -> Vec<bool> {
    let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>();
    let rows = outputs[0].len();
    thetas.iter().for_each(|theta| design.add(theta));
    let linear_terms = design.basis().len();
    for power in 2..=4 {
        thetas.iter().for_each(|theta| design.add(&theta.iter().map(|t| t.powi(power)).collect::<Vec<_>>()));
    }
    for (a, b) in (0..thetas.len()).flat_map(|a| (0..a).map(move |b| (a, b))).take(64.min(rows / 20)) {
        design.add(&product(&thetas[a], &thetas[b]));
    }
    let depends = |response: &[f64]| {
        let response = stats::standardised(response);
        let squares: Vec<f64> =
            design.basis().iter().map(|along| stats::dot(along, &response).powi(2)).collect();
        let strongest = stats::range(&squares).1.sqrt();
        [strongest, chi_squared_score(&squares), chi_squared_score(&squares[..linear_terms])]
            .iter()
            .any(|score| *score > SIGNIFICANT)
    };
    let mut informative: Vec<bool> =
        outputs.par_iter().map(|x| depends(x) || depends(&product(x, x))).collect();
    let pairs: Vec<bool> = outputs.par_windows(2).map(|pair| depends(&product(&pair[0], &pair[1]))).collect();
    for first in (0..pairs.len()).filter(|first| pairs[*first]) {
        informative[first..first + 2].fill(true);
    }

    // Many outputs, each too weak to pass alone, show as an excess over what chance gives.
    let weak: Vec<&Vec<f64>> =
        outputs.iter().zip(&informative).filter(|(_, kept)| !**kept).map(|(x, _)| x).collect();
    let excess = |power: i32| {
        let responses: Vec<Vec<f64>> = weak
            .par_iter()
            .map(|x| stats::standardised(&x.iter().map(|v| v.powi(power)).collect::<Vec<_>>()))
            .collect();
        // Shifting θ by some rows keeps the outputs' dependence on each other and breaks that on θ.
        let strength = |shift: usize| -> f64 {
            let shifted = design.basis()[..linear_terms]
                .iter()
                .map(|along| [&along[shift..], &along[..shift]].concat());
            shifted.map(|along| responses.iter().map(|x| stats::dot(&along, x).powi(2)).sum::<f64>()).sum()
        };
        let shifts: Vec<usize> = stratified(rows - 1, 24).collect();
        let chance: Vec<f64> = shifts.par_iter().map(|shift| strength(shift + 1).cbrt()).collect();
        (strength(0).cbrt() - stats::mean(&chance)) / stats::sd(&chance) > SIGNIFICANT
    };
    if !weak.is_empty() && (excess(1) || excess(2)) {
        return vec![true; outputs.len()];
    }

    let kept: Vec<usize> = (0..outputs.len()).filter(|output| informative[*output]).collect();
    let noise: Vec<Vec<f64>> =
        kept.par_iter().map(|output| stats::standardised(&design.residuals(&outputs[*output]))).collect();
    let shares_noise = |output: usize| {
        let nearest = kept.partition_point(|other| *other < output).saturating_sub(sizes::FEW);
        let mut near = noise.iter().skip(nearest).take(2 * sizes::FEW);
        near.any(|noise| {
            stats::dot(noise, &outputs[output]).abs() > (SIGNIFICANT + 0.5) * (rows as f64).sqrt()
        })
    };
    (0..outputs.len()).into_par_iter().map(|output| informative[output] || shares_noise(output)).collect()
}
