//! A well's level, which is read every 30 days and later daily. Its errors correlate by rho from one day to the next.

use std::f64::consts::TAU;

use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::Draws;
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

fn days() -> Vec<f64> {
    (0..50).map(|month| 30 * month).chain(1500..1620).map(f64::from).collect()
}

/// A linear store, under a recharge that follows the seasons.
fn levels(theta: &[f64]) -> Vec<f64> {
    let (gain, lag) = (theta[0], TAU * theta[1] / 365.0);
    days().iter().map(|day| gain * (1.0 + (TAU * day / 365.0 - lag.atan()).cos() / lag.hypot(1.0))).collect()
}

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.5, max: 4.0 }.named("gain"),
        Prior::LogUniform { min: 10.0, max: 300.0 }.named("memory"),
        Prior::LogUniform { min: 0.02, max: 1.0 }.named("sigma"),
        Prior::Uniform { min: 0.0, max: 0.99 }.named("rho"),
    ];
    let (mut truth, times, mut error) = (prior::sample_interior(&parameters, rng), days(), 0.0);
    truth[3] = 0.86;
    let gaps: Vec<f64> =
        [f64::INFINITY].into_iter().chain(times.windows(2).map(|pair| pair[1] - pair[0])).collect();
    let mut observed = levels(&truth);
    for (level, gap) in observed.iter_mut().zip(&gaps) {
        let kept = truth[3].powf(*gap);
        error = kept * error + truth[2] * (1.0 - kept * kept).sqrt() * prior::normal(rng);
        *level += error;
    }
    let table =
        Draws { names: vec!["day".to_owned(), "level".to_owned()], columns: vec![times, observed.clone()] };
    Case {
        parameters,
        sections: "outputs:\n  level: {noise: {normal: {sd: sigma, ar1: rho}}}\nobserved:\n  level: {file: well.csv, column: level}".to_owned(),
        files: vec![InputFile { name: "well.csv", text: table.to_csv() }],
        simulator: Simulator::deterministic(levels),
        log_likelihood: Box::new(move |theta| {
            let (mut total, mut last) = (0.0, 0.0);
            for ((observed, level), gap) in observed.iter().zip(levels(theta)).zip(&gaps) {
                let kept = theta[3].powf(*gap);
                total += noise::normal(observed - level, kept * last, theta[2] * (1.0 - kept * kept).sqrt());
                last = observed - level;
            }
            total
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}
