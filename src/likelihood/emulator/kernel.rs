//! The covariance of the Gaussian process: linear + smooth + rough + nugget.
//!
//! The smooth part is rational quadratic, close to a squared exponential. The rough part is a like mixture of Matérn 3/2
//! kernels, and takes up kinks. Neither needs an exponential, which would be most of the cost of a prediction.

use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// The share of the largest variance that the nugget has at least, so that the matrix can be factored.
pub const JITTER: f64 = 1e-12;

/// The smooth part has variance 1, and the others are relative to it.
#[derive(Clone, Debug)]
pub struct CovarianceKernel {
    /// Distances are between the inputs times this. Its rows need not be axes, so it can follow a ridge.
    pub metric: Matrix,
    pub linear: f64,
    pub rough: f64,
    /// How much faster the rough part varies.
    pub rough_rate: f64,
    pub nugget: f64,
}

/// One part at a squared distance, and its derivative by that.
pub struct KernelTerm {
    pub value: f64,
    pub derivative: f64,
}

fn eighth_power(value: f64) -> f64 {
    let square = value * value;
    (square * square) * (square * square)
}

#[inline]
pub fn smooth(squared: f64) -> KernelTerm {
    let base = (1.0 + squared / 16.0).recip();
    let value = eighth_power(base);
    KernelTerm { value, derivative: -0.5 * value * base }
}

#[inline]
pub fn rough(squared: f64, rate: f64) -> KernelTerm {
    let distance = rate * squared.sqrt();
    let base = (1.0 + distance * (1.0 / 7.0)).recip();
    let power = eighth_power(base);
    KernelTerm {
        value: (1.0 + distance * (8.0 / 7.0)) * power,
        derivative: -(4.0 / 7.0) * rate * rate * power * base,
    }
}

/// Inputs, with what a kernel needs of each.
#[derive(Clone, Debug)]
pub struct KernelInputs {
    pub inputs: Matrix,
    /// The inputs as the metric maps them.
    pub images: Matrix,
    squared_lengths: Vec<f64>,
}

impl KernelInputs {
    pub fn squared_distances(&self, others: &Self) -> Matrix {
        let mut distances = linalg::row_products(&self.images, &others.images);
        for (row, own) in distances.rows_mut().zip(&self.squared_lengths) {
            for (entry, other) in row.iter_mut().zip(&others.squared_lengths) {
                let squared = own + other - 2.0 * *entry;
                *entry = if squared > 0.0 { squared } else { 0.0 };
            }
        }
        distances
    }
}

impl CovarianceKernel {
    pub fn points(&self, inputs: Matrix) -> KernelInputs {
        let images = linalg::row_products(&inputs, &self.metric);
        KernelInputs {
            squared_lengths: images.rows().map(|image| stats::dot(image, image)).collect(),
            images,
            inputs,
        }
    }

    /// The smooth and the rough part together.
    #[inline]
    pub fn stationary(&self, squared: f64) -> KernelTerm {
        let (smooth, rough) = (smooth(squared), rough(squared, self.rough_rate));
        KernelTerm {
            value: smooth.value + self.rough * rough.value,
            derivative: smooth.derivative + self.rough * rough.derivative,
        }
    }

    /// A row for each of `points`, and a column for each of `others`.
    pub fn between(&self, points: &KernelInputs, others: &KernelInputs) -> Matrix {
        let mut covariance = linalg::row_products(&points.inputs, &others.inputs);
        for (entry, squared) in
            covariance.values_mut().iter_mut().zip(points.squared_distances(others).values())
        {
            *entry = self.linear * (1.0 + *entry)
                + smooth(*squared).value
                + self.rough * rough(*squared, self.rough_rate).value;
        }
        covariance
    }

    /// The covariance of the runs at these points.
    pub fn of_runs(&self, points: &KernelInputs) -> Matrix {
        let mut covariance = self.between(points, points);
        covariance.rows_mut().enumerate().for_each(|(index, row)| row[index] += self.nugget);
        covariance
    }

    pub fn variance(&self, input: &[f64]) -> f64 {
        self.linear * (1.0 + stats::dot(input, input)) + 1.0 + self.rough + self.nugget
    }
}
