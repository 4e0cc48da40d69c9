//! Named columns of numbers, in memory and as CSV.

use std::path::Path;

use crate::Fallible;

pub struct Draws {
    pub names: Vec<String>,
    pub columns: Vec<Vec<f64>>,
}

impl Draws {
    pub fn from_rows(names: Vec<String>, rows: &[Vec<f64>]) -> Self {
        let columns = (0..names.len()).map(|column| rows.iter().map(|row| row[column]).collect()).collect();
        Self { names, columns }
    }

    pub fn read(path: &Path, names: &[String]) -> Fallible<Self> {
        let columns = names.iter().map(|name| read_column(path, name)).collect::<Fallible<_>>()?;
        Ok(Self { names: names.to_vec(), columns })
    }

    pub fn to_csv(&self) -> String {
        let line = |row: usize| {
            let cells: Vec<String> = self.columns.iter().map(|column| column[row].to_string()).collect();
            cells.join(",") + "\n"
        };
        self.names.join(",") + "\n" + &(0..self.columns[0].len()).map(line).collect::<String>()
    }
}

pub fn read_text(path: &Path) -> Fallible<String> {
    Ok(std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// A column of a table with a header, whose cells are divided by commas or semicolons.
pub fn read_column(path: &Path, name: &str) -> Fallible<Vec<f64>> {
    let text = read_text(path)?;
    let mut rows = text.lines().map(|line| line.split([',', ';']));
    let column = rows
        .next()
        .and_then(|mut header| header.position(|heading| heading == name))
        .ok_or_else(|| format!("{} has no column `{name}`", path.display()))?;
    let values: Option<Vec<f64>> = rows.map(|mut cells| cells.nth(column)?.parse().ok()).collect();
    let values = values.filter(|values| !values.is_empty());
    Ok(values.ok_or_else(|| format!("{}: `{name}` is not a column of numbers", path.display()))?)
}
