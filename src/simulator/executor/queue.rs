//! The jobs of a batch that no worker has taken yet.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::problem::Job;

pub struct Queue(Mutex<QueueState>);

struct QueueState {
    waiting: VecDeque<Job>,
    interrupted: Vec<Job>,
    workers: usize,
    /// Whether some of those that wait are to replace a result.
    has_corrections: bool,
}

impl Queue {
    pub fn new(jobs: Vec<Job>, interrupted: Vec<Job>) -> Self {
        Self(Mutex::new(QueueState { waiting: jobs.into(), interrupted, workers: 0, has_corrections: false }))
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many workers to start, up to `most`.
    pub fn staff(&self, most: usize) -> usize {
        let mut state = self.state();
        state.workers = most.min(state.waiting.len());
        state.workers
    }

    /// A worker that gets nothing must end.
    pub fn take_one(&self) -> Option<Job> {
        let mut state = self.state();
        let job = state.waiting.pop_front();
        state.workers -= usize::from(job.is_none());
        job
    }

    /// The next `most` jobs, whatever the number of workers. A worker that gets nothing must end.
    pub fn take_batch(&self, most: usize) -> Option<Vec<Job>> {
        let mut state = self.state();
        let count = most.min(state.waiting.len());
        state.workers -= usize::from(count == 0);
        (count > 0).then(|| state.waiting.drain(..count).collect())
    }

    /// Up to `most` jobs; fewer near the end, so that the workers finish together.
    pub fn take_some(&self, most: usize) -> VecDeque<Job> {
        let mut state = self.state();
        let share = state.waiting.len().div_ceil(2 * state.workers.max(1));
        state.waiting.drain(..most.min(share)).collect()
    }

    pub fn put_back(&self, jobs: impl DoubleEndedIterator<Item = Job>) {
        let mut state = self.state();
        jobs.rev().for_each(|job| state.waiting.push_front(job));
    }

    /// Hands the job to the other workers, if there are any. The caller must then end.
    pub fn give_way(&self, job: &Job) -> bool {
        let mut state = self.state();
        let others = state.workers > 1;
        if others {
            state.workers -= 1;
            state.waiting.push_front(job.clone());
        }
        others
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
