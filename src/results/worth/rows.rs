//! What `simfer worth` gives.

use serde::Serialize;

use crate::base::warning::Warning;

/// How a variance ratio was worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum WorthMethod {
    /// Of a value that is not yet observed: expected, over what it may turn out to be.
    Expected,
    /// In the linear model that fits best across the posterior.
    Linearised,
    /// By sampling the posterior without it.
    Resampled,
    /// It could not be, and is NaN.
    Unknown,
}

/// The worth of one value, or of all the observed or unobserved values of one output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValueWorth {
    /// As in `head[3]`, or `head` for them all.
    pub name: String,
    /// The value's label, time or place.
    pub label: String,
    /// Whether it is among the data.
    pub observed: bool,
    /// The target's posterior variance with it, over that without it.
    pub variance_ratio: f64,
    /// How that was worked out.
    pub method: WorthMethod,
    /// The output, summary or prediction that it is of.
    pub output: String,
    /// Its position there, from 0.
    #[serde(skip)]
    pub(crate) position: usize,
    /// How many values that has.
    #[serde(skip)]
    pub(crate) length: usize,
}

/// What each value that is or could be measured tells of one quantity.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Worth {
    /// The quantity, as it was named.
    pub target: String,
    /// Its posterior variance, summed over its values if it has several.
    pub variance: f64,
    /// The rows of worth.csv.
    pub values: Vec<ValueWorth>,
    /// For each output, its observed values together, and its candidates together.
    pub outputs: Vec<ValueWorth>,
    /// The best few to add, in order. Each ratio is of that value and all before it.
    pub next: Vec<ValueWorth>,
    /// How they were worked out.
    pub notes: Vec<Warning>,
    /// Reasons to doubt them.
    pub warnings: Vec<Warning>,
}

impl Worth {
    /// The `most` values that are worth most by themselves, among those that are observed or those that are not.
    pub fn best(&self, observed: bool, most: usize) -> Vec<&ValueWorth> {
        let mut own: Vec<_> = self
            .values
            .iter()
            .filter(|row| row.observed == observed && !row.variance_ratio.is_nan())
            .collect();
        own.sort_by(|a, b| a.variance_ratio.total_cmp(&b.variance_ratio));
        own.truncate(most);
        own
    }
}
