//! Which simulations are held out from which network.

pub const FOLDS: usize = 10;

/// The fold of a simulation, by its position among all.
pub fn fold(group: usize) -> usize {
    group % FOLDS
}
