//! Rejects the few moves that land far from every simulation of a focused network, where it only extrapolates.

use rayon::prelude::*;

use super::Posterior;
use super::sampler::Chains;
use crate::base::math::matrix::Matrix;

/// More than this share of the draws may be a real mode, and is left for the checks to judge.
const MOST_STRAYS: f64 = 0.005;

/// `chains` are of θ.
pub fn reject(posterior: &Posterior, chains: &mut Chains) {
    let Posterior { surrogate, prior, joint, .. } = posterior;
    // A rare level of a discrete parameter is far from the others, however well it is known.
    if !surrogate.region.is_truncated || !prior.discrete_coordinates().is_empty() {
        return;
    }
    let inputs = joint.some_inputs(&chains.points);
    let is_stray: Vec<bool> =
        inputs.values().par_chunks(inputs.width()).map(|row| surrogate.region.is_remote(row)).collect();
    chains.points = staying_put(&chains.points, chains.count, &is_stray);
}

/// Each stray is replaced by the last draw of its chain that is none, or else by the first.
fn staying_put(points: &Matrix, chains: usize, is_stray: &[bool]) -> Matrix {
    let (length, strays) = (points.height() / chains, is_stray.iter().filter(|is_stray| **is_stray).count());
    if strays as f64 > MOST_STRAYS * points.height() as f64 {
        return points.clone();
    }
    let source = |row: usize| {
        let first = row - row % length;
        (first..=row).rev().chain(row..first + length).find(|other| !is_stray[*other]).unwrap_or(row)
    };
    points.select((0..points.height()).map(source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_strays_stay_in_their_chains_and_many_are_left_alone() {
        let points = Matrix::from_fn(1000, 1, |row, _| row as f64);
        let moved = |strays: &[usize]| {
            let after = staying_put(&points, 2, &Vec::from_iter((0..1000).map(|row| strays.contains(&row))));
            Vec::from_iter((0..).zip(after.column(0)).filter(|(row, value)| f64::from(*row) != *value))
        };
        assert_eq!(moved(&[7, 8, 500]), [(7, 6.0), (8, 6.0), (500, 501.0)]);
        assert_eq!(moved(&[1, 2, 3, 4, 5, 6]), []);
    }
}
