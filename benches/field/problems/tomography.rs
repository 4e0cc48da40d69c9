//! Travel times along straight rays between two boreholes, which are linear in the slowness of each cell.

use nalgebra::{DMatrix, DVector};

use crate::case::{Case, Reference, Simulator};
use crate::exact::Gaussian;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// In cells.
const WIDTH: usize = 10;
const DEPTH: usize = 20;
const SOURCES: usize = 15;
const RECEIVERS: usize = 20;
const SLOWNESS_MEAN: f64 = 1.0;
const SLOWNESS_SD: f64 = 0.1;
const NOISE_SD: f64 = 0.05;
const SEGMENTS: usize = 200;

pub fn case(rng: &mut Rng) -> Case {
    let prior = Prior::Normal { mean: SLOWNESS_MEAN, sd: SLOWNESS_SD };
    let parameters: Vec<_> = (1..=WIDTH * DEPTH).map(|cell| prior.named(format!("slowness{cell}"))).collect();
    let truth = prior::sample(&parameters, rng);
    let lengths = ray_lengths();
    let times = {
        let lengths = lengths.clone();
        move |theta: &[f64]| -> Vec<f64> { (&lengths * DVector::from_column_slice(theta)).data.into() }
    };
    let observed: Vec<f64> = times(&truth).iter().map(|time| time + NOISE_SD * prior::normal(rng)).collect();
    let at_prior_mean = DVector::from(times(&[SLOWNESS_MEAN; WIDTH * DEPTH]));
    let residuals = (DVector::from_column_slice(&observed) - at_prior_mean) / NOISE_SD;
    Case {
        parameters,
        sections: format!(
            "outputs:\n  time: {{noise: {{normal: {{sd: {NOISE_SD}}}}}}}\nobserved:\n  time: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(times.clone()),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&observed, &times(theta), |time, mean| noise::normal(time, mean, NOISE_SD))
        }),
        reference: Reference::ClosedForm(Gaussian::linear_posterior(
            &(lengths * (SLOWNESS_SD / NOISE_SD)),
            &residuals,
        )),
        truth: Some(truth),
    }
}

/// A row for each ray, and a column for each cell.
fn ray_lengths() -> DMatrix<f64> {
    let depth = |index: usize, count: usize| (index as f64 + 0.5) * DEPTH as f64 / count as f64;
    let mut lengths = DMatrix::zeros(SOURCES * RECEIVERS, WIDTH * DEPTH);
    for ray in 0..SOURCES * RECEIVERS {
        let source = depth(ray / RECEIVERS, SOURCES);
        let descent = depth(ray % RECEIVERS, RECEIVERS) - source;
        for segment in 0..SEGMENTS {
            let along = (segment as f64 + 0.5) / SEGMENTS as f64;
            let cell = (source + along * descent) as usize * WIDTH + (along * WIDTH as f64) as usize;
            lengths[(ray, cell)] += descent.hypot(WIDTH as f64) / SEGMENTS as f64;
        }
    }
    lengths
}
