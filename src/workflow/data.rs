//! A table that a caller brings, from a file or from memory.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::spreadsheet::{self, SEPARATOR};
use super::table::{Options, Role, Table, TableOrigin};
use super::{decode, read_up_to};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::problem::Problem;
use crate::simulator::read;

/// A table of numbers to ask a [`Model`](crate::Model) about.
///
/// Its columns are found by name if it has a header, and otherwise by their order.
#[derive(Clone, Debug)]
pub struct Data {
    name: String,
    contents: Contents,
    /// That of the array which it is, if any.
    shape: Vec<usize>,
    /// How the run's own table was read, which a caller's table follows.
    pub(super) options: Options,
    /// Whether the lines that were passed over have been logged.
    is_logged: Arc<AtomicBool>,
}

#[derive(Clone, Debug)]
enum Contents {
    Typed(String),
    /// Written here, and so with decimal points and `SEPARATOR`.
    Own(String),
    Workbook(Vec<u8>),
}

impl Data {
    /// Reads a .npy or .xlsx file, or text in any form that `observed` may have.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read(path).map_err(|cause| Error::input(path.display(), cause))
    }

    /// Rows of numbers, in which NaN is a missing value.
    pub fn from_rows<R: AsRef<[f64]>>(rows: impl IntoIterator<Item = R>) -> Self {
        let line = |row: R| {
            row.as_ref()
                .iter()
                .map(|value| format!("{value:?}"))
                .collect::<Vec<_>>()
                .join(&SEPARATOR.to_string())
        };
        Self::new(
            "the data".to_owned(),
            Contents::Own(rows.into_iter().map(line).collect::<Vec<_>>().join("\n")),
        )
    }

    fn new(name: String, contents: Contents) -> Self {
        Self { name, contents, shape: Vec::new(), options: Options::default(), is_logged: Arc::default() }
    }

    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let (name, bytes) = (path.display().to_string(), read_up_to(path, limits::FILE_BYTES)?);
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("xlsx" | "xlsm") => Ok(Self::new(name, Contents::Workbook(bytes))),
            Some("xls" | "ods") => {
                Err(format!("{name} is a kind of spreadsheet that is not read; save it as .xlsx or CSV"))
            }
            Some("npy") => {
                let (values, shape) =
                    read::npy(&bytes).map_err(|error| format!("not a .npy file of numbers: {error}"))?;
                let width = if let [_, each @ .., _] = &shape[..] { each.iter().product() } else { 1 }
                    * shape.last().unwrap_or(&1);
                Ok(Self { name, shape, ..Self::from_rows(values.chunks(width.max(1))) })
            }
            _ => Ok(Self::new(name, Contents::Typed(decode(&bytes)))),
        }
    }

    pub(super) fn with(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    /// `names` are columns that will be sought in it.
    pub(super) fn parse(&self, names: &[&str]) -> Result<Table> {
        let (name, own) = (self.name.clone(), Options { decimal_comma: Some(false), ..self.options.clone() });
        let mut table = match &self.contents {
            Contents::Typed(text) => Table::parse(name, text, None, &self.options, names),
            Contents::Own(text) => Table::parse(
                name,
                text,
                Some(SEPARATOR),
                &Options { origin: TableOrigin::Program, ..own },
                names,
            ),
            Contents::Workbook(bytes) => {
                let sheet = spreadsheet::read(bytes, own.sheet.as_deref())
                    .map_err(|cause| Error::input(&name, cause))?;
                Table::parse(name, &sheet.text, Some(SEPARATOR), &own, names)
                    .map(|table| table.with_hidden(&sheet.hidden))
            }
        }?;
        table.shape.clone_from(&self.shape);
        let passed = table.passed_over(&[Role::Title, Role::Comment, Role::Units, Role::Note]);
        if !passed.is_empty() && !self.is_logged.swap(true, Ordering::Relaxed) {
            tracing::warn!("{}: {}", self.name, passed.join(" "));
        }
        Ok(table)
    }

    /// Whether it has at most a header and comments, as an empty catalogue has.
    pub(super) fn has_no_rows(&self) -> bool {
        let (Contents::Typed(text) | Contents::Own(text)) = &self.contents else { return false };
        let mut lines = text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
        let is_number = |cell: &str| cell.trim_matches('"').parse::<f64>().is_ok();
        let has_numbers = |line: &str| line.split([',', ';', '\t', ' ']).any(is_number);
        lines.find(|line| !line.starts_with('#')).is_none_or(|header| !has_numbers(header))
            && lines.next().is_none()
    }

    /// For a table whose account is given elsewhere.
    pub(super) fn unlogged(self) -> Self {
        self.is_logged.store(true, Ordering::Relaxed);
        self
    }

    /// The problem's inputs and then the further columns, of which the first `complete` must have a value in every row.
    pub(crate) fn inputs_and(
        &self,
        problem: &Problem,
        further: &[String],
        complete: usize,
    ) -> Result<Matrix> {
        let names = [problem.inputs(), further.to_vec()].concat();
        let mut table = self.parse(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        table.number_inputs(problem)?;
        for output in problem
            .measurement
            .outputs
            .iter()
            .filter(|output| further.contains(&format!("{}[1]", output.name)))
        {
            table.label_columns(&output.name, &output.coordinates)?;
        }
        table.inputs_and(problem, further, complete)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}
