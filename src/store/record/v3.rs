//! Format 3, frozen. It adds to format 2, whose other records it keeps. tests/data/format-3 holds one of everything here.

use serde::{Deserialize, Serialize};

use super::v1::model::{Encoding, Network, Omission, Region};
use super::v1::{self, RoundPosterior};
use super::v2::{self, Emulator};
use super::v6::{Plateau, StoredNeighbourhood};

/// What follows the `v2::Censoring` in observation.bin: for each output, the positions that its summaries pass over.
pub type Gaps = Vec<Vec<usize>>;

/// models/round-N.safetensors.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub surrogate: Surrogate,
    pub floor: f64,
    pub posterior: RoundPosterior,
    /// Of the log likelihood across that posterior.
    pub error: Option<f64>,
    /// The last comparison of forms, if there was more than one to choose from.
    pub comparison: Option<Comparison>,
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surrogate {
    pub likelihood: Form,
    pub success: Option<v1::model::Flow>,
    /// Of `success`, since format 6.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plateau: Option<Plateau>,
    /// Since format 6.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crashes: Option<Crashes>,
    pub region: Region,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Form {
    Flow { flow: Box<Flow>, partial: Vec<Flow> },
    Emulator(Box<Emulator>),
    Sequence(Box<Sequence>),
    Replicates(Box<Replicates>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    pub base: v1::model::Flow,
    /// For each of its conditionals, or for none.
    pub additions: Vec<Additions>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Additions {
    pub edge: Option<Edge>,
    pub codes: Option<Codes>,
}

/// `offset` + Σ slope × u, over the inputs u as standardised features, each as exp(rate u) unless its rate is 0.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub offset: f64,
    pub slopes: Vec<f64>,
    pub growth_rates: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Codes {
    pub values: Vec<f64>,
    pub bound: f64,
    pub gap: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replicates {
    pub flow: Flow,
    /// Each replicate's columns of x.
    pub columns: Vec<Vec<usize>>,
    pub omissions: Vec<(usize, Omission)>,
}

/// What its networks read is defined by `likelihood::sequence::history`, which golden densities hold fixed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    pub series: Vec<Series>,
    /// One for each series.
    pub conditionals: Vec<Conditional>,
    pub omissions: Vec<(usize, Omission)>,
    /// At each check, the training and the held-out loss.
    pub losses: Vec<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Series {
    pub first: usize,
    pub length: usize,
    pub increments: Increments,
    pub encoding: Encoding,
    pub codes: Option<Codes>,
    /// The mean and sd of the encoded values.
    pub unit: [f64; 2],
    pub typical: f64,
    pub memory: f64,
    pub lags: Vec<usize>,
    pub neighbours: Vec<usize>,
    /// Each pattern, position by position.
    pub forcing: Vec<Vec<f64>>,
    pub response: Option<Response>,
    /// Since format 6: the columns of x from one value to the next, if not 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stride: Option<usize>,
    /// Since format 6.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub neighbourhood: Option<StoredNeighbourhood>,
    /// Since format 6: the limits at which values are censored, one pair for all or one for each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<[Option<f64>; 2]>,
}

/// At each position, its slopes times the context less `centre`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    pub centre: Vec<f64>,
    pub slopes: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Increments {
    No,
    Rising { origin: f64 },
    Falling { origin: f64 },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conditional {
    pub context: Whitening,
    pub features: Whitening,
    pub intercept: f64,
    pub context_slopes: Vec<f64>,
    pub feature_slopes: Vec<f64>,
    pub unit: f64,
    pub members: Vec<Network>,
    pub diverged: usize,
}

/// Each row's dot product with the values less `centre`. A row may be shorter than they are.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Whitening {
    pub centre: Vec<f64>,
    pub rows: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comparison {
    pub simulations: usize,
    pub tests: usize,
    /// The one that was used first.
    pub standings: Vec<Standing>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Standing {
    pub candidate: Candidate,
    pub lead: f64,
    pub standard_error: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Candidate {
    Flow,
    Summaries,
    Sequence,
    Replicates,
    /// Since format 6.
    Emulator,
}

impl From<v2::Model> for Model {
    fn from(v2::Model { surrogate, floor, posterior, error, fingerprint }: v2::Model) -> Self {
        let v2::Surrogate { likelihood, success, region } = surrogate;
        let plain = |base: v1::model::Flow| Flow { base, additions: Vec::new() };
        let likelihood = match likelihood {
            v2::Form::Flow { flow, partial } => {
                Form::Flow { flow: Box::new(plain(*flow)), partial: partial.into_iter().map(plain).collect() }
            }
            v2::Form::Emulator(emulator) => Form::Emulator(emulator),
        };
        let surrogate = Surrogate { likelihood, success, plateau: None, crashes: None, region };
        Self { surrogate, floor, posterior, error, comparison: None, fingerprint }
    }
}

/// Since format 6: the chance that a run has no undeclared failure. A model's `success` is then of the runs that have none.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Crashes {
    pub flow: v1::model::Flow,
    pub plateau: Option<Plateau>,
    /// The commonest.
    pub cause: v1::Cause,
}
