//! The map from a process's inputs to those of its kernel.

use crate::base::math::matrix::Matrix;
use crate::likelihood::nn::Scaling;

#[derive(Clone)]
pub struct InputMap {
    /// Gives the inputs that were run a mean of 0 and an sd of 1.
    pub scaling: Scaling,
    /// One for each input, or none. A period, for one, changes its outputs far faster where it is short.
    pub bends: Vec<f64>,
}

/// (exp(`bend` x) − 1) / `bend`, whose slope is 1 + `bend` times that.
pub fn bent(x: f64, bend: f64) -> f64 {
    if bend.abs() < 1e-9 { x } else { (bend * x).min(30.0).exp_m1() / bend }
}

impl InputMap {
    fn bend(&self, column: usize) -> f64 {
        self.bends.get(column).copied().unwrap_or(0.0)
    }

    pub fn apply(&self, inputs: &Matrix) -> Matrix {
        Matrix::from_fn(inputs.height(), inputs.width(), |row, column| {
            let unit = &self.scaling.0[column];
            bent((inputs.row(row)[column] - unit.centre) / unit.spread, self.bend(column))
        })
    }

    /// Each entry of `factors`, times the map's slope where it gives that entry of `mapped`.
    pub fn times_slopes(&self, mapped: &Matrix, factors: &Matrix) -> Matrix {
        Matrix::from_fn(mapped.height(), mapped.width(), |row, column| {
            factors.row(row)[column] * (1.0 + self.bend(column) * mapped.row(row)[column])
                / self.scaling.0[column].spread
        })
    }
}
