//! Dense linear algebra on `Matrix`, by faer. It runs on the caller's thread, so no result depends on how many there are.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, MatMut, MatRef, Par, Side};

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

fn view(matrix: &Matrix) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(matrix.values(), matrix.height(), matrix.width())
}

fn view_mut(matrix: &mut Matrix) -> MatMut<'_, f64> {
    let (height, width) = (matrix.height(), matrix.width());
    MatMut::from_row_major_slice_mut(matrix.values_mut(), height, width)
}

fn column_mut(values: &mut [f64]) -> MatMut<'_, f64> {
    let height = values.len();
    MatMut::from_column_major_slice_mut(values, height, 1)
}

fn owned(matrix: MatRef<f64>) -> Matrix {
    let mut copy = Matrix::filled(matrix.nrows(), matrix.ncols(), 0.0);
    view_mut(&mut copy).copy_from(matrix);
    copy
}

fn multiply(left: MatRef<f64>, right: MatRef<f64>) -> Matrix {
    let mut product = Matrix::filled(left.nrows(), right.ncols(), 0.0);
    matmul(view_mut(&mut product), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

/// A B.
pub fn product(a: &Matrix, b: &Matrix) -> Matrix {
    multiply(view(a), view(b))
}

/// A Bᵀ: the dot product of each row of A with each row of B.
pub fn row_products(a: &Matrix, b: &Matrix) -> Matrix {
    multiply(view(a), view(b).transpose())
}

/// Aᵀ B.
pub fn column_products(a: &Matrix, b: &Matrix) -> Matrix {
    multiply(view(a).transpose(), view(b))
}

/// A x.
pub fn times(a: &Matrix, x: &[f64]) -> Vec<f64> {
    a.rows().map(|row| stats::dot(row, x)).collect()
}

/// Whether a matrix that a user gave is square, whole and symmetric. The error says what it is not.
pub fn check_covariance(matrix: &Matrix) -> Result<(), String> {
    let (size, entry) = (matrix.width(), |i: usize, j: usize| matrix.row(i)[j]);
    if size == 0 || matrix.height() != size {
        return Err(format!("`covariance` must be square, and has {} rows of {size}", matrix.height()));
    } else if !matrix.values().iter().all(|value| value.is_finite()) {
        return Err("`covariance` lacks a value".to_owned());
    }
    let is_lopsided = |&(i, j): &(usize, usize)| {
        (entry(i, j) - entry(j, i)).abs() > 1e-6 * (entry(i, i) * entry(j, j)).abs().sqrt()
    };
    match (0..size).flat_map(|i| (0..i).map(move |j| (i, j))).find(is_lopsided) {
        Some((i, j)) => Err(format!("`covariance` is not symmetric in row {}, column {}", i + 1, j + 1)),
        None => Ok(()),
    }
}

pub fn transposed(matrix: &Matrix) -> Matrix {
    owned(view(matrix).transpose())
}

/// No more rows than columns, which give every combination of the columns the length that it has in `matrix`.
pub fn compressed(matrix: &Matrix) -> Matrix {
    if matrix.height() <= matrix.width() { matrix.clone() } else { owned(view(matrix).qr().thin_R()) }
}

/// Orthonormal columns that span those of a tall matrix.
pub fn orthonormal(matrix: &Matrix) -> Matrix {
    owned(view(matrix).qr().compute_thin_Q().as_ref())
}

/// x in A x = b, and the log of |det A|.
pub fn solve(a: &Matrix, mut b: Vec<f64>) -> (Vec<f64>, f64) {
    let factors = view(a).partial_piv_lu();
    factors.solve_in_place(column_mut(&mut b));
    (b, factors.U().diagonal().column_vector().iter().map(|pivot| pivot.abs().ln()).sum())
}

/// The eigenvalues and vectors of a symmetric matrix, from the largest value down.
pub struct Eigen {
    pub values: Vec<f64>,
    /// One in each row.
    pub vectors: Matrix,
}

impl Eigen {
    /// `None` if the matrix is not finite.
    pub fn of(symmetric: &Matrix) -> Option<Self> {
        let eigen = view(symmetric).self_adjoint_eigen(Side::Lower).ok()?;
        let values = eigen.S().column_vector().iter().rev().copied().collect();
        Some(Self { values, vectors: owned(eigen.U().transpose().reverse_rows()) })
    }

    /// The matrix with the same vectors, and a function of each value.
    pub fn mapped(&self, function: impl Fn(f64) -> f64) -> Matrix {
        let mut scaled = self.vectors.clone();
        for (vector, value) in scaled.rows_mut().zip(&self.values) {
            let factor = function(*value);
            vector.iter_mut().for_each(|entry| *entry *= factor);
        }
        column_products(&scaled, &self.vectors)
    }
}

/// A positive definite matrix as L Lᵀ.
#[derive(Clone, Debug)]
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    pub fn of(symmetric: &Matrix) -> Option<Self> {
        view(symmetric).llt(Side::Lower).ok().map(Self)
    }

    pub fn lower(&self, row: usize, column: usize) -> f64 {
        self.0.L()[(row, column)]
    }

    pub fn log_determinant(&self) -> f64 {
        2.0 * self.0.L().diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    pub fn inverse(&self) -> Matrix {
        owned(self.0.inverse().as_ref())
    }

    /// X in L Lᵀ X = B.
    pub fn solve(&self, b: &Matrix) -> Matrix {
        owned(self.0.solve(view(b)).as_ref())
    }

    /// x in L Lᵀ x = b.
    pub fn solve_vector(&self, mut b: Vec<f64>) -> Vec<f64> {
        solve_lower_triangular_in_place(self.0.L(), column_mut(&mut b), Par::Seq);
        self.solve_transposed(b)
    }

    /// x in Lᵀ x = b.
    pub fn solve_transposed(&self, mut b: Vec<f64>) -> Vec<f64> {
        solve_upper_triangular_in_place(self.0.L().transpose(), column_mut(&mut b), Par::Seq);
        b
    }

    /// Lᵀ x.
    pub fn transposed_times(&self, x: &[f64]) -> Vec<f64> {
        (0..x.len())
            .map(|column| (column..x.len()).map(|row| self.lower(row, column) * x[row]).sum())
            .collect()
    }

    /// L⁻¹ times each row. Rows that are shorter than L take its upper left corner.
    pub fn whiten_rows(&self, mut rows: Matrix) -> Matrix {
        let corner = self.0.L().submatrix(0, 0, rows.width(), rows.width());
        solve_lower_triangular_in_place(corner, view_mut(&mut rows).transpose_mut(), Par::Seq);
        rows
    }

    /// L times each row.
    pub fn colour_rows(&self, rows: &Matrix) -> Matrix {
        multiply(view(rows), self.0.L().transpose())
    }
}
