//! Principal components of the outputs, in units of the noise, so that a long series is a few functions of θ.

use super::process::blocks_of;
use crate::base::math::linalg::{self, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::store::record::v6::Block;

/// Components are dropped while what they hold of a run is shorter than this, in sd of the noise.
const NEGLIGIBLE: f64 = 0.03;
/// Smaller shares of the largest eigenvalue are rounding.
const RESOLUTION: f64 = 1e-13;

/// A row of emulated values is `centre` + its scores times `basis`.
#[derive(Clone)]
pub struct Components {
    pub centre: Vec<f64>,
    pub basis: Matrix,
}

pub struct Reduction {
    pub components: Components,
    /// A row for each run.
    pub scores: Matrix,
    /// The scores that come nearest to the data.
    pub target: Vec<f64>,
}

impl Components {
    pub fn expand(&self, scores: &Matrix) -> Matrix {
        let mut rows = linalg::product(scores, &self.basis);
        rows.rows_mut()
            .for_each(|row| row.iter_mut().zip(&self.centre).for_each(|(value, centre)| *value += centre));
        rows
    }
}

/// Keeps at most `most` components. `data` is one more row, and `whiten` is linear.
///
/// The columns that have NaN in the same runs have components of their own, whose scores are NaN there.
pub fn reduce(runs: Matrix, data: &[f64], most: usize, whiten: impl Fn(&Matrix) -> Matrix) -> Reduction {
    let blocks = blocks_of(&runs);
    if blocks.is_empty() {
        return reduce_whole(runs, data, most, whiten);
    }
    let mut components =
        Components { centre: vec![0.0; runs.width()], basis: Matrix::with_width(runs.width()) };
    let (mut by_component, mut target) = (Matrix::with_width(runs.height()), Vec::new());
    for Block { functions: columns, points } in &blocks {
        let own_part = |row: &[f64]| {
            let mut part = vec![0.0; row.len()];
            columns.iter().for_each(|column| part[*column] = row[*column]);
            part
        };
        let rows = Matrix::from_rows(runs.width(), points.iter().map(|run| own_part(runs.row(*run))));
        let own = reduce_whole(rows, &own_part(data), most, &whiten);
        stats::add_scaled(&mut components.centre, 1.0, &own.components.centre);
        for (component, direction) in own.components.basis.rows().enumerate() {
            let mut scores = vec![f64::NAN; runs.height()];
            points.iter().zip(own.scores.rows()).for_each(|(run, row)| scores[*run] = row[component]);
            components.basis.push(direction);
            by_component.push(&scores);
        }
        target.extend(own.target);
    }
    Reduction { components, scores: linalg::transposed(&by_component), target }
}

fn reduce_whole(runs: Matrix, data: &[f64], most: usize, whiten: impl Fn(&Matrix) -> Matrix) -> Reduction {
    let (count, centre) = (runs.height(), runs.column_means());
    let runs = runs.less(&centre);
    let whitened = whiten(&runs);
    let scores = principal_scores(&whitened, most);

    let by_component = linalg::transposed(&scores);
    let regression = Matrix::from_rows(
        count,
        by_component.rows().map(|scores| {
            let norm = stats::dot(scores, scores).max(f64::MIN_POSITIVE);
            scores.iter().map(|score| score / norm).collect::<Vec<_>>()
        }),
    );
    let (mut basis, directions) =
        (linalg::product(&regression, &runs), linalg::product(&regression, &whitened));
    let offset = Matrix::of_row(&stats::difference(data, &centre));
    let whitened_offset = whiten(&offset);
    let target = linalg::row_products(&whitened_offset, &directions);

    // What is dropped changes the log likelihood by its product with the residuals. So their direction is kept too.
    let residual =
        stats::difference(whitened_offset.values(), linalg::product(&target, &directions).values());
    let length = stats::dot(&residual, &residual).sqrt();
    let along: Vec<f64> = whitened.rows().map(|run| stats::dot(run, &residual) / length).collect();
    let (mut by_component, mut target_scores) = (by_component, target.values().to_vec());
    if length > 1.0 && stats::sd(&along) * length > NEGLIGIBLE {
        let direction = stats::difference(offset.values(), linalg::product(&target, &basis).values());
        basis.push(&direction.iter().map(|value| value / length).collect::<Vec<_>>());
        by_component.push(&along);
        target_scores.push(length);
    }
    Reduction {
        components: Components { centre, basis },
        scores: linalg::transposed(&by_component),
        target: target_scores,
    }
}

/// From whichever of the two Gram matrices is the smaller. There is always a column.
fn principal_scores(rows: &Matrix, most: usize) -> Matrix {
    let is_wide = rows.width() > rows.height();
    let gram = if is_wide { linalg::row_products(rows, rows) } else { linalg::column_products(rows, rows) };
    let Some(Eigen { values, vectors }) = Eigen::of(&gram).filter(|eigen| eigen.values[0] > 0.0) else {
        return Matrix::filled(rows.height(), 1, 0.0);
    };
    let is_needed = |first: &usize| {
        values[*first] > RESOLUTION * values[0]
            && values[*first..].iter().sum::<f64>() > rows.height() as f64 * NEGLIGIBLE.powi(2)
    };
    let kept = (0..values.len().min(most)).take_while(is_needed).count().max(1);
    if is_wide {
        Matrix::from_fn(rows.height(), kept, |run, component| {
            vectors.row(component)[run] * values[component].sqrt()
        })
    } else {
        linalg::row_products(rows, &vectors.select(0..kept))
    }
}
