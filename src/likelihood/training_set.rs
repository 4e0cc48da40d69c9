//! Rows to learn from.

use std::ops::Range;

use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;

#[derive(Clone, Debug, Default)]
pub struct TrainingSet {
    /// The inputs, as standardised features.
    pub context: Matrix,
    pub x: Matrix,
    /// The simulation that each row is from. Its noisy copies are neighbours.
    pub origins: Vec<usize>,
}

impl TrainingSet {
    pub fn push(&mut self, context: &[f64], x: &[f64], origin: usize) {
        self.context.push(context);
        self.x.push(x);
        self.origins.push(origin);
    }

    pub fn extend(&mut self, other: &Self) {
        (0..other.origins.len())
            .for_each(|row| self.push(other.context.row(row), other.x.row(row), other.origins[row]));
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (context, x) = (self.context.select(rows.iter().copied()), self.x.select(rows.iter().copied()));
        Self { context, x, origins: rows.iter().map(|row| self.origins[*row]).collect() }
    }

    pub fn simulations(&self) -> usize {
        self.rows_by_origin().count()
    }

    /// One row from each origin, for tests that need independent rows.
    pub fn independent(&self) -> Self {
        self.select(&self.rows_by_origin().map(|rows| rows.start).collect::<Vec<_>>())
    }

    /// At most this many rows, from as many origins as can be.
    pub fn sample(&self, most: usize) -> Self {
        let origins: Vec<Range<usize>> = self.rows_by_origin().collect();
        let copies = (most / origins.len()).max(1);
        self.select(
            &stratified(origins.len(), most)
                .flat_map(|origin| origins[origin].clone().take(copies))
                .collect::<Vec<_>>(),
        )
    }

    pub fn rows_by_origin(&self) -> impl Iterator<Item = Range<usize>> {
        self.origins.chunk_by(|a, b| a == b).scan(0, |end, copies| {
            *end += copies.len();
            Some(*end - copies.len()..*end)
        })
    }
}
