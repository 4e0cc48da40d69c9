//! A periodic Matérn field of any size, whose covariance the Hartley transform makes diagonal.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use nalgebra::DMatrix;

use super::image::{self, Imager, Layout};
use crate::Rng;
use crate::case::{Case, Reference};
use crate::prior::{self, Prior};

struct Matern {
    /// Orthogonal and symmetric.
    hartley: DMatrix<f64>,
    /// The observation's transform.
    observed: OnceLock<DMatrix<f64>>,
}

pub fn case(side: usize, rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 0.5, max: 2.0 }.named("sd"),
        Prior::LogUniform { min: 1.0, max: 6.0 }.named("range"),
        Prior::Uniform { min: 0.4, max: 1.6 }.named("smoothness"),
    ];
    let hartley = DMatrix::from_fn(side, side, |a, b| {
        let (sin, cos) = (TAU * (a * b) as f64 / side as f64).sin_cos();
        (sin + cos) / (side as f64).sqrt()
    });
    let model = Matern { hartley, observed: OnceLock::new() };
    image::observe(parameters, model, Layout::square(side), Reference::Importance, rng)
}

impl Matern {
    /// The variance at each frequency.
    fn spectrum(&self, theta: &[f64]) -> DMatrix<f64> {
        let [sd, range, smoothness] = std::array::from_fn(|index| theta[index]);
        let side = self.hartley.nrows();
        let squared = |index: usize| (TAU * index.min(side - index) as f64 / side as f64).powi(2);
        let shape = DMatrix::from_fn(side, side, |a, b| {
            (2.0 * smoothness / range.powi(2) + squared(a) + squared(b)).powf(-smoothness - 1.0)
        });
        &shape * (sd * sd / shape.mean())
    }

    fn transform(&self, image: DMatrix<f64>) -> DMatrix<f64> {
        &self.hartley * image * &self.hartley
    }
}

impl Imager for Matern {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        self.transform(self.spectrum(theta).map(|variance| variance.sqrt() * prior::normal(rng))).data.into()
    }

    fn log_likelihood(&self, theta: &[f64], values: &[f64]) -> f64 {
        let side = self.hartley.nrows();
        let observed =
            self.observed.get_or_init(|| self.transform(DMatrix::from_column_slice(side, side, values)));
        -0.5 * self
            .spectrum(theta)
            .zip_map(observed, |variance, value| variance.ln() + value * value / variance)
            .sum()
    }
}
