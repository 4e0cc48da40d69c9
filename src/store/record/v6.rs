//! Format 6: what it adds to format 5.
//!
//! The journal may withdraw results, and has two more causes of failure. A model may have a `Plateau` and `v3::Crashes`.
//! It marks the pilot's head start. run.json has a `Lineage`, an emulator may have `Block`s, kept.bin has `KeptRun`s, and
//! coordinates.json holds `problem::NamedCoordinates`. A series may have a `StoredNeighbourhood`, a network regressors, a
//! summariser a `StoredImage`, and a region `Textures`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::problem::Spacing;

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

/// What a study has taken over from the folder's earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// How many came before it. Each has seeds of its own.
    pub study: usize,
    /// The folders in earlier/ that hold their journals, the oldest first.
    pub shelves: Vec<usize>,
    /// The ids below this are their simulations.
    pub inherited: usize,
    /// The parameters that are fixed now, and which the model reads since they were not then.
    pub varied: IndexMap<String, Spacing>,
    /// The share of the prior that those simulations do not cover, and that the budget had no room to.
    pub unexplored: f64,
    /// What was reused and why, in words.
    pub account: String,
}

/// Some of an emulator's functions, which are known at only these of its points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    pub functions: Vec<usize>,
    pub points: Vec<usize>,
}

/// A frame of kept.bin, in postcard encoding.
#[derive(Serialize, Deserialize)]
pub struct KeptRun {
    pub result: ResultKey,
    pub raw: Packed,
}

/// Tells one result from all others, in whichever journal it stands: its seed, and the bits of its seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ResultKey {
    pub seed: u32,
    pub seconds: u32,
}

/// A `Raw` in postcard encoding.
#[derive(Clone, Serialize, Deserialize)]
pub enum Packed {
    Plain(#[serde(with = "serde_bytes")] Vec<u8>),
    Zstd(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// What a run gave, before any selector.
#[derive(Serialize, Deserialize)]
pub enum Raw {
    Program(Vec<RawFile>),
    Function(Vec<RawArray>),
}

#[derive(Serialize, Deserialize)]
pub struct RawFile {
    /// As `from` names it.
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct RawArray {
    pub name: String,
    pub values: Vec<f64>,
    pub shape: Vec<usize>,
    pub labels: Vec<String>,
}

/// What the networks of a series read of it, if not its lags. `likelihood::sequence::map` defines the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum StoredNeighbourhood {
    Grid {
        shape: Vec<usize>,
        absent: Vec<usize>,
    },
    Places {
        points: Vec<Vec<f64>>,
        absent: Vec<usize>,
    },
    /// The map of this earlier series.
    SameAs(usize),
    /// With the series that counts the rows, unless their number is constant.
    Catalogue {
        count: Option<usize>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredImage {
    pub shape: Vec<usize>,
    /// Each one's first column of x, and the columns from one of its values to the next.
    pub channels: Vec<[usize; 2]>,
}

/// Statistics of one channel of an image or a map, in some simulations. `likelihood::texture` defines them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Textures {
    pub observable: usize,
    pub channel: usize,
    /// The sites that they leave out.
    pub absent: Vec<usize>,
    pub rows: Vec<Vec<f32>>,
}
