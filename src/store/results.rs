//! A folder for the results of `infer`, which must overwrite nothing but its own.

use std::path::{Path, PathBuf};

use super::{BANDS, ESTIMATES, NETCDF, PLOTS, POSTERIOR, PREDICTIONS, REPORT, SUMMARY, manifest};
use crate::base::error::{Error, Result};
use crate::base::files;

/// It marks a folder from the start, since summary.json comes last.
const MARK: &str = ".simfer-results";

fn has_own_summary(folder: &Path) -> bool {
    let summary = std::fs::read(folder.join(SUMMARY)).ok();
    let summary = summary.and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    summary.is_some_and(|summary| summary["simfer"].is_string() && summary["verdict"].is_string())
}

fn refuse(folder: &Path, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| folder.join(name).symlink_metadata().is_ok()) {
        Some(name) => Err(Error::folder(
            folder,
            format!(
                "it holds `{name}`, which `simfer infer` did not write; choose another folder with `--out`"
            ),
        )),
        None => Ok(()),
    }
}

/// Claims `out` for one posterior, or for those in its folders `parts`.
pub fn claim_for_results(out: &Path, parts: &[PathBuf]) -> Result<()> {
    let folders: Vec<&Path> =
        if parts.is_empty() { vec![out] } else { parts.iter().map(PathBuf::as_path).collect() };
    if let Some(run) = folders.iter().chain([&out]).find(|folder| folder.join(manifest::NAME).exists()) {
        return Err(Error::folder(run, "this is a run folder; choose another with `--out`"));
    } else if out.join(MARK).exists() {
        return Ok(());
    } else if !parts.is_empty() && !folders.iter().any(|folder| has_own_summary(folder)) {
        refuse(out, &[ESTIMATES])?;
    }
    for folder in folders.iter().filter(|folder| !has_own_summary(folder)) {
        refuse(folder, &[POSTERIOR, SUMMARY, PREDICTIONS, BANDS, NETCDF, REPORT, PLOTS])?;
    }
    files::write_bytes(&out.join(MARK), "`simfer infer` may replace its results in this folder.\n")
}
