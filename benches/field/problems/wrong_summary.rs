//! The mean of 100 values of unit variance, from two summaries of data whose variance is 2 (Frazier and Drovandi 2021).

use std::f64::consts::PI;

use statrs::statistics::Statistics;

use crate::case::{Case, Reference, Simulator};
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const VALUES: usize = 100;
const PRIOR_SD: f64 = 5.0;
const SHARE: f64 = 0.05;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![Prior::Normal { mean: 0.0, sd: PRIOR_SD }.named("mu")];
    let truth = prior::sample_interior(&parameters, rng);
    let observed: Vec<f64> =
        prior::normals(VALUES, rng).iter().map(|z| truth[0] + 2_f64.sqrt() * z).collect();
    let mean = observed.iter().mean();
    Case {
        parameters,
        sections: format!(
            "outputs:\n  x: {{}}\nsummaries:\n  average: mean(x)\n  variance: var(x)\noutliers: {{share: {SHARE}}}\nobserved:\n  x: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::stochastic(|theta, rng| {
            prior::normals(VALUES, rng).iter().map(|z| theta[0] + z).collect()
        }),
        // The variance does not depend on mu, and the shift is 50 times as wide as the mean's own error.
        log_likelihood: Box::new(move |theta| {
            let shifted = -(PI * PRIOR_SD * (1.0 + ((mean - theta[0]) / PRIOR_SD).powi(2))).ln();
            noise::mixed(SHARE, noise::normal(mean, theta[0], (VALUES as f64).sqrt().recip()), shifted)
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: None,
    }
}
