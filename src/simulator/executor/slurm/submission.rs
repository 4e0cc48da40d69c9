//! The directory through which one job array, or one step, gets its work and gives its results.
//!
//! Each file has one writer, so nothing is locked. The directory's name is never used again, so no node can
//! remember that it was absent.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::shard::Shard;
use crate::base::error::{During, Result};
use crate::base::files;
use crate::problem::Job;
use crate::store::record::v1::{self, Order};

pub const SCRIPT: &str = "script.sh";
pub const STEP_LOG: &str = "srun.log";
const ORDER: &str = "order.json";
/// Holds the job's id, once Slurm has taken it.
const RECEIPT: &str = "submitted";
/// A task stops when this is gone, even if it cannot be cancelled.
const PERMIT: &str = "permit";

/// One task's work.
#[derive(Default)]
pub struct Share {
    pub jobs: Vec<Job>,
    /// Finished by a stream worker that was cut off before its answers were counted.
    pub interrupted: Vec<Job>,
    /// Earlier attempts in a row at these jobs that finished none.
    pub setbacks: usize,
}

impl Share {
    fn to_record(&self) -> v1::Share {
        let records = |jobs: &[Job]| jobs.iter().map(Into::into).collect();
        v1::Share {
            jobs: records(&self.jobs),
            interrupted: records(&self.interrupted),
            setbacks: self.setbacks,
        }
    }

    fn from_record(v1::Share { jobs, interrupted, setbacks }: v1::Share) -> Self {
        let working = |records: Vec<v1::Job>| records.into_iter().map(Into::into).collect();
        Self { jobs: working(jobs), interrupted: working(interrupted), setbacks }
    }
}

#[derive(Clone)]
pub struct Submission(pub PathBuf);

impl Submission {
    /// The submissions below `parent`, the oldest first.
    pub fn all(parent: &Path) -> Vec<Self> {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().map(Self).collect()
    }

    /// Refuses the submissions below `parent` if any holds a result that is intact and cannot be decoded.
    pub fn check_all(parent: &Path) -> Result<()> {
        for submission in Self::all(parent) {
            for task in 0..submission.order().map_or(0, |order| order.tasks) {
                let mut shard = Shard::at(submission.file(task, "shard"));
                while !shard.read(true)?.is_empty() {}
            }
        }
        Ok(())
    }

    pub fn create(
        parent: &Path,
        order: &Order,
        shares: &[Share],
        script: impl Fn(&Path) -> String,
    ) -> Result<Self> {
        fs::create_dir_all(parent).during("create", parent)?;
        let last = Self::all(parent).iter().filter_map(Self::number).max();
        let number = format!("{:06}-", last.unwrap_or(0) + 1);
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
                &postcard::to_stdvec(&share.to_record())
                    .map_err(std::io::Error::other)
                    .during("write", &submission.0)?,
            )?;
            write(submission.file(task, "shard"), &[])?;
        }
        write(submission.0.join(PERMIT), &[])?;
        write(submission.0.join(SCRIPT), script(&submission.0).as_bytes())?;
        files::write_json(&submission.0.join(ORDER), order)?;
        Ok(submission)
    }

    fn number(&self) -> Option<usize> {
        self.0.file_name()?.to_str()?.split('-').next()?.parse().ok()
    }

    pub fn remove(self) {
        fs::remove_dir_all(self.0).ok();
    }

    pub fn order(&self) -> Result<Order> {
        let path = self.0.join(ORDER);
        fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).during("read", &path)
    }

    pub fn share(&self, task: usize) -> Result<Share> {
        let path = self.file(task, "jobs");
        fs::read(&path)
            .and_then(|bytes| {
                postcard::from_bytes(&bytes).map(Share::from_record).map_err(std::io::Error::other)
            })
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
