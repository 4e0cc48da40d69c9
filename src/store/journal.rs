//! The append-only record of what was proposed and what came of it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::error::{During, Error, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::problem::{Condenser, LONGEST_KEPT, Simulation};
use crate::store::frames::{self, Appender};
use crate::store::kept::KeptWriter;
use crate::store::record::v1::{self, JournalRecord};
use crate::store::record::v6::{Audit, KeptRun};

/// Proposals for the ids from `first` on. Round 0 is the pilot, which may have several batches.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub round: usize,
    pub first: usize,
    pub origin: Origin,
    pub thetas: Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Prior,
    /// From the prior, for the workers that the pilot leaves idle.
    HeadStart,
    Posterior,
}

impl Batch {
    pub fn ids(&self) -> Range<usize> {
        self.first..self.first + self.thetas.height()
    }
}

/// Which outputs to hold in memory.
#[derive(Clone, Copy)]
pub enum Keep<'a> {
    All,
    /// None of a simulation that has many values.
    Short,
    Condensed(&'a Condenser),
}

/// What a journal holds.
#[derive(Default)]
pub struct JournalContents {
    /// The batches, by their first id.
    pub batches: BTreeMap<usize, Batch>,
    pub simulations: BTreeMap<usize, Simulation>,
    pub abandoned: bool,
    pub audit: Audit,
    /// The ids of the simulations whose outputs are not held, each with the offset of its record.
    pub left_on_disk: BTreeMap<usize, usize>,
    /// The byte offsets of records that could not be read, apart from a torn one at the end.
    pub damaged: Vec<usize>,
    pub(super) intact_bytes: usize,
}

impl JournalContents {
    pub fn read(path: &Path, keep: Keep) -> Result<Self> {
        match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            file => {
                // Without it, the repeats and replays are only made again.
                let audit =
                    fs::read(audit_path(path)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
                Ok(Self {
                    audit: audit.unwrap_or_default(),
                    ..Self::of(file.during("read", path)?, path, keep)?
                })
            }
        }
    }

    fn of(source: impl Read, path: &Path, keep: Keep) -> Result<Self> {
        let mut history = Self::default();
        let damaged = frames::walk(source, path, |bytes, record| {
            let mut add_batch = |v1::Batch { round, first, thetas, .. }, origin| {
                let thetas = thetas.try_into().map_err(|_| frames::undecodable(path, bytes.start))?;
                history.batches.insert(first, Batch { round, first, origin, thetas });
                Ok::<_, Error>(())
            };
            match record {
                JournalRecord::Proposed(batch) if batch.from_prior => add_batch(batch, Origin::Prior)?,
                JournalRecord::Proposed(batch) => add_batch(batch, Origin::Posterior)?,
                JournalRecord::HeadStart(batch) => add_batch(batch, Origin::HeadStart)?,
                JournalRecord::Finished(simulation) => history.add(simulation.into(), bytes.start, keep),
                JournalRecord::Abandoned => history.abandoned = true,
                JournalRecord::Withdrawn(ids) => ids.iter().for_each(|id| _ = history.simulations.remove(id)),
            }
            history.intact_bytes = bytes.end;
            Ok(())
        })?;
        Ok(Self { damaged, ..history })
    }

    /// The pilot's simulations are kept whole, since they are compared with each other.
    fn add(&mut self, mut simulation: Simulation, offset: usize, keep: Keep) {
        let is_long = simulation.size() > LONGEST_KEPT;
        self.left_on_disk.remove(&simulation.job.id);
        if is_long && self.batch_of(simulation.job.id).is_some_and(|batch| batch.round > 0) {
            match keep {
                Keep::All => {}
                Keep::Short => {
                    simulation.outputs = Vec::new();
                    self.left_on_disk.insert(simulation.job.id, offset);
                }
                Keep::Condensed(condenser) => condenser.condense(&mut simulation),
            }
        }
        self.simulations.insert(simulation.job.id, simulation);
    }

    pub fn batch_of(&self, id: usize) -> Option<&Batch> {
        self.batches
            .range(..=id)
            .next_back()
            .map(|(_, batch)| batch)
            .filter(|batch| batch.ids().contains(&id))
    }

    /// Whether it has more to lose than the pilot's few runs.
    pub fn is_worth_keeping(&self) -> bool {
        let is_of_head_start =
            |id: usize| self.batch_of(id).is_some_and(|batch| batch.origin == Origin::HeadStart);
        let has_started =
            || self.simulations.iter().any(|(id, run)| is_of_head_start(*id) && run.failure.is_none());
        !self.abandoned && (self.is_past_pilot() || has_started())
    }

    pub fn is_past_pilot(&self) -> bool {
        let (of_pilot, later): (Vec<&Batch>, Vec<&Batch>) =
            self.batches.values().partition(|batch| batch.round == 0 || batch.origin == Origin::HeadStart);
        let pilot_end = of_pilot.last().map_or(0, |batch| batch.ids().end);
        !later.is_empty() || self.simulations.range(pilot_end..).next().is_some()
    }
}

fn audit_path(journal: &Path) -> PathBuf {
    journal.with_extension("audit.json")
}

/// Its clones write to the same files, from any thread.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<JournalFiles>>);

struct JournalFiles {
    records: Appender,
    kept: Option<KeptWriter>,
    audit_path: PathBuf,
    saved_audit: Audit,
}

impl Journal {
    /// `history` is what it holds.
    pub(super) fn open(path: &Path, history: &JournalContents) -> Result<Self> {
        let records = Appender::open(path, history.intact_bytes)?;
        let files = JournalFiles {
            records,
            kept: None,
            audit_path: audit_path(path),
            saved_audit: history.audit.clone(),
        };
        Ok(Self(Arc::new(Mutex::new(files))))
    }

    fn files(&self) -> MutexGuard<'_, JournalFiles> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, what runs gave before any selector goes to this file, until it has `total` bytes.
    pub(super) fn keep_in(&self, path: &Path, total: usize) -> Result<()> {
        self.files().kept = Some(KeptWriter::open(path, total)?);
        Ok(())
    }

    pub fn keeps(&self) -> bool {
        self.files().kept.as_ref().is_some_and(KeptWriter::has_room)
    }

    pub fn keep(&self, runs: Vec<KeptRun>) -> Result<()> {
        self.files().kept.as_mut().filter(|_| !runs.is_empty()).map_or(Ok(()), |kept| kept.append(runs))
    }

    /// For a journal whose file has been renamed.
    pub(super) fn moved_to(&self, path: &Path) {
        let mut own = self.files();
        (own.audit_path, own.saved_audit) = (audit_path(path), Audit::default());
        own.records.moved_to(path);
    }

    pub fn save_audit(&self, audit: &Audit) -> Result<()> {
        let mut own = self.files();
        if *audit != own.saved_audit {
            files::write_json(&own.audit_path, audit)?;
            own.saved_audit = audit.clone();
        }
        Ok(())
    }

    pub fn withdraw(&self, ids: Vec<usize>) -> Result<()> {
        self.files().records.append([JournalRecord::Withdrawn(ids)])?;
        self.sync()
    }

    pub fn propose(&self, batch: &Batch) -> Result<()> {
        let Batch { round, first, origin, ref thetas } = *batch;
        let batch =
            v1::Batch { round, first, from_prior: origin != Origin::Posterior, thetas: thetas.into() };
        self.files().records.append([match origin {
            Origin::HeadStart => JournalRecord::HeadStart(batch),
            Origin::Prior | Origin::Posterior => JournalRecord::Proposed(batch),
        }])
    }

    pub fn finish<'a>(&self, simulations: impl Iterator<Item = &'a Simulation>) -> Result<()> {
        self.files().records.append(simulations.map(|simulation| JournalRecord::Finished(simulation.into())))
    }

    pub fn abandon(&self) -> Result<()> {
        self.files().records.append([JournalRecord::Abandoned])
    }

    pub fn sync(&self) -> Result<()> {
        self.files().records.sync()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::Job;

    /// A journal of five simulations, and where each record ends.
    fn five() -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for id in 0..5 {
            let job = Job { id, seed: 9, theta: vec![0.5] };
            let simulation = Simulation::new(job, 1.0, vec![vec![1.0, 2.0]], None);
            frames::encode(&JournalRecord::Finished((&simulation).into()), &mut bytes).unwrap();
            ends.push(bytes.len());
        }
        (bytes, ends)
    }

    #[test]
    fn a_cut_at_any_byte_loses_only_the_torn_record() {
        let (bytes, ends) = five();
        for cut in 0..=bytes.len() {
            let history = JournalContents::of(&bytes[..cut], Path::new(""), Keep::All).unwrap();
            assert_eq!(history.simulations.len(), ends.iter().filter(|end| **end <= cut).count());
            assert!(history.damaged.is_empty());
        }
    }

    #[test]
    fn any_flipped_byte_costs_one_record_and_is_reported() {
        let (bytes, ends) = five();
        for at in 0..ends[3] {
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x10;
            let history = JournalContents::of(&flipped[..], Path::new(""), Keep::All).unwrap();
            assert_eq!((history.simulations.len(), history.damaged.len()), (4, 1), "byte {at}");
        }
    }
}
