//! A table that a caller brings, from a file or from memory.

use std::path::Path;

use super::read_up_to;
use super::table::Table;
use crate::error::{Error, Result};
use crate::limits;
use crate::matrix::Matrix;
use crate::problem::Problem;
use crate::simulator::read;

/// A table of numbers to ask a [`Model`](crate::Model) about.
///
/// Its columns are found by name if it has a header, and are otherwise taken in order.
#[derive(Clone, Debug)]
pub struct Data {
    name: String,
    text: String,
    /// Whether it was written here, and so has decimal points.
    is_own: bool,
}

impl Data {
    /// Reads a .npy file, or text in any form that `observed` may have.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read(path).map_err(|cause| Error::input(path.display(), cause))
    }

    /// Rows of numbers, in which NaN is a missing value.
    pub fn from_rows<R: AsRef<[f64]>>(rows: impl IntoIterator<Item = R>) -> Self {
        let cell = |value: &f64| format!("{value:?};");
        let lines: Vec<String> = rows
            .into_iter()
            .map(|row| row.as_ref().iter().map(cell).collect::<String>().trim_end_matches(';').to_owned())
            .collect();
        Self { name: "the data".to_owned(), text: lines.join("\n"), is_own: true }
    }

    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let (name, bytes) = (path.display().to_string(), read_up_to(path, limits::FILE_BYTES)?);
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) {
            return Ok(Self { name, text: String::from_utf8_lossy(&bytes).into_owned(), is_own: false });
        }
        let (values, width) =
            read::npy(&bytes).map_err(|error| format!("not a .npy file of numbers: {error}"))?;
        Ok(Self { name, ..Self::from_rows(values.chunks(width.unwrap_or(1).max(1))) })
    }

    /// `names` are columns that will be sought in it.
    pub(super) fn parse(&self, decimal_comma: Option<bool>, names: &[&str]) -> Result<Table> {
        Table::parse(
            self.name.clone(),
            &self.text,
            if self.is_own { Some(false) } else { decimal_comma },
            names,
        )
    }

    /// The problem's inputs and then the further columns, of which the first `complete` must have a value in every row.
    pub(crate) fn inputs_and(
        &self,
        problem: &Problem,
        further: &[String],
        complete: usize,
    ) -> Result<Matrix> {
        let names = [problem.inputs(), further.to_vec()].concat();
        let mut table = self.parse(None, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        table.number_inputs(problem)?;
        table.inputs_and(problem, further, complete)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}
