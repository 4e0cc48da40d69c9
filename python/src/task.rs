//! Long work, on a thread of its own, which Python watches and may stop.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyStopIteration};
use pyo3::prelude::*;
use simfer::{Event, Model, Result, Run, Stop, Workflow};

use crate::answer::Answer;
use crate::function::{Call, Description, Function};
use crate::{log, raised};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What every task may be told. `changes` are dotted keys, with values in YAML.
#[derive(FromPyObject)]
pub struct Options {
    pub out: PathBuf,
    changes: Vec<(String, String)>,
    seed: Option<u64>,
    workers: Option<usize>,
    threads: Option<usize>,
    function: Option<Description>,
    command: Option<PathBuf>,
}

/// The work's side of a task. Python learns that it has ended when this is dropped.
pub struct Links {
    calls: Sender<Call>,
    stop: Stop,
    latest: Arc<Mutex<Option<Event>>>,
}

impl Links {
    fn listener(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let latest = self.latest.clone();
        move |event| *locked(&latest) = Some(event)
    }

    pub fn model(&self, folder: PathBuf, options: &Options) -> Result<Model> {
        let model = options
            .changes
            .iter()
            .try_fold(Model::open(folder)?, |model, (key, value)| model.set(key, value))?;
        let model = options
            .seed
            .into_iter()
            .fold(model.stop(self.stop.clone()).on_event(self.listener()), Model::seed);
        Ok(options.threads.into_iter().fold(model, Model::threads))
    }

    pub fn run(&self, workflow: Workflow, options: Options) -> Result<Run> {
        let workflow =
            options.changes.iter().try_fold(workflow, |workflow, (key, value)| workflow.set(key, value))?;
        let run = Run::new(workflow).out(options.out).stop(self.stop.clone()).on_event(self.listener());
        let run = options.seed.into_iter().fold(run, Run::seed);
        let run = options.workers.into_iter().fold(run, Run::workers);
        let run = options.threads.into_iter().fold(run, Run::threads);
        let run = options.command.into_iter().fold(run, Run::task_program);
        let function = options
            .function
            .map(|description| Function::new(description, self.calls.clone(), self.stop.clone()));
        Ok(function.into_iter().fold(run, Run::simulator))
    }
}

#[pyclass(frozen)]
pub struct Task {
    calls: Mutex<Receiver<Call>>,
    stop: Stop,
    latest: Arc<Mutex<Option<Event>>>,
    thread: Mutex<Option<JoinHandle<Result<Vec<Answer>>>>>,
}

impl Task {
    pub fn start(work: impl FnOnce(Links) -> Result<Vec<Answer>> + Send + 'static) -> PyResult<Self> {
        log::install();
        let ((sender, calls), stop, latest) = (mpsc::channel(), Stop::new(), Arc::default());
        let links = Links { calls: sender, stop: stop.clone(), latest: Arc::clone(&latest) };
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || work(links))?;
        Ok(Self { calls: calls.into(), stop, latest, thread: Some(thread).into() })
    }
}

#[pymethods]
impl Task {
    /// A batch to simulate, or nothing after so many seconds. Raises `StopIteration` once the work has ended.
    fn next_call(&self, py: Python, seconds: f64) -> PyResult<Option<Call>> {
        match py.detach(|| locked(&self.calls).recv_timeout(Duration::from_secs_f64(seconds))) {
            Ok(call) => Ok(Some(call)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(PyStopIteration::new_err(())),
        }
    }

    fn progress(&self) -> Option<(String, (usize, usize))> {
        locked(&self.latest).as_ref().map(|event| (event.stage(), event.counts()))
    }

    fn stop(&self) {
        self.stop.request();
    }

    /// Waits for the end.
    fn finish(&self, py: Python) -> PyResult<Vec<Answer>> {
        match py.detach(|| locked(&self.thread).take()?.join().ok()) {
            Some(result) => result.map_err(raised),
            None => Err(PyRuntimeError::new_err("simfer broke down; every finished simulation is kept")),
        }
    }
}
