//! Writes results in the forms that other tools read.

pub mod explained;
mod getdist;
mod netcdf;
mod netcdf_group;
pub mod predictions;

use std::path::Path;

use serde::Serialize;

pub use getdist::write_getdist;
pub use netcdf::{write_forecast_netcdf, write_netcdf};

use crate::base::error::Result;
use crate::base::files;
use crate::base::warning::Warning;
use crate::problem::{Joint, Problem, Quantity, as_cell};
use crate::results::analysis::Analysis;
use crate::results::checks::{Estimate, Outlier, Summary, Verdict};
use crate::store::record::FORMAT;
use crate::store::{BANDS, ESTIMATES, OUTLIERS, POSTERIOR, PREDICTIONS, SUMMARY};
use predictions::CsvField;

/// The contents of summary.json.
pub fn stamped(summary: &impl Serialize, warnings: &[Warning], seed: u64) -> serde_json::Value {
    #[derive(Serialize)]
    struct Stamped<'a, T> {
        format: u64,
        simfer: &'a str,
        seed: u64,
        verdict: Verdict,
        #[serde(flatten)]
        summary: &'a T,
    }
    serde_json::json!(Stamped {
        format: FORMAT,
        simfer: env!("CARGO_PKG_VERSION"),
        seed,
        verdict: Verdict::of(warnings),
        summary
    })
}

/// Any predictions and outliers, posterior.csv, and then summary.json, which marks a run as finished.
pub fn write(folder: &Path, analysis: &Analysis, problem: &Problem, seed: u64) -> Result<()> {
    let Analysis { draws, quantities, summary, predicted, observation, outliers, .. } = analysis;
    match predicted {
        Some(predicted) => predictions::write(folder, &Joint::new(problem, observation), draws, predicted)?,
        // They may be left from other results.
        None => [PREDICTIONS, BANDS].iter().for_each(|name| _ = std::fs::remove_file(folder.join(name))),
    }
    match outliers {
        Some(outliers) => files::write(&folder.join(OUTLIERS), |file| {
            let mut table = csv::Writer::from_writer(file);
            table.write_record(["name", "label", "probability"])?;
            for Outlier { name, label, probability } in &outliers.rows {
                table.write_record([as_cell(name), as_cell(label), probability.to_string()])?;
            }
            table.flush()
        })?,
        None => _ = std::fs::remove_file(folder.join(OUTLIERS)),
    }
    files::write(&folder.join(POSTERIOR), |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = summary.parameters.iter().chain(&summary.derived).map(|estimate| estimate.name.as_str());
        table.write_record(["chain", "draw"].into_iter().chain(names))?;
        let length = summary.draws / summary.chains;
        for (row, values) in draws.rows().enumerate() {
            let cell = |(value, quantity): (&f64, &Quantity)| CsvField::of(*value, &quantity.domain);
            table.serialize((
                row / length,
                row % length,
                values.iter().zip(quantities).map(cell).collect::<Vec<_>>(),
            ))?;
        }
        table.flush()
    })?;
    files::write_json(&folder.join(SUMMARY), &stamped(summary, &summary.warnings, seed))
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
