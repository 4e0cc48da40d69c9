//! The highest point of a function, from draws of the posterior: by differential evolution, then by L-BFGS.

use rand::RngExt;

use super::Target;
use super::moves::GROUP;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::minimise::{Evaluation, minimise};
use crate::base::math::stats;
use crate::base::seed::Seed;

const MOST_GENERATIONS: usize = 150;
/// Enough to choose a mode, for the climb to finish.
const FEW_GENERATIONS: usize = 6;
/// The search ends when all of its points are within this of the best, in nats.
const TOLERANCE: f64 = 1e-4;
const MOST_STEPS: usize = 300;
/// The step of the finite differences, in posterior sd. A coordinate that is this near an edge is at it.
const DIFFERENCE: f64 = 0.02;

#[derive(Clone, Copy)]
pub enum Search {
    Thorough,
    /// A few generations, for a likelihood that is expensive.
    Brief,
    /// A brief search that does not follow a ridge which hardly rises, for one of many posteriors.
    Rough,
}

/// The point with the highest log likelihood plus `addend`, which is cheap, and NaN where a point is not allowed.
pub fn maximise(
    target: &impl Target,
    addend: impl Fn(&[f64]) -> f64,
    starts: &Matrix,
    search: Search,
    seed: Seed,
) -> Vec<f64> {
    let heights = |points: &Matrix| {
        let terms = points.rows().zip(target.log_likelihood(points));
        terms.map(|(point, log_likelihood)| (log_likelihood + addend(point)).max(f64::MIN)).collect()
    };
    let scales: Vec<f64> = (0..starts.width()).map(|column| stats::sd(&starts.column(column))).collect();
    let generations = match search {
        Search::Thorough => MOST_GENERATIONS,
        Search::Brief | Search::Rough => FEW_GENERATIONS,
    };
    let least_gain = match search {
        Search::Thorough | Search::Brief => 0.1 * TOLERANCE,
        Search::Rough => 5.0 * TOLERANCE,
    };
    climb(target, &addend, &evolve(starts, heights, generations, seed), &scales, least_gain)
}

fn best(heights: &[f64]) -> usize {
    (0..heights.len()).max_by(|a, b| heights[*a].total_cmp(&heights[*b])).unwrap_or(0)
}

/// Chooses among modes, but stays within the space that its points span.
fn evolve(
    starts: &Matrix,
    heights: impl Fn(&Matrix) -> Vec<f64>,
    generations: usize,
    seed: Seed,
) -> Vec<f64> {
    let (mut rng, mut points) = (seed.rng(), starts.select(0..GROUP.min(starts.height())));
    let mut reached = heights(&points);
    for _ in 0..generations {
        let ((low, high), leader) = (stats::range(&reached), points.row(best(&reached)));
        if high - low < TOLERANCE {
            break;
        }
        let trial = |point: &[f64]| {
            let [from, to] = [(); 2].map(|()| points.row(rng.random_range(0..points.height())));
            let (pull, scale) = (rng.random::<f64>(), rng.random_range(0.2..1.0));
            (0..point.len())
                .map(|i| point[i] + pull * (leader[i] - point[i]) + scale * (to[i] - from[i]))
                .collect::<Vec<_>>()
        };
        let trials = Matrix::from_rows(points.width(), points.rows().map(trial));
        for (row, height) in heights(&trials).into_iter().enumerate() {
            if height > reached[row] {
                reached[row] = height;
                points.row_mut(row).copy_from_slice(trials.row(row));
            }
        }
    }
    points.row(best(&reached)).to_vec()
}

/// L-BFGS, in units of `scales` from `start`.
fn climb(
    target: &impl Target,
    addend: impl Fn(&[f64]) -> f64,
    start: &[f64],
    scales: &[f64],
    least_gain: f64,
) -> Vec<f64> {
    let point_at =
        |offset: &[f64]| (0..start.len()).map(|i| start[i] + scales[i] * offset[i]).collect::<Vec<f64>>();
    // The target's gradient includes that of its prior, which this exchanges for the addend's.
    let exchange =
        |points: &Matrix| points.rows().map(|point| addend(point) - target.log_prior(point)).collect();
    let discrete = target.discrete_coordinates();
    let depth = |offset: &[f64]| {
        let point = Matrix::of_row(&point_at(offset));
        let added = Some(addend(point.row(0))).filter(|added| added.is_finite())?;
        let Evaluations { values, gradients } = target.gradients(&point, 1.0);
        let exchanged =
            Evaluations::by_differences(&point, |i, _| DIFFERENCE * scales[i], exchange).gradients;
        // At an edge, that coordinate stays where it is.
        let downhill = |i: usize| {
            let derivative = (gradients.row(0)[i] + exchanged.row(0)[i]) * scales[i];
            if derivative.is_finite() && !discrete.contains(&i) { -derivative } else { 0.0 }
        };
        Some(Evaluation { value: -(values[0] + added), gradient: (0..start.len()).map(downhill).collect() })
    };
    point_at(&minimise(vec![0.0; start.len()], MOST_STEPS, least_gain, depth))
}
