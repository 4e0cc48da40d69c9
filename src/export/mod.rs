//! Writes results in the forms that other tools read.

mod getdist;
mod netcdf;

use std::path::Path;

use serde::Serialize;

pub use getdist::write_getdist;
pub use netcdf::write_netcdf;

use crate::analysis::Analysis;
use crate::diagnostics::{Estimate, Summary, Verdict};
use crate::error::Result;
use crate::files;
use crate::problem::{Quantity, as_cell};
use crate::record::FORMAT;
use crate::store::{POSTERIOR, SUMMARY};

pub const ESTIMATES: &str = "summary.csv";

#[derive(Serialize)]
#[serde(untagged)]
enum Cell {
    Number(f64),
    Text(String),
}

/// The contents of summary.json.
pub fn stamped(summary: &Summary, seed: u64) -> serde_json::Value {
    #[derive(Serialize)]
    struct Stamped<'a> {
        format: u64,
        simfer: &'a str,
        seed: u64,
        verdict: Verdict,
        #[serde(flatten)]
        summary: &'a Summary,
    }
    serde_json::json!(Stamped {
        format: FORMAT,
        simfer: env!("CARGO_PKG_VERSION"),
        seed,
        verdict: summary.verdict(),
        summary
    })
}

/// posterior.csv, and then summary.json, which marks a run as finished.
pub fn write(folder: &Path, Analysis { draws, quantities, summary, .. }: &Analysis, seed: u64) -> Result<()> {
    files::write(&folder.join(POSTERIOR), |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = summary.parameters.iter().chain(&summary.derived).map(|estimate| estimate.name.as_str());
        table.write_record(["chain", "draw"].into_iter().chain(names))?;
        let length = summary.draws / summary.chains;
        for (row, values) in draws.rows().enumerate() {
            let cell = |(value, quantity): (&f64, &Quantity)| {
                quantity.domain.text(*value).map_or(Cell::Number(*value), |text| Cell::Text(as_cell(&text)))
            };
            table.serialize((
                row / length,
                row % length,
                values.iter().zip(quantities).map(cell).collect::<Vec<_>>(),
            ))?;
        }
        table.flush()
    })?;
    files::write_json(&folder.join(SUMMARY), &stamped(summary, seed))
}

/// summary.csv, with a row for each quantity of each observation. Their labels have this heading.
pub fn write_estimates<'a>(
    folder: &Path,
    heading: &str,
    summaries: impl Iterator<Item = (String, &'a Summary)>,
) -> Result<()> {
    const HEADINGS: &str =
        "name mean sd q05 q50 q95 ess_bulk ess_tail r_hat mle map log_evidence warnings kind probabilities";
    files::write(&folder.join(ESTIMATES), |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        table.write_record([&*as_cell(heading)].into_iter().chain(HEADINGS.split(' ')))?;
        for (label, summary) in summaries {
            let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code.as_str()).collect();
            for estimate in summary.parameters.iter().chain(&summary.derived) {
                let Estimate {
                    name, mean, sd, q05, q50, q95, ess_bulk, ess_tail, r_hat, mle, map, kind, ..
                } = estimate;
                let numbers = [
                    mean,
                    sd,
                    q05,
                    q50,
                    q95,
                    ess_bulk,
                    ess_tail,
                    r_hat,
                    mle,
                    map,
                    &summary.evidence.log_evidence,
                ];
                let chances: Vec<String> =
                    estimate.probabilities().map(|(value, chance)| format!("{value}={chance}")).collect();
                table.serialize((
                    as_cell(&label),
                    name,
                    numbers,
                    codes.join(" "),
                    kind,
                    as_cell(&chances.join(" ")),
                ))?;
            }
        }
        table.flush()
    })
}
