//! A table of numbers, stored row by row.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    width: usize,
    values: Vec<f64>,
}

impl Matrix {
    /// A table with no rows yet.
    pub fn with_width(width: usize) -> Self {
        Self { width, values: Vec::new() }
    }

    pub fn from_rows<R: AsRef<[f64]>>(width: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let mut matrix = Self::with_width(width);
        rows.into_iter().for_each(|row| matrix.push(row.as_ref()));
        matrix
    }

    /// `values` holds whole rows, one after another.
    pub fn from_values(width: usize, values: Vec<f64>) -> Self {
        assert!(values.len().is_multiple_of(width), "a row of the wrong width");
        Self { width, values }
    }

    pub fn from_fn(height: usize, width: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        Self { width, values: (0..height * width).map(|index| entry(index / width, index % width)).collect() }
    }

    /// A row of another width is all NaN.
    pub fn from_ragged<R: AsRef<[f64]>>(width: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let (mut matrix, blank) = (Self::with_width(width), vec![f64::NAN; width]);
        rows.into_iter()
            .for_each(|row| matrix.push(if row.as_ref().len() == width { row.as_ref() } else { &blank }));
        matrix
    }

    pub fn of_row(row: &[f64]) -> Self {
        Self { width: row.len(), values: row.to_vec() }
    }

    pub fn filled(height: usize, width: usize, value: f64) -> Self {
        Self { width, values: vec![value; height * width] }
    }

    pub fn identity(size: usize) -> Self {
        Self::filled(size, size, 0.0).plus_diagonal(|_| 1.0)
    }

    pub fn plus_diagonal(mut self, entry: impl Fn(usize) -> f64) -> Self {
        self.rows_mut().enumerate().for_each(|(index, row)| row[index] += entry(index));
        self
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.values.iter_mut().for_each(|value| *value *= factor);
        self
    }

    pub fn push(&mut self, row: &[f64]) {
        assert_eq!(row.len(), self.width, "a row of the wrong width");
        self.values.extend_from_slice(row);
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.values.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        self.values.chunks_exact_mut(self.width.max(1))
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.width.max(1))
    }

    pub fn column(&self, index: usize) -> Vec<f64> {
        self.rows().map(|row| row[index]).collect()
    }

    /// Each row, followed by the same further values.
    pub fn beside(&self, further: &[f64]) -> Self {
        let mut joined = Self::with_width(self.width + further.len());
        self.rows().for_each(|row| joined.values.extend(row.iter().chain(further)));
        joined
    }

    /// The first `width` columns, and the rest.
    pub fn split(&self, width: usize) -> (Self, Self) {
        (
            Self::from_rows(width, self.rows().map(|row| &row[..width])),
            Self::from_rows(self.width - width, self.rows().map(|row| &row[width..])),
        )
    }

    pub fn column_means(&self) -> Vec<f64> {
        let mut means = vec![0.0; self.width];
        self.rows().for_each(|row| {
            means.iter_mut().zip(row).for_each(|(sum, value)| *sum += value / self.height() as f64)
        });
        means
    }

    /// Each row, less these values.
    pub fn less(mut self, centre: &[f64]) -> Self {
        self.rows_mut()
            .for_each(|row| row.iter_mut().zip(centre).for_each(|(value, centre)| *value -= centre));
        self
    }

    pub fn select_columns(&self, columns: &[usize]) -> Self {
        Self::from_fn(self.height(), columns.len(), |row, column| self.row(row)[columns[column]])
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::from_rows(self.width, rows.into_iter().map(|index| self.row(index)))
    }
}
