//! What stays the same throughout a run.

use crate::base::event::{Event, Stop};
use crate::base::seed::Seed;
use crate::store::Folder;
use crate::store::record::v6::Lineage;
use crate::workflow::Plan;

#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub plan: &'a Plan,
    pub folder: &'a Folder,
    pub lineage: &'a Lineage,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}
