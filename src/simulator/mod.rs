//! How one θ becomes one row of numbers: inputs written, a program run, outputs read, noise and summaries.

mod build;
mod child;
mod format;
mod measurement;
mod noise;
pub mod number;
mod process;
mod program;
pub mod read;
mod scratch;
mod stream;
mod template;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use build::{Build, digest};
pub use child::{Guardian, printed, shown};
pub use measurement::{Measurement, Piece, column_names};
pub use noise::Noise;
pub use program::{Mode, Program, Rule, Staged};
pub use scratch::{Scratch, copy_tree};
pub use stream::{Reply, Worker};
pub use template::Template;

/// A simulator written in Rust. Calls come from several threads at once.
///
/// Any `Fn(&[f64], u32) -> Result<Vec<f64>, String>` is one.
pub trait Simulator: Send + Sync + 'static {
    /// The outputs for `theta`, which holds the workflow's parameters in order, then any conditions.
    ///
    /// All randomness must come from `seed`. An `Err`, a panic or a value that is not finite is a failed run.
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String>;

    /// Change this text when the model changes, so that a run folder does not mix old and new results.
    fn version(&self) -> String {
        String::new()
    }
}

impl<F: Fn(&[f64], u32) -> Result<Vec<f64>, String> + Send + Sync + 'static> Simulator for F {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        self(theta, seed)
    }
}

/// One simulator call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: usize,
    pub seed: u32,
    /// The parameters, then any conditions.
    pub theta: Vec<f64>,
}

/// How one attempt at a job ended.
#[derive(Debug)]
pub enum Outcome {
    /// The outputs, and the end of what the program printed.
    Done(Vec<read::Reading>, String),
    /// A fact about θ, to keep and learn from.
    Failed(Failure),
    /// The machine's fault: the job must run again with the same seed.
    Lost(String),
    /// Lost before it began, for want of something that fewer workers may leave free.
    Unstarted(String),
}

/// The journal stores these by position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    Exit,
    Crash,
    /// With the limit that applied.
    Timeout(Duration),
    Declared,
    Pattern,
    Missing,
    Unreadable,
    Range,
    /// With the bytes that were allowed.
    TooLarge(usize),
    Length,
    Measurement,
    Killed,
}

impl Cause {
    /// These words are also the causes' names in JSON, so they must not change.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Exit => "exit code",
            Self::Crash => "crash",
            Self::Killed => "kill from outside",
            Self::Timeout(_) => "timeout",
            Self::Declared => "reported by the simulator",
            Self::Pattern => "required or forbidden text",
            Self::Missing => "missing output",
            Self::Unreadable => "unreadable output",
            Self::Range => "value out of range",
            Self::TooLarge(_) => "too much output",
            Self::Length => "wrong length",
            Self::Measurement => "noise or summary undefined",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Failure {
        Failure { cause: self, detail: detail.into(), printed: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
    /// The end of what the program printed.
    pub printed: String,
}

/// A job that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulation {
    pub job: Job,
    pub seconds: f32,
    /// Before noise and summaries; empty if they could not be read.
    pub outputs: Vec<Vec<f64>>,
    /// If there are outputs too, they did not fit the observation of the time, and may fit another.
    pub failure: Option<Box<Failure>>,
}
