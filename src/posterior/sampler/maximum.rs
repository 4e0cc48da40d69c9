//! The highest point of a function, from draws of the posterior: by differential evolution, then by BFGS.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::moves::GROUP;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;

const MOST_GENERATIONS: usize = 150;
/// Enough to choose a mode, for the climb to finish.
const FEW_GENERATIONS: usize = 6;
/// The search ends when all of its points are within this of the best, in nats.
const TOLERANCE: f64 = 1e-4;
const MOST_STEPS: usize = 300;
/// Of the finite differences, in posterior sd. A shorter one would drown in the rounding of `f32`.
const DIFFERENCE: f64 = 0.02;

#[derive(Clone, Copy)]
pub enum Search {
    Thorough,
    /// For heights that are dear.
    Brief,
    /// For one of many posteriors: brief, and it does not follow a ridge that hardly rises.
    Rough,
}

/// `heights` gives a value for each row; NaN counts as the lowest.
pub fn maximise(
    starts: &Matrix,
    heights: impl Fn(&Matrix) -> Vec<f64>,
    search: Search,
    seed: Seed,
) -> Vec<f64> {
    let heights =
        |points: &Matrix| heights(points).into_iter().map(|height| height.max(f64::MIN)).collect::<Vec<_>>();
    let scales: Vec<f64> = (0..starts.width()).map(|column| stats::sd(&starts.column(column))).collect();
    let generations = match search {
        Search::Thorough => MOST_GENERATIONS,
        Search::Brief | Search::Rough => FEW_GENERATIONS,
    };
    let least_gain = match search {
        Search::Thorough | Search::Brief => 0.1 * TOLERANCE,
        Search::Rough => 5.0 * TOLERANCE,
    };
    climb(&evolve(starts, heights, generations, seed), &scales, least_gain, heights)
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

/// BFGS on central differences, in units of `scales` from `start`.
fn climb(start: &[f64], scales: &[f64], least_gain: f64, heights: impl Fn(&Matrix) -> Vec<f64>) -> Vec<f64> {
    let size = start.len();
    let point =
        |offset: &DVector<f64>| (0..size).map(|i| start[i] + scales[i] * offset[i]).collect::<Vec<f64>>();
    let heights_at = |offsets: &[DVector<f64>]| heights(&Matrix::from_rows(size, offsets.iter().map(point)));
    let gradient_at = |offset: &DVector<f64>| {
        let nudged = |index: usize| {
            let mut nudged = offset.clone();
            nudged[index / 2] += [DIFFERENCE, -DIFFERENCE][index % 2];
            nudged
        };
        let sides = heights_at(&(0..2 * size).map(nudged).collect::<Vec<_>>());
        // At an edge, that coordinate stays where it is.
        let slope = |pair: &[f64]| {
            if pair.contains(&f64::MIN) { 0.0 } else { (pair[0] - pair[1]) / (2.0 * DIFFERENCE) }
        };
        DVector::from_iterator(size, sides.chunks(2).map(slope))
    };
    let mut offset = DVector::zeros(size);
    let (mut gradient, mut inverse_hessian) = (gradient_at(&offset), DMatrix::identity(size, size));
    for _ in 0..MOST_STEPS {
        let direction = &inverse_hessian * &gradient;
        let lengths = [0.0].into_iter().chain((-2..13).map(|halvings| 0.5_f64.powi(halvings)));
        let tried: Vec<DVector<f64>> = lengths.map(|length| &offset + &direction * length).collect();
        let reached = heights_at(&tried);
        let chosen = best(&reached);
        if reached[chosen] - reached[0] < least_gain {
            break;
        }
        let next_gradient = gradient_at(&tried[chosen]);
        let (step, change) = (&tried[chosen] - &offset, &gradient - &next_gradient);
        let curvature = step.dot(&change);
        if curvature > 0.0 {
            let bent = &inverse_hessian * &change;
            let gain = (1.0 + change.dot(&bent) / curvature) / curvature;
            inverse_hessian += &step * step.transpose() * gain
                - (&bent * step.transpose() + &step * bent.transpose()) / curvature;
        }
        (offset, gradient) = (tried[chosen].clone(), next_gradient);
    }
    point(&offset)
}
