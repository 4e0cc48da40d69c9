//! The Sobol indices of one response, by Monte Carlo in batches.
//!
//! The first-order index is Var(E[f | θᵢ]) / Var f, by a smoother on the draws themselves. The total one is
//! E[Var(f | the others)] / Var f, by Jansen's estimator. Both hold for dependent inputs (Kucherenko et al. 2012).

use rayon::prelude::*;

use super::redraws::Redraws;
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::smoother::{Smoother, centred, column_squares};
use crate::base::math::stats;
use crate::problem::Coordinates;
use crate::results::prediction::LearntResponse;

const BATCHES: usize = 8;
/// About the multiplications that one response may take, for each kind of index.
const WORK: usize = 20_000_000_000;
const FEWEST_DRAWS: usize = 4096;
const FEWEST_REDRAWN: usize = 256;
/// A value whose sd is under this share of its size is constant but for rounding.
const CONSTANT: f64 = 1e-10;

/// The indices of one output, summary or prediction. Each table has a row for each parameter, and a column for each
/// value. That of a constant value is NaN.
#[derive(Clone, Debug)]
pub struct SeriesIndices {
    pub name: String,
    pub coordinates: Coordinates,
    pub first: Matrix,
    pub total: Matrix,
    pub error: Matrix,
    /// For each value: the share of its variance that is noise, and the regression's error over the variance of its mean.
    pub noise: Vec<f64>,
    pub unexplained: Vec<f64>,
}

/// Mean squares of one batch, for one input and each value.
struct BatchSquares {
    first: Vec<f64>,
    total: Vec<f64>,
    /// What redrawing has added to the variance, by half. It is 0 if the copula is right.
    excess: Vec<f64>,
}

pub struct SobolDesign<'a> {
    pub draws: &'a Matrix,
    pub redraws: Redraws<'a>,
    /// The inputs that vary.
    pub columns: &'a [usize],
    pub stop: &'a Stop,
}

impl SobolDesign<'_> {
    pub fn indices(&self, response: &LearntResponse) -> Result<SeriesIndices> {
        let (length, size) = (response.length(), self.columns.len());
        let affordable = WORK / (response.runs * (size + 50) + length * (size + 300));
        let stride = self.draws.height() / BATCHES;
        let (count, redrawn) =
            (affordable.max(FEWEST_DRAWS) / BATCHES, (affordable / size).max(FEWEST_REDRAWN) / BATCHES);
        let (mut variances, mut batches, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for first in (0..BATCHES).map(|batch| batch * stride) {
            let inputs = self.draws.select(first..first + count.min(stride));
            let values = response.at(&inputs);
            let (means, rows) = (values.column_means(), inputs.height() as f64 - 1.0);
            let (values, redrawn) = (centred(values), redrawn.min(inputs.height()));
            let (squares, before) = (column_squares(&values), values.select(0..redrawn));
            let of_input = |column: &usize| -> Result<BatchSquares> {
                self.stop.check()?;
                let after = response.at(&self.redraws.of(first..first + redrawn, *column)).less(&means);
                let changes = Matrix::from_values(length, stats::difference(after.values(), before.values()));
                let halved = |sums: Vec<f64>| sums.iter().map(|sum| sum / (2 * redrawn) as f64).collect();
                let explained = Smoother::new(&inputs.column(*column)).explained(&values, &squares);
                Ok(BatchSquares {
                    first: explained.iter().map(|sum| sum / rows).collect(),
                    total: halved(column_squares(&changes)),
                    excess: halved(stats::difference(&column_squares(&after), &column_squares(&before))),
                })
            };
            batches.push(self.columns.par_iter().map(of_input).collect::<Result<Vec<_>>>()?);
            variances.push(squares.iter().map(|sum| sum / rows).collect::<Vec<f64>>());
            sizes = means;
        }
        let blank = || Matrix::filled(size, length, f64::NAN);
        let mut own = SeriesIndices {
            name: response.name.clone(),
            coordinates: response.coordinates.clone(),
            first: blank(),
            total: blank(),
            error: blank(),
            noise: vec![f64::NAN; length],
            unexplained: vec![f64::NAN; length],
        };
        for (value, size_of_value) in sizes.iter().enumerate() {
            let variances: Vec<f64> = variances.iter().map(|batch| batch[value]).collect();
            let (variance, noise) = (stats::mean(&variances), response.noise[value]);
            own.noise[value] = noise / (noise + variance);
            if variance.sqrt() <= CONSTANT * size_of_value.abs() {
                continue;
            }
            let unexplained = response.error[value] / variance;
            own.unexplained[value] = unexplained;
            for (input, column) in self.columns.iter().enumerate() {
                let share = |part: fn(&BatchSquares) -> &[f64]| {
                    VarianceShare::of(
                        &batches.iter().map(|batch| part(&batch[input])[value]).collect::<Vec<_>>(),
                        &variances,
                    )
                };
                let (first, total, excess) =
                    (share(|own| &own.first), share(|own| &own.total), share(|own| &own.excess));
                let of_copula = if self.redraws.is_dependent(*column) { excess.value.abs() } else { 0.0 };
                let scatter = (unexplained + noise / variance) / response.runs.max(1) as f64;
                // What the regression has missed is more likely a parameter's, the more of the rest is.
                let weight = first.value.max(total.value).max((size as f64).recip()).sqrt();
                let of_regression = weight * (unexplained + 2.0 * scatter.sqrt());
                own.first.row_mut(input)[value] = first.value.clamp(0.0, 1.0);
                own.total.row_mut(input)[value] = total.value.min(1.0);
                own.error.row_mut(input)[value] =
                    first.error.max(total.error).hypot(of_regression).hypot(of_copula).min(1.0);
            }
        }
        Ok(own)
    }
}

/// A ratio of two means over the batches, with its standard error.
struct VarianceShare {
    value: f64,
    error: f64,
}

impl VarianceShare {
    fn of(parts: &[f64], wholes: &[f64]) -> Self {
        let value = stats::mean(parts) / stats::mean(wholes);
        let residuals: Vec<f64> =
            parts.iter().zip(wholes).map(|(part, whole)| part - value * whole).collect();
        Self { value, error: stats::sd(&residuals) / stats::mean(wholes) / (parts.len() as f64).sqrt() }
    }
}
