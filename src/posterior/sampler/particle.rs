//! A point with its densities.

use rand::RngExt;
use rand_distr::Exp1;

use super::{LogDensities, Target};
use crate::base::math::matrix::Matrix;
use crate::base::seed::Rng;

#[derive(Clone)]
pub struct Particle {
    pub point: Vec<f64>,
    pub log_prior: f64,
    pub log_likelihood: f64,
}

pub fn particles_at(target: &impl Target, points: &Matrix) -> Vec<Particle> {
    let LogDensities { priors, likelihoods } = target.evaluate(points);
    let particle = |row: usize| Particle {
        point: points.row(row).to_vec(),
        log_prior: priors[row],
        log_likelihood: if likelihoods[row].is_finite() { likelihoods[row] } else { f64::NEG_INFINITY },
    };
    (0..points.height()).map(particle).collect()
}

pub fn points_of(particles: &[Particle]) -> Matrix {
    Matrix::from_rows(particles[0].point.len(), particles.iter().map(|particle| &particle.point))
}

/// The Metropolis test. NaN fails it.
pub fn accepts(log_ratio: f64, rng: &mut Rng) -> bool {
    -rng.sample::<f64, _>(Exp1) < log_ratio
}
