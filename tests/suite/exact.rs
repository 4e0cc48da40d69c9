//! Compares draws with an exact posterior.

const GRID: usize = 20_000;
/// Kolmogorov's statistic passes this, over the root of the sample size, once in a thousand.
const CRITICAL: f64 = 1.95;

/// The posterior has the Monte Carlo error of its draws, and that of the simulations which it was learnt from.
/// Only some of those fall near the observation, so four count as one exact draw.
pub fn tolerance(draws: usize, simulations: usize) -> f64 {
    CRITICAL * (1.0 / draws as f64 + 4.0 / simulations as f64).sqrt()
}

/// Checks the largest gap between the draws' distribution function and that of `density` on `range`.
#[track_caller]
pub fn assert_follows(draws: &[f64], simulations: usize, range: (f64, f64), density: impl Fn(f64) -> f64) {
    let step = (range.1 - range.0) / GRID as f64;
    let heights: Vec<f64> = (0..GRID).map(|cell| density(range.0 + (cell as f64 + 0.5) * step)).collect();
    let (total, mut sorted) = (heights.iter().sum::<f64>(), draws.to_vec());
    sorted.sort_by(f64::total_cmp);
    let (mut exact, mut gap) = (0.0, 0.0_f64);
    for (cell, height) in heights.iter().enumerate() {
        exact += height / total;
        let below = sorted.partition_point(|draw| *draw <= range.0 + (cell + 1) as f64 * step);
        gap = gap.max((below as f64 / draws.len() as f64 - exact).abs());
    }
    let tolerance = tolerance(draws.len(), simulations);
    assert!(
        total > 0.0 && gap < tolerance,
        "the distribution is off by {gap:.3}, and {tolerance:.3} is allowed"
    );
}

/// A normal density, up to a factor that depends on nothing.
pub fn bell(x: f64, mean: f64, sd: f64) -> f64 {
    (-0.5 * ((x - mean) / sd).powi(2)).exp() / sd
}

pub fn share(draws: &[f64], test: impl Fn(f64) -> bool) -> f64 {
    draws.iter().filter(|draw| test(**draw)).count() as f64 / draws.len() as f64
}
