//! Puts numbers in the units in which a network reads them.

use candle_core::{Device, Result, Tensor};

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

pub const SQUASH_KNEE: f32 = 3.0;

/// Logarithmic beyond the knee, so that an outlier does not send a network far from where it has been.
pub fn squash(residual: f64) -> f32 {
    let (residual, size) = (residual as f32, residual.abs() as f32);
    if size <= SQUASH_KNEE {
        residual
    } else {
        (SQUASH_KNEE + (size - (SQUASH_KNEE - 1.0)).min(1e30).ln()).copysign(residual)
    }
}

pub(super) fn unsquash(squashed: f32) -> f32 {
    match squashed.abs() - SQUASH_KNEE {
        beyond if beyond > 0.0 => (beyond.exp() + (SQUASH_KNEE - 1.0)).copysign(squashed),
        _ => squashed,
    }
}

/// The derivative of `squash`, from its value.
pub fn squash_derivative(squashed: f32) -> f64 {
    if squashed.abs() <= SQUASH_KNEE { 1.0 } else { f64::from(SQUASH_KNEE - squashed.abs()).exp() }
}

/// A column's mean and sd.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub centre: f64,
    pub spread: f64,
}

impl Unit {
    /// A constant has a spread of 1.
    pub fn of(values: &[f64]) -> Self {
        let sd = stats::sd(values);
        Self { centre: stats::mean(values), spread: if sd.is_normal() { sd } else { 1.0 } }
    }
}

/// A unit for each column of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scaling(pub Vec<Unit>);

impl Scaling {
    pub fn of(table: &Matrix) -> Self {
        Self((0..table.width()).map(|column| Unit::of(&table.column(column))).collect())
    }

    pub fn apply(&self, row: &[f64]) -> impl Iterator<Item = f32> {
        row.iter().zip(&self.0).map(|(value, unit)| squash((value - unit.centre) / unit.spread))
    }

    pub fn tensor(&self, table: &Matrix) -> Result<Tensor> {
        let values: Vec<f32> = table.rows().flat_map(|row| self.apply(row)).collect();
        Tensor::from_vec(values, (table.height(), table.width()), &Device::Cpu)
    }
}
