//! A chain of first-order reactions, A → B ⇌ C → D, in which B, C and D are measured at five times.

use nalgebra::Matrix4;

use crate::case::{Case, Reference, Simulator};
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// Each later time is twice the one before.
const FIRST_TIME: f64 = 0.5;
const TIMES: usize = 5;

pub fn case(sigma: f64, rng: &mut Rng) -> Case {
    let rate = Prior::LogUniform { min: 0.1, max: 3.0 };
    let parameters = vec![
        rate.named("k1"),
        rate.named("k2"),
        rate.named("k3"),
        Prior::LogUniform { min: 0.03, max: 1.0 }.named("k2_reverse"),
        Prior::LogUniform { min: 0.5, max: 5.0 }.named("a0"),
    ];
    let truth = prior::sample_interior(&parameters, rng);
    let observed: Vec<f64> =
        concentrations(&truth).iter().map(|value| value * (sigma * prior::normal(rng)).exp()).collect();
    Case {
        parameters,
        sections: format!(
            "outputs:\n  concentration: {{noise: {{lognormal: {{sigma: {sigma}}}}}}}\n\
             observed:\n  concentration: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(concentrations),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&observed, &concentrations(theta), |value, median| {
                noise::lognormal(value, median, sigma)
            })
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}

fn concentrations(theta: &[f64]) -> Vec<f64> {
    let [k1, k2, k3, k2_reverse, a0] = std::array::from_fn(|index| theta[index]);
    // A row for each species that reacts, and a column for each that it changes.
    let rates = Matrix4::from([
        [-k1, k1, 0.0, 0.0],
        [0.0, -k2, k2, 0.0],
        [0.0, k2_reverse, -k2_reverse - k3, k3],
        [0.0; 4],
    ]);
    let propagators: Vec<Matrix4<f64>> =
        std::iter::successors(Some((rates * FIRST_TIME).exp()), |last| Some(last * last))
            .take(TIMES)
            .collect();
    (1..4)
        .flat_map(|species| propagators.iter().map(move |propagator| a0 * propagator[(species, 0)]))
        .collect()
}
