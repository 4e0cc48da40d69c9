//! Keeps the directories of the first few failures of each kind.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use crate::base::files::copy_tree;
use crate::problem::{Cause, Failure, Job};
use crate::simulator::Scratch;
use crate::simulator::read::Sources;

const KEPT_OF_EACH_KIND: usize = 3;
const STREAM_BYTES_KEPT: usize = 1 << 20;

pub struct KeptFailures {
    directory: PathBuf,
    counts: Mutex<BTreeMap<Cause, usize>>,
}

impl KeptFailures {
    pub fn in_directory(directory: PathBuf) -> Self {
        Self { directory, counts: Mutex::default() }
    }

    fn has_room_for(&self, cause: Cause) -> bool {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(cause).or_default();
        *count += 1;
        *count <= KEPT_OF_EACH_KIND
    }

    /// Takes over the files of a failure that another process has kept below `theirs`, if it has.
    pub fn adopt(&self, job: &Job, failure: &Failure, theirs: &Path) {
        let (from, to) = (theirs.join(job.id.to_string()), self.directory.join(job.id.to_string()));
        if self.has_room_for(failure.cause) && from.is_dir() {
            fs::create_dir_all(&self.directory).and_then(|()| fs::rename(from, to)).ok();
        }
    }

    /// Keeps a function's error, if it has more to it than the one line that the journal holds.
    pub fn keep_text(&self, job: &Job, cause: Cause, error: &str, how: impl Fn() -> String) {
        let kept = self.directory.join(job.id.to_string());
        if error.trim_end().contains('\n') && self.has_room_for(cause) {
            let text = format!("{}\n{}\n", error.trim_end(), how());
            fs::create_dir_all(&kept).and_then(|()| fs::write(kept.join("simfer-failure.txt"), text)).ok();
        }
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
        if self.has_room_for(failure.cause)
            && let Err(error) = copy()
        {
            tracing::warn!("cannot keep the files of a failed run in {}: {error}", kept.display());
        }
    }
}
