//! Symmetric positive definite band systems, by Gaussian elimination.

/// Each row holds its diagonal entry, then the `BAND - 1` entries to its right.
pub struct Factored<const BAND: usize>(Vec<[f64; BAND]>);

impl<const BAND: usize> Factored<BAND> {
    pub fn new(mut rows: Vec<[f64; BAND]>) -> Self {
        for index in 0..rows.len() {
            let pivot = rows[index];
            for (offset, row) in (1..BAND).zip(&mut rows[index + 1..]) {
                let factor = pivot[offset] / pivot[0];
                row.iter_mut().zip(&pivot[offset..]).for_each(|(entry, above)| *entry -= factor * above);
            }
        }
        Self(rows)
    }

    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.0.iter().enumerate() {
            let factor = values[index] / row[0];
            values[index + 1..].iter_mut().zip(&row[1..]).for_each(|(value, entry)| *value -= factor * entry);
        }
        for (index, row) in self.0.iter().enumerate().rev() {
            let known: f64 =
                values[index + 1..].iter().zip(&row[1..]).map(|(value, entry)| value * entry).sum();
            values[index] = (values[index] - known) / row[0];
        }
        values
    }
}
