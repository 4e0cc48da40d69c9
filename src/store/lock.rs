//! One writer for a folder. The system drops the lock with its process, so a dead run leaves none behind.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::error::{During, Error, Result};

const NAME: &str = "lock";

pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let file = File::options().create(true).append(true).open(&path).during("open", &path)?;
        // `status` holds the lock for an instant, and a killed process takes a moment to let go.
        for _ in 0..25 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => {
                    tracing::warn!("cannot lock {} ({error}); start no other simfer on it", folder.display());
                    return Ok(Self { _file: file });
                }
                Ok(()) => return Ok(Self { _file: file }),
            }
        }
        Err(Error::folder(
            folder,
            "another simfer is running in this folder; wait for it, or choose another with `--out`",
        ))
    }

    pub fn is_taken(folder: &Path) -> bool {
        File::open(folder.join(NAME))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
