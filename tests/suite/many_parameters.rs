//! Fields of many parameters, which are sampled by their gradients.

use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::exact::{EMULATED, assert_follows, assert_follows_trials, bell};
use crate::in_rust::{Rng, normal};
use crate::study::Study;

/// Each output is a weighted sum of neighbouring values of the field, with this noise.
struct Survey {
    weights: DMatrix<f64>,
    observed: DVector<f64>,
    sd: f64,
}

impl Survey {
    fn new(outputs: usize, size: usize, sd: f64) -> Self {
        let mut rng = Rng::seed_from_u64(2);
        let weights = DMatrix::from_fn(outputs, size, |row, column| {
            bell(column as f64, (row * size / outputs) as f64, 2.0)
        });
        let observed = &weights * DVector::from_fn(size, |_, _| normal(&mut rng))
            + DVector::from_fn(outputs, |_, _| sd * normal(&mut rng));
        Self { weights, observed, sd }
    }

    fn study(&self, rest: &str) -> Study {
        let (size, observed) = (self.weights.ncols(), self.observed.as_slice());
        Study::new(&format!(
            "parameters: {{field: {{normal: {{mean: 0, sd: 1}}, size: {size}}}}}\nobserved: {{x: {observed:?}}}\n{rest}"
        ))
    }

    fn marginal(&self, at: usize) -> impl Fn(f64) -> f64 {
        let size = self.weights.ncols();
        let covariance = (self.weights.tr_mul(&self.weights) / self.sd.powi(2)
            + DMatrix::identity(size, size))
        .try_inverse()
        .unwrap();
        let mean = &covariance * self.weights.tr_mul(&self.observed) / self.sd.powi(2);
        move |value| bell(value, mean[at], covariance[(at, at)].sqrt())
    }
}

#[test]
fn an_emulator_of_sixty_parameters_has_the_exact_posterior_and_evidence() {
    let survey = Survey::new(40, 60, 0.1);
    let study = survey.study(
        "outputs: {x: {noise: {normal: {sd: 0.1}}}}\ninference: {simulations: 200, rounds: 2, draws: 4000}",
    );
    let weights = survey.weights.clone();
    let inference =
        study.run_in_rust(move |theta, _| (&weights * DVector::from_column_slice(theta)).data.into());
    for at in [0, 29, 59] {
        assert_follows(
            &study.draws(&format!("field[{}]", at + 1)),
            EMULATED,
            (-6.0, 6.0),
            survey.marginal(at),
        );
    }
    let covariance = (&survey.weights * survey.weights.transpose() + DMatrix::identity(40, 40) * 0.01)
        * std::f64::consts::TAU;
    let squares = std::f64::consts::TAU
        * survey.observed.dot(&covariance.clone().cholesky().unwrap().solve(&survey.observed));
    let (summary, exact) = (inference.summary(), -0.5 * (squares + covariance.determinant().ln()));
    assert!(
        (summary.evidence.log_evidence - exact).abs() < 4.0 * summary.evidence.error
            && summary.evidence.error < 0.5,
        "{summary}against {exact}"
    );
    assert!(
        summary.warnings.is_empty() && summary.to_string().contains("`field` has 55 more values"),
        "{summary}"
    );
}

#[test]
fn so_has_a_flow_of_twenty() {
    let survey = Survey::new(6, 20, 0.5);
    let study = survey.study("inference: {simulations: 8000, rounds: 2, draws: 2000, members: 2}");
    let weights = survey.weights.clone();
    study.run_in_rust(move |theta, rng| {
        (&weights * DVector::from_column_slice(theta)).iter().map(|sum| sum + 0.5 * normal(rng)).collect()
    });
    for at in [3, 10] {
        assert_follows_trials(
            &study.draws(&format!("field[{}]", at + 1)),
            8000,
            2,
            (-6.0, 6.0),
            survey.marginal(at),
        );
    }
}
