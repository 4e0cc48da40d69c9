//! One call of the simulator, and what came of it.

use std::time::Duration;

/// One simulator call.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: usize,
    pub seed: u32,
    /// The parameters, then any conditions.
    pub theta: Vec<f64>,
}

/// Why a simulation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
    /// The end of what the program printed.
    pub printed: String,
}

impl Failure {
    /// Whether only a prediction could not be read, which says nothing of θ.
    pub fn is_of_prediction(&self) -> bool {
        self.detail.starts_with("prediction `")
    }
}

/// A job that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    pub job: Job,
    pub seconds: f32,
    /// Before noise and summaries, and followed by the predictions that are read; empty if they could not be read.
    pub outputs: Vec<Vec<f64>>,
    /// If there are outputs too, they did not fit the observation of the time, and may fit another; or else a
    /// prediction is lacking.
    pub failure: Option<Box<Failure>>,
    /// Each copy's row of x, if long outputs have been emptied to save memory.
    pub measured: Box<[Result<Vec<f64>, Failure>]>,
}

impl Simulation {
    pub fn new(job: Job, seconds: f32, outputs: Vec<Vec<f64>>, failure: Option<Box<Failure>>) -> Self {
        Self { job, seconds, outputs, failure, measured: Box::default() }
    }

    /// The numbers that it holds.
    pub fn size(&self) -> usize {
        self.outputs.iter().map(Vec::len).sum()
    }
}

/// What a failed simulation says about its θ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailurePolicy {
    /// P(success | θ) is part of the likelihood.
    Informative,
    /// Nothing, so it is left out.
    Accidental,
}
