//! Compares draws with an exact posterior.

const GRID: usize = 20_000;
/// Kolmogorov's statistic passes this, over the root of the sample size, once in a thousand.
const CRITICAL: f64 = 1.95;
/// And a normal deviate this.
const STANDARD_ERRORS: f64 = 3.3;

/// An emulator is allowed the error of a flow that had this many simulations: a shift of about 0.07 sd.
pub const EMULATED: usize = 10_000;

/// The posterior has the Monte Carlo error of its draws, and that of the simulations which it was learnt from.
/// Only some of those fall near the observation, so four count as one exact draw.
fn standard_error(draws: usize, simulations: usize) -> f64 {
    (1.0 / draws as f64 + 4.0 / simulations as f64).sqrt()
}

/// For a difference between two distribution functions.
pub fn tolerance(draws: usize, simulations: usize) -> f64 {
    CRITICAL * standard_error(draws, simulations)
}

struct Moments {
    mean: f64,
    sd: f64,
    kurtosis: f64,
}

/// Of values with their probabilities.
fn moments(values: impl Iterator<Item = (f64, f64)> + Clone) -> Moments {
    let mean: f64 = values.clone().map(|(value, mass)| value * mass).sum();
    let central = |power| values.clone().map(|(value, mass)| (value - mean).powi(power) * mass).sum::<f64>();
    Moments { mean, sd: central(2).sqrt(), kurtosis: central(4) / central(2).powi(2) }
}

/// What the error of a posterior comes from.
#[derive(Clone, Copy)]
pub struct Learnt {
    pub simulations: usize,
    /// Outputs whose likelihoods are learnt apart. The error of each shifts the posterior.
    pub outputs: usize,
    /// So does that of each trial, which changes its shape no further.
    pub trials: usize,
}

/// Checks the draws' mean, sd and distribution function against those of `density` on `range`.
#[track_caller]
pub fn assert_follows(draws: &[f64], simulations: usize, range: (f64, f64), density: impl Fn(f64) -> f64) {
    assert_follows_trials(draws, simulations, 1, range, density);
}

#[track_caller]
pub fn assert_follows_trials(
    draws: &[f64],
    simulations: usize,
    trials: usize,
    range: (f64, f64),
    density: impl Fn(f64) -> f64,
) {
    assert_learnt(draws, Learnt { simulations, outputs: 1, trials }, range, density);
}

#[track_caller]
pub fn assert_learnt(draws: &[f64], learnt: Learnt, range: (f64, f64), density: impl Fn(f64) -> f64) {
    let Learnt { simulations, outputs, trials } = learnt;
    // In units of the range, so that powers of very small and very large values stay in range.
    let unit = |value: f64| (value - range.0) / (range.1 - range.0);
    let middles = || (0..GRID).map(|cell| (cell as f64 + 0.5) / GRID as f64);
    let heights: Vec<f64> = middles().map(|middle| density(range.0 + middle * (range.1 - range.0))).collect();
    let total: f64 = heights.iter().sum();
    let exact = moments(middles().zip(heights.iter().map(|height| height / total)));
    let found = moments(draws.iter().map(|draw| (unit(*draw), 1.0 / draws.len() as f64)));

    let shift = (found.mean - exact.mean) / exact.sd;
    let most = STANDARD_ERRORS * standard_error(draws.len(), simulations / (outputs * trials));
    assert!(shift.abs() < most, "the mean is off by {shift:.3} sd, and {most:.3} is allowed");
    let ratio = found.sd / exact.sd;
    let most =
        STANDARD_ERRORS * standard_error(draws.len(), simulations) * ((exact.kurtosis - 1.0) / 4.0).sqrt();
    assert!(most < 1.25_f64.ln(), "this test is too small to see a posterior that is 30% too wide");
    assert!(
        ratio.ln().abs() < most,
        "the sd is {ratio:.3} of the exact one, and {:.3} is allowed",
        most.exp()
    );

    let forgiven = if trials > 1 { found.mean - exact.mean } else { 0.0 };
    let mut sorted: Vec<f64> = draws.iter().map(|draw| unit(*draw) - forgiven).collect();
    sorted.sort_by(f64::total_cmp);
    let (mut below, mut gap) = (0.0, 0.0_f64);
    for (cell, height) in heights.iter().enumerate() {
        below += height / total;
        let count = sorted.partition_point(|draw| *draw <= (cell + 1) as f64 / GRID as f64);
        gap = gap.max((count as f64 / draws.len() as f64 - below).abs());
    }
    let most = tolerance(draws.len(), simulations);
    assert!(gap < most, "the distribution is off by {gap:.3}, and {most:.3} is allowed");
}

/// Checks the share of the draws at each value against its weight.
#[track_caller]
pub fn assert_probabilities(
    draws: &[f64],
    simulations: usize,
    weights: impl Iterator<Item = (f64, f64)> + Clone,
) {
    let total: f64 = weights.clone().map(|(_, weight)| weight).sum();
    for (value, weight) in weights {
        let (found, exact) = (share(draws, |draw| draw == value), weight / total);
        let most = STANDARD_ERRORS
            * standard_error(draws.len(), simulations)
            * (exact * (1.0 - exact)).max(0.01).sqrt();
        assert!(
            (found - exact).abs() < most,
            "{value} has {found:.3} against {exact:.3}, and {most:.3} is allowed"
        );
    }
}

/// A normal density, up to a factor that depends on nothing.
pub fn bell(x: f64, mean: f64, sd: f64) -> f64 {
    (-0.5 * ((x - mean) / sd).powi(2)).exp() / sd
}

pub fn share(draws: &[f64], test: impl Fn(f64) -> bool) -> f64 {
    draws.iter().filter(|draw| test(**draw)).count() as f64 / draws.len() as f64
}

#[test]
#[should_panic(expected = "the sd is 1.")]
fn a_posterior_that_is_30_percent_too_wide_fails_however_many_trials_it_has() {
    let mut rng = rand::SeedableRng::seed_from_u64(1);
    let draws: Vec<f64> = (0..2000).map(|_| 1.3 * crate::in_rust::normal(&mut rng)).collect();
    assert_follows_trials(&draws, 4000, 1000, (-9.0, 9.0), |theta| bell(theta, 0.0, 1.0));
}
