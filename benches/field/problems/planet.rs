//! The radial velocities of a star with a planet on a circular orbit.
//!
//! There are two short observing runs. Neither fixes the period well enough to count the orbits between them,
//! so the posterior has a mode for each of several counts.

use std::f64::consts::TAU;

use rand::RngExt;

use crate::case::{Case, Reference, Simulator};
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// In days.
const RUN_STARTS: [f64; 2] = [0.0, 100.0];
const RUN_LENGTH: f64 = 8.0;
const SPECTRA_PER_RUN: usize = 25;
/// The instrument's, in m/s.
const ERROR: f64 = 4.0;
/// Strong enough to detect, and too weak to tell the aliases apart.
const TRUE_AMPLITUDE: f64 = 7.0;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 5.0, max: 20.0 }.named("period"),
        Prior::Uniform { min: 0.0, max: 20.0 }.named("amplitude"),
        Prior::Uniform { min: 0.0, max: 1.0 }.named("phase"),
        Prior::Normal { mean: 0.0, sd: 5.0 }.named("offset"),
        Prior::Uniform { min: 0.0, max: 5.0 }.named("jitter"),
    ];
    let mut truth = prior::sample_interior(&parameters, rng);
    truth[1] = TRUE_AMPLITUDE;
    let mut times = Vec::new();
    for start in RUN_STARTS {
        times.extend((0..SPECTRA_PER_RUN).map(|_| start + rng.random_range(0.0..RUN_LENGTH)));
    }
    times.sort_by(f64::total_cmp);
    let velocities = move |theta: &[f64]| -> Vec<f64> {
        let [period, amplitude, phase, offset] = std::array::from_fn(|index| theta[index]);
        times.iter().map(|time| offset + amplitude * (TAU * (time / period - phase)).cos()).collect()
    };
    let observed: Vec<f64> =
        velocities(&truth).iter().map(|value| value + sd(&truth) * prior::normal(rng)).collect();
    Case {
        parameters,
        sections: format!(
            "outputs:\n  velocity: {{noise: {{normal: {{sd: sqrt({ERROR}^2 + jitter^2)}}}}}}\n\
             observed:\n  velocity: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(velocities.clone()),
        log_likelihood: Box::new(move |theta| {
            let sd = sd(theta);
            noise::independent(&observed, &velocities(theta), |value, mean| noise::normal(value, mean, sd))
        }),
        // The modes' masses rest on the weights more than on the moves.
        reference: Reference::Smc { particles: 20_000 },
        truth: Some(truth),
    }
}

fn sd(theta: &[f64]) -> f64 {
    ERROR.hypot(theta[4])
}
