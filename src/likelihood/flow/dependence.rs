//! Finds which outputs still depend on which, once θ is known.
//!
//! A network that reads outputs which tell it nothing learns a little from them all the same, and the posterior
//! pays for it. Under a flow that reads θ alone, each output's probability integral is uniform whatever θ is,
//! so any correlation between two of those is a dependence of their own.

use rayon::prelude::*;

use crate::base::math::regression::chi_squared_score;
use crate::base::math::stats::{self, Interval};
use crate::likelihood::training_set::TrainingSet;

/// Earlier variables, apart from θ, that one output's networks may read.
pub const MOST_PARENTS: usize = 10;
/// Earlier outputs that are tested in every way, and those that are tested for plain correlation.
const NEAR: usize = 32;
const FAR: usize = 512;
/// The normal scores past which a dependence is real: for one near pair, one far pair, and all near pairs
/// together. They are low, because a dependence that is missed can make the posterior too narrow.
const SIGNIFICANT_NEAR: f64 = 3.5;
const SIGNIFICANT_FAR: f64 = 4.5;
const SIGNIFICANT_TOGETHER: f64 = 2.5;
/// The score of all pairs together past which the dependence is broad. It is higher, because a false one does harm:
/// the regression then takes earlier outputs for a measure of θ, and networks that do not read them cannot undo it.
const SIGNIFICANT_BROAD: f64 = 3.7;

/// What one output depends on, apart from θ.
#[derive(Clone, Default)]
pub struct Dependence {
    /// The earlier outputs that its networks read, the strongest first.
    pub parents: Vec<usize>,
    /// Whether its regression takes in other earlier outputs too, and the noise that many share.
    pub is_broad: bool,
    /// Whether it is known to need no networks.
    pub is_linear: bool,
}

impl Dependence {
    /// Without a test, an output is taken to depend on the `count` before it.
    pub fn on_neighbours(output: usize, count: usize) -> Self {
        Self {
            parents: (output.saturating_sub(count)..output).collect(),
            is_broad: output > 0,
            is_linear: false,
        }
    }
}

/// An output's probability integral and its square, each with mean zero whatever θ is.
struct Integral {
    level: Vec<f64>,
    size: Vec<f64>,
}

impl Integral {
    /// A discrete value spans a range of probability, over which both are averaged.
    fn of(spans: impl Iterator<Item = Interval>) -> Self {
        let moments = |Interval { low, high }| {
            let level = 0.5 * (low + high - 1.0);
            (level, level * level + ((high - low).powi(2) - 1.0) / 12.0)
        };
        let (level, size) = spans.map(moments).unzip();
        Self { level, size }
    }
}

/// An earlier output that might be read.
struct PossibleParent {
    earlier: usize,
    /// Its strongest score, less the one that counts as significant.
    excess: f64,
}

/// Tests each output against the earlier ones.
///
/// `spans` holds, row by row, each output's probability below its cell and up to the cell's top.
pub fn find(data: &TrainingSet, spans: &[Interval]) -> Vec<Dependence> {
    let TrainingSet { context, origins, .. } = data;
    // By the products' own spread, which may vary with θ, and with the copies of a simulation counted as one.
    let score = |a: &[f64], b: &[f64]| stats::clustered_score(a.iter().zip(b).map(|(a, b)| a * b), origins);
    let outputs = spans.len() / context.height();
    let integrals: Vec<Integral> = (0..outputs)
        .map(|output| Integral::of(spans.iter().skip(output).step_by(outputs).copied()))
        .collect();
    let thetas: Vec<Vec<f64>> = (0..context.width())
        .map(|column| stats::standardised(&stats::ranks(&context.column(column))))
        .collect();
    let of_output = |(output, own): (usize, &Integral)| {
        if output == 0 {
            return Dependence::default();
        }
        let (mut candidates, mut squares) = (Vec::new(), Vec::new());
        for (earlier, other) in integrals.iter().enumerate().take(output).skip(output.saturating_sub(FAR)) {
            let plain = score(&own.level, &other.level);
            squares.push(plain * plain);
            if output - earlier > NEAR {
                candidates.push(PossibleParent { earlier, excess: plain.abs() - SIGNIFICANT_FAR });
                continue;
            }
            // A correlation whose sign changes with θ has a mean of zero.
            let product: Vec<f64> = own.level.iter().zip(&other.level).map(|(a, b)| a * b).collect();
            let turning = chi_squared_score(
                &thetas.iter().map(|theta| score(&product, theta).powi(2)).collect::<Vec<_>>(),
            );
            let curved = [
                score(&own.size, &other.size),
                score(&own.size, &other.level),
                score(&own.level, &other.size),
            ];
            let strongest =
                curved.iter().fold(plain.abs().max(turning), |strongest, score| strongest.max(score.abs()));
            candidates.push(PossibleParent { earlier, excess: strongest - SIGNIFICANT_NEAR });
        }
        candidates.sort_by(|a, b| b.excess.total_cmp(&a.excess));
        let near = chi_squared_score(&squares[squares.len().saturating_sub(NEAR)..]);
        let is_broad = near.max(chi_squared_score(&squares)) > SIGNIFICANT_BROAD;
        // A pair can be uncorrelated, and still depend on each other given a third.
        let reads_all = is_broad && outputs <= MOST_PARENTS + 1;
        let fewest = if reads_all { output } else { usize::from(is_broad || near > SIGNIFICANT_TOGETHER) };
        let count = candidates.partition_point(|candidate| candidate.excess > 0.0).max(fewest);
        Dependence {
            is_linear: false,
            parents: candidates[..count].iter().map(|candidate| candidate.earlier).collect(),
            is_broad,
        }
    };
    integrals.par_iter().enumerate().map(of_output).collect()
}
