//! Log densities of noise, and draws of it.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::{Gamma, Poisson};
use statrs::function::gamma::ln_gamma;

use crate::Rng;

pub fn normal(value: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * (((value - mean) / sd).powi(2) + (TAU * sd * sd).ln())
}

pub fn lognormal(value: f64, median: f64, sigma: f64) -> f64 {
    normal((value / median).ln(), 0.0, sigma) - value.ln()
}

/// The variance is mean + dispersion × mean².
pub fn negative_binomial(count: f64, mean: f64, dispersion: f64) -> f64 {
    let size = dispersion.recip();
    let of_zero = -size * (mean / size).ln_1p();
    if count == 0.0 {
        return of_zero;
    }
    let coefficient = ln_gamma(count + size) - ln_gamma(size) - ln_gamma(count + 1.0);
    coefficient + of_zero + count * (mean / (mean + size)).ln()
}

/// From the log densities of the usual law, and of a broad one that has this share.
pub fn mixed(share: f64, usual: f64, broad: f64) -> f64 {
    let top = usual.max(broad);
    top + ((1.0 - share) * (usual - top).exp() + share * (broad - top).exp()).ln()
}

/// The sum of `density(observed, predicted)` over independent values.
pub fn independent(observed: &[f64], predicted: &[f64], density: impl Fn(f64, f64) -> f64) -> f64 {
    observed.iter().zip(predicted).map(|(&observed, &predicted)| density(observed, predicted)).sum()
}

/// A gamma variable of mean 1.
pub fn draw_unit_gamma(variance: f64, rng: &mut Rng) -> f64 {
    rng.sample(Gamma::new(variance.recip(), variance).expect("the priors keep a variance positive"))
}

pub fn draw_negative_binomial(mean: f64, dispersion: f64, rng: &mut Rng) -> f64 {
    // `Poisson` refuses a rate of zero.
    Poisson::new(mean * draw_unit_gamma(dispersion, rng)).map_or(0.0, |poisson| rng.sample(poisson))
}
