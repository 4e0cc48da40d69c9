//! The covariance of the Gaussian process: linear + smooth + rough + nugget.
//!
//! The smooth part is rational quadratic, close to a squared exponential. The rough part is a like mixture of Matérn 3/2
//! kernels, and takes up kinks. Neither needs an exponential, which would be most of the cost of a prediction.

use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::{stats, vectorised};

/// The share of the largest variance that the nugget has at least, so that the matrix can be factored.
pub const JITTER: f64 = 1e-12;

const BATCH: usize = 16;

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
    /// The images again, `BATCH` at a time and axis by axis, so that a batch's distances stay in registers.
    batches: Vec<[f64; BATCH]>,
}

impl KernelInputs {
    /// From differences. Products of the images would be quicker, but their rounding makes a prediction jitter.
    pub fn squared_distances(&self, others: &Self) -> Matrix {
        let mut distances = Matrix::filled(self.images.height(), others.images.height(), 0.0);
        vectorised(
            #[inline(always)]
            || {
                for (row, image) in distances.rows_mut().zip(self.images.rows()) {
                    for (entries, batch) in
                        row.chunks_mut(BATCH).zip(others.batches.chunks(image.len().max(1)))
                    {
                        let mut sums = [0.0; BATCH];
                        for (own, axis) in image.iter().zip(batch) {
                            sums = std::array::from_fn(|place| sums[place] + (own - axis[place]).powi(2));
                        }
                        match <&mut [f64; BATCH]>::try_from(&mut *entries) {
                            Ok(whole) => *whole = sums,
                            Err(_) => entries.copy_from_slice(&sums[..entries.len()]),
                        }
                    }
                }
            },
        );
        distances
    }
}

impl CovarianceKernel {
    pub fn points(&self, inputs: Matrix) -> KernelInputs {
        let images = linalg::row_products(&inputs, &self.metric);
        let mut batches = vec![[0.0; BATCH]; images.height().div_ceil(BATCH) * images.width()];
        for (point, image) in images.rows().enumerate() {
            let batch = &mut batches[point / BATCH * image.len()..];
            batch.iter_mut().zip(image).for_each(|(axis, value)| axis[point % BATCH] = *value);
        }
        KernelInputs { inputs, images, batches }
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
        let distances = points.squared_distances(others);
        vectorised(
            #[inline(always)]
            || {
                for (entry, squared) in covariance.values_mut().iter_mut().zip(distances.values()) {
                    *entry = self.linear * (1.0 + *entry) + self.stationary(*squared).value;
                }
            },
        );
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
