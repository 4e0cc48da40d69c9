//! The threads that a command works on.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::ThreadPool;
use tokio::runtime::Runtime;

use crate::base::error::{Error, Result};
use crate::base::limits;

/// The caller's thread may belong to a tokio runtime, on which the executor could not wait.
pub fn on_own_threads<T: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    pool_of(threads)?.install(work)
}

fn pool_of(threads: Option<usize>) -> Result<ThreadPool> {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(bounded("threads", threads, limits::THREADS)?).build();
    pool.map_err(|error| Error::Inference(format!("cannot start the threads: {error}")))
}

/// Threads that are kept between calls, with the process that they are in.
#[derive(Default)]
pub struct KeptThreads(Mutex<Option<(u32, Arc<ThreadPool>)>>);

impl KeptThreads {
    /// Another sampler may fork, and the child has none of the parent's threads.
    pub fn run<T: Send>(&self, threads: Option<usize>, work: impl FnOnce() -> T + Send) -> Result<T> {
        let (mut kept, process) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        let pool = match &*kept {
            Some((owner, pool)) if *owner == process => pool.clone(),
            _ => {
                let pool = Arc::new(pool_of(threads)?);
                // Ending the old pool would wake threads that are not there.
                std::mem::forget(kept.replace((process, pool.clone())));
                pool
            }
        };
        drop(kept);
        Ok(pool.install(work))
    }
}

/// One for each core, unless a number was asked for.
pub fn bounded(what: &str, asked: Option<usize>, limit: usize) -> Result<usize> {
    match asked {
        None => Ok(cores().min(limit)),
        Some(count) if (1..=limit).contains(&count) => Ok(count),
        Some(count) => Err(Error::input(
            format!("--{what}"),
            format!("expected from 1 up to the limit of {limit}, found {count}"),
        )),
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A runtime for waiting on child processes.
pub fn runtime(threads: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).max_blocking_threads(limits::WORKERS).enable_all();
    builder.build().map_err(|error| Error::Simulator(format!("cannot start the workers: {error}")))
}
