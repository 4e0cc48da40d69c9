//! Counts a run's own time against its `timeout`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

/// The line that a launcher's ranks print on stderr as they begin.
pub const STARTED: &str = "simfer: the ranks have started";
const TICK: Duration = Duration::from_millis(100);

pub enum GivenUp {
    TimedOut,
    /// It waits for the terminal.
    Terminal,
}

pub struct Clock {
    timeout: Option<Duration>,
    awaits_announcement: bool,
    is_running: AtomicBool,
}

impl Clock {
    /// It runs from the start.
    pub fn running(timeout: Option<Duration>) -> Self {
        Self { timeout, awaits_announcement: false, is_running: true.into() }
    }

    /// It runs once stderr has the line [`STARTED`].
    pub fn from_announcement(timeout: Option<Duration>) -> Self {
        Self { timeout, awaits_announcement: true, is_running: false.into() }
    }

    pub fn hear(&self, stderr: &[u8]) {
        if !self.is_running.load(Ordering::Relaxed)
            && memchr::memmem::find(stderr, STARTED.as_bytes()).is_some()
        {
            self.is_running.store(true, Ordering::Relaxed);
        }
    }

    pub fn without_announcements(&self, stderr: Vec<u8>) -> Vec<u8> {
        if !self.awaits_announcement {
            return stderr;
        }
        let lines = stderr.split_inclusive(|byte| *byte == b'\n');
        lines.filter(|line| line.trim_ascii() != STARTED.as_bytes()).flatten().copied().collect()
    }

    /// Ends when a child has run out of time from now on, or waits for the terminal. Time in which simfer is suspended does not count.
    pub async fn given_up(&self, child: Pid) -> GivenUp {
        let mut left = self.timeout.unwrap_or(Duration::MAX);
        while !left.is_zero() {
            let (began, was_running) = (Instant::now(), self.is_running.load(Ordering::Relaxed));
            tokio::time::sleep(TICK.min(left)).await;
            let passed = began.elapsed();
            if was_running && passed <= 3 * TICK {
                left = left.saturating_sub(passed);
            }
            let stopped = waitid(
                WaitId::Pid(child),
                WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
            );
            let signal = stopped.ok().flatten().and_then(|status| status.stopping_signal());
            if [Signal::TTIN, Signal::TTOU].iter().any(|known| Some(known.as_raw()) == signal) {
                return GivenUp::Terminal;
            }
        }
        GivenUp::TimedOut
    }
}
