//! A table of results.

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;

use crate::base::error::{During, Result};
use crate::base::math::matrix::Matrix;
use crate::base::warning::Warning;
use crate::problem::{Domain, as_cell};

/// Named columns of numbers, in which NaN is a missing value, and a word is its position in its list, from 1.
#[derive(Clone, Debug)]
pub struct Frame {
    names: Vec<String>,
    /// The domains of the first columns, which are inputs.
    domains: Vec<Domain>,
    rows: Matrix,
    warnings: Vec<Warning>,
}

impl Frame {
    pub(super) fn new(
        names: Vec<String>,
        domains: &[Domain],
        rows: impl IntoIterator<Item = Vec<f64>>,
        warnings: Vec<Warning>,
    ) -> Self {
        Self { rows: Matrix::from_rows(names.len(), rows), names, domains: domains.to_vec(), warnings }
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each row's values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.rows.rows()
    }

    /// One column's values.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        self.names.iter().position(|own| own == name).map(|column| self.rows.column(column))
    }

    /// The list of words that a column's values are positions in, if they are.
    pub fn words(&self, name: &str) -> Option<&[String]> {
        Some(&self.domains.get(self.names.iter().position(|own| own == name)?)?.words()?.typed)
    }

    /// What to know before using the values.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Writes CSV with a header. Words are written as words, whole numbers have no decimal point, and a missing value is `NA`.
    pub fn write_csv(&self, writer: impl Write) -> io::Result<()> {
        let cell = |(column, value): (usize, &f64)| match value {
            _ if let Some(word) = self
                .domains
                .get(column)
                .filter(|domain| domain.words().is_some())
                .and_then(|domain| domain.text(*value)) =>
            {
                as_cell(&word)
            }
            _ if value.is_nan() => "NA".to_owned(),
            _ if value.fract() == 0.0 && value.abs() < 1e15 => format!("{}", value + 0.0),
            _ => format!("{value:?}"),
        };
        // The crate's own conversion hides the kind of an error, such as a closed pipe.
        let unwrapped = |error: csv::Error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        };
        let mut table = csv::Writer::from_writer(writer);
        table.write_record(&self.names).map_err(unwrapped)?;
        self.rows()
            .try_for_each(|row| table.write_record(row.iter().enumerate().map(cell)))
            .map_err(unwrapped)?;
        table.flush()
    }

    /// Writes a .npy file if the path ends so, and CSV otherwise.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || {
            let file = io::BufWriter::new(std::fs::File::create(path)?);
            if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) {
                return self.write_csv(file);
            }
            let shape = [self.rows.height() as u64, self.names.len() as u64];
            let mut array =
                npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
            array.extend(self.rows.values().iter().copied())?;
            array.finish()
        };
        write().during("write", path)
    }
}
