//! How a flow is to be trained.

use super::stack::Architecture;
use crate::base::event::Stop;
use crate::base::seed::Seed;
use crate::likelihood::nn::ensemble::Effort;

#[derive(Clone, Copy)]
pub struct FlowOptions<'a> {
    /// A stacked flow to use in place of the default.
    pub architecture: Option<Architecture>,
    pub effort: Effort,
    pub parents: Parents,
    pub seed: Seed,
    pub stop: &'a Stop,
    /// Told how many outputs are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// Which earlier outputs an output's networks read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parents {
    /// The outputs just before it.
    Neighbours,
    /// Those that a test finds it to depend on, at the cost of training a brief flow first.
    Tested,
}
