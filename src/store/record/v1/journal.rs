//! The records of journal.bin and diagnosis.bin, in postcard encoding.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum JournalRecord {
    Proposed(Batch),
    Finished(Simulation),
    /// No run succeeded, which says more about the set-up than about θ.
    Abandoned,
    /// Since format 6: the results of these ids do not count, and are to be made again.
    Withdrawn(Vec<usize>),
    /// Since format 6: a batch that was proposed before the pilot had ended.
    HeadStart(Batch),
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub round: usize,
    pub first: usize,
    pub from_prior: bool,
    pub thetas: Matrix,
}

/// Row by row.
#[derive(Serialize, Deserialize)]
pub struct Matrix {
    pub width: usize,
    pub values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Simulation {
    pub job: Job,
    pub seconds: f32,
    pub outputs: Vec<Vec<f64>>,
    pub failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub id: usize,
    pub seed: u32,
    pub theta: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
    pub printed: String,
}

#[derive(Serialize, Deserialize)]
pub enum Cause {
    Exit,
    Crash,
    Timeout(Duration),
    Declared,
    Pattern,
    Missing,
    Unreadable,
    Range,
    TooLarge(usize),
    Length,
    Measurement,
    Killed,
    // Since format 6.
    Undefined,
    Exception,
}
