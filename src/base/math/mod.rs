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

/// Does `work` with the widest vectors that this processor has. It must be `#[inline(always)]` to be compiled for them.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
