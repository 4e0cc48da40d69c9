//! The append-only record of what was proposed and what came of it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use crate::error::{During, Error, Result};
use crate::frames::{self, Appender, Frame};
use crate::matrix::Matrix;
use crate::problem::{Failure, Simulation};
use crate::record::v1::{self, JournalRecord};
use crate::simulator::Program;
use crate::simulator::read::Output;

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
    Posterior,
}

impl Batch {
    pub fn ids(&self) -> Range<usize> {
        self.first..self.first + self.thetas.height()
    }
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
            bytes => Self::of(&bytes.during("read", path)?, path),
        }
    }

    fn of(bytes: &[u8], path: &Path) -> Result<Self> {
        let (mut history, mut at) = (Self::default(), 0);
        while at < bytes.len() {
            let undecodable = || Error::undecodable(path, format!("the record at byte {at}"));
            let Some(Frame { record, size }) = frames::decode(&bytes[at..]).map_err(|_| undecodable())?
            else {
                let skipped = frames::skip_damage(&bytes[at..]);
                history.damaged.extend((skipped.is_some() || !frames::is_torn(&bytes[at..])).then_some(at));
                at = skipped.map_or(bytes.len(), |skipped| at + skipped);
                continue;
            };
            match record {
                JournalRecord::Proposed(v1::Batch { round, first, from_prior, thetas }) => {
                    let origin = if from_prior { Origin::Prior } else { Origin::Posterior };
                    let thetas = thetas.try_into().map_err(|_| undecodable())?;
                    history.batches.insert(first, Batch { round, first, origin, thetas });
                }
                JournalRecord::Finished(simulation) => {
                    history.simulations.insert(simulation.job.id, simulation.into());
                }
                JournalRecord::Abandoned => history.abandoned = true,
            }
            at += size;
            history.intact_bytes = at;
        }
        Ok(history)
    }

    /// A failure that a setting caused is no fact about θ once that setting is relaxed.
    pub fn forget_relaxed(&mut self, program: Option<&Program>, outputs: &[Output]) {
        let is_outdated = |failure: &Failure| {
            program.is_some_and(|program| program.has_relaxed(failure.cause))
                || outputs.iter().any(|output| output.now_allows(failure))
        };
        self.simulations.retain(|_, simulation| !simulation.failure.as_deref().is_some_and(is_outdated));
    }

    pub fn is_past_pilot(&self) -> bool {
        let pilot_end =
            self.batches.values().filter(|batch| batch.round == 0).map(|batch| batch.ids().end).max();
        self.batches.values().any(|batch| batch.round > 0)
            || self.simulations.range(pilot_end.unwrap_or(0)..).next().is_some()
    }
}

pub struct Journal(Appender);

impl Journal {
    pub(super) fn open(path: &Path, intact_bytes: usize) -> Result<Self> {
        Appender::open(path, intact_bytes).map(Self)
    }

    pub fn propose(&mut self, batch: &Batch) -> Result<()> {
        let Batch { round, first, origin, ref thetas } = *batch;
        self.0.append([JournalRecord::Proposed(v1::Batch {
            round,
            first,
            from_prior: origin == Origin::Prior,
            thetas: thetas.into(),
        })])
    }

    pub fn finish<'a>(&mut self, simulations: impl Iterator<Item = &'a Simulation>) -> Result<()> {
        self.0.append(simulations.map(|simulation| JournalRecord::Finished(simulation.into())))
    }

    pub fn abandon(&mut self) -> Result<()> {
        self.0.append([JournalRecord::Abandoned])
    }

    pub fn sync(&mut self) -> Result<()> {
        self.0.sync()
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
            let simulation = Simulation { job, seconds: 1.0, outputs: vec![vec![1.0, 2.0]], failure: None };
            frames::encode(&JournalRecord::Finished((&simulation).into()), &mut bytes).unwrap();
            ends.push(bytes.len());
        }
        (bytes, ends)
    }

    #[test]
    fn a_cut_at_any_byte_loses_only_the_torn_record() {
        let (bytes, ends) = five();
        for cut in 0..=bytes.len() {
            let history = History::of(&bytes[..cut], Path::new("")).unwrap();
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
            let history = History::of(&flipped, Path::new("")).unwrap();
            assert_eq!((history.simulations.len(), history.damaged.len()), (4, 1), "byte {at}");
        }
    }
}
