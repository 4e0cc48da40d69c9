//! The highest point of a function, by differential evolution from draws of the posterior.

use rand::RngExt;

use super::moves::GROUP;
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

const MOST_GENERATIONS: usize = 500;
/// The search ends when all of its points are within this of the best, in nats.
const TOLERANCE: f64 = 1e-4;

/// `heights` gives a value for each row; NaN counts as the lowest.
pub fn maximise(starts: &Matrix, heights: impl Fn(&Matrix) -> Vec<f64>, seed: Seed) -> Vec<f64> {
    let heights =
        |points: &Matrix| heights(points).into_iter().map(|height| height.max(f64::MIN)).collect::<Vec<_>>();
    let (mut rng, mut points) = (seed.rng(), starts.select(0..GROUP.min(starts.height())));
    let mut reached = heights(&points);
    let best =
        |reached: &[f64]| (0..reached.len()).max_by(|a, b| reached[*a].total_cmp(&reached[*b])).unwrap_or(0);
    for _ in 0..MOST_GENERATIONS {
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
