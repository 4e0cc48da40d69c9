//! The means and products of a table's columns, which add up over its parts, so that it need never be whole in memory.

use std::ops::Range;

use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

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

    /// Of the rows of both (Chan, Golub and LeVeque 1983).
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

    pub fn of_columns(&self, columns: Range<usize>) -> Self {
        let rows = columns.clone().map(|row| &self.products.row(row)[columns.clone()]);
        Self {
            count: self.count,
            centre: self.centre[columns.clone()].to_vec(),
            products: Matrix::from_rows(columns.len(), rows),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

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
