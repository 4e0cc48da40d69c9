//! Rows to learn from.

use crate::matrix::Matrix;

#[derive(Clone, Debug, Default)]
pub struct TrainingSet {
    /// The inputs, with θ in standard units.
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

    /// One row from each group, for tests that need independent rows.
    pub fn independent(&self) -> Self {
        let first = |row: &usize| *row == 0 || self.groups[*row] != self.groups[row - 1];
        self.select(&(0..self.groups.len()).filter(first).collect::<Vec<_>>())
    }
}
