//! A function's values and evaluations at a batch of points.

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

#[derive(Clone)]
pub struct Evaluations {
    pub values: Vec<f64>,
    /// A row for each point.
    pub gradients: Matrix,
}

impl Evaluations {
    pub fn zeros(points: usize, width: usize) -> Self {
        Self { values: vec![0.0; points], gradients: Matrix::filled(points, width, 0.0) }
    }

    /// Adds `factor` times another function's. Any further gradients that it has are passed over.
    pub fn add(&mut self, factor: f64, other: &Self) {
        stats::add_scaled(&mut self.values, factor, &other.values);
        self.gradients
            .rows_mut()
            .zip(other.gradients.rows())
            .for_each(|(own, other)| stats::add_scaled(own, factor, other));
    }

    /// The gradients by central differences. `step` is given a column and a point's value in it, and is 0 where no
    /// derivative is wanted.
    pub fn by_differences(
        points: &Matrix,
        step: impl Fn(usize, f64) -> f64,
        function: impl Fn(&Matrix) -> Vec<f64>,
    ) -> Self {
        let (mut gradients, mut moved) =
            (Matrix::filled(points.height(), points.width(), 0.0), points.clone());
        for column in 0..points.width() {
            let centres = points.column(column);
            let steps: Vec<f64> = centres.iter().map(|centre| step(column, *centre)).collect();
            if steps.iter().all(|step| *step == 0.0) {
                continue;
            }
            let place = |moved: &mut Matrix, side: f64| {
                moved
                    .rows_mut()
                    .enumerate()
                    .for_each(|(row, point)| point[column] = centres[row] + side * steps[row]);
            };
            let [above, below] = [1.0, -1.0].map(|side| {
                place(&mut moved, side);
                function(&moved)
            });
            place(&mut moved, 0.0);
            gradients
                .rows_mut()
                .enumerate()
                .for_each(|(row, own)| own[column] = (above[row] - below[row]) / (2.0 * steps[row]));
        }
        Self { values: function(points), gradients }
    }
}

/// Several functions at a batch of points, with a row for each point.
pub struct Linearised {
    pub values: Matrix,
    /// Their derivatives along each of some directions.
    pub slopes: Vec<Matrix>,
}

/// For a function that is worked out in `f64`, of a value whose scale is not known.
pub fn relative_step(value: f64) -> f64 {
    1e-6 * if value == 0.0 { 0.01 } else { value.abs().max(f64::MIN_POSITIVE.sqrt()) }
}
