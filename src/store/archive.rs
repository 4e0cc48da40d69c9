//! A run folder, opened only to read.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::frames::FrameReader;
use super::models::{self, StoredModel};
use super::{
    AUDIT, COORDINATES, DIAGNOSIS, EARLIER, JOURNAL, JournalContents, KEPT, Keep, KeptRuns, LISTS, Manifest,
    OBSERVATION, POSTERIOR, SUMMARY, WORKFLOW, manifest, shelf,
};
use crate::base::error::{During, Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::warning::Warning;
use crate::problem::{Domain, NamedCoordinates, Observation, Simulation};
use crate::store::record::v1::JournalRecord;
use crate::store::record::v2;
use crate::store::record::v3::Model;

#[derive(Clone)]
pub struct Archive {
    pub path: PathBuf,
    pub manifest: Manifest,
}

/// The counts of a finished run.
#[derive(serde::Deserialize)]
pub struct Totals {
    pub simulations: usize,
    pub rounds: usize,
    pub chains: usize,
}

impl Archive {
    pub fn open(path: PathBuf) -> Result<Self> {
        let manifest = Manifest::read(&path)?
            .ok_or_else(|| Error::folder(&path, "this is not a run folder: it has no run.json"))?;
        Ok(Self { path, manifest })
    }

    pub fn history(&self, keep: Keep) -> Result<JournalContents> {
        JournalContents::read(&self.path.join(JOURNAL), keep)
    }

    /// The studies whose journals hold runs of its program, the oldest first, and itself the last.
    pub fn with_ancestors(&self) -> Vec<Self> {
        let shelves = self.manifest.lineage.shelves.iter().map(|number| shelf(&self.path, *number));
        let is_of_program =
            |other: &Self| !other.manifest.differences(&self.manifest).iter().any(|one| one.is_of_program);
        // A user may have cleared earlier/, and other results may have come there since.
        let ancestors = shelves.filter_map(|path| Self::open(path).ok()).filter(is_of_program);
        ancestors.chain([self.clone()]).filter(|one| one.path.join(JOURNAL).exists()).collect()
    }

    /// Makes an empty directory a folder with the same simulations, by links. A changed study that is run there leaves these be.
    pub fn lend_simulations(&self, to: &Path) -> Result<()> {
        let from = self.path.canonicalize().during("read", &self.path)?;
        let own = [manifest::NAME, WORKFLOW, LISTS, COORDINATES, JOURNAL, AUDIT, KEPT]
            .map(|name| (from.join(name), to.join(name)));
        let shelves =
            self.manifest.lineage.shelves.iter().map(|number| (shelf(&from, *number), shelf(to, *number)));
        std::fs::create_dir_all(to.join(EARLIER)).during("create", to)?;
        let mut links = own.into_iter().chain(shelves).filter(|(original, _)| original.exists());
        links.try_for_each(|(original, link)| {
            std::os::unix::fs::symlink(original, &link).during("create", &link)
        })
    }

    pub fn kept_runs(&self) -> Result<Option<KeptRuns>> {
        KeptRuns::open(&self.path.join(KEPT))
    }

    /// A simulation of its `history`, with the outputs that were left on disk.
    pub fn whole(&self, history: &JournalContents, run: &Simulation) -> Result<Simulation> {
        let Some(offset) = history.left_on_disk.get(&run.job.id) else { return Ok(run.clone()) };
        match FrameReader::open(&self.path.join(JOURNAL))?.map(|reader| reader.at(*offset)).transpose()? {
            Some(JournalRecord::Finished(whole)) => Ok(whole.into()),
            _ => Err(Error::folder(&self.path, "its journal changed while it was read")),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.path.join(SUMMARY).exists()
    }

    pub fn totals(&self) -> Result<Totals> {
        if self.manifest.is_forecast() {
            return Err(Error::folder(
                &self.path,
                "it holds the results of `simfer predict`; give the folder of the run that they are from",
            ));
        }
        self.json(SUMMARY)
    }

    /// The warnings of the finished run, then those of its diagnosis.
    pub fn warnings(&self) -> Result<Vec<Warning>> {
        #[derive(serde::Deserialize)]
        struct Warned {
            warnings: Vec<Warning>,
        }
        let mut warnings = self.json::<Warned>(SUMMARY)?.warnings;
        if self.path.join(DIAGNOSIS).exists() {
            warnings.extend(self.json::<Warned>(DIAGNOSIS)?.warnings);
        }
        Ok(warnings)
    }

    pub fn last_model(&self) -> Result<Model> {
        let path = models::path(&self.path, self.totals()?.rounds);
        match models::decode(&path, &std::fs::read(&path).during("read", &path)?)? {
            StoredModel::Model(model) => Ok(*model),
            StoredModel::Damage(cause) => {
                Err(self.damaged(path.strip_prefix(&self.path).unwrap_or(&path).display(), cause))
            }
        }
    }

    pub fn observation(&self) -> Result<Observation> {
        self.decode(OBSERVATION, Observation::from_bytes)
    }

    /// `None` before the first runs have ended, and in a folder of format 5 or earlier.
    pub fn coordinates(&self) -> Result<Option<NamedCoordinates>> {
        let read = || self.decode_any(COORDINATES, |bytes| Ok(serde_json::from_slice(bytes)?));
        self.path.join(COORDINATES).exists().then(read).transpose()
    }

    /// What the workflow's constants and noise read from files.
    pub fn lists(&self) -> Result<BTreeMap<String, Matrix>> {
        if self.manifest.format == 1 {
            return Ok(BTreeMap::new());
        }
        self.decode_any(LISTS, |bytes| {
            let lists: v2::Lists = postcard::from_bytes(bytes)?;
            lists.into_iter().map(|(key, list)| Ok((key, list.try_into()?))).collect()
        })
    }

    pub fn workflow_path(&self) -> PathBuf {
        self.path.join(WORKFLOW)
    }

    /// The resolved workflow.
    pub fn workflow(&self) -> Result<String> {
        self.decode_any(WORKFLOW, |bytes| Ok(str::from_utf8(bytes)?.to_owned()))
    }

    /// posterior.csv without `chain` and `draw`, and with each word as its position. `domains` are of the parameters.
    pub fn draws(&self, domains: &[Domain]) -> Result<Matrix> {
        self.decode(POSTERIOR, |bytes| {
            let mut table = csv::Reader::from_reader(bytes);
            let width = table.headers()?.len().checked_sub(2).filter(|width| *width >= domains.len());
            let mut draws = Matrix::with_width(width.ok_or("it lacks a column")?);
            let value = |(column, cell): (usize, &str)| match domains.get(column) {
                Some(Domain::Levels(levels)) => levels.value_of(cell),
                _ => cell.parse().ok(),
            };
            for row in table.records() {
                let values: Option<Vec<f64>> = row?.iter().skip(2).enumerate().map(value).collect();
                draws.push(&values.ok_or("a cell is no value of its parameter")?);
            }
            if draws.height() == 0 { Err("it has no rows".into()) } else { Ok(draws) }
        })
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        self.decode(name, |bytes| Ok(bytes.to_vec()))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.decode(name, |bytes| Ok(serde_json::from_slice(bytes)?))
    }

    fn decode<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&[u8]) -> Result<T, Box<dyn std::error::Error>>,
    ) -> Result<T> {
        if !self.is_finished() {
            return Err(Error::folder(
                &self.path,
                "its run has not finished; the command that began it resumes it",
            ));
        }
        self.decode_any(name, decode)
    }

    /// For a file that a run writes as it begins.
    fn decode_any<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&[u8]) -> Result<T, Box<dyn std::error::Error>>,
    ) -> Result<T> {
        let path = self.path.join(name);
        decode(&std::fs::read(&path).during("read", &path)?).map_err(|cause| self.damaged(name, cause))
    }

    fn damaged(&self, name: impl Display, cause: impl Display) -> Error {
        Error::folder(
            &self.path,
            format!("{name} is damaged ({cause}); the command that made the folder mends it"),
        )
    }
}
