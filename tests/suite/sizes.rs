//! The posterior is exact on both sides of each number of values at which simfer changes how it works.

use crate::exact::{Learnt, assert_learnt, bell};
use crate::in_rust::normal;
use crate::study::Study;

const SIMULATIONS: usize = 3000;

/// Each of so many values is a multiple of θ plus unit noise. The multiples differ, so the values are no replicates.
fn assert_exact(length: usize, likelihood: &str) {
    let weight = move |at: usize| (1.0 + (at % 3) as f64) * if at.is_multiple_of(2) { 0.2 } else { -0.2 };
    let observed: Vec<f64> =
        (0..length).map(|at| 0.3 * weight(at) + if at % 4 < 2 { 0.8 } else { -0.8 }).collect();
    let study = Study::new(&format!(
        "parameters: {{theta: {{normal: {{mean: 0, sd: 1}}}}}}\nobserved: {{x: {observed:?}}}\n\
         inference: {{simulations: {SIMULATIONS}, rounds: 1, draws: 2000, members: 2, likelihood: {likelihood}}}"
    ));
    study.run_in_rust(move |theta, rng| (0..length).map(|at| weight(at) * theta[0] + normal(rng)).collect());
    let precision = 1.0 + (0..length).map(|at| weight(at).powi(2)).sum::<f64>();
    let mean = observed.iter().enumerate().map(|(at, x)| weight(at) * x).sum::<f64>() / precision;
    // The error of each value's slope moves the posterior by the less, the more the others narrow it.
    let learnt =
        Learnt { simulations: SIMULATIONS, outputs: 1 + (length as f64 / precision) as usize, trials: 1 };
    assert_learnt(&study.draws("theta"), learnt, (mean - 4.0, mean + 4.0), |theta| {
        bell(theta, mean, precision.powf(-0.5))
    });
}

#[test]
fn where_the_sequence_form_enters_and_where_it_is_preferred() {
    [11, 12, 24, 25].into_iter().for_each(|length| assert_exact(length, "auto"));
}

#[test]
fn where_summaries_enter_and_the_samplers_and_networks_spare_their_effort() {
    [31, 32, 48, 49, 200, 201, 300, 301].into_iter().for_each(|length| assert_exact(length, "flow"));
}
