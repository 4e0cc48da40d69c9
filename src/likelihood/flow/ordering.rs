//! Whether the order of an output's values matters, as it does in a series.

use crate::likelihood::training_set::TrainingSet;
use crate::matrix::Matrix;
use crate::stats;

const LAGS: usize = 8;

/// Whether neighbours among these columns are alike within a row, in level or in size, more than chance allows.
pub fn is_ordered(data: &TrainingSet, columns: &[usize]) -> bool {
    let sample = data.x.select((0..data.x.height()).step_by(data.x.height().div_ceil(500)));
    let ranked = |sizes: bool| {
        let scores = |column: &usize| {
            let levels = stats::standardised(&stats::ranks(&sample.column(*column)));
            if sizes {
                stats::standardised(&levels.iter().map(|level| level.abs()).collect::<Vec<_>>())
            } else {
                levels
            }
        };
        Matrix::from_rows(sample.height(), columns.iter().map(scores))
    };
    [false, true].map(ranked).iter().any(|table| {
        let series: Vec<Vec<f64>> = (0..table.width()).map(|row| table.column(row)).collect();
        // Each of these is chi-squared with one degree of freedom if the order means nothing.
        let strength = |lag: usize| {
            let squares =
                series.iter().map(|values| stats::dot(&values[lag..], &values[..values.len() - lag]).powi(2));
            squares.sum::<f64>() / (series.len() * columns.len()) as f64
        };
        (1..=LAGS).any(|lag| strength(lag) > 3.0)
    })
}
