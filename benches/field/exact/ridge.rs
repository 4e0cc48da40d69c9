//! One mode of a regression whose last parameter is the noise's sd, by importance sampling.
//!
//! However thin and curved that mode is, the residuals' components along its tangent plane are nearly normal.

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::resample;
use crate::case::Case;
use crate::{Fallible, Rng, noise, prior};

const PROPOSALS: u64 = 100_000;
const LEAST_ESS: f64 = 4000.0;
/// Each draw is reached from the mode in so many stages.
const STAGES: usize = 8;
const STEP: f64 = 1e-5;

type Residuals = Box<dyn Fn(&[f64]) -> Vec<f64> + Send + Sync>;

pub struct Ridge {
    pub residuals: Residuals,
    /// A θ within the mode.
    pub start: Vec<f64>,
}

impl Ridge {
    /// `relative` is θ over `start`.
    fn theta(&self, relative: &DVector<f64>) -> Vec<f64> {
        relative.iter().zip(&self.start).map(|(relative, start)| relative * start).collect()
    }

    fn at(&self, relative: &DVector<f64>) -> DVector<f64> {
        (self.residuals)(&self.theta(relative)).into()
    }

    fn jacobian(&self, relative: &DVector<f64>) -> DMatrix<f64> {
        let column = |index: usize| {
            let step =
                DVector::from_fn(relative.len(), |own, _| f64::from(own == index) * STEP * relative[index]);
            (self.at(&(relative + &step)) - self.at(&(relative - &step))) / (2.0 * step[index])
        };
        DMatrix::from_columns(&Vec::from_iter((0..relative.len()).map(column)))
    }

    /// By Newton's method. Also gives the log of the determinant there.
    fn solve(
        &self,
        plane: &DMatrix<f64>,
        mut relative: DVector<f64>,
        wanted: &DVector<f64>,
    ) -> Option<(DVector<f64>, f64)> {
        let (from, mut determinant) = (plane.tr_mul(&self.at(&relative)), 0.0);
        for stage in (1..=STAGES).flat_map(|stage| [stage; 2]).chain([STAGES; 4]) {
            let miss = plane.tr_mul(&self.at(&relative)) - from.lerp(wanted, stage as f64 / STAGES as f64);
            let factors = plane.tr_mul(&self.jacobian(&relative)).lu();
            relative -= factors.solve(&miss)?;
            determinant = factors.determinant();
        }
        let is_reached =
            (plane.tr_mul(&self.at(&relative)) - wanted).norm() < 1e-3 * self.start[relative.len()];
        is_reached.then(|| (relative, determinant.abs().ln()))
    }

    pub fn sample(&self, case: &Case, draws: usize, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
        let (size, seed) = (self.start.len() - 1, rng.random::<u64>());
        let mut mode = DVector::from_element(size, 1.0);
        for _ in 0..5 {
            mode = self
                .solve(&self.jacobian(&mode).qr().q(), mode, &DVector::zeros(size))
                .ok_or("no mode was found")?
                .0;
        }
        let (plane, residuals) = (self.jacobian(&mode).qr().q(), self.at(&mode));
        let freedom = (residuals.len() - size) as f64;
        let (log_sd, spread) = ((residuals.norm() / freedom.sqrt()).ln(), freedom.sqrt().recip());
        let propose = |index: u64| {
            let mut rng = Rng::seed_from_u64(seed.wrapping_add(index));
            let sd = (log_sd + spread * prior::normal(&mut rng)).exp();
            let wanted = DVector::from(prior::normals(size, &mut rng)) * 1.1 * sd;
            let (relative, log_determinant) = self.solve(&plane, mode.clone(), &wanted)?;
            let theta = [self.theta(&relative), vec![sd]].concat();
            let proposal = noise::lognormal(sd, log_sd.exp(), spread)
                + wanted.iter().map(|own| noise::normal(*own, 0.0, 1.1 * sd)).sum::<f64>();
            let log = prior::log_box_density(&case.parameters, &theta)? + (case.log_likelihood)(&theta)
                - proposal
                - log_determinant;
            Some((theta, log))
        };
        let (thetas, logs): (Vec<Vec<f64>>, Vec<f64>) =
            (0..PROPOSALS).into_par_iter().filter_map(propose).unzip();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        let weights = DVector::from_vec(logs).map(|log| (log - top).exp());
        match weights.sum().powi(2) / weights.norm_squared() {
            ess if ess > LEAST_ESS => Ok(resample(weights.as_slice(), draws, rng)
                .into_iter()
                .map(|row| thetas[row].clone())
                .collect()),
            ess => Err(format!("the exact draws have an ESS of only {ess:.0}").into()),
        }
    }
}
