//! The directory in which one worker runs its simulations, emptied before each.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// With less room than this, a failed run says more about the disk than about θ.
const NEARLY_FULL_BYTES: u64 = 64 << 10;

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn clear(&self) -> io::Result<()> {
        match fs::read_dir(&self.0).map(|mut entries| entries.next().is_none()) {
            Ok(true) => return Ok(()),
            Ok(false) => fs::remove_dir_all(&self.0)?,
            Err(_) => {}
        }
        fs::create_dir_all(&self.0)
    }

    pub fn is_full(&self) -> bool {
        rustix::fs::statvfs(&self.0).is_ok_and(|disk| {
            let no_room =
                disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < NEARLY_FULL_BYTES;
            no_room || (disk.f_files > 0 && disk.f_favail == 0)
        })
    }
}
