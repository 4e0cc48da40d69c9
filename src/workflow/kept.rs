//! What a finished run lends to a workflow that is made from its own.

use indexmap::IndexMap;

use super::lists::Lists;
use crate::problem::Domain;
use crate::workflow::timeline::Timeline;

/// What a run folder knows in place of the workflow's own files.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub conditions: Vec<String>,
    /// One for each condition.
    pub domains: Vec<Domain>,
    pub lists: Lists,
    /// The timelines of the outputs.
    pub timelines: IndexMap<String, Timeline>,
    /// The parameters and conditions whose values are words, which must keep their numbers.
    pub words: IndexMap<String, Domain>,
}
