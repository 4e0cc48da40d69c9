//! Rows to learn from.

use std::ops::Range;

use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;

#[derive(Clone, Debug, Default)]
pub struct TrainingSet {
    /// The inputs, as standardised features.
    pub context: Matrix,
    pub x: Matrix,
    /// Neighbouring rows with the same group are copies of one simulation.
    pub groups: Vec<usize>,
}

impl TrainingSet {
    pub fn push(&mut self, context: &[f64], x: &[f64], group: usize) {
        self.context.push(context);
        self.x.push(x);
        self.groups.push(group);
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (context, x) = (self.context.select(rows.iter().copied()), self.x.select(rows.iter().copied()));
        Self { context, x, groups: rows.iter().map(|row| self.groups[*row]).collect() }
    }

    pub fn simulations(&self) -> usize {
        self.rows_by_group().count()
    }

    /// One row from each group, for tests that need independent rows.
    pub fn independent(&self) -> Self {
        self.select(&self.rows_by_group().map(|rows| rows.start).collect::<Vec<_>>())
    }

    /// At most this many rows, from as many groups as can be.
    pub fn sample(&self, most: usize) -> Self {
        let groups: Vec<Range<usize>> = self.rows_by_group().collect();
        let copies = (most / groups.len()).max(1);
        self.select(
            &stratified(groups.len(), most)
                .flat_map(|group| groups[group].clone().take(copies))
                .collect::<Vec<_>>(),
        )
    }

    pub fn rows_by_group(&self) -> impl Iterator<Item = Range<usize>> {
        self.groups.chunk_by(|a, b| a == b).scan(0, |end, copies| {
            *end += copies.len();
            Some(*end - copies.len()..*end)
        })
    }
}
