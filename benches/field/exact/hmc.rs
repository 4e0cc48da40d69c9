//! Hamiltonian Monte Carlo for nonlinear least squares, with the Laplace approximation as its metric.

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Gaussian;
use crate::{Rng, prior};

const GAUSS_NEWTON_STEPS: usize = 60;
/// Whole steps overshoot far from the mode.
const DAMPING: f64 = 0.3;
const CHAINS: usize = 4;
const WARM_UP: usize = 300;
const TARGET_ACCEPTANCE: f64 = 0.8;
const FIRST_STEP_SIZE: f64 = 0.1;
const ADAPTATION_RATE: f64 = 0.1;
/// A standard normal forgets its start after π/2.
const MEAN_DURATION: f64 = 1.6;
const MOST_LEAPFROGS: f64 = 200.0;

/// A model with normal noise, in the unconstrained space, and with outputs in units of the noise's sd.
pub trait LeastSquares: Send + Sync {
    fn linearise(&self, z: &DVector<f64>) -> Linearised<'_>;
}

/// Multiplies by the transpose of the predictions' Jacobian.
type Adjoint<'a> = Box<dyn Fn(&DVector<f64>) -> DVector<f64> + 'a>;

pub struct Linearised<'a> {
    /// Observed less predicted.
    pub residuals: DVector<f64>,
    pub adjoint: Adjoint<'a>,
}

pub fn sample(model: &dyn LeastSquares, dimension: usize, draws: usize, rng: &mut Rng) -> Vec<DVector<f64>> {
    let sampler = Sampler { model, laplace: laplace(model, dimension) };
    let seeds: [u64; CHAINS] = rng.random();
    seeds
        .par_iter()
        .flat_map_iter(|&seed| sampler.chain(draws / CHAINS, &mut Rng::seed_from_u64(seed)))
        .collect()
}

fn laplace(model: &dyn LeastSquares, dimension: usize) -> Gaussian {
    let posterior_around = |z: &DVector<f64>| {
        let Linearised { residuals, adjoint } = model.linearise(z);
        let identity = DMatrix::identity(residuals.len(), residuals.len());
        let rows: Vec<_> = identity.column_iter().map(|output| adjoint(&output.into()).transpose()).collect();
        let jacobian = DMatrix::from_rows(&rows);
        Gaussian::linear_posterior(&jacobian, &(residuals + &jacobian * z))
    };
    let step = |z: DVector<f64>, _| z.lerp(&posterior_around(&z).mean, DAMPING);
    posterior_around(&(0..GAUSS_NEWTON_STEPS).fold(DVector::zeros(dimension), step))
}

struct Sampler<'a> {
    model: &'a dyn LeastSquares,
    laplace: Gaussian,
}

#[derive(Clone)]
struct Point {
    z: DVector<f64>,
    log_posterior: f64,
    /// In the coordinates in which the Laplace approximation is a standard normal.
    gradient: DVector<f64>,
}

struct Transition {
    point: Point,
    acceptance: f64,
}

impl Sampler<'_> {
    fn chain(&self, draws: usize, rng: &mut Rng) -> Vec<DVector<f64>> {
        let mut current = self.point(self.laplace.sample(rng));
        let mut step_size = FIRST_STEP_SIZE;
        for _ in 0..WARM_UP {
            let Transition { point, acceptance } = self.transition(&current, step_size, rng);
            step_size *= (ADAPTATION_RATE * (acceptance - TARGET_ACCEPTANCE)).exp();
            current = point;
        }
        let draw = |_| {
            current = self.transition(&current, step_size, rng).point;
            current.z.clone()
        };
        (0..draws).map(draw).collect()
    }

    fn transition(&self, start: &Point, step_size: f64, rng: &mut Rng) -> Transition {
        let energy =
            |point: &Point, momentum: &DVector<f64>| 0.5 * momentum.norm_squared() - point.log_posterior;
        let mut momentum = DVector::from(prior::normals(start.z.len(), rng));
        let initial_energy = energy(start, &momentum);
        let leapfrogs = (MEAN_DURATION / step_size).ceil().min(MOST_LEAPFROGS) as usize;
        // Some short steps let a chain leave a region of high curvature.
        let step_size = step_size * rng.random_range(0.5..1.5);
        let mut end = start.clone();
        for _ in 0..leapfrogs {
            momentum += &end.gradient * (0.5 * step_size);
            end = self.point(&end.z + &self.laplace.root * &momentum * step_size);
            momentum += &end.gradient * (0.5 * step_size);
        }
        let ratio = (initial_energy - energy(&end, &momentum)).exp();
        let acceptance = if ratio.is_nan() { 0.0 } else { ratio.min(1.0) };
        Transition { point: if rng.random_bool(acceptance) { end } else { start.clone() }, acceptance }
    }

    fn point(&self, z: DVector<f64>) -> Point {
        let Linearised { residuals, adjoint } = self.model.linearise(&z);
        Point {
            log_posterior: prior::log_density(z.as_slice()) - 0.5 * residuals.norm_squared(),
            gradient: self.laplace.root.tr_mul(&(adjoint(&residuals) - &z)),
            z,
        }
    }
}
