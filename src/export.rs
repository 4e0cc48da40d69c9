//! Writes a run's results: posterior.csv and summary.json.

use serde::Serialize;

use crate::diagnostics::Summary;
use crate::engine::Conclusion;
use crate::error::Result;
use crate::store::{FORMAT, Folder, POSTERIOR, SUMMARY};

#[derive(Serialize)]
struct Stamped<'a> {
    format: u64,
    simfer: &'a str,
    seed: u64,
    #[serde(flatten)]
    summary: &'a Summary,
}

/// summary.json goes last, since it marks the run as finished.
pub fn write(folder: &Folder, Conclusion { draws, summary }: &Conclusion, seed: u64) -> Result<()> {
    folder.write(POSTERIOR, |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let names = summary.parameters.iter().chain(&summary.derived).map(|estimate| estimate.name.as_str());
        table.write_record(["chain", "draw"].into_iter().chain(names))?;
        let length = summary.draws / summary.chains;
        for (row, values) in draws.rows().enumerate() {
            table.serialize((row / length, row % length, values))?;
        }
        table.flush()
    })?;
    folder.write(SUMMARY, |file| {
        serde_json::to_writer_pretty(
            &mut *file,
            &Stamped { format: FORMAT, simfer: env!("CARGO_PKG_VERSION"), seed, summary },
        )?;
        writeln!(file)
    })
}
