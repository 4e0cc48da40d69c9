//! What a finished run lends to a workflow that is made from its own.

use indexmap::IndexMap;

use super::lists::Lists;
use crate::problem::{Domain, NamedCoordinates, Spacing};

/// What a run folder knows in place of the workflow's own files.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub conditions: Vec<String>,
    /// One for each condition.
    pub domains: Vec<Domain>,
    pub lists: Lists,
    pub coordinates: NamedCoordinates,
    /// Whether the workflow is a trained model's, which has no selectors and no observation.
    pub is_of_model: bool,
    /// The parameters and conditions whose values are words, which must keep their numbers.
    pub words: IndexMap<String, Domain>,
    /// The fixed parameters that the folder's earlier simulations varied.
    pub varied: IndexMap<String, Spacing>,
}
