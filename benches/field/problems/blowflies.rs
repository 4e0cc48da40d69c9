//! Nicholson's (1957) blowflies, under the delayed model of Wood (2010) and Ionides (2011).

use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;

use crate::case::{Case, Reference, Simulator};
use crate::draws::read_column;
use crate::exact::resample;
use crate::prior::Prior;
use crate::{Fallible, Rng, noise};

/// Days 0 to 14.
const FIRST_DAYS: History = History([
    948.0, 945.0, 942.0, 926.0, 911.0, 884.0, 858.0, 830.0, 801.0, 738.0, 676.0, 590.0, 504.0, 450.0, 397.0,
]);
const DAYS_BETWEEN_COUNTS: usize = 2;
const PUBLISHED_MAXIMUM: [f64; 6] = [3.28, 0.161, 680.0, 1.35, 0.747, 0.027];
const PARTICLES: usize = 5000;

pub fn case(data: &Path) -> Fallible<Case> {
    let counts = read_column(&data.join("blowflies/flies.csv"), "y")?;
    let length = counts.len();
    Ok(Case {
        parameters: vec![
            Prior::LogUniform { min: 1.0, max: 30.0 }.named("P"),
            Prior::LogUniform { min: 0.05, max: 0.6 }.named("delta"),
            Prior::LogUniform { min: 150.0, max: 2000.0 }.named("N0"),
            Prior::LogUniform { min: 0.2, max: 3.0 }.named("sigma_P"),
            Prior::LogUniform { min: 0.1, max: 2.0 }.named("sigma_d"),
            Prior::LogUniform { min: 0.01, max: 0.3 }.named("sigma_y"),
        ],
        sections: format!("observed:\n  flies: {counts:?}"),
        files: Vec::new(),
        simulator: Simulator::stochastic(move |theta, rng| {
            let mut history = FIRST_DAYS;
            let count =
                |_| noise::draw_negative_binomial(history.advance(theta, rng), dispersion(theta), rng);
            (0..length).map(count).collect()
        }),
        log_likelihood: Box::new(move |theta| particle_filter(theta, &counts, &mut Rng::seed_from_u64(0))),
        reference: Reference::Maximum(PUBLISHED_MAXIMUM.to_vec()),
        truth: None,
    })
}

/// The adults of each day since today's recruits were laid, the oldest first.
#[derive(Clone, Copy)]
struct History([f64; 15]);

impl History {
    /// Steps to the next count, and gives the adults then.
    fn advance(&mut self, theta: &[f64], rng: &mut Rng) -> f64 {
        let [fecundity, mortality, n0, sigma_p, sigma_d] = std::array::from_fn(|index| theta[index]);
        let today = self.0.len() - 1;
        for _ in 0..DAYS_BETWEEN_COUNTS {
            let (parents, adults) = (self.0[0], self.0[today]);
            let recruits = noise::draw_negative_binomial(
                fecundity * parents * (-parents / n0).exp(),
                sigma_p.powi(2),
                rng,
            );
            let survival = (-mortality * noise::draw_unit_gamma(sigma_d.powi(2), rng)).exp();
            let survivors =
                rng.sample(Binomial::new(adults as u64, survival).expect("survival is a probability"));
            self.0.rotate_left(1);
            self.0[today] = recruits + survivors as f64;
        }
        self.0[today]
    }
}

fn dispersion(theta: &[f64]) -> f64 {
    theta[5].powi(2)
}

/// A bootstrap filter's estimate of the log likelihood.
fn particle_filter(theta: &[f64], counts: &[f64], rng: &mut Rng) -> f64 {
    let mut particles = vec![FIRST_DAYS; PARTICLES];
    let mut total = 0.0;
    for &count in counts {
        let log_weight = |particle: &mut History| {
            noise::negative_binomial(count, particle.advance(theta, rng), dispersion(theta))
        };
        let log_weights: Vec<f64> = particles.iter_mut().map(log_weight).collect();
        let top = log_weights.iter().copied().fold(f64::MIN, f64::max);
        let weights: Vec<f64> = log_weights.iter().map(|log_weight| (log_weight - top).exp()).collect();
        total += top + (weights.iter().sum::<f64>() / PARTICLES as f64).ln();
        particles =
            resample(&weights, PARTICLES, rng).into_iter().map(|ancestor| particles[ancestor]).collect();
    }
    total
}
