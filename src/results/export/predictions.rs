//! predictions.csv and bands.csv.

use std::io;
use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::problem::{Domain, Joint, as_cell, column_names};
use crate::results::prediction::{DrawSelection, Fitted, Predicted, PredictedSeries, RowSource};
use crate::store::{BANDS, PREDICTIONS};

const LEVELS: [(&str, f64); 7] = [
    ("q025", 0.025),
    ("q05", 0.05),
    ("q25", 0.25),
    ("q50", 0.5),
    ("q75", 0.75),
    ("q95", 0.95),
    ("q975", 0.975),
];

#[derive(Serialize)]
#[serde(untagged)]
pub enum CsvField {
    Number(f64),
    Text(String),
}

impl CsvField {
    pub fn of(value: f64, domain: &Domain) -> Self {
        domain.text(value).map_or(Self::Number(value), |text| Self::Text(as_cell(&text)))
    }
}

/// The headings of the columns that say what a row is of.
fn leading(joint: &Joint) -> Vec<String> {
    let is_of_trial = joint.is_hierarchy()
        || (!joint.problem.conditions.is_empty() && joint.observation.conditions.len() > 1);
    let trial = is_of_trial.then(|| "trial".to_owned());
    joint.names().into_iter().chain(joint.problem.conditions.iter().cloned()).chain(trial).collect()
}

/// A row for each draw: the parameters, any conditions and the trial that they are of, and each value of `series`.
pub fn write_rows(
    path: &Path,
    joint: &Joint,
    draws: &Matrix,
    selection: &DrawSelection,
    series: &[PredictedSeries],
) -> Result<()> {
    let (leading, quantities) = (leading(joint), joint.quantities());
    let domains = quantities[..joint.width()]
        .iter()
        .map(|one| &one.domain)
        .chain(&joint.problem.domains[joint.prior().width()..]);
    let domains: Vec<&Domain> = domains.chain([&Domain::Whole]).take(leading.len()).collect();
    files::write(path, |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = series.iter().flat_map(|one| column_names(&one.name, one.clean.width()));
        table.write_record(leading.iter().cloned().chain(names).map(|name| as_cell(&name).into_bytes()))?;
        for (row, RowSource { draw, trial }) in selection.rows.iter().enumerate() {
            let values = draws.row(*draw)[..joint.width()]
                .iter()
                .chain(&joint.observation.conditions[*trial])
                .copied();
            let cells: Vec<CsvField> = values
                .chain([*trial as f64 + 1.0])
                .zip(&domains)
                .map(|(value, domain)| CsvField::of(value, domain))
                .collect();
            table.serialize((cells, series.iter().map(|one| one.clean.row(row)).collect::<Vec<_>>()))?;
        }
        table.flush()
    })
}

/// The mean, the sd and each of `LEVELS`, over the finite draws.
fn describe(draws: &Matrix, position: usize) -> Vec<f64> {
    let sorted = stats::sorted(
        &draws.column(position).into_iter().filter(|draw| draw.is_finite()).collect::<Vec<_>>(),
    );
    if sorted.is_empty() {
        return vec![f64::NAN; 2 + LEVELS.len()];
    }
    [stats::mean(&sorted), stats::sd(&sorted)]
        .into_iter()
        .chain(LEVELS.map(|(_, level)| stats::quantile(&sorted, level)))
        .collect()
}

/// Both files.
pub fn write(folder: &Path, joint: &Joint, draws: &Matrix, predicted: &Predicted) -> Result<()> {
    let bands = |file: &mut dyn io::Write| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let statistics = || ["mean", "sd"].into_iter().chain(LEVELS.map(|(name, _)| name));
        let headings = ["name", "time"].into_iter().chain(statistics()).map(str::to_owned);
        table.write_record(
            headings.chain(statistics().map(|name| format!("noisy_{name}"))).chain(["label".to_owned()]),
        )?;
        for series in &predicted.series {
            let length = series.clean.width();
            let coordinates = joint.problem.coordinates_of(&series.name, length);
            let (labels, timeline) = (
                coordinates.labels(length),
                Some(&coordinates.timeline).filter(|one| one.is_known() && length > 1),
            );
            let row = |(position, name): (usize, &String)| {
                let time = timeline.map(|one| one.text(one.times[position / one.width()]));
                (
                    as_cell(name),
                    time,
                    describe(&series.clean, position),
                    describe(series.measured(), position),
                    as_cell(&labels[position]),
                )
            };
            let rows: Vec<_> = column_names(&series.name, length).par_iter().enumerate().map(row).collect();
            rows.iter().try_for_each(|row| table.serialize(row))?;
        }
        table.flush()
    };
    let (rows, bands) = rayon::join(
        || write_rows(&folder.join(PREDICTIONS), joint, draws, &predicted.selection, &predicted.series),
        || files::write(&folder.join(BANDS), bands),
    );
    rows.and(bands)
}

/// Reads the values of each of these names from a folder's predictions.csv, in a table of no width if it has none.
pub fn read(folder: &Path, names: &[String]) -> Result<Vec<Matrix>> {
    let read = || -> std::result::Result<Vec<Matrix>, Box<dyn std::error::Error>> {
        let mut table = csv::Reader::from_path(folder.join(PREDICTIONS))?;
        let headings: Vec<String> = table.headers()?.iter().map(str::to_owned).collect();
        // An output may have a parameter's name, and comes after it.
        let columns_of = |name: &String| {
            let find = |heading: String| headings.iter().rposition(|own| *own == as_cell(&heading));
            let Some(first) = find(format!("{name}[1]")) else {
                return find(name.clone()).map_or(0..0, |only| only..only + 1);
            };
            let is_own =
                |at: &usize| headings.get(first + at) == Some(&as_cell(&format!("{name}[{}]", at + 1)));
            first..first + (0..).take_while(is_own).count()
        };
        let columns: Vec<_> = names.iter().map(columns_of).collect();
        let mut tables: Vec<Matrix> = columns.iter().map(|own| Matrix::with_width(own.len())).collect();
        for record in table.records() {
            let record = record?;
            for (table, own) in tables.iter_mut().zip(&columns) {
                table.push(
                    &own.clone()
                        .map(|column| record[column].parse())
                        .collect::<std::result::Result<Vec<f64>, _>>()?,
                );
            }
        }
        Ok(tables)
    };
    read().map_err(|cause| {
        Error::folder(
            folder,
            format!("{PREDICTIONS} cannot be read ({cause}); the command that made the folder mends it"),
        )
    })
}

/// Reads the label and time of each value from a folder's bands.csv, as one text. It is empty if there is neither.
pub fn read_keys(folder: &Path) -> Result<IndexMap<String, String>> {
    let read = || -> csv::Result<IndexMap<String, String>> {
        let mut table = csv::Reader::from_path(folder.join(BANDS))?;
        let label = table.headers()?.iter().position(|heading| heading == "label");
        let key = |row: csv::StringRecord| {
            let mut parts = vec![
                label.and_then(|label| row.get(label)).unwrap_or_default(),
                row.get(1).unwrap_or_default(),
            ];
            parts.retain(|part| !part.is_empty());
            parts.dedup();
            (row.get(0).unwrap_or_default().to_owned(), parts.join(", "))
        };
        table.records().map(|row| row.map(key)).collect()
    };
    read().map_err(|cause| Error::folder(folder, format!("{BANDS} cannot be read ({cause})")))
}

/// What a run wrote, with the same noise. `draws` are its posterior's.
pub fn read_run(
    folder: &Path,
    joint: &Joint,
    draws: &Matrix,
    chains: usize,
    is_emulated: bool,
    seed: Seed,
) -> Result<Option<Predicted>> {
    let names: Vec<String> = joint.problem.predictands().into_iter().map(|one| one.name).collect();
    let clean = read(folder, &names)?;
    let Some(rows) = clean.iter().map(Matrix::height).max().filter(|rows| *rows > 0) else { return Ok(None) };
    let selection = DrawSelection::by_chain(rows, draws.height(), chains, joint.observation.trials.height());
    if selection.rows.len() != rows {
        return Err(Error::folder(
            folder,
            format!("{PREDICTIONS} lacks rows; the command that made the folder mends it"),
        ));
    }
    let inputs = selection.inputs(joint, draws);
    let outputs = || is_emulated.then(|| clean[..joint.problem.measurement.outputs.len()].to_vec());
    let fitted = Fitted::new(joint.problem, joint.observation, &inputs, outputs);
    Ok(Some(Predicted::new(joint, selection, &inputs, clean, fitted.as_ref(), seed)))
}
