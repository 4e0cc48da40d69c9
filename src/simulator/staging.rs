//! The files that every run finds in its directory. They are as they were at the start, the user's own are not written
//! to, and none passes for a result.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use super::Scratch;
use crate::base::error::{During, Result};
use crate::base::files::copy_tree;
use crate::problem::{Cause, Failure, Job};

/// Up to this size, a link leads to a worker's own copy.
const MOST_COPIED_BYTES: u64 = 32 << 20;
const MOST_COPIED_FILES: usize = 200;
/// A file that so many runs have left alone is taken for a table.
const MOST_EARLY: usize = 1000;
/// A staged file is dated this long after 1970, so that any write shows, however coarse the file system's times are.
const STAGED_AT: Duration = Duration::from_secs(1_000_000_000);

/// An entry of `files` or `links`.
#[derive(Clone, Debug)]
pub struct Staged {
    pub source: PathBuf,
    pub name: PathBuf,
    pub linked: bool,
}

impl Staged {
    /// Whether runs work from a copy, and not from the user's own files.
    pub fn is_copied(&self) -> bool {
        let files = WalkDir::new(&self.source).into_iter().flatten().take(MOST_COPIED_FILES + 1);
        let sizes: Vec<u64> =
            files.map(|entry| entry.path().metadata().map_or(0, |file| file.len())).collect();
        !self.linked || sizes.len() <= MOST_COPIED_FILES && sizes.iter().sum::<u64>() <= MOST_COPIED_BYTES
    }

    /// Whether it is, or has, a file of this name in a run's directory.
    pub fn holds(&self, name: &Path) -> bool {
        let name = name.strip_prefix(".").unwrap_or(name);
        name.strip_prefix(&self.name)
            .is_ok_and(|rest| self.source.iter().chain(rest).collect::<PathBuf>().is_file())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Staging {
    pub entries: Vec<Staged>,
    /// The files that outputs and rules are read from.
    pub results: Vec<PathBuf>,
    /// Files that are read after a run, but may be meant to stay as they were given: templates, and the staged files that
    /// `post` is given by name. They count as results once any run has written them.
    pub maybe_results: Vec<PathBuf>,
    /// Holds the copies, once they have been made.
    snapshot: Option<PathBuf>,
    seen: Arc<Mutex<Seen>>,
}

/// What runs have done with the files that may be results.
#[derive(Debug, Default)]
struct Seen {
    written: BTreeSet<PathBuf>,
    /// The jobs that ended before any was written.
    early: Vec<Job>,
}

fn backdate(path: &Path) -> io::Result<()> {
    fs::File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + STAGED_AT)
}

fn is_as_staged(path: &Path) -> bool {
    path.metadata()
        .and_then(|file| file.modified())
        .is_ok_and(|time| time == SystemTime::UNIX_EPOCH + STAGED_AT)
}

/// Makes `copy` a copy of `source`, unless it is one that nothing has written to.
fn refresh(source: &Path, copy: &Path) -> io::Result<()> {
    let paths = || WalkDir::new(copy).into_iter().flatten().filter(|entry| !entry.path_is_symlink());
    if copy.exists() && paths().all(|entry| is_as_staged(entry.path())) {
        return Ok(());
    }
    fs::remove_dir_all(copy).or_else(|_| fs::remove_file(copy)).ok();
    copy.parent().map(fs::create_dir_all).transpose()?;
    copy_tree(source, copy)?;
    paths().try_for_each(|entry| backdate(entry.path()))
}

/// Replaces each link on the way to `name`: that to a directory by a directory of links, and that to a file by a copy.
fn unshare(directory: &Path, name: &Path) -> io::Result<()> {
    let mut path = directory.to_owned();
    for part in name {
        path.push(part);
        let Ok(target) = fs::read_link(&path) else { continue };
        fs::remove_file(&path)?;
        if target.is_dir() {
            fs::create_dir(&path)?;
            for entry in fs::read_dir(&target)? {
                let entry = entry?;
                symlink(entry.path(), path.join(entry.file_name()))?;
            }
        } else if target.is_file() {
            fs::copy(&target, &path)?;
        }
    }
    Ok(())
}

impl Staging {
    pub fn of(entries: Vec<Staged>) -> Self {
        Self { entries, ..Self::default() }
    }

    /// Copies the entries into `directory`, and works from there.
    pub fn snapshot(&mut self, directory: &Path) -> Result<()> {
        for staged in self.entries.iter_mut().filter(|staged| staged.is_copied()) {
            let copy = directory.join(&staged.name);
            fs::create_dir_all(directory)
                .and_then(|()| copy_tree(&staged.source, &copy))
                .during("copy", &staged.source)?;
            staged.source = copy;
        }
        self.snapshot = Some(directory.to_owned());
        Ok(())
    }

    pub(super) fn place(&self, scratch: &Scratch) -> io::Result<()> {
        for Staged { source, name, linked } in &self.entries {
            let target = scratch.path().join(name);
            if !linked {
                copy_tree(source, &target)?;
            } else if self.snapshot.as_ref().is_some_and(|snapshot| source.starts_with(snapshot)) {
                let own = scratch.path().with_added_extension("links").join(name);
                refresh(source, &own)?;
                symlink(own, target)?;
            } else {
                symlink(source, target)?;
            }
        }
        Ok(())
    }

    /// Makes each file that a run may have to write its own, and dates it.
    pub(super) fn mark_results(&self, scratch: &Scratch) -> io::Result<()> {
        for name in self.results.iter().chain(&self.maybe_results) {
            if !self.entries.is_empty() {
                unshare(scratch.path(), name)?;
            }
            let path = scratch.path().join(name);
            if path.is_file() {
                backdate(&path)?;
            }
        }
        Ok(())
    }

    pub(super) fn unwritten_results(&self, scratch: &Scratch) -> Vec<PathBuf> {
        self.results.iter().filter(|name| is_as_staged(&scratch.path().join(name))).cloned().collect()
    }

    /// A failure if this run has left a file as it was, which other runs write.
    pub(super) fn stale_result(&self, job: &Job, scratch: &Scratch) -> Option<Failure> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let (unwritten, written): (Vec<&PathBuf>, Vec<&PathBuf>) =
            self.maybe_results.iter().partition(|name| is_as_staged(&scratch.path().join(name)));
        seen.written.extend(written.into_iter().cloned());
        if seen.written.is_empty() && !unwritten.is_empty() && seen.early.len() < MOST_EARLY {
            seen.early.push(job.clone());
        }
        let stale = unwritten.into_iter().find(|name| seen.written.contains(*name))?.display();
        Some(
            Cause::Missing.because(format!(
                "the program did not write {stale}, which is still the file that it was given"
            )),
        )
    }

    /// The jobs that have since turned out to have left an old file.
    pub fn take_stale(&self) -> Vec<Job> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.written.is_empty() { Vec::new() } else { std::mem::take(&mut seen.early) }
    }
}
