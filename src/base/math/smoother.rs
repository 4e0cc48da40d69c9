//! The mean of some values given one variable, by a straight line in each of a few ranges of it.

use super::matrix::Matrix;
use super::stats;

const ROWS_FOR_A_RANGE: usize = 128;
const FEWEST_RANGES: usize = 4;
const MOST_RANGES: usize = 24;
/// A variable that repeats its values so often has a range for each, since they may be in no order.
const ROWS_FOR_A_LEVEL: usize = 10;
const MOST_LEVELS: usize = 100;

struct LocalLine {
    rows: Vec<usize>,
    /// The variable in those rows, centred and of length 1. Empty if it does not vary.
    slope: Vec<f64>,
}

pub struct Smoother(Vec<LocalLine>);

impl Smoother {
    pub fn new(variable: &[f64]) -> Self {
        let mut order = Vec::from_iter(0..variable.len());
        order.sort_by(|a, b| variable[*a].total_cmp(&variable[*b]));
        let ties = || order.chunk_by(|a, b| variable[*a] == variable[*b]);
        let has_levels = ties().count() <= MOST_LEVELS.min(order.len() / ROWS_FOR_A_LEVEL);
        let ranges = (order.len() / ROWS_FOR_A_RANGE).clamp(FEWEST_RANGES, MOST_RANGES);
        let least = if has_levels { 1 } else { order.len().div_ceil(ranges) };
        let mut parts: Vec<Vec<usize>> = Vec::new();
        for rows in ties() {
            match parts.last_mut().filter(|last| last.len() < least && rows.len() < least) {
                Some(last) => last.extend(rows),
                None => parts.push(rows.to_vec()),
            }
        }
        let line = |rows: Vec<usize>| {
            let own: Vec<f64> = rows.iter().map(|row| variable[*row]).collect();
            let centred = if own[0] < own[own.len() - 1] { stats::standardised(&own) } else { Vec::new() };
            let length = stats::dot(&centred, &centred).sqrt().max(f64::MIN_POSITIVE);
            LocalLine { rows, slope: centred.iter().map(|value| value / length).collect() }
        };
        Self(parts.into_iter().map(line).collect())
    }

    /// For each column, the sum of squares that the variable explains, less what chance would. The columns are centred,
    /// and `squares` are their own sums of squares.
    pub fn explained(&self, values: &Matrix, squares: &[f64]) -> Vec<f64> {
        let mut explained = vec![0.0; values.width()];
        for LocalLine { rows, slope } in &self.0 {
            let [mut level, mut tilt] = [(); 2].map(|()| vec![0.0; values.width()]);
            rows.iter().for_each(|row| stats::add_scaled(&mut level, 1.0, values.row(*row)));
            rows.iter()
                .zip(slope)
                .for_each(|(row, weight)| stats::add_scaled(&mut tilt, *weight, values.row(*row)));
            for ((total, level), tilt) in explained.iter_mut().zip(level).zip(tilt) {
                *total += level * level / rows.len() as f64 + tilt * tilt;
            }
        }
        let terms: usize = self.0.iter().map(|line| 1 + usize::from(!line.slope.is_empty())).sum();
        let by_chance = (terms - 1) as f64 / values.height().saturating_sub(terms).max(1) as f64;
        explained.iter().zip(squares).map(|(own, all)| own - by_chance * (all - own)).collect()
    }
}

/// The sum of the squares in each column.
pub fn column_squares(values: &Matrix) -> Vec<f64> {
    let mut squares = vec![0.0; values.width()];
    values.rows().for_each(|row| squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value));
    squares
}

pub fn centred(values: Matrix) -> Matrix {
    let means = values.column_means();
    values.less(&means)
}

/// Each value's rank as a standard normal value.
pub fn rank_scores(values: &[f64]) -> Vec<f64> {
    let score = |rank: &f64| stats::normal_quantile((rank - 0.5) / values.len() as f64);
    stats::ranks(values).iter().map(score).collect()
}
