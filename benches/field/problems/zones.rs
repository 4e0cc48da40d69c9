//! An aquifer of six zones, fitted to heads that it cannot give: those of a heterogeneous one, or with a few bad wells.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::aquifer::{Aquifer, CELLS, NOISE_SD, ZONES};
use crate::case::{Case, Reference, Simulator};
use crate::exact::PARTICLES;
use crate::prior::{self, Parameter, Prior};
use crate::{Rng, noise};

const MODES: usize = 32;
const BAD_WELLS: usize = 3;
const SHARE: f64 = 0.05;
const SCALE: f64 = 10.0;

fn zones() -> Vec<Parameter> {
    (1..=ZONES).map(|zone| Prior::Normal { mean: 0.0, sd: 1.0 }.named(format!("zone{zone}"))).collect()
}

fn measured(heads: Vec<f64>, rng: &mut Rng) -> Vec<f64> {
    heads.iter().map(|head| head + NOISE_SD * prior::normal(rng)).collect()
}

pub fn with_discrepancy(rng: &mut Rng) -> Case {
    let wells = rand::seq::index::sample(rng, CELLS, 60).into_vec();
    let observed =
        measured(Aquifer::heterogeneous(MODES, wells.clone()).heads(&prior::normals(MODES, rng)), rng);
    let aquifer = Arc::new(Aquifer::zoned(wells));
    let (places, solved, mut parameters) = (aquifer.places(), aquifer.clone(), zones());
    parameters.push(Prior::LogUniform { min: 0.01, max: 1.0 }.named("tau"));
    parameters.push(Prior::LogUniform { min: 0.05, max: 1.5 }.named("reach"));
    let between = |a: usize, b: usize| (places[a][0] - places[b][0]).hypot(places[a][1] - places[b][1]);
    let distances = DMatrix::from_fn(places.len(), places.len(), between);
    Case {
        parameters,
        sections: format!(
            "outputs:\n  head:\n    places: {places:?}\n    noise: {{normal: {{sd: {NOISE_SD}}}}}\n    \
             discrepancy: {{sd: tau, range: reach}}\nobserved:\n  head: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(move |theta| solved.heads(&theta[..ZONES])),
        log_likelihood: Box::new(move |theta| {
            let (tau, rate) = (theta[ZONES], 3_f64.sqrt() / theta[ZONES + 1]);
            let covariance = distances
                .map(|distance| tau * tau * (1.0 + rate * distance) * (-rate * distance).exp())
                + DMatrix::from_diagonal_element(observed.len(), observed.len(), NOISE_SD * NOISE_SD);
            let errors =
                DVector::from_column_slice(&observed) - DVector::from(aquifer.heads(&theta[..ZONES]));
            covariance.cholesky().map_or(f64::NAN, |factor| {
                -0.5 * (errors.dot(&factor.solve(&errors)) + factor.ln_determinant())
            })
        }),
        reference: Reference::Smc { particles: PARTICLES / 2 },
        truth: None,
    }
}

/// They are 25 to 50 sd off.
pub fn with_bad_wells(rng: &mut Rng) -> Case {
    let aquifer = Arc::new(Aquifer::zoned(rand::seq::index::sample(rng, CELLS, 30).into_vec()));
    let (truth, solved) = (prior::sample_interior(&zones(), rng), aquifer.clone());
    let mut observed = measured(aquifer.heads(&truth), rng);
    for head in &mut observed[..BAD_WELLS] {
        *head += NOISE_SD * rng.random_range(25.0..50.0_f64).copysign(prior::normal(rng));
    }
    Case {
        parameters: zones(),
        sections: format!(
            "outputs:\n  head: {{noise: {{normal: {{sd: {NOISE_SD}}}}}}}\noutliers: {{share: {SHARE}}}\nobserved:\n  head: {observed:?}"
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(move |theta| solved.heads(theta)),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&observed, &aquifer.heads(theta), |head, mean| {
                noise::mixed(
                    SHARE,
                    noise::normal(head, mean, NOISE_SD),
                    noise::normal(head, mean, SCALE * NOISE_SD),
                )
            })
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}
