//! A file that runs use where it lies, such as the program, and that must stay as it was.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::base::digest;
use crate::base::error::{During, Error, Result};

/// What the system changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            seconds: file.ctime(),
            nanoseconds: file.ctime_nsec(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Watched {
    pub name: String,
    pub digest: String,
    path: PathBuf,
    /// The file's stamp when it last had that digest.
    stamp: Arc<Mutex<Option<Stamp>>>,
}

impl Watched {
    pub fn new(name: String, path: PathBuf) -> Result<Self> {
        let stamp = Arc::new(Mutex::new(Stamp::of(&path)));
        let digest = File::open(&path).and_then(digest::of_reader).during("read", &path)?;
        Ok(Self { name, digest, path, stamp })
    }

    pub fn check(&self) -> Result<()> {
        let (now, mut known) =
            (Stamp::of(&self.path), self.stamp.lock().unwrap_or_else(PoisonError::into_inner));
        if now == *known
            || File::open(&self.path).and_then(digest::of_reader).is_ok_and(|now| now == self.digest)
        {
            *known = now;
            return Ok(());
        }
        Err(Error::Simulator(format!(
            "the file `{}` has changed during the run, and no simulation since then is kept.\n  Undo the change, and the same \
             command resumes the run. If the program itself writes to that file, list it in `simulator.files`.",
            self.name
        )))
    }
}
