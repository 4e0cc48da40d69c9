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
    /// The run passed this time limit.
    Timeout(Duration),
    Declared,
    Pattern,
    Missing,
    Unreadable,
    Range,
    /// The run wrote more than this many bytes.
    TooLarge(usize),
    Length,
    Measurement,
    Killed,
    /// A value is not finite, or is at a time that the run did not reach.
    Undefined,
    /// A function raised one.
    Exception,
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
            Self::Range | Self::Undefined => "value out of range",
            Self::Exception => "exception",
            Self::TooLarge(_) => "too much output",
            Self::Length => "wrong length",
            Self::Measurement => "noise or summary undefined",
        }
    }

    /// Whether the user has made it a statement about the model: such a θ cannot have given the data. Of any other
    /// failure, the likelihood is unknown.
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Declared | Self::Pattern | Self::Range | Self::Measurement)
    }

    pub fn because(self, detail: impl Into<String>) -> Failure {
        Failure { cause: self, subject: Subject::Run, detail: detail.into(), printed: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub subject: Subject,
    pub detail: String,
    /// The end of what the program printed.
    pub printed: String,
}

/// What has failed.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Run,
    /// The output of this name could not be read.
    Output(String),
    /// The output of this name had no values, which other summaries may allow.
    EmptyOutput(String),
    /// Only the prediction of this name could not be read.
    Prediction(String),
}

impl Failure {
    /// Whether only a prediction could not be read, which says nothing of θ.
    pub fn is_of_prediction(&self) -> bool {
        matches!(self.subject, Subject::Prediction(_))
    }
}

/// A job that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    pub job: Job,
    pub seconds: f32,
    /// Before noise and summaries, and followed by the predictions that are read; empty if they could not be read.
    /// NaN is a value that was not read, since the run was made for other selectors; alone, it stands for a whole list.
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

    /// Why the program itself failed, if it did. What noise, summaries or a prediction made of its outputs is left aside.
    pub fn broke_off(&self) -> Option<Cause> {
        let failure = self.failure.as_deref()?;
        (failure.cause != Cause::Measurement && !failure.is_of_prediction()).then_some(failure.cause)
    }

    /// Whether it was made for other selectors, and lacks some of the values of these.
    pub fn is_partial(&self) -> bool {
        self.outputs.iter().flatten().any(|value| value.is_nan())
    }

    /// The numbers that it holds.
    pub fn size(&self) -> usize {
        self.outputs.iter().map(Vec::len).sum()
    }
}

/// What a failed simulation says about its θ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum FailurePolicy {
    /// A failure that repeats counts as under `Informative`. Undeclared ones must not shape the posterior.
    Auto,
    /// P(success | θ) is part of the likelihood.
    Informative,
    /// A failure says nothing, so it is left out.
    Accidental,
}

/// For how long a simulator may give nothing but failures: at first, and in an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Default,
    Runs(usize),
    Time(Duration),
}

impl Patience {
    /// A simulator that fails in nine runs of ten gets this far without a success once in a thousand.
    const DEFAULT_RUNS: usize = 64;
    pub const DEFAULT_TIME: Duration = Duration::from_secs(30);

    pub fn runs(self) -> usize {
        match self {
            Self::Default => Self::DEFAULT_RUNS,
            Self::Runs(runs) => runs,
            Self::Time(_) => usize::MAX,
        }
    }

    pub fn time(self) -> Duration {
        match self {
            Self::Default => Self::DEFAULT_TIME,
            Self::Runs(_) => Duration::MAX,
            Self::Time(time) => time,
        }
    }
}
