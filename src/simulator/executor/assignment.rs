//! Jobs that are handed to an executor together. Several assignments may be under way, and share its workers in turn.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::base::event::Stop;
use crate::problem::{Job, Measurement};
use crate::simulator::raw::Keeping;

pub struct Assignment {
    /// They start in this order.
    pub jobs: Vec<Job>,
    /// Jobs beside these that an earlier process finished, and could not vouch for.
    pub interrupted: Vec<Job>,
    /// The ids of the jobs that are run again on purpose, so that no old result will do.
    pub reruns: BTreeSet<usize>,
    pub measurement: Measurement,
    /// What their results carry beside the values; by default nothing.
    pub keeping: Keeping,
    /// No more jobs are started after this.
    pub pause: Stop,
    /// This also ends the jobs that are running.
    pub stop: Stop,
    pub(super) turn: Turn,
}

/// An assignment's place in line. It takes workers only once the one before it has started all of its jobs.
pub(super) struct Turn {
    earlier: Stop,
    own: Stop,
}

impl Turn {
    pub fn has_come(&self) -> bool {
        self.earlier.is_requested()
    }

    pub async fn come(&self) {
        self.earlier.requested().await;
    }

    pub fn pass(&self) {
        self.own.request();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.pass();
    }
}

/// Gives out turns. It holds the signal by which the last of them is passed.
pub(super) struct Turns(Mutex<Stop>);

impl Turns {
    pub fn new() -> Self {
        let passed = Stop::new();
        passed.request();
        Self(Mutex::new(passed))
    }

    pub fn next(&self) -> Turn {
        let own = Stop::new();
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Turn { earlier: std::mem::replace(&mut last, own.clone()), own }
    }
}
