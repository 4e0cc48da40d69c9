//! `simfer._native`: the Rust library, as the Python package calls it. Arrays cross as the bytes of their numbers.

mod answer;
mod commands;
mod function;
mod log;
mod model;
mod task;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use simfer::Error;

pyo3::create_exception!(
    simfer,
    SimulatorError,
    PyRuntimeError,
    "The simulator could not be run, or gave nothing to learn from."
);

pyo3::create_exception!(
    simfer,
    ChangedError,
    PyValueError,
    "The simulator is not the one that made a folder's runs."
);

fn raised(error: Error) -> PyErr {
    let message = error.to_string().replace("`--out`", "`out`").replace("Simulator::version", "version");
    match error {
        Error::Changed { .. } => ChangedError::new_err(message),
        _ if error.is_bad_input() => PyValueError::new_err(message),
        Error::Simulator { .. } => SimulatorError::new_err(message),
        Error::Io { .. } => PyOSError::new_err(message),
        Error::Stopped => PyKeyboardInterrupt::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

fn numbers(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
}

fn bytes<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| number.to_ne_bytes()).collect()
}

/// Runs the `simfer` command, and returns its exit code.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>, program: Option<PathBuf>) -> u8 {
    py.detach(|| simfer::cli::main(arguments, program))
}

/// Ends the groups that these processes lead, all that they have started, and whatever has the variable `mark`.
#[pyfunction]
fn end_process_groups(py: Python, leaders: Vec<u32>, mark: &str) {
    py.detach(|| {
        std::thread::scope(|scope| {
            for leader in leaders {
                scope.spawn(move || simfer::end_process_group(leader, mark));
            }
        });
    });
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        ChangedError, SimulatorError, command,
        commands::{check, compare, diagnose, infer, infer_by, infer_each, predict, run, sensitivity, worth},
        end_process_groups,
        function::Call,
        log::take_log,
        model::{Likelihood, Model, simulations},
        task::Task,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
