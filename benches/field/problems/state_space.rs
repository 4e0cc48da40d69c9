//! A latent AR(1) that is seen through noise, beside a second autoregression that it drives one step later.

use super::sequence::Sequence;
use crate::case::Case;
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const LENGTH: usize = 200;
const RESPONSE_MEMORY: f64 = 0.5;
const RESPONSE_SD: f64 = 0.5;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 0.0, max: 0.98 }.named("rho"),
        Prior::LogUniform { min: 0.2, max: 2.0 }.named("process_sd"),
        Prior::LogUniform { min: 0.2, max: 2.0 }.named("noise_sd"),
        Prior::Uniform { min: -1.0, max: 1.0 }.named("coupling"),
    ];
    Sequence { parameters, outputs: &["signal", "response"], simulate, log_likelihood }.observe(rng)
}

fn simulate(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let [rho, process_sd, noise_sd, coupling] = std::array::from_fn(|index| theta[index]);
    let mut values = vec![0.0; 2 * LENGTH];
    let (mut latent, mut response) = (0.0, 0.0);
    for time in 0..LENGTH {
        response = RESPONSE_MEMORY * response + coupling * latent + RESPONSE_SD * prior::normal(rng);
        latent = rho * latent + process_sd * prior::normal(rng);
        values[time] = latent + noise_sd * prior::normal(rng);
        values[LENGTH + time] = response;
    }
    values
}

fn log_likelihood(theta: &[f64], values: &[f64]) -> f64 {
    let [rho, process_sd, noise_sd, coupling] = std::array::from_fn(|index| theta[index]);
    let (signals, responses) = values.split_at(LENGTH);
    let mut filter = KalmanFilter::default();
    let mut last_response = 0.0;
    for (&signal, &response) in signals.iter().zip(responses) {
        filter.update(response - RESPONSE_MEMORY * last_response, coupling, RESPONSE_SD);
        filter.predict(rho, process_sd);
        filter.update(signal, 1.0, noise_sd);
        last_response = response;
    }
    filter.log_likelihood
}

#[derive(Default)]
struct KalmanFilter {
    mean: f64,
    variance: f64,
    log_likelihood: f64,
}

impl KalmanFilter {
    fn predict(&mut self, rho: f64, sd: f64) {
        self.mean *= rho;
        self.variance = rho * rho * self.variance + sd * sd;
    }

    /// `value` is `loading` times the state, with noise.
    fn update(&mut self, value: f64, loading: f64, sd: f64) {
        let innovation = value - loading * self.mean;
        let innovation_variance = loading * loading * self.variance + sd * sd;
        let gain = loading * self.variance / innovation_variance;
        self.log_likelihood += noise::normal(innovation, 0.0, innovation_variance.sqrt());
        self.mean += gain * innovation;
        self.variance *= 1.0 - gain * loading;
    }
}
