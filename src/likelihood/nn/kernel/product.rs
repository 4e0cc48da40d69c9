//! The register-tiled matrix product in which training and evaluation spend their time.

#![allow(unsafe_code, reason = "bounds are checked once for each product, not in its inner loop")]

use pulp::Simd;

use super::vector::Vector;
use crate::likelihood::nn::shape::TILE_ROWS;

/// The left factor, whose entry (row, k) is `values[row * row_stride + k * depth_stride]`.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

impl<'a> Strided<'a> {
    /// A matrix that is stored in rows of this width.
    pub fn plain(values: &'a [f32], width: usize) -> Self {
        Self { values, row_stride: width, depth_stride: 1 }
    }

    /// The transpose of such a matrix.
    pub fn transposed(values: &'a [f32], width: usize) -> Self {
        Self { values, row_stride: 1, depth_stride: width }
    }
}

/// What becomes of each register of a product before it is stored. The arithmetic then overlaps the next tile's.
pub trait Finish {
    /// `at` is its place in the result.
    fn apply<S: Simd>(&mut self, sum: Vector<S>, at: usize) -> Vector<S>;
}

pub struct Unchanged;

impl Finish for Unchanged {
    #[inline(always)]
    fn apply<S: Simd>(&mut self, sum: Vector<S>, _: usize) -> Vector<S> {
        sum
    }
}

/// What the product is added to.
#[derive(Clone, Copy)]
pub enum Addend<'a> {
    Zero,
    /// One number for each row.
    Bias(&'a [f32]),
    /// What the result held before.
    Kept,
}

/// `result = finish(start + left × right)`, where `right` and `result` have rows of `width`, a multiple of 16.
#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    left: Strided,
    right: &[f32],
    width: usize,
    start: Addend,
    finish: impl Finish,
    result: &mut [f32],
) {
    let (rows, depth) = (result.len() / width, right.len() / width);
    assert!(rows > 0 && depth > 0 && rows.is_multiple_of(TILE_ROWS) && width.is_multiple_of(S::F32_LANES));
    assert!((rows - 1) * left.row_stride + (depth - 1) * left.depth_stride < left.values.len());
    let vectors = width / S::F32_LANES;
    // SAFETY: the assertions above and these conditions are what `tiles` requires.
    unsafe {
        if S::REGISTER_COUNT >= 32 && vectors.is_multiple_of(4) {
            tiles::<S, 4>(simd, left, right, width, start, finish, result);
        } else if vectors.is_multiple_of(2) {
            tiles::<S, 2>(simd, left, right, width, start, finish, result);
        } else {
            tiles::<S, 1>(simd, left, right, width, start, finish, result);
        }
    }
}

/// Adds each row of a matrix, times its factor, to `sums`. Their number is a multiple of 16.
#[inline(always)]
pub fn add_rows<S: Simd>(simd: S, matrix: &[f32], factors: &[f32], sums: &mut [f32]) {
    for at in (0..sums.len()).step_by(S::F32_LANES) {
        let mut sum = Vector::load(simd, sums, at);
        for (row, factor) in matrix.chunks_exact(sums.len()).zip(factors) {
            sum = Vector::load(simd, row, at).mul_add(sum.constant(*factor), sum);
        }
        sum.store(sums, at);
    }
}

/// Each row of a matrix times `vector`, whose length is a multiple of 16.
#[inline(always)]
pub fn dot_rows<S: Simd>(simd: S, matrix: &[f32], vector: &[f32], products: &mut [f32]) {
    for (row, product) in matrix.chunks_exact(vector.len()).zip(products) {
        let mut sum = Vector::splat(simd, 0.0);
        for at in (0..vector.len()).step_by(S::F32_LANES) {
            sum = Vector::load(simd, row, at).mul_add(Vector::load(simd, vector, at), sum);
        }
        *product = sum.sum();
    }
}

/// # Safety
/// `width` is a multiple of `VECTORS` registers, `result` has a multiple of `TILE_ROWS` rows, and
/// `left` has an entry for every row of `result` and every row of `right`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices also address memory")]
unsafe fn tiles<S: Simd, const VECTORS: usize>(
    simd: S,
    left: Strided,
    right: &[f32],
    width: usize,
    start: Addend,
    mut finish: impl Finish,
    result: &mut [f32],
) {
    let (rows, depth) = (result.len() / width, right.len() / width);
    for row in (0..rows).step_by(TILE_ROWS) {
        for column in (0..width).step_by(VECTORS * S::F32_LANES) {
            // SAFETY: by the contract, every offset below lies within its slice; the pointers that
            // advance past the end after the last step wrap and are not read.
            unsafe {
                let corner = result.as_mut_ptr().add(row * width + column);
                let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
                for r in 0..TILE_ROWS {
                    for v in 0..VECTORS {
                        match start {
                            Addend::Zero => {}
                            Addend::Bias(bias) => sums[r][v] = simd.splat_f32s(bias[row + r]),
                            Addend::Kept => {
                                sums[r][v] = corner.add(r * width).cast::<S::f32s>().add(v).read_unaligned()
                            }
                        }
                    }
                }
                let mut factors = left.values.as_ptr().add(row * left.row_stride);
                let mut line = right.as_ptr().add(column);
                for _ in 0..depth {
                    let vectors = line.cast::<[S::f32s; VECTORS]>().read_unaligned();
                    for r in 0..TILE_ROWS {
                        let factor = simd.splat_f32s(*factors.add(r * left.row_stride));
                        for v in 0..VECTORS {
                            sums[r][v] = simd.mul_add_e_f32s(factor, vectors[v], sums[r][v]);
                        }
                    }
                    factors = factors.wrapping_add(left.depth_stride);
                    line = line.wrapping_add(width);
                }
                // Written out, since a loop this long would not be unrolled, and the sums would leave their registers.
                let at = row * width + column;
                let [first, second, third, fourth] = sums;
                store(simd, first, &mut finish, at, corner);
                store(simd, second, &mut finish, at + width, corner.add(width));
                store(simd, third, &mut finish, at + 2 * width, corner.add(2 * width));
                store(simd, fourth, &mut finish, at + 3 * width, corner.add(3 * width));
            }
        }
    }
}

/// # Safety
/// `to` has room for `VECTORS` registers.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the index also addresses memory")]
unsafe fn store<S: Simd, const VECTORS: usize>(
    simd: S,
    mut sums: [S::f32s; VECTORS],
    finish: &mut impl Finish,
    at: usize,
    to: *mut f32,
) {
    for v in 0..VECTORS {
        sums[v] = finish.apply(Vector { simd, raw: sums[v] }, at + v * S::F32_LANES).raw;
    }
    // SAFETY: by the contract.
    unsafe { to.cast::<[S::f32s; VECTORS]>().write_unaligned(sums) }
}
