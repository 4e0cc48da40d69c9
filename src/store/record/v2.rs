//! Format 2, frozen. It adds to format 1, whose other records it keeps. tests/data/format-2 holds one of everything here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::v1::model::{Flow, Region};
use super::v1::{self, RoundPosterior};

/// What follows a `v1::Observation` in observation.bin, in postcard encoding.
pub type Censoring = Vec<Censored>;

#[derive(Serialize, Deserialize)]
pub struct Censored {
    pub trial: usize,
    pub output: usize,
    pub position: usize,
    pub side: Side,
    pub limit: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Side {
    Below,
    Above,
}

/// lists.bin, in postcard encoding: what constants and noise read from files, by their keys in the workflow.
pub type Lists = BTreeMap<String, v1::Matrix>;

/// models/round-N.safetensors.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub surrogate: Surrogate,
    pub floor: f64,
    pub posterior: RoundPosterior,
    /// Of the log likelihood across that posterior.
    pub error: Option<f64>,
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surrogate {
    pub likelihood: Form,
    pub success: Option<Flow>,
    pub region: Region,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Form {
    Flow { flow: Box<Flow>, partial: Vec<Flow> },
    Emulator(Box<Emulator>),
}

/// Its kernel is `linear` (1 + x·y) + (1 + r²/16)⁻⁸ + `rough` (1 + 8u/7)(1 + u/7)⁻⁸, where r is the length of
/// `metric` (x - y), and u is `rough_rate` r.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Emulator {
    pub inputs: Vec<usize>,
    pub outputs: Vec<Output>,
    pub zeros: Vec<usize>,
    /// Each input's mean and sd.
    pub scaling: Vec<[f64; 2]>,
    pub linear: f64,
    pub rough: f64,
    pub rough_rate: f64,
    pub nugget: f64,
    pub metric: Table,
    pub points: Table,
    pub weights: Table,
    pub centre: Table,
    pub basis: Table,
    pub reference: Table,
    pub target: Table,
    pub amplitudes: Table,
    pub typical_errors: Table,
    pub discounts_unknown: bool,
    /// Since format 6. Empty if every function is known at every point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<super::v6::Block>,
    /// Since format 6, as are the rest. Each scaled input x becomes (exp(bend x) - 1) / bend.
    #[serde(default)]
    pub bends: Vec<f64>,
    #[serde(default)]
    pub error: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overall: Option<Box<Emulator>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub length: usize,
    pub is_compared: bool,
    pub scale: Scale,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Scale {
    Identity,
    BoxCox {
        lambda: f64,
        floor: f64,
    },
    ShiftedLog {
        offset: f64,
    },
    Logit {
        offset: f64,
    },
    /// Since format 6.
    Asinh {
        width: f64,
    },
}

/// Row by row. The values are an `f64` tensor.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub width: usize,
    #[serde(skip)]
    pub values: Vec<f64>,
}

impl From<v1::model::Model> for Model {
    fn from(v1::model::Model { likelihood, floor, stage, fingerprint }: v1::model::Model) -> Self {
        let v1::model::Likelihood { flow, partial, success, region } = likelihood;
        let surrogate =
            Surrogate { likelihood: Form::Flow { flow: Box::new(flow), partial }, success, region };
        Self { surrogate, floor, posterior: stage, error: None, fingerprint }
    }
}
