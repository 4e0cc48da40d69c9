//! The threads that a command works on.

use tokio::runtime::Runtime;

use crate::base::error::{Error, Result};
use crate::base::limits;

/// The caller's thread may belong to a tokio runtime, on which the executor could not wait.
pub fn on_own_threads<T: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(bounded("threads", threads, limits::THREADS)?).build();
    pool.map_err(|error| Error::Inference(format!("cannot start the threads: {error}")))?.install(work)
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
