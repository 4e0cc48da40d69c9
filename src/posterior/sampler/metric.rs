//! Coordinates in which a target is close to a standard normal, from some draws and their evaluations.
//!
//! The covariance is the geometric mean of the draws' own and the inverse of the gradients' (Seyboldt, Carlson and
//! Carpenter, in nutpie). For a normal target that is exact as soon as there are more draws than dimensions.

use crate::base::math::linalg::{self, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// Added to both covariances, so that a direction that the draws do not span keeps the scale of its coordinates.
const RIDGE: f64 = 1e-5;
/// A gradient that is longer than this many times the median one is shortened to that.
const LONGEST: f64 = 3.0;

pub struct Metric {
    /// A row for each whitened coordinate: what a unit of it adds to a point.
    axes: Matrix,
}

/// The scaled columns' covariance.
fn covariance(centred: &Matrix, scales: &[f64]) -> Matrix {
    let scaled = Matrix::from_fn(centred.height(), centred.width(), |row, column| {
        centred.row(row)[column] * scales[column]
    });
    let products = linalg::column_products(&scaled, &scaled);
    let entry = |i: usize, j: usize| products.row(i)[j] / centred.height() as f64 + RIDGE * f64::from(i == j);
    Matrix::from_fn(centred.width(), centred.width(), entry)
}

impl Metric {
    /// Only the `moving` coordinates have axes. `None` if there are none, or the draws show no spread.
    pub fn fit(points: &Matrix, gradients: &Matrix, moving: &[usize]) -> Option<Self> {
        let centred = |table: &Matrix| {
            let own = table.select_columns(moving);
            let means = own.column_means();
            own.less(&means)
        };
        moving.first()?;
        let (offsets, gradients) = (centred(points), centred(&without_outliers(gradients, points)));
        let scale = |column: usize| {
            (stats::sd(&offsets.column(column)) / stats::sd(&gradients.column(column))).sqrt()
        };
        let scales: Vec<f64> =
            (0..moving.len()).map(scale).map(|scale| if scale.is_normal() { scale } else { 1.0 }).collect();
        let inverses: Vec<f64> = scales.iter().map(|scale| scale.recip()).collect();
        // With G the gradients' covariance and C the draws', the mean is G^-½ (G^½ C G^½)^½ G^-½.
        let of_gradients = Eigen::of(&covariance(&gradients, &scales))?;
        let root = of_gradients.mapped(|value| value.max(RIDGE).sqrt());
        let inner =
            Eigen::of(&linalg::product(&root, &linalg::product(&covariance(&offsets, &inverses), &root)))?;
        let axes = linalg::product(
            &inner.mapped(|value| value.max(RIDGE * RIDGE).powf(0.25)),
            &of_gradients.mapped(|value| value.max(RIDGE).sqrt().recip()),
        );
        let mut all = Matrix::filled(moving.len(), points.width(), 0.0);
        for (row, axis) in all.rows_mut().zip(axes.rows()) {
            (0..moving.len()).for_each(|at| row[moving[at]] = axis[at] * scales[at]);
        }
        all.values().iter().all(|entry| entry.is_finite()).then_some(Self { axes: all })
    }

    pub fn dimension(&self) -> usize {
        self.axes.height()
    }

    /// How fast points with these momenta move.
    pub fn velocities(&self, momenta: &Matrix) -> Matrix {
        linalg::product(momenta, &self.axes)
    }

    /// Gradients by the whitened coordinates.
    pub fn forces(&self, gradients: &Matrix) -> Matrix {
        linalg::row_products(gradients, &self.axes)
    }
}

/// A few draws beside a wall would otherwise set the scale for all.
fn without_outliers(gradients: &Matrix, points: &Matrix) -> Matrix {
    let sds: Vec<f64> = (0..points.width()).map(|column| stats::sd(&points.column(column))).collect();
    let length = |row: &[f64]| {
        row.iter().zip(&sds).map(|(derivative, sd)| (derivative * sd).powi(2)).sum::<f64>().sqrt()
    };
    let lengths: Vec<f64> = gradients.rows().map(length).collect();
    let longest = LONGEST * stats::quantile(&stats::sorted(&lengths), 0.5);
    Matrix::from_fn(gradients.height(), gradients.width(), |row, column| {
        gradients.row(row)[column] * (longest / lengths[row]).min(1.0)
    })
}
