//! Format 6: what it adds to format 5.
//!
//! The journal may withdraw results, and has two more causes of failure. A model may have a `Plateau` and `Crashes`.
//! coordinates.json holds `problem::NamedCoordinates`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::v1::Cause;
use super::v1::model::Flow;

/// journal.audit.json and diagnosis.audit.json: what repeats and replays have shown of a journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub reproducibility: Reproducibility,
    /// The ids of the failures that have repeated.
    pub confirmed: BTreeSet<usize>,
    /// How many runs failed, and then succeeded.
    pub accidents: usize,
    /// The ids in the first call of a simulator that takes batches.
    pub first_call: Vec<usize>,
}

/// Whether a job gives the same result each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reproducibility {
    #[default]
    Untested,
    Exact,
    Irreproducible,
    /// It was part of a batch that cannot be made again.
    Regrouped,
}

impl Audit {
    pub fn is_exact(&self) -> bool {
        self.reproducibility == Reproducibility::Exact
    }

    pub fn is_inexact(&self) -> bool {
        matches!(self.reproducibility, Reproducibility::Irreproducible | Reproducibility::Regrouped)
    }
}

/// Above `from`, a learnt log probability keeps only the share `slope` of its rise. `offset` is added to it everywhere.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plateau {
    pub from: f64,
    pub slope: f64,
    pub offset: f64,
}

/// The chance that a run has no undeclared failure. A model's `success` is then of the runs that have none.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Crashes {
    pub flow: Flow,
    pub plateau: Option<Plateau>,
    /// The commonest.
    pub cause: Cause,
}
