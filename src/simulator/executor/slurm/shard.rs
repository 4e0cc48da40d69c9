//! The file to which one task appends its results, and from which the run reads them as they appear.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::store::frames::{self, FramedRecord};
use crate::store::record::v1::ShardRecord;

const CHUNK_BYTES: usize = 1 << 20;

pub struct Shard {
    path: PathBuf,
    offset: usize,
}

impl Shard {
    pub fn at(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// Some of the records that have appeared; none if there are no more yet.
    ///
    /// While the task lives, a bad frame may be one that is not yet visible here, and so is waited for.
    pub fn read(&mut self, task_has_ended: bool) -> Result<Vec<ShardRecord>> {
        let mut size = CHUNK_BYTES;
        // A shared file system's errors pass, and a result that stays unreadable is made again.
        while let Ok(bytes) = self.bytes(size) {
            let (mut records, mut at) = (Vec::new(), 0);
            let undecodable = |at: usize| {
                Error::undecodable(&self.path, format!("the record at byte {}", self.offset + at))
            };
            while let Some(FramedRecord { record, size }) =
                frames::decode(&bytes[at..]).map_err(|_| undecodable(at))?
            {
                records.push(record);
                at += size;
            }
            self.offset += at;
            if !records.is_empty() {
                return Ok(records);
            } else if bytes.len() == size {
                size *= 2;
            } else if let Some(skipped) = frames::skip_damage(&bytes).filter(|_| task_has_ended) {
                self.offset += skipped;
            } else {
                break;
            }
        }
        Ok(Vec::new())
    }

    /// The file is opened afresh, since NFS promises new data only then.
    fn bytes(&self, most: usize) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset as u64))?;
        file.take(most as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::record::v1::{Job, Simulation};

    #[test]
    fn a_hole_is_waited_for_until_the_task_has_ended() {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        // The second record is larger than a chunk.
        for (id, length) in [1, CHUNK_BYTES / 4, 1, 1].into_iter().enumerate() {
            let simulation = Simulation {
                job: Job { id, seed: 1, theta: vec![0.5] },
                seconds: 0.0,
                outputs: vec![vec![1.0; length]],
                failure: None,
            };
            frames::encode(&ShardRecord::Finished(simulation), &mut bytes).unwrap();
            ends.push(bytes.len());
        }
        bytes[ends[1]..ends[2]].fill(0);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut shard = Shard::at(file.path().to_owned());
        assert_eq!(
            [false, false, false, true, true].map(|has_ended| shard.read(has_ended).unwrap().len()),
            [1, 1, 0, 1, 0]
        );
    }
}
