//! Format 4: what it adds to format 3.
//!
//! In the journal, a word is stored as its position among the levels, from 1. The levels of a text condition are in
//! run.json, as a JSON list under `words:NAME` in `identity`. posterior.csv has the words themselves.

use serde::{Deserialize, Serialize};

/// It follows the gaps in observation.bin.
#[derive(Serialize, Deserialize)]
pub struct Groups {
    pub groupings: Vec<Grouping>,
    pub cells: Vec<Vec<usize>>,
    pub of_trials: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Grouping {
    pub name: String,
    pub labels: Vec<String>,
}

/// What a key of `identity` begins with, before the name of a text condition.
pub const WORDS: &str = "words:";
