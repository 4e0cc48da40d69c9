//! Matrices, statistics and optimisation.

pub mod circular;
pub mod gradients;
pub mod linalg;
pub mod matrix;
pub mod minimise;
pub mod regression;
pub mod stats;
pub mod whitening;
