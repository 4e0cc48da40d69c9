//! The directory through which one job array, or one step, gets its work and gives its results.
//!
//! Each file has one writer, so nothing is locked. The directory's name is never used again, so no node can
//! remember that it was absent.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{During, Result};
use crate::files;
use crate::simulator::Job;

pub const SCRIPT: &str = "script.sh";
pub const STEP_LOG: &str = "srun.log";
const ORDER: &str = "order.json";
/// Holds the job's id, once Slurm has taken it.
const RECEIPT: &str = "submitted";
/// A task stops when this is gone, even if it cannot be cancelled.
const PERMIT: &str = "permit";

/// What every task of a submission is told.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Order {
    /// The resolved workflow, and the directory that its paths are relative to.
    pub workflow: String,
    pub directory: PathBuf,
    /// What the results depend on. A task that finds anything else refuses to run.
    pub identity: IndexMap<String, String>,
    /// The observation's length for each piece of x.
    pub lengths: Vec<Option<usize>>,
    pub launcher: Vec<String>,
    pub workers: usize,
    /// In a step, a task has `workers` for each this many of its node's CPUs.
    pub cpus_in_step: Option<usize>,
    pub tasks: usize,
}

/// One task's work.
#[derive(Default, Serialize, Deserialize)]
pub struct Share {
    pub jobs: Vec<Job>,
    /// Finished by a stream worker that was cut off before its answers were counted.
    pub interrupted: Vec<Job>,
    /// Earlier attempts in a row at these jobs that finished none.
    pub setbacks: usize,
}

#[derive(Clone)]
pub struct Submission(pub PathBuf);

impl Submission {
    /// Those below `parent`, the oldest first.
    pub fn all(parent: &Path) -> Vec<Self> {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().map(Self).collect()
    }

    pub fn create(
        parent: &Path,
        order: &Order,
        shares: &[Share],
        script: impl Fn(&Path) -> String,
    ) -> Result<Self> {
        fs::create_dir_all(parent).during("create", parent)?;
        let number = format!("{:06}-", Self::all(parent).len() + 1);
        let submission = Self(
            tempfile::Builder::new()
                .prefix(&number)
                .rand_bytes(10)
                .tempdir_in(parent)
                .during("create a directory in", parent)?
                .keep(),
        );
        let write = |path: PathBuf, bytes: &[u8]| {
            fs::File::create(&path).and_then(|mut file| file.write_all(bytes)).during("write", &path)
        };
        for (task, share) in shares.iter().enumerate() {
            write(
                submission.file(task, "jobs"),
                &postcard::to_stdvec(share).map_err(std::io::Error::other).during("write", &submission.0)?,
            )?;
            write(submission.file(task, "shard"), &[])?;
        }
        write(submission.0.join(PERMIT), &[])?;
        write(submission.0.join(SCRIPT), script(&submission.0).as_bytes())?;
        files::write_json(&submission.0.join(ORDER), order)?;
        Ok(submission)
    }

    pub fn order(&self) -> Result<Order> {
        let path = self.0.join(ORDER);
        fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).during("read", &path)
    }

    pub fn share(&self, task: usize) -> Result<Share> {
        let path = self.file(task, "jobs");
        fs::read(&path)
            .and_then(|bytes| postcard::from_bytes(&bytes).map_err(std::io::Error::other))
            .during("read", &path)
    }

    pub fn file(&self, task: usize, ending: &str) -> PathBuf {
        self.0.join(format!("{task}.{ending}"))
    }

    /// Where the tasks keep the directories of their first failures.
    pub fn failed(&self) -> PathBuf {
        self.0.join("failed")
    }

    pub fn confirm(&self, id: &str) -> Result<()> {
        files::write_bytes(&self.0.join(RECEIPT), id)
    }

    pub fn is_confirmed(&self) -> bool {
        self.0.join(RECEIPT).exists()
    }

    pub fn revoke(&self) {
        fs::remove_file(self.0.join(PERMIT)).ok();
    }

    pub fn is_revoked(&self) -> bool {
        matches!(self.0.join(PERMIT).try_exists(), Ok(false))
    }
}
