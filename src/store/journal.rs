//! The append-only record of what was proposed and what came of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{During, Result};
use crate::frames::{self, Appender};
use crate::matrix::Matrix;
use crate::simulator::Simulation;

/// Proposals for the ids from `first` on. Round 0 is the opening, which may have several batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub round: usize,
    pub first: usize,
    pub from_prior: bool,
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
            let Some((record, size)) = frames::decode(&bytes[at..]) else {
                let skipped = frames::skip_damage::<Record>(&bytes[at..]);
                history.damaged.extend((skipped.is_some() || !frames::is_torn(&bytes[at..])).then_some(at));
                at = skipped.map_or(bytes.len(), |skipped| at + skipped);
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

pub struct Journal(Appender);

impl Journal {
    pub(super) fn open(path: &Path, intact_bytes: usize) -> Result<Self> {
        Appender::open(path, intact_bytes).map(Self)
    }

    pub fn propose(&mut self, batch: &Batch) -> Result<()> {
        self.0.append([Record::Proposed(Cow::Borrowed(batch))])
    }

    pub fn finish<'a>(&mut self, simulations: impl Iterator<Item = &'a Simulation>) -> Result<()> {
        self.0.append(simulations.map(|simulation| Record::Finished(Cow::Borrowed(simulation))))
    }

    pub fn abandon(&mut self) -> Result<()> {
        self.0.append([Record::Abandoned])
    }

    pub fn sync(&mut self) -> Result<()> {
        self.0.sync()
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
            frames::encode(&Record::Finished(Cow::Owned(simulation)), &mut bytes).unwrap();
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
