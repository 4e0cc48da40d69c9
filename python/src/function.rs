//! A Python function as a simulator. Rust's workers post their batches, and Python's own threads answer them, so that
//! Ctrl-C reaches the function and no thread of Rust's needs the GIL.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use simfer::{Array, Error, Result, Returned, Simulator, Stop};

use crate::{bytes, numbers};

/// How long a batch of single calls should take, and so the most work that an interruption loses.
const BATCH_TIME: Duration = Duration::from_millis(50);
const MOST_SINGLE_CALLS: usize = 256;
const LOOK_FOR_STOP: Duration = Duration::from_millis(20);

/// What Python says of its function.
#[derive(FromPyObject)]
pub struct Description {
    version: String,
    /// Absent if it takes one θ at a time.
    batch_size: Option<usize>,
    is_copied: bool,
}

/// One output in several rows. Its shape and labels are those of one row.
#[derive(FromPyObject)]
pub struct Part {
    name: String,
    values: PyBackedBytes,
    shape: Vec<usize>,
    labels: Vec<String>,
}

/// The results of some rows in a run: an error, one array with no name, or named arrays.
#[derive(FromPyObject)]
pub struct Block {
    rows: usize,
    error: Option<String>,
    is_declared: bool,
    parts: Vec<Part>,
}

impl Block {
    fn into_rows(self) -> impl Iterator<Item = Returned> {
        (0..self.rows).map(move |row| {
            let own = |Part { name, values, shape, labels }: &Part| {
                let width = values.len() / self.rows;
                let values = numbers(&values[row * width..][..width]);
                Array { name: name.clone(), values, shape: shape.clone(), labels: labels.clone() }
            };
            match &self.error {
                Some(error) if self.is_declared => Returned::Failed(error.clone()),
                Some(error) => Returned::Crashed(error.clone()),
                None => Returned::Arrays(self.parts.iter().map(own).collect()),
            }
        })
    }
}

/// A batch that waits for its results.
#[pyclass(frozen)]
pub struct Call {
    #[pyo3(get)]
    thetas: Vec<u8>,
    #[pyo3(get)]
    seeds: Vec<u32>,
    results: Sender<Vec<Returned>>,
}

#[pymethods]
impl Call {
    fn answer(&self, blocks: Vec<Block>) {
        // Nobody waits if the run has been stopped.
        self.results.send(blocks.into_iter().flat_map(Block::into_rows).collect()).ok();
    }
}

pub struct Function {
    description: Description,
    calls: Sender<Call>,
    stop: Stop,
    single_calls: AtomicUsize,
}

impl Function {
    pub fn new(description: Description, calls: Sender<Call>, stop: Stop) -> Self {
        Self { description, calls, stop, single_calls: AtomicUsize::new(1) }
    }
}

impl Simulator for Function {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        match self.simulate_batch(&[theta.to_vec()], &[seed]).map_err(|error| error.to_string())?.pop() {
            Some(Returned::Arrays(arrays)) => Ok(arrays.into_iter().flat_map(|array| array.values).collect()),
            Some(Returned::Failed(why) | Returned::Crashed(why)) => Err(why),
            _ => Err("the function gave no result".to_owned()),
        }
    }

    fn simulate_batch(&self, thetas: &[Vec<f64>], seeds: &[u32]) -> Result<Vec<Returned>> {
        let ((results, answer), began) = (mpsc::channel(), Instant::now());
        let call = Call { thetas: bytes(thetas.iter().flatten()), seeds: seeds.to_vec(), results };
        self.calls.send(call).map_err(|_| Error::Stopped)?;
        loop {
            match answer.recv_timeout(LOOK_FOR_STOP) {
                Ok(results) => {
                    let affordable = seeds.len() as f64 * BATCH_TIME.div_duration_f64(began.elapsed());
                    let most = MOST_SINGLE_CALLS.min(2 * seeds.len());
                    self.single_calls.store((affordable as usize).clamp(1, most), Ordering::Relaxed);
                    return Ok(results);
                }
                Err(RecvTimeoutError::Timeout) if !self.stop.is_requested() => {}
                Err(_) => return Err(Error::Stopped),
            }
        }
    }

    fn batch_size(&self) -> usize {
        self.description.batch_size.unwrap_or_else(|| self.single_calls.load(Ordering::Relaxed))
    }

    fn version(&self) -> String {
        self.description.version.clone()
    }

    fn is_copied(&self) -> bool {
        self.description.is_copied
    }
}
