//! Whether the order of an output's values matters, as it does in a series.

use crate::likelihood::training_set::TrainingSet;
use crate::matrix::Matrix;
use crate::regression::LeastSquares;
use crate::seed::stratified;
use crate::stats;

const LAGS: usize = 8;
const MOST_ROWS: usize = 500;
/// The mean of a statistic that is chi-squared with one degree of freedom if the order means nothing.
const SIGNIFICANT: f64 = 3.0;

/// Whether neighbours among these columns are alike, in level or in size, by more than θ and their row explain.
pub fn is_ordered(data: &TrainingSet, columns: &[usize]) -> bool {
    let independent = data.independent();
    let sample = independent.select(&stratified(independent.groups.len(), MOST_ROWS).collect::<Vec<_>>());
    let design = polynomials(&sample.context);
    let scores =
        |column: &usize| stats::standardised(&stats::ranks(&design.residuals(&sample.x.column(*column))));
    let by_column = Matrix::from_rows(sample.x.height(), columns.iter().map(scores));
    // Standardised within its row, a value has lost the shift and the scale that the whole row shares.
    let within_row = |values: &[f64]| stats::standardised(&stats::ranks(values));
    let levels: Vec<Vec<f64>> =
        (0..by_column.width()).map(|row| within_row(&by_column.column(row))).collect();
    let sizes: Vec<Vec<f64>> = levels
        .iter()
        .map(|row| within_row(&row.iter().map(|level| level.abs()).collect::<Vec<_>>()))
        .collect();
    [levels, sizes].iter().any(|rows| (1..=LAGS).any(|lag| strength(rows, lag) > SIGNIFICANT))
}

/// Powers of each input up to the third, as far as the rows allow.
fn polynomials(context: &Matrix) -> LeastSquares {
    let mut design = LeastSquares::new(context);
    let terms = (2..=3).flat_map(|power| (0..context.width()).map(move |input| (input, power)));
    for (input, power) in terms.take(context.height() / 10) {
        design.add(
            &stats::standardised(&context.column(input))
                .iter()
                .map(|value| value.powi(power))
                .collect::<Vec<_>>(),
        );
    }
    design
}

/// The mean square of the rows' autocorrelations, in units of what chance gives.
fn strength(rows: &[Vec<f64>], lag: usize) -> f64 {
    let square = |row: &Vec<f64>| stats::dot(&row[lag..], &row[..row.len() - lag]).powi(2) / row.len() as f64;
    stats::mean(&rows.iter().map(square).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::{Rng, Seed};
    use crate::testing::{normal, normals};

    /// `next` gives a value from θ, a draw that the whole row shares, and the value before.
    fn ordered(next: fn(f64, f64, f64, &mut Rng) -> f64) -> bool {
        let (context, mut rng, mut values) = (normals(600, 1, 1), Seed::new(2).rng(), Vec::new());
        for theta in context.column(0) {
            let (shared, mut last) = (normal(&mut rng), 0.0);
            for _ in 0..200 {
                last = next(theta, shared, last, &mut rng);
                values.push(last);
            }
        }
        let data = TrainingSet { context, x: Matrix::from_values(200, values), groups: (0..600).collect() };
        is_ordered(&data, &(0..200).collect::<Vec<_>>())
    }

    #[test]
    fn what_a_whole_row_shares_is_no_order() {
        assert!(!ordered(|theta, _, _, rng| theta + normal(rng)));
        assert!(!ordered(|theta, _, _, rng| theta.exp() * normal(rng)));
        assert!(!ordered(|theta, shared, _, rng| theta + shared + shared.exp() * normal(rng)));
    }

    #[test]
    fn memory_of_the_level_or_of_the_size_is_order() {
        assert!(ordered(|theta, _, last, rng| 0.5 * theta.tanh() * last + normal(rng)));
        assert!(ordered(|theta, _, last, rng| (theta.exp() + 0.5 * last * last).sqrt() * normal(rng)));
    }
}
