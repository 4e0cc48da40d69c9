//! Overdispersed counts with a trend, whose means all share one lognormal random effect.

use super::sequence::Sequence;
use crate::case::Case;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const COUNTS: usize = 60;
/// Of the effect's logarithm. One realisation says next to nothing about it, so it is known.
const EFFECT_SD: f64 = 0.4;
const NODES: i32 = 12;
/// In standard errors of the effect.
const NODE_SPACING: f64 = 0.7;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 2.0, max: 50.0 }.named("level"),
        Prior::Uniform { min: -1.5, max: 1.5 }.named("trend"),
        Prior::LogUniform { min: 0.03, max: 1.0 }.named("dispersion"),
    ];
    Sequence { parameters, outputs: &["counts"], simulate, log_likelihood }.observe(rng)
}

/// Before the effect.
fn means(theta: &[f64]) -> Vec<f64> {
    let mean = |index| theta[0] * (theta[1] * (index as f64 / (COUNTS - 1) as f64 - 0.5)).exp();
    (0..COUNTS).map(mean).collect()
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let effect = (EFFECT_SD * prior::normal(rng)).exp();
    means(theta).iter().map(|mean| noise::draw_negative_binomial(effect * mean, theta[2], rng)).collect()
}

/// Integrates the effect out by the trapezoidal rule, around its estimate from the total count.
fn log_likelihood(theta: &[f64], counts: &[f64]) -> f64 {
    let (means, dispersion) = (means(theta), theta[2]);
    let total: f64 = counts.iter().sum();
    let estimate = (total / means.iter().sum::<f64>()).ln();
    let spacing = NODE_SPACING * (total.recip() + dispersion / COUNTS as f64).sqrt();
    // The gamma functions do not depend on the effect, so the nodes take only the rest.
    let kernel = |log_effect: f64| {
        let (effect, size) = (log_effect.exp(), dispersion.recip());
        let normalisers =
            noise::independent(counts, &means, |count, mean| (count + size) * (size + effect * mean).ln());
        total * log_effect - normalisers
    };
    let at_estimate = noise::independent(counts, &means, |count, mean| {
        noise::negative_binomial(count, estimate.exp() * mean, dispersion)
    });
    let nodes = (-NODES..=NODES).map(|node| estimate + f64::from(node) * spacing);
    let peak = kernel(estimate);
    let integral: f64 =
        nodes.map(|node| (kernel(node) - peak + noise::normal(node, 0.0, EFFECT_SD)).exp()).sum();
    at_estimate + (integral * spacing).ln()
}
