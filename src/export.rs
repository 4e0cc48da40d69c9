//! Writes a run's results: posterior.csv and summary.json.

use std::path::Path;

use serde::Serialize;

use crate::diagnostics::Summary;
use crate::engine::Conclusion;
use crate::error::Result;
use crate::store::{self, FORMAT, POSTERIOR, SUMMARY};

#[derive(Serialize)]
struct Stamped<'a> {
    format: u64,
    simfer: &'a str,
    seed: u64,
    #[serde(flatten)]
    summary: &'a Summary,
}

/// summary.json goes last, since it marks the run as finished.
pub fn write(folder: &Path, Conclusion { draws, summary }: &Conclusion, seed: u64) -> Result<()> {
    store::write(folder, POSTERIOR, |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = summary.parameters.iter().chain(&summary.derived).map(|estimate| estimate.name.as_str());
        table.write_record(["chain", "draw"].into_iter().chain(names))?;
        let length = summary.draws / summary.chains;
        for (row, values) in draws.rows().enumerate() {
            table.serialize((row / length, row % length, values))?;
        }
        table.flush()
    })?;
    store::write(folder, SUMMARY, |file| {
        serde_json::to_writer_pretty(
            &mut *file,
            &Stamped { format: FORMAT, simfer: env!("CARGO_PKG_VERSION"), seed, summary },
        )?;
        writeln!(file)
    })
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
    store::write(folder, "summary.csv", |file| {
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
