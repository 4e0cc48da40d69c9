//! Keeps the directories of the first few failures of each kind.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use crate::simulator::read::Sources;
use crate::simulator::{Cause, Failure, Job, Scratch, copy_tree};

const KEPT_OF_EACH_KIND: usize = 3;
const STREAM_BYTES_KEPT: usize = 1 << 20;

pub struct Evidence {
    directory: PathBuf,
    counts: Mutex<BTreeMap<Cause, usize>>,
}

impl Evidence {
    pub fn in_directory(directory: PathBuf) -> Self {
        Self { directory, counts: Mutex::default() }
    }

    /// `how` says how the job was run.
    pub fn keep(
        &self,
        job: &Job,
        failure: &Failure,
        how: impl Fn() -> String,
        scratch: &Scratch,
        sources: &Sources,
    ) {
        let earlier = {
            let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
            let count = counts.entry(failure.cause).or_default();
            std::mem::replace(count, *count + 1)
        };
        let kept = self.directory.join(job.id.to_string());
        let copy = || -> io::Result<()> {
            fs::remove_dir_all(&kept).ok();
            copy_tree(scratch.path(), &kept)?;
            for (name, bytes) in
                [("simfer-stdout.txt", &sources.stdout), ("simfer-stderr.txt", &sources.stderr)]
            {
                fs::write(kept.join(name), &bytes[bytes.len().saturating_sub(STREAM_BYTES_KEPT)..])?;
            }
            fs::write(kept.join("simfer-failure.txt"), format!("{}\n{}\n", failure.detail, how()))
        };
        if earlier < KEPT_OF_EACH_KIND
            && let Err(error) = copy()
        {
            tracing::warn!("cannot keep the files of a failed run in {}: {error}", kept.display());
        }
    }
}
