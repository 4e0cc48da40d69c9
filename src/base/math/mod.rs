//! Matrices, statistics and optimisation.

pub mod circular;
pub mod gradients;
pub mod linalg;
pub mod matrix;
pub mod minimise;
pub mod pareto;
pub mod regression;
pub mod semiseparable;
pub mod smoother;
pub mod stats;
pub mod triangular;
pub mod whitening;
