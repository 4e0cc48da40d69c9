//! Writes results in the forms that other tools read.

mod getdist;
mod netcdf;

use std::path::Path;

use serde::Serialize;

pub use getdist::write_getdist;
pub use netcdf::write_netcdf;

use crate::analysis::Analysis;
use crate::diagnostics::{Summary, Verdict};
use crate::error::Result;
use crate::files;
use crate::record::FORMAT;
use crate::store::{POSTERIOR, SUMMARY};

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
pub fn write(folder: &Path, Analysis { draws, summary, .. }: &Analysis, seed: u64) -> Result<()> {
    files::write(&folder.join(POSTERIOR), |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = summary.parameters.iter().chain(&summary.derived).map(|estimate| estimate.name.as_str());
        table.write_record(["chain", "draw"].into_iter().chain(names))?;
        let length = summary.draws / summary.chains;
        for (row, values) in draws.rows().enumerate() {
            table.serialize((row / length, row % length, values))?;
        }
        table.flush()
    })?;
    files::write_json(&folder.join(SUMMARY), &stamped(summary, seed))
}

/// summary.csv, with a row for each quantity of each observation.
pub fn write_estimates(folder: &Path, summaries: &[Summary]) -> Result<()> {
    #[derive(Serialize)]
    struct Context {
        log_evidence: f64,
        warnings: String,
    }
    #[derive(Serialize)]
    struct Number {
        observation: usize,
    }
    files::write(&folder.join("summary.csv"), |file| {
        let mut table = csv::Writer::from_writer(file);
        for (observation, summary) in (1..).zip(summaries) {
            let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code.as_str()).collect();
            let context = Context { log_evidence: summary.evidence.log_evidence, warnings: codes.join(" ") };
            summary
                .parameters
                .iter()
                .chain(&summary.derived)
                .try_for_each(|estimate| table.serialize((Number { observation }, estimate, &context)))?;
        }
        table.flush()
    })
}
