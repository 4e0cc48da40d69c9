//! The append-only record of what was proposed and what came of it.
//!
//! A frame is a mark, the payload's length, a CRC-32 of the payload, and the payload. A reader that meets
//! damage looks for the next mark, so damage costs only the records that it touches.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{During, Result};
use crate::matrix::Matrix;
use crate::simulator::Simulation;

const MARK: [u8; 4] = *b"\xffSIM";
const HEADER_BYTES: usize = 12;
/// A record is safe from a kill as soon as it is written, and from a power cut after about this long.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// Proposals for the ids from `first` on. Round 0 is the opening, which may have several batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub round: usize,
    pub first: usize,
    pub thetas: Matrix,
}

impl Batch {
    pub fn ids(&self) -> Range<usize> {
        self.first..self.first + self.thetas.height()
    }
}

/// Stored by position, so new kinds go last.
#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Proposed(Cow<'a, Batch>),
    Finished(Cow<'a, Simulation>),
    /// No run succeeded, which says more about the set-up than about θ.
    Abandoned,
}

/// What a journal holds.
#[derive(Default)]
pub struct History {
    /// By their first id.
    pub batches: BTreeMap<usize, Batch>,
    pub simulations: BTreeMap<usize, Simulation>,
    pub abandoned: bool,
    /// The byte offsets of records that could not be read, apart from a torn one at the end.
    pub damaged: Vec<usize>,
    pub(super) intact_bytes: usize,
}

impl History {
    pub fn read(path: &Path) -> Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => Ok(Self::of(&bytes.during("read", path)?)),
        }
    }

    fn of(bytes: &[u8]) -> Self {
        let (mut history, mut at) = (Self::default(), 0);
        while at < bytes.len() {
            let Some((record, size)) = unframe(&bytes[at..]) else {
                let marks = memchr::memmem::find_iter(&bytes[at + 1..], &MARK).map(|found| at + 1 + found);
                let next = { marks }.find(|next| unframe(&bytes[*next..]).is_some());
                let is_torn =
                    next.is_none() && frame_size(&bytes[at..]).is_none_or(|size| at + size > bytes.len());
                history.damaged.extend((!is_torn).then_some(at));
                at = next.unwrap_or(bytes.len());
                continue;
            };
            match record {
                Record::Proposed(batch) => drop(history.batches.insert(batch.first, batch.into_owned())),
                Record::Finished(simulation) => {
                    drop(history.simulations.insert(simulation.job.id, simulation.into_owned()))
                }
                Record::Abandoned => history.abandoned = true,
            }
            at += size;
            history.intact_bytes = at;
        }
        history
    }

    pub fn is_past_opening(&self) -> bool {
        let opened =
            self.batches.values().filter(|batch| batch.round == 0).map(|batch| batch.ids().end).max();
        self.batches.values().any(|batch| batch.round > 0)
            || self.simulations.range(opened.unwrap_or(0)..).next().is_some()
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn frame_size(bytes: &[u8]) -> Option<usize> {
    Some(HEADER_BYTES + word(bytes, 4)? as usize)
}

fn unframe(bytes: &[u8]) -> Option<(Record<'static>, usize)> {
    let size = frame_size(bytes).filter(|_| bytes.starts_with(&MARK))?;
    let payload =
        bytes.get(HEADER_BYTES..size).filter(|payload| Some(crc32fast::hash(payload)) == word(bytes, 8))?;
    Some((postcard::from_bytes(payload).ok()?, size))
}

fn frame(record: &Record, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    let payload = postcard::to_stdvec(record).map_err(std::io::Error::other)?;
    let length = u32::try_from(payload.len())
        .map_err(|_| std::io::Error::other("a round is too large; use more `rounds`"))?;
    bytes.extend([MARK, length.to_le_bytes(), crc32fast::hash(&payload).to_le_bytes()].as_flattened());
    bytes.extend(payload);
    Ok(())
}

pub struct Journal {
    file: File,
    path: PathBuf,
    synced: Instant,
}

impl Journal {
    /// Cuts off whatever follows the last good record.
    pub(super) fn open(path: &Path, intact_bytes: usize) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path).during("open", path)?;
        if file.metadata().during("read", path)?.len() > intact_bytes as u64 {
            tracing::warn!("the last record of {} is incomplete, and will be made again", path.display());
            file.set_len(intact_bytes as u64).during("repair", path)?;
        }
        Ok(Self { file, path: path.to_owned(), synced: Instant::now() })
    }

    pub fn propose(&mut self, batch: &Batch) -> Result<()> {
        self.append([Record::Proposed(Cow::Borrowed(batch))])
    }

    pub fn finish<'a>(&mut self, simulations: impl Iterator<Item = &'a Simulation>) -> Result<()> {
        self.append(simulations.map(|simulation| Record::Finished(Cow::Borrowed(simulation))))
    }

    pub fn abandon(&mut self) -> Result<()> {
        self.append([Record::Abandoned])
    }

    pub fn sync(&mut self) -> Result<()> {
        self.synced = Instant::now();
        self.file.sync_data().during("write", &self.path)
    }

    fn append<'a>(&mut self, records: impl IntoIterator<Item = Record<'a>>) -> Result<()> {
        let mut bytes = Vec::new();
        let framed = records.into_iter().try_for_each(|record| frame(&record, &mut bytes));
        framed.and_then(|()| self.file.write_all(&bytes)).during("write", &self.path)?;
        if self.synced.elapsed() > SYNC_INTERVAL { self.sync() } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulator::Job;

    /// A journal of five simulations, and where each record ends.
    fn five() -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for id in 0..5 {
            let job = Job { id, seed: 9, theta: vec![0.5] };
            let simulation = Simulation { job, seconds: 1.0, outputs: vec![vec![1.0, 2.0]], failure: None };
            frame(&Record::Finished(Cow::Owned(simulation)), &mut bytes).unwrap();
            ends.push(bytes.len());
        }
        (bytes, ends)
    }

    #[test]
    fn a_cut_at_any_byte_loses_only_the_torn_record() {
        let (bytes, ends) = five();
        for cut in 0..=bytes.len() {
            let history = History::of(&bytes[..cut]);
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
            let history = History::of(&flipped);
            assert_eq!((history.simulations.len(), history.damaged.len()), (4, 1), "byte {at}");
        }
    }
}
