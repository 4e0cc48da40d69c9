//! Helpers shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::base::math::matrix::Matrix;
use crate::base::seed::{Rng, Seed};
use crate::likelihood::Dataset;
pub use crate::likelihood::testing::{brief, flow};
use crate::problem::expression::Expression;
use crate::problem::*;

pub fn seeded_cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn normals(rows: usize, width: usize, seed: u64) -> Matrix {
    let mut rng = Seed::new(seed).rng();
    Matrix::from_values(width, (0..rows * width).map(|_| normal(&mut rng)).collect())
}

/// Standard normal parameters, and one output of this length with no noise.
pub fn problem(parameters: usize, length: usize) -> Problem {
    let observable = Observable { length: Some(length), ..Observable::new("x", Expression::output(0), None) };
    let factor = |column: usize| {
        let law = Law::Scalar(|_| Family::Normal { mean: 0.0, sd: 1.0 });
        let settings =
            [f64::NEG_INFINITY, f64::INFINITY].map(|bound| Expression::numbers(vec![bound])).into();
        Factor::new(
            Declaration { name: format!("theta{column}"), law, settings, size: None, per: None },
            &vec![0.0; column],
        )
        .unwrap()
    };
    Problem {
        predictions: Vec::new(),
        prior: Prior::new((0..parameters).map(factor).collect(), Vec::new()).ok().unwrap(),
        domains: vec![Domain::Real; parameters],
        parameters: column_names("theta", parameters),
        conditions: Vec::new(),
        derived: Vec::new(),
        measurement: Measurement {
            outputs: vec![RawOutput::named("x")],
            observables: vec![observable],
            outliers: None,
        },
    }
}

/// `draw` gives θ and the output.
pub fn simulations(count: usize, mut draw: impl FnMut() -> (Vec<f64>, Vec<f64>)) -> Vec<Simulation> {
    let simulation = |id: usize| {
        let (theta, output) = draw();
        Simulation::new(Job { id, seed: id as u32, theta }, 0.0, vec![output], None)
    };
    (0..count).map(simulation).collect()
}

pub fn dataset<'a>(simulations: &'a [Simulation], problem: &'a Problem) -> Dataset<'a> {
    Dataset::new(simulations.iter().collect(), problem, &problem.measurement)
}

pub fn first_as_observed(data: &Dataset) -> Observation {
    let trials = data.successes.x.select([0]);
    let lengths = vec![trials.width()];
    Observation {
        trials,
        conditions: vec![Vec::new()],
        output_lengths: lengths.clone(),
        censored: Vec::new(),
        gaps: Vec::new(),
        groups: Groups::default(),
        lengths,
    }
}
