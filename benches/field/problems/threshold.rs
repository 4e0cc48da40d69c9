//! The outflow of a reservoir through two storms.
//!
//! The spillway runs only above its sill, so the outflow has a kink, and below it says nothing of the spillway.
//! With much runoff, a high sill and a narrow spillway the dam is overtopped, and the simulation fails.

use crate::case::{Case, Reference, Simulator};
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// Daily, in the units of the level.
const RAIN: [f64; 30] = [
    0.0, 1.0, 3.0, 5.0, 2.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 2.0, 6.0, 8.0, 4.0, 1.0, 0.0, 0.0,
    0.0, 0.0, 1.5, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0,
];
const START: f64 = 2.0;
const CREST: f64 = 14.0;
const STEPS_PER_DAY: u32 = 8;
const SD: f64 = 0.1;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.2, max: 1.0 }.named("runoff"),
        Prior::LogUniform { min: 0.03, max: 0.3 }.named("outlet"),
        Prior::Uniform { min: 3.0, max: 12.0 }.named("sill"),
        Prior::LogUniform { min: 0.1, max: 2.0 }.named("spillway"),
    ];
    // The data come from a dam that spilled and held.
    let (truth, flood) = loop {
        let theta = prior::sample_interior(&parameters, rng);
        match route(&theta) {
            Ok(flood) if flood.peak_level > theta[2] + 1.0 => break (theta, flood),
            _ => {}
        }
    };
    let observed: Vec<f64> = flood.outflow.iter().map(|value| value + SD * prior::normal(rng)).collect();
    Case {
        parameters,
        sections: format!(
            "outputs:\n  outflow: {{noise: {{normal: {{sd: {SD}}}}}}}\nobserved:\n  outflow: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::InRust(Box::new(|theta, _| Ok(route(theta)?.outflow))),
        log_likelihood: Box::new(move |theta| {
            route(theta).map_or(f64::NEG_INFINITY, |flood| {
                noise::independent(&observed, &flood.outflow, |value, mean| noise::normal(value, mean, SD))
            })
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}

struct Flood {
    outflow: Vec<f64>,
    peak_level: f64,
}

fn route(theta: &[f64]) -> Result<Flood, &'static str> {
    let [runoff, outlet, sill, spillway] = std::array::from_fn(|index| theta[index]);
    let discharge = |level: f64| outlet * level + spillway * (level - sill).max(0.0);
    let mut flood = Flood { outflow: Vec::new(), peak_level: START };
    let mut level = START;
    for rain in RAIN {
        for _ in 0..STEPS_PER_DAY {
            level += (runoff * rain - discharge(level)) / f64::from(STEPS_PER_DAY);
        }
        flood.peak_level = flood.peak_level.max(level);
        flood.outflow.push(discharge(level));
    }
    if flood.peak_level > CREST { Err("the dam is overtopped") } else { Ok(flood) }
}
