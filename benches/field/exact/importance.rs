//! Importance sampling from a Student t that is fitted to the posterior, in the unconstrained space. It needs a
//! hundredth of the evaluations of SMC, and one mode.

use nalgebra::{DMatrix, DVector};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::gaussian::Gaussian;
use super::resample;
use crate::case::Case;
use crate::{Fallible, Rng, prior};

const FREEDOM: usize = 8;
const DRAWS_PER_STAGE: usize = 400;
const MOST_STAGES: usize = 40;
const STAGE_ESS: f64 = 60.0;
const LEAST_ESS: usize = 4000;
const MOST_EVALUATIONS: usize = 200_000;

struct Weighted {
    points: Vec<DVector<f64>>,
    log_weights: Vec<f64>,
}

pub fn sample(case: &Case, draws: usize, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
    let dimension = case.parameters.len();
    let mut proposal =
        Gaussian { mean: DVector::zeros(dimension), root: DMatrix::identity(dimension, dimension) };
    let mut whole_steps = 0;
    for _ in 0..MOST_STAGES {
        let stage = Weighted::from(&proposal, case, DRAWS_PER_STAGE, rng);
        let mut power = 1.0;
        while ess(&stage.weights(power)) < STAGE_ESS && power > 1e-9 {
            power *= 0.9;
        }
        proposal = stage.moments(power).ok_or("the importance weights collapsed")?;
        whole_steps += usize::from(power == 1.0);
        if whole_steps == 3 {
            break;
        }
    }
    let mut sample = Weighted::from(&proposal, case, LEAST_ESS, rng);
    while ess(&sample.weights(1.0)) < LEAST_ESS as f64 {
        if sample.points.len() > MOST_EVALUATIONS {
            return Err("importance sampling found no proposal that fits".into());
        }
        let more = Weighted::from(&proposal, case, DRAWS_PER_STAGE, rng);
        sample.points.extend(more.points);
        sample.log_weights.extend(more.log_weights);
    }
    let mut chosen = resample(&sample.weights(1.0), draws, rng);
    chosen.shuffle(rng);
    Ok(chosen.iter().map(|&row| prior::constrain(&case.parameters, sample.points[row].as_slice())).collect())
}

fn ess(weights: &[f64]) -> f64 {
    1.0 / weights.iter().map(|weight| weight * weight).sum::<f64>()
}

impl Weighted {
    fn from(proposal: &Gaussian, case: &Case, count: usize, rng: &mut Rng) -> Self {
        let (dimension, freedom) = (proposal.mean.len(), FREEDOM as f64);
        let student = |_| {
            let mixing = DVector::from(prior::normals(FREEDOM, rng)).norm() / freedom.sqrt();
            DVector::from(prior::normals(dimension, rng)) / mixing
        };
        let standard: Vec<DVector<f64>> = (0..count).map(student).collect();
        let points: Vec<_> = standard.iter().map(|t| &proposal.mean + &proposal.root * t).collect();
        let log_weight = |(z, t): (&DVector<f64>, &DVector<f64>)| {
            let log_proposal = -0.5 * (freedom + dimension as f64) * (t.norm_squared() / freedom).ln_1p();
            case.log_likelihood_at(z.as_slice()) + prior::log_density(z.as_slice()) - log_proposal
        };
        let log_weights = points.par_iter().zip(&standard).map(log_weight).collect();
        Self { points, log_weights }
    }

    /// They sum to 1.
    fn weights(&self, power: f64) -> Vec<f64> {
        let top = self.log_weights.iter().copied().fold(f64::MIN, f64::max);
        let weights: Vec<f64> = self.log_weights.iter().map(|log| (power * (log - top)).exp()).collect();
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    fn moments(&self, power: f64) -> Option<Gaussian> {
        let weights = self.weights(power);
        let weighted = || self.points.iter().zip(weights.iter().copied());
        let mean: DVector<f64> = weighted().map(|(z, weight)| z * weight).sum();
        let covariance: DMatrix<f64> =
            weighted().map(|(z, weight)| (z - &mean) * (z - &mean).transpose() * weight).sum();
        Some(Gaussian { root: covariance.cholesky()?.unpack(), mean })
    }
}
