//! The posterior of a linear model with normal noise, in the unconstrained space.

use nalgebra::{DMatrix, DVector};

use crate::{Rng, prior};

pub struct Gaussian {
    pub mean: DVector<f64>,
    /// Times its transpose, the covariance.
    pub root: DMatrix<f64>,
}

impl Gaussian {
    /// Of a standard normal z, given that `observed` is `design` z plus standard normal noise.
    pub fn linear_posterior(design: &DMatrix<f64>, observed: &DVector<f64>) -> Self {
        let precision = design.tr_mul(design) + DMatrix::identity(design.ncols(), design.ncols());
        let covariance = precision.cholesky().expect("the prior makes it positive definite").inverse();
        let mean = &covariance * design.tr_mul(observed);
        Self { mean, root: covariance.cholesky().expect("so is its inverse").unpack() }
    }

    pub fn sample(&self, rng: &mut Rng) -> DVector<f64> {
        &self.mean + &self.root * DVector::from(prior::normals(self.mean.len(), rng))
    }
}
