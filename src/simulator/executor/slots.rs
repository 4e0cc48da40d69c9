//! The places for workers on this machine, which all assignments share.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

/// Another process does not say when it leaves a slot.
const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub struct Slots {
    count: usize,
    /// Processes that name the same directory share their slots, by locking files in it.
    locks: Option<PathBuf>,
    state: Mutex<Vacancies>,
    freed: Notify,
}

struct Vacancies {
    free: Vec<usize>,
    /// Those that are left empty after a shortage. They return once no worker is left.
    resting: Vec<usize>,
    taken: usize,
}

pub struct Slot {
    /// No other worker of this process has it at the same time.
    pub number: usize,
    slots: Arc<Slots>,
    _lock: Option<File>,
}

impl Slots {
    pub fn new(count: usize, locks: Option<PathBuf>) -> Arc<Self> {
        let state = Mutex::new(Vacancies { free: (0..count).rev().collect(), resting: Vec::new(), taken: 0 });
        Arc::new(Self { count, locks, state, freed: Notify::new() })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn state(&self) -> MutexGuard<'_, Vacancies> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn take(self: &Arc<Self>) -> Slot {
        loop {
            let freed = self.freed.notified();
            if let Some(slot) = self.try_take() {
                return slot;
            }
            match self.locks {
                Some(_) => _ = tokio::time::timeout(LOOK_AGAIN, freed).await,
                None => freed.await,
            }
        }
    }

    fn try_take(self: &Arc<Self>) -> Option<Slot> {
        let mut state = self.state();
        for position in (0..state.free.len()).rev() {
            let number = state.free[position];
            // Where no lock can be had at all, crowding the node is better than waiting for ever.
            let lock =
                self.locks.as_ref().and_then(|locks| File::create(locks.join(number.to_string())).ok());
            if !lock
                .as_ref()
                .is_some_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
            {
                state.free.remove(position);
                state.taken += 1;
                return Some(Slot { number, slots: self.clone(), _lock: lock });
            }
        }
        None
    }
}

impl Slot {
    /// Leaves the work to the other workers, if there are any. The caller must then end.
    pub fn give_way(&self) -> bool {
        let mut state = self.slots.state();
        let has_others = state.free.len() + state.resting.len() + 1 < self.slots.count;
        if has_others {
            let idle = std::mem::take(&mut state.free);
            state.resting.extend(idle.into_iter().chain([self.number]));
        }
        has_others
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.slots.state();
        if !state.resting.contains(&self.number) {
            state.free.push(self.number);
        }
        state.taken -= 1;
        if state.taken == 0 {
            let resting = std::mem::take(&mut state.resting);
            state.free.extend(resting);
        }
        self.slots.freed.notify_waiters();
    }
}
