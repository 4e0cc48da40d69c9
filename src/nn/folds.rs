//! Which simulations are held out from which network.

use crate::seed::scatter;

pub const FOLDS: usize = 10;

/// The fold of a simulation, by its position among all. Each ten in a row go to all ten, in an order that no grid follows.
pub fn fold(group: usize) -> usize {
    (group + scatter(group / FOLDS, FOLDS)) % FOLDS
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_fold_sees_every_column_of_a_grid() {
        for columns in [2, 10, 20, 50] {
            let pairs: HashSet<_> = (0..200 * columns).map(|row| (fold(row), row % columns)).collect();
            assert_eq!(pairs.len(), FOLDS * columns);
        }
    }
}
