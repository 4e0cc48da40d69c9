//! Gaussian fields that are not periodic, by Cholesky factors of their covariances.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, Par};
use rand::RngExt;

use super::image::{self, Imager, Layout};
use crate::Rng;
use crate::case::{Case, Reference};
use crate::prior::{self, Prior};

/// Of θ, between two places that are this far apart along each axis.
type Covariance = fn(&[f64], [f64; 2]) -> f64;

/// A Matérn field of smoothness 3/2, drawn out along one direction, with noise of a tenth of its sd.
pub fn anisotropic(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 0.5, max: 2.0 }.named("sd"),
        Prior::LogUniform { min: 1.5, max: 8.0 }.named("range"),
        Prior::Uniform { min: 1.2, max: 3.0 }.named("ratio"),
        Prior::Uniform { min: 0.0, max: 1.5 }.named("angle"),
    ];
    let covariance: Covariance = |theta, [down, across]| {
        let (sin, cos) = theta[3].sin_cos();
        let (along, athwart) = (cos * across + sin * down, cos * down - sin * across);
        let distance = 3f64.sqrt() * along.hypot(theta[2] * athwart) / theta[1];
        let nugget = if distance == 0.0 { 0.01 } else { 0.0 };
        theta[0].powi(2) * ((1.0 + distance) * (-distance).exp() + nugget)
    };
    image::observe(parameters, Grid { side: 32, covariance }, Layout::square(32), Reference::Importance, rng)
}

/// As in Zammit-Mangion, Sainsbury-Dale and Huser (2025), on the unit square.
pub fn exponential(rng: &mut Rng) -> Case {
    let parameters = vec![Prior::Uniform { min: 0.0, max: 0.6 }.named("range")];
    let covariance: Covariance = |theta, [down, across]| (-down.hypot(across) / 15.0 / theta[0]).exp();
    image::observe(parameters, Grid { side: 16, covariance }, Layout::square(16), Reference::Importance, rng)
}

pub fn scattered(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 0.5, max: 2.0 }.named("sd"),
        Prior::LogUniform { min: 0.03, max: 0.3 }.named("range"),
        Prior::Uniform { min: 0.05, max: 0.6 }.named("noise_sd"),
    ];
    let covariance: Covariance = |theta, [north, east]| match north.hypot(east) {
        0.0 => theta[0].powi(2) + theta[2].powi(2),
        distance => theta[0].powi(2) * (-distance / theta[1]).exp(),
    };
    let places: Vec<[f64; 2]> = (0..300).map(|_| [rng.random(), rng.random()]).collect();
    let layout = Layout { keys: format!("places: {places:?}"), columns: 1 };
    image::observe(parameters, Scattered { places, covariance }, layout, Reference::Importance, rng)
}

/// The lower Cholesky factor of a covariance, by columns. faer's own aligned matrices would fragment the heap, whose
/// peak is reported.
struct Factor {
    size: usize,
    values: Vec<f64>,
}

impl Factor {
    fn of(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut values = vec![0.0; size * size];
        for (column, own) in values.chunks_mut(size).enumerate() {
            (column..size).for_each(|row| own[row] = entry(row, column));
        }
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let (matrix, stack) =
            (MatMut::from_column_major_slice_mut(&mut values, size, size), MemStack::new(&mut scratch));
        if cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default()).is_err() {
            values.fill(f64::NAN);
        }
        Self { size, values }
    }

    /// Each from its diagonal entry down.
    fn columns(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.values.chunks(self.size).enumerate().map(|(index, column)| (index, &column[index..]))
    }

    fn sample(&self, rng: &mut Rng) -> Vec<f64> {
        let mut draw = vec![0.0; self.size];
        for (index, column) in self.columns() {
            let z = prior::normal(rng);
            draw[index..].iter_mut().zip(column).for_each(|(value, entry)| *value += z * entry);
        }
        draw
    }

    fn log_density(&self, values: impl Fn(usize) -> f64) -> f64 {
        let (mut rest, mut total) = (Vec::from_iter((0..self.size).map(values)), 0.0);
        for (index, column) in self.columns() {
            let z = rest[index] / column[0];
            rest[index..].iter_mut().zip(column).for_each(|(value, entry)| *value -= z * entry);
            total -= 0.5 * z * z + column[0].ln();
        }
        total
    }
}

struct Scattered {
    places: Vec<[f64; 2]>,
    covariance: Covariance,
}

impl Scattered {
    fn factor(&self, theta: &[f64]) -> Factor {
        Factor::of(self.places.len(), |a, b| {
            (self.covariance)(theta, [0, 1].map(|axis| self.places[a][axis] - self.places[b][axis]))
        })
    }
}

impl Imager for Scattered {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        self.factor(theta).sample(rng)
    }

    fn log_likelihood(&self, theta: &[f64], values: &[f64]) -> f64 {
        self.factor(theta).log_density(|place| values[place])
    }
}

/// A half turn leaves a stationary covariance as it is. So the means and the half differences of opposite pixels
/// are independent, and two factors of half the size cost a quarter of one.
struct Grid {
    side: usize,
    covariance: Covariance,
}

impl Grid {
    /// Of the means, and of the half differences.
    fn factors(&self, theta: &[f64]) -> [Factor; 2] {
        let (side, pixels, span) = (self.side, self.side.pow(2), 2 * self.side - 1);
        let offset = |index: usize| index as f64 - (side - 1) as f64;
        let by_offset: Vec<f64> = (0..span * span)
            .map(|at| (self.covariance)(theta, [offset(at / span), offset(at % span)]))
            .collect();
        let places: Vec<usize> = (0..pixels).map(|pixel| pixel / side * span + pixel % side).collect();
        let between = |a: usize, b: usize| by_offset[places[a] + span * span / 2 - places[b]];
        [1.0, -1.0].map(|sign| {
            Factor::of(pixels / 2, |a, b| 0.5 * (between(a, b) + sign * between(a, pixels - 1 - b)))
        })
    }
}

impl Imager for Grid {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        let [means, differences] = self.factors(theta).map(|factor| factor.sample(rng));
        let pairs = means.iter().zip(&differences);
        pairs
            .clone()
            .map(|(mean, half)| mean + half)
            .chain(pairs.rev().map(|(mean, half)| mean - half))
            .collect()
    }

    fn log_likelihood(&self, theta: &[f64], values: &[f64]) -> f64 {
        let [means, differences] = self.factors(theta);
        let opposite = |pixel: usize| values[values.len() - 1 - pixel];
        means.log_density(|pixel| 0.5 * (values[pixel] + opposite(pixel)))
            + differences.log_density(|pixel| 0.5 * (values[pixel] - opposite(pixel)))
    }
}
