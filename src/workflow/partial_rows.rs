//! Tells the rows of a table that were made before some outputs were wanted from those whose run broke down.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// So many rows must lack the same values, since runs that break down stop at different places.
const FEWEST_ALIKE: usize = 10;
/// Rows that were added together lie in at most this many stretches.
const MOST_STRETCHES: usize = 3;
/// The standard normal score past which θ has a part in which rows lack the values.
const SIGNIFICANT: f64 = 4.0;

/// For each row, whether it lacks some of the `outputs` by design. The columns before those are its inputs.
pub fn find(rows: &Matrix, outputs: Range<usize>) -> Vec<bool> {
    let mut by_gaps: HashMap<Vec<bool>, Vec<usize>> = HashMap::new();
    for (id, row) in rows.rows().enumerate() {
        let gaps: Vec<bool> = row[outputs.clone()].iter().map(|value| value.is_nan()).collect();
        if gaps.contains(&true) && gaps.contains(&false) {
            by_gaps.entry(gaps).or_default().push(id);
        }
    }
    let mut is_partial = vec![false; rows.height()];
    let has_values = |id: &usize| rows.row(*id)[outputs.clone()].iter().any(|value| !value.is_nan());
    for alike in by_gaps.values().filter(|alike| alike.len() >= FEWEST_ALIKE) {
        let stretches = alike.chunk_by(|a, b| !(a + 1..*b).any(|between| has_values(&between))).count();
        let sets_apart = |input: usize| is_set_apart(&rows.column(input), alike);
        // A table that is sorted by a parameter has its failures together too.
        let is_sorted_by = |input: usize| {
            let values = rows.column(input);
            sets_apart(input) && (values.is_sorted() || values.iter().rev().is_sorted())
        };
        let were_added_together = stretches <= MOST_STRETCHES && !(0..outputs.start).any(is_sorted_by);
        if were_added_together || !(0..outputs.start).any(sets_apart) {
            alike.iter().for_each(|id| is_partial[*id] = true);
        }
    }
    is_partial
}

/// Whether the rows of `group` have other values than the rest, by the mean of their ranks or of the squares of those.
fn is_set_apart(values: &[f64], group: &[usize]) -> bool {
    let ranks = stats::standardised(&stats::ranks(values));
    let squares = stats::standardised(&ranks.iter().map(|rank| rank * rank).collect::<Vec<_>>());
    let sd = (group.len() as f64 * (1.0 - group.len() as f64 / values.len() as f64)).sqrt();
    [ranks, squares]
        .iter()
        .any(|scores| group.iter().map(|id| scores[*id]).sum::<f64>().abs() > SIGNIFICANT * sd)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    /// How many of 300 rows are partial, if those that `lacks` picks by their position and θ lack their second output.
    fn partial(thetas: &[f64], lacks: impl Fn(usize, f64) -> bool) -> usize {
        let row = |(id, theta): (usize, &f64)| [*theta, 1.0, if lacks(id, *theta) { f64::NAN } else { 2.0 }];
        find(&Matrix::from_rows(3, thetas.iter().enumerate().map(row)), 1..3)
            .into_iter()
            .filter(|is| *is)
            .count()
    }

    #[test]
    fn rows_are_partial_only_if_theta_has_no_part_in_what_they_lack() {
        let thetas = normals(300, 1, 1).column(0);
        assert_eq!(partial(&thetas, |id, _| id < 250), 250);
        assert_eq!(partial(&thetas, |id, _| id % 2 == 0), 150);
        assert_eq!(partial(&thetas, |_, theta| theta > 0.5), 0);
        assert_eq!(partial(&thetas, |_, theta| theta.abs() > 1.0), 0);
        assert_eq!(partial(&stats::sorted(&thetas), |_, theta| theta > 0.5), 0);
    }
}
