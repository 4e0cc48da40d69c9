//! models/round-N.safetensors: the JSON in its metadata, and the weights that its tensors fill in.

use serde::{Deserialize, Serialize};

use super::run::RoundPosterior;
use crate::store::record::v6;

/// What the weights mean also depends on these, which are not saved. The code that reads them uses or asserts each.
pub mod constants {
    /// Gaussians in a network's mixture, and rows in its head.
    pub const COMPONENTS: usize = 5;
    pub const HEAD: usize = 16;
    pub const LOG_SCALE_LIMIT: f32 = 12.0;
    pub const LOG_WIDTH_LIMIT: f32 = 6.0;
    /// A network's input is linear up to this size, and logarithmic beyond.
    pub const SQUASH_KNEE: f32 = 3.0;
    /// Earlier outputs that a network also reads in units of their learnt mean and sd.
    pub const MOST_SCORES: usize = 4;
    /// Of a series' summariser: the two kernels, the channels, the windows, and the fixed features.
    pub const SERIES_KERNEL: usize = 6;
    pub const SERIES_SPAN: usize = 4;
    pub const SERIES_CHANNELS: usize = 16;
    pub const SERIES_MOST_WINDOWS: usize = 1000;
    pub const SERIES_LAGS: usize = 8;
    pub const SERIES_SEGMENTS: usize = 16;
    /// Of a stack: the dense layers in a conditioner, and the bins and the reach of a spline.
    pub const STACK_DENSE: usize = 3;
    pub const SPLINE_BINS: usize = 8;
    pub const SPLINE_BOUND: f64 = 4.0;
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub likelihood: Likelihood,
    pub floor: f64,
    pub stage: RoundPosterior,
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Likelihood {
    pub flow: Flow,
    pub partial: Vec<Flow>,
    pub success: Option<Flow>,
    pub region: Region,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub focused: bool,
    pub simulations: usize,
    pub bounds: Vec<[f64; 2]>,
    pub outputs: Vec<[f64; 2]>,
    /// Since format 6.
    #[serde(default)]
    pub spreads: Vec<f64>,
    /// Since format 6.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub textures: Vec<v6::Textures>,
    pub landmarks: Vec<Vec<f64>>,
    pub whitening: Vec<Vec<f64>>,
    pub reach: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    pub summarisers: Vec<Summariser>,
    pub columns: Vec<Column>,
    pub conditionals: Vec<Conditional>,
    pub omissions: Vec<(usize, Omission)>,
    pub stack: Option<Stack>,
    /// At each check, the training and the held-out loss.
    pub losses: Vec<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub index: usize,
    pub source: Source,
    pub centre: f64,
    pub spread: f64,
    /// Earlier columns, each with its coefficient.
    pub terms: Vec<(usize, f64)>,
    pub scale: f64,
    pub inputs: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum Source {
    Context(usize),
    Output(usize),
    Pool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conditional {
    pub output: usize,
    pub encoding: Encoding,
    pub members: Vec<Network>,
    pub diverged: usize,
    pub scored: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Encoding {
    Continuous { warp: Warp, atoms: Vec<f64>, gap: f64, floored: bool, capped: bool },
    Count { warp: Warp, step: f64, floored: bool },
    Label { levels: Vec<f64> },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Warp {
    Identity,
    Log,
    Root {
        offset: f64,
    },
    Asinh {
        centre: f64,
        scale: f64,
    },
    /// Since format 6.
    Between {
        low: Option<f64>,
        high: Option<f64>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Omission {
    Constant(f64),
    AlmostConstant(f64),
    Copy(usize),
    Uninformative,
    Summarised,
    Ignored,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub shape: Shape,
    #[serde(skip)]
    pub weights: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub inputs: usize,
    pub width: usize,
    pub depth: usize,
    /// Since format 6: the first input that it gives a coefficient for, and their number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regressors: Option<[usize; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summariser {
    pub columns: Vec<usize>,
    pub warp: Warp,
    /// Each feature's mean and sd.
    pub scaling: Vec<[f64; 2]>,
    pub layers: Layers,
    pub readout: Vec<Vec<f64>>,
    /// Since format 6, if it summarises an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<v6::StoredImage>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layers {
    /// Each layer's outputs and inputs.
    pub shapes: Vec<[usize; 2]>,
    #[serde(skip)]
    pub weights: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    pub architecture: Architecture,
    pub size: usize,
    /// Each input's mean and sd.
    pub scaling: Vec<[f64; 2]>,
    pub layers: Layers,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub mask: Mask,
    pub map: Map,
    pub layers: usize,
    pub width: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Mask {
    Autoregressive,
    Coupling,
}

#[derive(Serialize, Deserialize)]
pub enum Map {
    Affine,
    Spline,
}
