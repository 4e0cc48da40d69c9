//! A folder for the results of `infer`, `sensitivity` or `worth`, which must overwrite nothing but its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{
    Archive, BANDS, ESTIMATES, Folder, Manifest, NETCDF, OUTLIERS, PLOTS, POSTERIOR, PREDICTIONS, REPORT,
    SUMMARY, WORKFLOW, manifest, models,
};
use crate::base::error::{During, Error, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::problem::{NamedCoordinates, Observation};

/// It marks a folder from the start, since summary.json comes last.
const MARK: &str = ".simfer-results";

/// A run folder without simulations, inside the results, from which `predict` can go on.
const MODEL: &str = ".simfer-model";

fn has_own_summary(folder: &Path) -> bool {
    let summary = std::fs::read(folder.join(SUMMARY)).ok();
    let summary = summary.and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    summary.is_some_and(|summary| summary["simfer"].is_string() && summary["verdict"].is_string())
}

fn refuse(folder: &Path, command: &str, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| folder.join(name).symlink_metadata().is_ok()) {
        Some(name) => Err(Error::folder(
            folder,
            format!(
                "it holds `{name}`, which `simfer {command}` did not write; choose another folder with `--out`"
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
        refuse(out, "infer", &[ESTIMATES])?;
    }
    for folder in folders.iter().filter(|folder| !has_own_summary(folder)) {
        refuse(folder, "infer", &[POSTERIOR, SUMMARY, PREDICTIONS, BANDS, OUTLIERS, NETCDF, REPORT, PLOTS])?;
    }
    files::write_bytes(&out.join(MARK), "`simfer infer` may replace its results in this folder.\n")
}

/// Claims `out` for the tables and the report of this command.
pub fn claim_for_tables(out: &Path, command: &str, tables: &[&str]) -> Result<()> {
    let mark = out.join(format!(".simfer-{command}"));
    if out.join(manifest::NAME).exists() {
        return Err(Error::folder(out, "this is a run folder; choose another with `--out`"));
    } else if !mark.exists() {
        refuse(out, command, &[tables, &[REPORT, PLOTS]].concat())?;
    }
    files::write_bytes(&mark, format!("`simfer {command}` may replace its results in this folder.\n"))
}

/// What made the posterior in a folder of results.
pub struct ModelOfResults<'a> {
    pub run: &'a Archive,
    /// These differ from the run's by whatever `infer` was given.
    pub manifest: Manifest,
    pub workflow: String,
    pub lists: &'a BTreeMap<String, Matrix>,
    pub coordinates: NamedCoordinates,
    pub observation: &'a Observation,
}

impl ModelOfResults<'_> {
    /// The results are in `out` already. The model's file is linked where it can be, and outlives any change to its run.
    pub fn save(&self, out: &Path) -> Result<()> {
        let (path, round) = (out.join(MODEL), self.run.totals()?.rounds);
        std::fs::remove_dir_all(&path).ok();
        let (folder, _) = Folder::open(&path)?;
        folder.save_observation(self.observation, &self.coordinates)?;
        folder.save_lists(self.lists)?;
        files::write_bytes(&path.join(WORKFLOW), &self.workflow)?;
        std::fs::create_dir_all(path.join(models::DIRECTORY)).during("create", &path)?;
        let shared = [POSTERIOR, SUMMARY].map(|name| (out.join(name), path.join(name)));
        for (from, to) in
            [(models::path(&self.run.path, round), models::path(&path, round))].into_iter().chain(shared)
        {
            std::fs::hard_link(&from, &to)
                .or_else(|_| std::fs::copy(&from, &to).map(drop))
                .during("copy", &from)?;
        }
        files::write_json(&path.join(manifest::NAME), &self.manifest)
    }
}

impl Archive {
    /// The folder that has the model of the posterior in `folder`, which is that of a run or of `infer`.
    pub fn behind(folder: &Path) -> PathBuf {
        Some(folder.join(MODEL))
            .filter(|model| model.join(manifest::NAME).exists())
            .unwrap_or(folder.to_owned())
    }
}
