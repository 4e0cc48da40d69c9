//! Observations that a forecast is scored against.

use crate::store::record::v5::Timeline;

/// Observed values of one predictand, which the calibration may not have seen. NaN is missing.
pub struct HeldBack {
    pub name: String,
    /// Where they were read, for messages.
    pub place: String,
    pub values: Vec<f64>,
    pub repeats: Repeats,
    /// The times, if the table has a column of them.
    pub timeline: Option<Timeline>,
}

/// Whether held-back values are several independent trials.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    /// They are one list, so they are trials only of a single number.
    IfScalar,
    /// Each row has this many.
    Every(usize),
}
