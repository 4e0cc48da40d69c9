//! The library's warnings, held until Python's main thread takes them.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use tracing_subscriber::filter::LevelFilter;

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LINES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(String::from_utf8_lossy(bytes).trim().to_owned());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Only the first call has any effect.
pub fn install() {
    let plain =
        tracing_subscriber::fmt().without_time().with_level(false).with_target(false).with_ansi(false);
    plain.with_max_level(LevelFilter::WARN).with_writer(|| Log).try_init().ok();
}

#[pyfunction]
pub fn take_log() -> Vec<String> {
    std::mem::take(&mut LINES.lock().unwrap_or_else(PoisonError::into_inner))
}
