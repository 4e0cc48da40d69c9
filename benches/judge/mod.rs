//! Scores draws against a reference by a classifier two-sample test (C2ST), in which 0.5 is perfect.

mod scorer;

use std::path::Path;
use std::process::Command;

use nalgebra::DMatrix;

pub type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(clap::Args)]
pub struct Judge {
    /// A command that prints the C2ST, given REFERENCE.csv DRAWS.csv [default: a quick scorer]
    #[arg(long)]
    judge: Option<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Judge {
    pub fn score(&self, reference: &Path, draws: &Path) -> Fallible<f64> {
        match &self.judge {
            Some(judge) => {
                Ok(last_line(judge, &[&reference.to_string_lossy(), &draws.to_string_lossy()])?.parse()?)
            }
            None => {
                let (reference, draws) = (read_table(reference, true)?, read_table(draws, true)?);
                // The parameters follow `chain` and `draw`.
                Ok(scorer::c2st(&reference, &draws.columns_range(draws.ncols() - reference.ncols()..).into()))
            }
        }
    }
}

/// Writes rows under a header, as the judge reads them.
pub fn write_table(path: &Path, rows: &[Vec<f64>]) -> Fallible<()> {
    let mut table = csv::Writer::from_path(path)?;
    table.write_record((1..=rows[0].len()).map(|column| format!("column{column}")))?;
    rows.iter().try_for_each(|row| table.serialize(row))?;
    Ok(table.flush()?)
}

/// The last line that a command prints. Its words are divided by spaces.
pub fn last_line(command: &str, arguments: &[&str]) -> Fallible<String> {
    let mut words = command.split_whitespace();
    let output =
        Command::new(words.next().ok_or("the command is empty")?).args(words).args(arguments).output()?;
    let line = String::from_utf8_lossy(&output.stdout)
        .lines()
        .last()
        .filter(|_| output.status.success())
        .map(str::to_owned);
    Ok(line.ok_or_else(|| format!("`{command}` failed: {}", String::from_utf8_lossy(&output.stderr)))?)
}

pub fn read_table(path: &Path, has_header: bool) -> Fallible<DMatrix<f64>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(has_header)
        .from_path(path)
        .map_err(|error| format!("{}: {error}", path.display()))?;
    let rows: Vec<Vec<f64>> = reader.deserialize().collect::<Result<_, _>>()?;
    Ok(DMatrix::from_row_slice(rows.len(), rows.first().map_or(0, Vec::len), &rows.concat()))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
