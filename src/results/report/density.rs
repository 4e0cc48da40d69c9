//! Smooth densities of draws, on a grid over the axes of a plot.

use contour::ContourBuilder;

use super::axis::Axis;
use super::figure::Points;
use crate::base::math::stats;

/// Cells along an axis.
const SIDE: usize = 72;
/// Widths of the smoothing, in cells. The one that best predicts half of the draws from the rest is used.
const WIDTHS: [f64; 5] = [0.6, 1.0, 1.6, 2.5, 4.0];

fn cell(axis: &Axis, value: f64) -> Option<usize> {
    let share = axis.share(value);
    (0.0..=1.0).contains(&share).then(|| ((share * SIDE as f64) as usize).min(SIDE - 1))
}

/// Smooths each line of `SIDE` cells, and transposes. Mass is mirrored at the edges, which may be a prior's bounds.
fn blur(grid: &[f64], width: f64) -> Vec<f64> {
    let reach = (3.0 * width).ceil() as usize;
    let bell: Vec<f64> = (0..=2 * reach)
        .map(|tap| stats::normal_log_density((tap as f64 - reach as f64) / width).exp())
        .collect();
    let (total, lines, mut blurred) = (bell.iter().sum::<f64>(), grid.len() / SIDE, vec![0.0; grid.len()]);
    for (index, line) in grid.chunks(SIDE).enumerate() {
        let padded: Vec<f64> = line[..reach]
            .iter()
            .rev()
            .chain(line)
            .chain(line[SIDE - reach..].iter().rev())
            .copied()
            .collect();
        for (cell, window) in padded.windows(bell.len()).enumerate() {
            blurred[cell * lines + index] = stats::dot(window, &bell) / total;
        }
    }
    blurred
}

/// The smoothed count in each cell of a grid of one or two dimensions.
fn smoothed(cells: &[usize], dimensions: u32) -> Vec<f64> {
    let smooth = |cells: &[usize], width: f64| {
        let mut counts = vec![0.0; SIDE.pow(dimensions)];
        cells.iter().for_each(|cell| counts[*cell] += 1.0);
        (0..dimensions).fold(counts, |grid, _| blur(&grid, width))
    };
    let (first, second) = cells.split_at(cells.len() / 2);
    let fit = |width: f64| {
        let grid = smooth(first, width);
        second.iter().map(|cell| (grid[*cell] + 0.01).ln()).sum::<f64>()
    };
    let best = WIDTHS.map(|width| (fit(width), width)).into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
    smooth(cells, best.map_or(1.0, |best| best.1))
}

/// The share of the values in each cell, from one end of the axis to the other.
pub fn curve(axis: &Axis, values: &[f64]) -> Points {
    let cells: Vec<usize> = values.iter().filter_map(|value| cell(axis, *value)).collect();
    along(axis, smoothed(&cells, 1).into_iter().map(|count| count / values.len() as f64))
}

/// The curve of an exact distribution.
pub fn exact_curve(axis: &Axis, cdf: impl Fn(f64) -> f64) -> Points {
    let below = |edge: usize| cdf(axis.value(edge as f64 / SIDE as f64));
    along(axis, (0..SIDE).map(|cell| below(cell + 1) - below(cell)))
}

fn along(axis: &Axis, heights: impl Iterator<Item = f64>) -> Points {
    heights.enumerate().map(|(cell, height)| (axis.value(cell as f64 / (SIDE - 1) as f64), height)).collect()
}

/// The closed outlines of the densest regions that hold 95% and 68% of the draws.
pub fn contours((x, across): (&Axis, &[f64]), (y, up): (&Axis, &[f64])) -> [Vec<Points>; 2] {
    let cells: Vec<usize> =
        across.iter().zip(up).filter_map(|(a, b)| Some(cell(x, *a)? + SIDE * cell(y, *b)?)).collect();
    let grid = smoothed(&cells, 2);
    let heights = stats::sorted(&cells.iter().map(|cell| grid[*cell]).collect::<Vec<_>>());
    [0.95, 0.68].map(|mass| {
        let level = stats::quantile(&heights, 1.0 - mass * across.len() as f64 / cells.len() as f64);
        let lines = ContourBuilder::new(SIDE, SIDE, true).lines(&grid, &[level]).unwrap_or_default();
        let rings = lines.iter().flat_map(|line| line.geometry());
        rings
            .map(|ring| {
                ring.coords().map(|at| (x.value(at.x / SIDE as f64), y.value(at.y / SIDE as f64))).collect()
            })
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_contours_of_a_normal_distribution_are_its_circles() {
        let mut rng = Seed::new(1).rng();
        let [across, up]: [Vec<f64>; 2] = [1.0, -0.5]
            .map(|mean| (0..10_000).map(|_| mean + rng.sample::<f64, _>(StandardNormal)).collect());
        let axis = Axis::between("", -4.5, 4.5);
        for (rings, mass) in contours((&axis, &across), (&axis, &up)).iter().zip([0.95_f64, 0.68]) {
            let radii: Vec<f64> = rings.concat().iter().map(|(x, y)| (x - 1.0).hypot(y + 0.5)).collect();
            // A cell is 0.125 wide, and a quantile of these radii has an error of 0.02.
            assert!(
                (stats::mean(&radii) - (-2.0 * (1.0 - mass).ln()).sqrt()).abs() < 0.08
                    && stats::sd(&radii) < 0.125
            );
        }
    }
}
