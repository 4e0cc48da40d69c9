//! Dwell times from two gamma distributions of one shape: a fast one of mean 1, and a slow one.

use rand::RngExt;
use statrs::function::gamma::ln_gamma;

use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::Draws;
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const TRIALS: usize = 1000;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.1, max: 0.9 }.named("slow_share"),
        Prior::Uniform { min: 2.0, max: 10.0 }.named("slow_mean"),
        Prior::Uniform { min: 1.0, max: 8.0 }.named("shape"),
    ];
    let truth = prior::sample_interior(&parameters, rng);
    let rows: Vec<Vec<f64>> = (0..TRIALS).map(|_| simulate(&truth, rng)).collect();
    let times = rows.concat();
    Case {
        parameters,
        sections: "outputs:\n  dwell: {column: 1}\nobserved: trials.csv".to_owned(),
        files: vec![InputFile {
            name: "trials.csv",
            text: Draws::from_rows(vec!["dwell".to_owned()], &rows).to_csv(),
        }],
        simulator: Simulator::stochastic(simulate),
        log_likelihood: Box::new(move |theta| log_likelihood(theta, &times)),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let [slow_share, slow_mean, shape] = std::array::from_fn(|index| theta[index]);
    let mean = if rng.random_bool(slow_share) { slow_mean } else { 1.0 };
    vec![mean * noise::draw_unit_gamma(shape.recip(), rng)]
}

fn log_likelihood(theta: &[f64], times: &[f64]) -> f64 {
    let [slow_share, slow_mean, shape] = std::array::from_fn(|index| theta[index]);
    let constant = shape * shape.ln() - ln_gamma(shape);
    let slow_weight = slow_share * slow_mean.powf(-shape);
    let term = |time: &f64| {
        // The slow component is factored out, so that a long time cannot underflow.
        let slow_exponent = -shape * time / slow_mean;
        let mixture = slow_weight + (1.0 - slow_share) * (-shape * time - slow_exponent).exp();
        constant + (shape - 1.0) * time.ln() + slow_exponent + mixture.ln()
    };
    times.iter().map(term).sum()
}
