//! The run folder: its lock, its journal, its models, and the frozen `record` types of each format.
//! docs/run-folder.md describes the files.
//!
//! It may import `base` and `problem`.

mod archive;
pub mod frames;
mod journal;
mod kept;
mod lock;
mod manifest;
mod models;
pub mod record;
mod results;
mod status;
mod succession;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use archive::Archive;
pub use journal::{Batch, Journal, JournalContents, Keep, Origin};
pub use kept::KeptRuns;
pub use manifest::{IdentityChange, Manifest, VERSION};
pub use results::{ModelOfResults, claim_for_results, claim_for_tables};
pub use status::{State, Status};

use crate::base::error::{During, Error, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::problem::{NamedCoordinates, Observation};
use crate::store::record::v2;
use crate::store::record::v3::Model;
use lock::Lock;
use models::StoredModel;

pub const POSTERIOR: &str = "posterior.csv";
pub const SUMMARY: &str = "summary.json";
pub const ESTIMATES: &str = "summary.csv";
pub const DETAILS: &str = "details.json";
pub const DIAGNOSIS: &str = "diagnosis.json";
pub const NETCDF: &str = "posterior.nc";
pub const REPORT: &str = "report.html";
pub const PREDICTIONS: &str = "predictions.csv";
pub const BANDS: &str = "bands.csv";
pub const DIFFERENCES: &str = "differences.csv";
pub const OUTLIERS: &str = "outliers.csv";
pub const PLOTS: &str = "plots";
const TEST_JOURNAL: &str = "diagnosis.bin";
const WORKFLOW: &str = "resolved.yaml";
const OBSERVATION: &str = "observation.bin";
const COORDINATES: &str = "coordinates.json";
const LISTS: &str = "lists.bin";
const JOURNAL: &str = "journal.bin";
/// The journal of a changed study, until replays have let it take the place of the last.
const NEXT_JOURNAL: &str = "journal.next.bin";
const KEPT: &str = "kept.bin";
const AUDIT: &str = "journal.audit.json";
const TEST_AUDIT: &str = "diagnosis.audit.json";
const MODELS: &str = models::DIRECTORY;
const FAILED: &str = "failed";
const SCRATCH: &str = "scratch";
const SUBMISSIONS: &str = "slurm";
const EARLIER: &str = "earlier";
/// summary.json is first, since it marks a run as finished.
const RESULTS: [&str; 11] = [
    SUMMARY,
    POSTERIOR,
    PREDICTIONS,
    BANDS,
    DIFFERENCES,
    OUTLIERS,
    DETAILS,
    DIAGNOSIS,
    NETCDF,
    REPORT,
    PLOTS,
];

const SIMULATIONS: [&str; 6] = [JOURNAL, KEPT, AUDIT, TEST_JOURNAL, TEST_AUDIT, FAILED];

/// What a folder holds for a run.
pub enum Beginning<'a> {
    /// The run's own simulations, which may be none.
    Own(Journal, Box<JournalContents>),
    /// Runs of the same program, which were made for the study that this describes.
    After(&'a Manifest),
}

impl From<(Journal, JournalContents)> for Beginning<'_> {
    fn from((journal, history): (Journal, JournalContents)) -> Self {
        Self::Own(journal, Box::new(history))
    }
}

/// A run folder that this process alone may write to.
pub struct Folder {
    path: PathBuf,
    _lock: Lock,
}

impl Folder {
    /// Creates the folder if need be, and returns the manifest of the run that it holds.
    pub fn open(path: &Path) -> Result<(Self, Option<Manifest>)> {
        if path.exists() && !path.is_dir() {
            return Err(Error::folder(path, "this is a file, and a run needs a directory"));
        }
        // Looked at before the lock is taken, so that a folder that is refused stays untouched.
        if Manifest::read(path)?.is_none() {
            let working = [WORKFLOW, OBSERVATION, COORDINATES, LISTS, MODELS, SCRATCH, SUBMISSIONS, EARLIER];
            let mut ours = RESULTS.iter().chain(&SIMULATIONS).chain(&working);
            if let Some(name) = ours.find(|name| path.join(name).symlink_metadata().is_ok()) {
                return Err(Error::folder(
                    path,
                    format!("it holds `{name}` but no run.json; choose another folder with `--out`"),
                ));
            }
        }
        fs::create_dir_all(path).during("create", path)?;
        let folder = Self { path: path.to_owned(), _lock: Lock::take(path)? };
        fs::remove_dir_all(folder.scratch()).ok();
        Ok((folder, Manifest::read(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn scratch(&self) -> PathBuf {
        self.path.join(SCRATCH)
    }

    pub fn failed(&self) -> PathBuf {
        self.path.join(FAILED)
    }

    /// The directory for the work and results of Slurm's tasks, by its canonical path.
    pub fn submissions(&self) -> Result<PathBuf> {
        Ok(fs::canonicalize(&self.path).during("read", &self.path)?.join(SUBMISSIONS))
    }

    pub fn history(&self, keep: Keep) -> Result<JournalContents> {
        JournalContents::read(&self.path.join(JOURNAL), keep)
    }

    /// Returns what the folder has of the run that `manifest` describes, as far as checksums can tell. Replays may yet
    /// refuse that run, so its results stay until [`Folder::adopt`].
    pub fn begin<'a>(&self, earlier: Option<&'a Manifest>, manifest: &mut Manifest) -> Result<Beginning<'a>> {
        let history = self.history(Keep::Short)?;
        models::check_all(&self.path)?;
        let Some(earlier) = earlier else {
            files::write_json(&self.path.join(manifest::NAME), manifest)?;
            return self.with_journal(JOURNAL, history).map(Beginning::from);
        };
        let mut differences = earlier.differences(manifest);
        let is_cut_off = !earlier.lineage.shelves.is_empty() && !self.path.join(JOURNAL).exists();
        let may_now_explore = earlier.lineage.unexplored > 0.0 && manifest.budget > earlier.budget;
        if earlier.is_forecast() {
            let cause = "it holds the results of `simfer predict`; choose another folder with `--out`";
            return Err(Error::folder(&self.path, cause));
        } else if differences.is_empty() && !history.abandoned && !is_cut_off && !may_now_explore {
            manifest.lineage = earlier.lineage.clone();
            return self.with_journal(JOURNAL, history).map(Beginning::from);
        }
        differences.retain(|one| one.is_of_program);
        if differences.is_empty() && (is_cut_off || history.is_worth_keeping()) {
            Ok(Beginning::After(earlier))
        } else if history.abandoned || !is_cut_off && !history.is_past_pilot() {
            // These are the first runs of a simulator that has since been mended, or a table's under another prior.
            self.begin_afresh().map(Beginning::from)
        } else {
            let cause = format!(
                "its {} simulations are from another simulator, and nothing was changed:\n  {}\n  \
                 undo the change to go on with them, or choose a new folder with `--out`.",
                history.simulations.len(),
                IdentityChange::list(&differences)
            );
            Err(Error::folder(&self.path, cause))
        }
    }

    /// The journal of the folder's own run.
    pub fn resume(&self) -> Result<(Journal, JournalContents)> {
        self.with_journal(JOURNAL, self.history(Keep::Short)?)
    }

    /// Has the journal keep what its runs give before any selector, up to `total` bytes.
    pub fn keep_beside(&self, journal: &Journal, total: usize) -> Result<()> {
        journal.keep_in(&self.path.join(KEPT), total)
    }

    /// Sets the simulations aside, with their results.
    pub fn begin_afresh(&self) -> Result<(Journal, JournalContents)> {
        self.set_aside(&[&RESULTS[..], &SIMULATIONS].concat())?;
        self.with_journal(JOURNAL, JournalContents::default())
    }

    /// Makes the folder that of the run that `manifest` describes.
    pub fn adopt(&self, earlier: Option<&Manifest>, manifest: &Manifest, workflow: &str) -> Result<()> {
        let differs = |earlier: &Manifest| {
            earlier.settings != manifest.settings || earlier.concurrency != manifest.concurrency
        };
        if earlier.is_some_and(differs) && self.path.join(POSTERIOR).exists() {
            self.set_aside(&RESULTS)?;
        }
        files::write_json(&self.path.join(manifest::NAME), manifest)?;
        files::write_bytes(&self.path.join(WORKFLOW), workflow)
    }

    fn with_journal(&self, name: &str, history: JournalContents) -> Result<(Journal, JournalContents)> {
        Ok((Journal::open(&self.path.join(name), &history)?, history))
    }

    /// The journal of the simulations that test a finished run, which training never reads.
    pub fn begin_tests(&self, earlier: &Manifest, manifest: &Manifest) -> Result<(Journal, JournalContents)> {
        let differences = earlier.differences(manifest);
        if !differences.is_empty() {
            let cause = format!(
                "its model was learnt from another simulator or prior:\n  {}",
                IdentityChange::list(&differences)
            );
            return Err(Error::folder(&self.path, cause));
        }
        self.with_journal(TEST_JOURNAL, JournalContents::read(&self.path.join(TEST_JOURNAL), Keep::All)?)
    }

    /// Returns what the folder has of the forecast that `manifest` describes.
    pub fn begin_forecast(
        &self,
        earlier: Option<&Manifest>,
        manifest: &Manifest,
    ) -> Result<(Journal, JournalContents)> {
        let history = self.history(Keep::All)?;
        let differences = earlier.map(|earlier| earlier.differences(manifest)).unwrap_or_default();
        if earlier.is_none() {
            files::write_json(&self.path.join(manifest::NAME), manifest)?;
        } else if history.abandoned || (!differences.is_empty() && history.simulations.is_empty()) {
            return self.begin_afresh();
        } else if !differences.is_empty() {
            let cause = format!(
                "its {} runs are of another scenario or posterior, and nothing was changed:\n  {}\n  choose a new folder with `--out`.",
                history.simulations.len(),
                IdentityChange::list(&differences)
            );
            return Err(Error::folder(&self.path, cause));
        }
        self.with_journal(JOURNAL, history)
    }

    /// Makes the folder that of the forecast that `manifest` describes.
    pub fn adopt_forecast(&self, manifest: &Manifest, workflow: &str) -> Result<()> {
        // They follow from the journal, and must not pass for those of this command.
        for stale in [SUMMARY, DIFFERENCES] {
            fs::remove_file(self.path.join(stale)).ok();
        }
        self.adopt(None, manifest, workflow)
    }

    /// The first that is free after all that there are.
    fn next_shelf(&self) -> usize {
        let entries = fs::read_dir(self.path.join(EARLIER)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse::<usize>().ok()).max().unwrap_or(0) + 1
    }

    /// Moves files that a new run would overwrite to `earlier/N`, beside a copy of their manifest, workflow and models.
    fn set_aside(&self, names: &[&str]) -> Result<()> {
        let shelf = shelf(&self.path, self.next_shelf());
        fs::create_dir_all(&shelf).during("create", &shelf)?;
        let existing = |names: &[&str]| -> Vec<_> {
            names
                .iter()
                .map(|name| (self.path.join(name), shelf.join(name)))
                .filter(|(from, _)| from.exists())
                .collect()
        };
        for (from, to) in existing(&[manifest::NAME, WORKFLOW, MODELS, OBSERVATION, COORDINATES, LISTS]) {
            files::copy_tree(&from, &to).during("copy", &from)?;
        }
        for (from, to) in existing(names) {
            fs::rename(&from, to).during("move", &from)?;
        }
        tracing::info!("the earlier results are kept in {}", shelf.display());
        Ok(())
    }

    pub fn save_observation(&self, observation: &Observation, coordinates: &NamedCoordinates) -> Result<()> {
        files::write(&self.path.join(COORDINATES), |file| Ok(serde_json::to_writer(file, coordinates)?))?;
        files::write(&self.path.join(OBSERVATION), |file| {
            file.write_all(&observation.to_bytes().map_err(io::Error::other)?)
        })
    }

    pub fn save_lists(&self, lists: &BTreeMap<String, Matrix>) -> Result<()> {
        let record: v2::Lists = lists.iter().map(|(key, list)| (key.clone(), list.into())).collect();
        files::write(&self.path.join(LISTS), |file| {
            postcard::to_io(&record, file).map(drop).map_err(io::Error::other)
        })
    }

    pub fn save_model(&self, round: usize, model: Model) -> Result<()> {
        models::write(&models::path(&self.path, round), model)
    }

    /// `None` if the model is absent or damaged.
    pub fn load_model(&self, round: usize) -> Result<Option<Model>> {
        let path = models::path(&self.path, round);
        let Ok(bytes) = fs::read(&path) else { return Ok(None) };
        match models::decode(&path, &bytes)? {
            StoredModel::Model(model) => Ok(Some(*model)),
            StoredModel::Damage(cause) => {
                tracing::warn!("{} is damaged ({cause}), and will be trained again", path.display());
                Ok(None)
            }
        }
    }
}

fn shelf(folder: &Path, number: usize) -> PathBuf {
    folder.join(EARLIER).join(number.to_string())
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_file(self.path.join(NEXT_JOURNAL)).ok();
        fs::remove_dir(self.scratch()).ok();
    }
}
