//! One writer for a folder. The system drops the lock with its process, so a dead run leaves none behind.
//!
//! Some network file systems keep locks to one node, so the holder also writes a rising count, its host and its
//! process into the file.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::base::error::{During, Error, Result, excerpt};

const NAME: &str = "lock";
const BEAT: Duration = Duration::from_secs(3);
/// A holder that has been silent for this many beats is gone.
const MOST_BEATS: u32 = 5;
/// A file this old needs no watching, even if the clocks differ.
const STALE: Duration = Duration::from_secs(300);

pub struct Lock {
    file: File,
    /// Dropping the sender ends the thread.
    heartbeat: Option<(Sender<()>, JoinHandle<()>)>,
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The count and the host in the file, if another host wrote them within this time.
fn foreign_beat(path: &Path, within: Duration) -> Option<(String, String)> {
    let text = std::fs::read_to_string(path).ok()?;
    let (count, holder) = text.lines().next()?.split_once(' ')?;
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    (holder != host() && age < within).then(|| (count.to_owned(), holder.to_owned()))
}

/// The other host on which a simfer is alive in this folder.
fn foreign_holder(path: &Path) -> Option<String> {
    let first = foreign_beat(path, STALE)?;
    tracing::info!("waiting to see whether the simfer on {} has left this folder", excerpt(&first.1));
    (0..4 * MOST_BEATS).find_map(|_| {
        std::thread::sleep(BEAT / 4);
        foreign_beat(path, STALE).filter(|later| *later != first).map(|(_, holder)| holder)
    })
}

/// The file is opened anew, since a network file system shows a write only once its file is closed.
fn beat(path: &Path, count: u64) {
    let line = format!("{count} {}\n{}\n", host(), std::process::id());
    File::options().write(true).open(path).and_then(|mut file| file.write_all(line.as_bytes())).ok();
}

/// Whether the holder has died on this host. Children that it forked may still have its lock.
fn is_orphaned(path: &Path) -> bool {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let mut lines = text.lines();
    let is_here =
        lines.next().and_then(|line| line.split_once(' ')).is_some_and(|(_, holder)| holder == host());
    let holder = lines.next().and_then(|pid| Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?));
    is_here && holder.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) && {
        // A container may have the host's name and other process numbers.
        std::thread::sleep(BEAT + BEAT / 2);
        std::fs::read_to_string(path).is_ok_and(|later| later == text)
    }
}

fn start_heartbeat(path: PathBuf) -> Option<(Sender<()>, JoinHandle<()>)> {
    beat(&path, 0);
    let (sender, receiver) = mpsc::channel();
    let counts = (1..).take_while(move |_| receiver.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout));
    Some((
        sender,
        std::thread::Builder::new().spawn(move || counts.for_each(|count| beat(&path, count))).ok()?,
    ))
}

impl Lock {
    pub fn take(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let file = File::options().create(true).append(true).open(&path).during("open", &path)?;
        let taken = |place: &str| {
            let cause = format!(
                "another simfer is running in this folder{place}; wait for it, or choose another with `--out`"
            );
            Error::folder(folder, cause)
        };
        // `status` holds the lock for an instant, and a killed process takes a moment to let go.
        for _ in 0..25 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                }
                Err(TryLockError::Error(error)) => {
                    tracing::warn!("cannot lock {} ({error}); start no other simfer on it", folder.display());
                }
                Ok(()) => {}
            }
            return match foreign_holder(&path) {
                Some(holder) => Err(taken(&format!(", on {}", excerpt(&holder)))),
                None => Ok(Self { file, heartbeat: start_heartbeat(path) }),
            };
        }
        if is_orphaned(&path) {
            std::fs::remove_file(&path).during("remove", &path)?;
            return Self::take(folder);
        }
        Err(taken(""))
    }

    pub fn is_taken(folder: &Path) -> bool {
        let path = folder.join(NAME);
        File::open(&path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
            || foreign_beat(&path, MOST_BEATS * BEAT).is_some()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.heartbeat.take() {
            drop(sender);
            thread.join().ok();
        }
        self.file.set_len(0).ok();
        // Closing the file would leave the lock with any child that a function has forked.
        self.file.unlock().ok();
    }
}
