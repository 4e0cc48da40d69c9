//! Finds values that are codes, such as -999 for no response, and no measurements.

use super::encoding::{Codes, Encoding};
use crate::base::math::stats;

const MOST_CODES: usize = 3;
const FEWEST_REPEATS: usize = 3;
/// The nearest distinct values by which a gap is judged.
const NEIGHBOURS: usize = 12;
/// A code lies this share of the others' interquartile range from them, and further than those neighbours reach.
const LEAST_GAP: f64 = 0.25;

/// The repeated values that lie apart at either end of the others.
pub fn find(values: &[f64]) -> Vec<f64> {
    let sorted = stats::sorted(values);
    let ties: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    let distinct: Vec<f64> = ties.iter().map(|ties| ties[0]).collect();
    if distinct.len() < 2 * (NEIGHBOURS + MOST_CODES) {
        return Vec::new();
    }
    let spread = stats::quantile(&distinct, 0.75) - stats::quantile(&distinct, 0.25);
    let mut codes = Vec::new();
    for inwards in [ties.clone(), ties.into_iter().rev().collect()] {
        let distance = |a: usize, b: usize| (inwards[a][0] - inwards[b][0]).abs();
        let lie_apart = |count: &usize| {
            let gap = distance(count - 1, *count);
            inwards[..*count].iter().all(|ties| ties.len() >= FEWEST_REPEATS)
                && gap > LEAST_GAP * spread
                && gap > distance(*count, count + NEIGHBOURS)
        };
        let count = (1..=MOST_CODES).rev().find(lie_apart).unwrap_or(0);
        codes.extend(inwards[..count].iter().map(|ties| ties[0]));
    }
    stats::sorted(&codes)
}

/// Gives the codes their cells. `tops` are the upper ends of the measurements' cells.
pub fn beside(measured: Encoding, values: Vec<f64>, tops: &[f64]) -> Encoding {
    if values.is_empty() {
        return measured;
    }
    let tops = stats::sorted(&tops.iter().copied().filter(|top| top.is_finite()).collect::<Vec<_>>());
    let (highest, near) = (tops[tops.len() - 1], tops[tops.len().saturating_sub(NEIGHBOURS)]);
    // Close to a deadline, whose code then takes the tail that was cut off, and well past a tail that is whole.
    let bound = highest + 2.0 * (highest - near);
    Encoding::Coded { measured: Box::new(measured), codes: Codes { values, bound, gap: stats::sd(&tops) } }
}
