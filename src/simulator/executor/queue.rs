//! The jobs of an assignment that no worker has taken yet.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::problem::Job;

pub struct Queue {
    workers: usize,
    state: Mutex<QueueState>,
}

struct QueueState {
    waiting: VecDeque<Job>,
    interrupted: Vec<Job>,
    /// Whether some of those that wait are to replace a result.
    has_corrections: bool,
}

impl Queue {
    pub fn new(jobs: Vec<Job>, interrupted: Vec<Job>, workers: usize) -> Self {
        Self {
            workers,
            state: Mutex::new(QueueState { waiting: jobs.into(), interrupted, has_corrections: false }),
        }
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.state().waiting.is_empty()
    }

    pub fn take_one(&self) -> Option<Job> {
        self.state().waiting.pop_front()
    }

    /// The next `most` jobs, whatever the number of workers.
    pub fn take_batch(&self, most: usize) -> Option<Vec<Job>> {
        let mut state = self.state();
        let count = most.min(state.waiting.len());
        (count > 0).then(|| state.waiting.drain(..count).collect())
    }

    /// Up to `most` jobs; fewer near the end, so that the workers finish together.
    pub fn take_some(&self, most: usize) -> VecDeque<Job> {
        let mut state = self.state();
        let share = state.waiting.len().div_ceil(2 * self.workers);
        state.waiting.drain(..most.min(share)).collect()
    }

    pub fn put_back(&self, jobs: impl DoubleEndedIterator<Item = Job>) {
        let mut state = self.state();
        jobs.rev().for_each(|job| state.waiting.push_front(job));
    }

    /// Queues again what an earlier process finished.
    pub fn distrust_interrupted(&self) {
        let interrupted = std::mem::take(&mut self.state().interrupted);
        self.correct(interrupted);
    }

    /// Leaves the jobs that wait for a later batch, unless a wrong result would then stand.
    pub fn drop_waiting(&self) {
        let mut state = self.state();
        if !state.has_corrections {
            state.waiting.clear();
        }
    }

    /// Queues jobs whose results must be replaced.
    pub fn correct(&self, jobs: Vec<Job>) {
        let mut state = self.state();
        state.has_corrections |= !jobs.is_empty();
        state.waiting.extend(jobs);
    }
}
