//! The covariance of a table's columns, and the linear map that makes them uncorrelated, with unit variance.

use std::ops::Range;

use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// The means and products of a table's columns. They add up over its parts, so it need never be whole in memory.
pub struct Moments {
    pub count: usize,
    pub centre: Vec<f64>,
    /// Summed over the rows, about the centre.
    pub products: Matrix,
}

impl Moments {
    pub fn of(table: Matrix) -> Self {
        let (count, centre) = (table.height(), table.column_means());
        let centred = table.less(&centre);
        Self { count, centre, products: linalg::column_products(&centred, &centred) }
    }

    /// The moments of the rows of both (Chan, Golub and LeVeque 1983).
    pub fn joined(self, other: Self) -> Self {
        let (count, gap) = (self.count + other.count, stats::difference(&other.centre, &self.centre));
        let share = other.count as f64 / count.max(1) as f64;
        let product = |a: usize, b: usize| {
            self.products.row(a)[b] + other.products.row(a)[b] + self.count as f64 * share * gap[a] * gap[b]
        };
        Self {
            count,
            centre: self.centre.iter().zip(&gap).map(|(centre, gap)| centre + share * gap).collect(),
            products: Matrix::from_fn(gap.len(), gap.len(), product),
        }
    }

    pub fn covariance(&self) -> Matrix {
        self.products.clone().scaled((self.count as f64).recip())
    }

    /// Raises each variance by what `ridge` gives for its column.
    pub fn with_ridge(mut self, ridge: impl Fn(usize) -> f64) -> Self {
        self.products = self.products.plus_diagonal(|column| ridge(column) * self.count as f64);
        self
    }

    pub fn of_columns(&self, columns: Range<usize>) -> Self {
        let rows = columns.clone().map(|row| &self.products.row(row)[columns.clone()]);
        Self {
            count: self.count,
            centre: self.centre[columns.clone()].to_vec(),
            products: Matrix::from_rows(columns.len(), rows),
        }
    }
}

/// Each column less its regression on those before it, scaled to unit variance: the inverse of the Cholesky factor.
#[derive(Clone, Debug)]
pub struct Whitening {
    pub centre: Vec<f64>,
    /// The weights of each column that is kept, up to its own.
    pub rows: Vec<Vec<f64>>,
}

impl Whitening {
    /// Drops a column if it is constant, or those before it leave at most the share `least_new` of its variance.
    pub fn of(moments: &Moments, least_new: f64) -> Self {
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for (column, covariances) in moments.covariance().rows().enumerate() {
            let (mut weights, mut left) = (vec![0.0; column + 1], covariances[column]);
            weights[column] = 1.0;
            for earlier in &rows {
                let shared = stats::dot(earlier, &covariances[..earlier.len()]);
                stats::add_scaled(&mut weights, -shared, earlier);
                left -= shared * shared;
            }
            // A constant's variance is its rounding error.
            let varies = covariances[column].sqrt() > 1e-11 * moments.centre[column].abs();
            if varies && left > least_new * covariances[column] {
                rows.push(weights.iter().map(|weight| weight / left.sqrt()).collect());
            }
        }
        Self { centre: moments.centre.clone(), rows }
    }

    pub fn width(&self) -> usize {
        self.rows.len()
    }

    pub fn centred(&self, values: &[f64]) -> Vec<f64> {
        stats::difference(values, &self.centre)
    }

    pub fn whitened(&self, centred: &[f64]) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|weights| stats::dot(weights, &centred[..weights.len()]))
    }

    /// The weights as a square matrix, in which a column that was dropped has a row of zeros.
    pub fn matrix(&self) -> Matrix {
        let mut matrix = Matrix::filled(self.centre.len(), self.centre.len(), 0.0);
        self.rows
            .iter()
            .for_each(|weights| matrix.row_mut(weights.len() - 1)[..weights.len()].copy_from_slice(weights));
        matrix
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    #[test]
    fn whitened_columns_have_a_unit_covariance_and_those_that_add_nothing_are_dropped() {
        let noise = normals(200, 3, 2);
        let row = |z: &[f64]| [1e6 + z[0], 7.1, 1e-4 * (z[0] + 0.01 * z[1]), 3.0 * z[0], z[1] - z[2]];
        let table = Matrix::from_rows(5, noise.rows().map(row));
        let whitening = Whitening::of(&Moments::of(table.clone()), 1e-6);
        assert_eq!(whitening.rows.iter().map(Vec::len).collect::<Vec<_>>(), [1, 3, 5]);
        let whitened = linalg::row_products(&table.less(&whitening.centre), &whitening.matrix());
        let covariance = Moments::of(whitened.select_columns(&[0, 2, 4])).covariance();
        let errors = stats::difference(covariance.values(), Matrix::identity(3).values());
        assert!(errors.iter().all(|error| error.abs() < 1e-8), "{covariance:?}");
    }

    #[test]
    fn the_parts_of_a_table_give_the_moments_of_the_whole() {
        let noise = normals(50, 3, 1);
        let table = Matrix::from_fn(50, 3, |row, column| 1e6 + row as f64 + noise.row(row)[column]);
        let parts = [0..0, 0..7, 7..7, 7..50].map(|rows| Moments::of(table.select(rows)));
        let (joined, whole) = (parts.into_iter().reduce(Moments::joined).unwrap(), Moments::of(table));
        let are_close = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-5);
        assert_eq!(joined.count, 50);
        assert!(are_close(&joined.centre, &whole.centre));
        assert!(are_close(joined.products.values(), whole.products.values()));
    }
}
