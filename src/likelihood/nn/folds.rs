//! Which simulations are held out from which network.

use crate::base::seed::scatter;

pub const FOLDS: usize = 10;

/// The fold of a simulation, by its position among all. Each ten in a row go to all ten, in an order that no grid follows.
pub fn fold(origin: usize) -> usize {
    (origin + scatter(origin / FOLDS, FOLDS)) % FOLDS
}

/// An origin of its own for each of a simulation's `parts`, in the simulation's fold.
pub fn origin_of_part(origin: usize, part: usize, parts: usize) -> usize {
    let ten = origin * parts + part;
    ten * FOLDS + (fold(origin) + FOLDS - scatter(ten, FOLDS)) % FOLDS
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_parts_of_a_simulation_are_held_out_together() {
        let parts: HashSet<_> = (0..300).map(|row| origin_of_part(row / 3, row % 3, 3)).collect();
        assert_eq!(parts.len(), 300);
        assert!((0..300).all(|row| fold(origin_of_part(row / 3, row % 3, 3)) == fold(row / 3)));
    }

    #[test]
    fn every_fold_sees_every_column_of_a_grid() {
        for columns in [2, 10, 20, 50] {
            let pairs: HashSet<_> = (0..200 * columns).map(|row| (fold(row), row % columns)).collect();
            assert_eq!(pairs.len(), FOLDS * columns);
        }
    }
}
