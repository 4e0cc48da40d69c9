//! Influenza at a boarding school in 1978: an SIR model with negative binomial counts.
//! Model and priors: Grinsztajn, Semenova, Margossian and Riou (2021).

use std::path::Path;

use super::ode::{State, trajectory};
use crate::case::{Case, Reference, Simulator};
use crate::draws::read_column;
use crate::exact::PARTICLES;
use crate::prior::Prior;
use crate::{Fallible, noise};

const BOYS: f64 = 763.0;
const DAYS: usize = 14;

pub fn case(data: &Path) -> Fallible<Case> {
    let in_bed = read_column(&data.join("boarding-school/boarding_school.csv"), "in_bed")?;
    Ok(Case {
        parameters: vec![
            Prior::PositiveNormal { mean: 2.0, sd: 1.0 }.named("beta"),
            Prior::PositiveNormal { mean: 0.4, sd: 0.5 }.named("gamma"),
            Prior::Exponential { rate: 5.0 }.named("phi_inv"),
        ],
        sections: format!(
            "outputs:\n  in_bed: {{noise: {{negative_binomial: {{dispersion: phi_inv}}}}}}\n\
             observed:\n  in_bed: {in_bed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(infected),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&in_bed, &infected(theta), |count, mean| {
                noise::negative_binomial(count, mean, theta[2])
            })
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: None,
    })
}

fn infected(theta: &[f64]) -> Vec<f64> {
    let (beta, gamma) = (theta[0], theta[1]);
    let slope = |state: State| {
        let infections = beta / BOYS * state[0] * state[1];
        State::new(-infections, infections - gamma * state[1])
    };
    trajectory(State::new(BOYS - 1.0, 1.0), 10, slope).skip(1).take(DAYS).map(|state| state[1]).collect()
}
