//! The members of the ensemble one by one, and the rows that each has not seen.

use super::Flow;
use super::linear::VariableSource;
use crate::likelihood::nn::folds::{FOLDS, fold};

/// Summaries fit the rows that they were learnt from too well, so the flow is given the others.
pub(super) fn teaches_summaries(group: usize) -> bool {
    fold(group / FOLDS) < 6
}

impl Flow {
    pub fn members(&self) -> usize {
        self.conditionals.iter().map(|conditional| conditional.members.len()).max().unwrap_or(1)
    }

    /// The flow that has only this member's networks.
    pub fn member(&self, index: usize) -> Self {
        let mut flow = self.clone();
        for members in flow.conditionals.iter_mut().map(|conditional| &mut conditional.members) {
            *members = vec![members.swap_remove(index % members.len())];
        }
        flow
    }

    fn has_networks(&self) -> bool {
        self.stack.is_some() || self.conditionals.iter().any(|one| one.members[0].shape.depth > 0)
    }

    /// The terms of the flow's largest regression, if it is nothing but regressions.
    pub fn linear_terms(&self) -> Option<usize> {
        let outputs =
            self.variables.iter().filter(|variable| matches!(variable.source, VariableSource::Output(_)));
        outputs
            .map(|variable| variable.terms.len())
            .max()
            .filter(|_| !self.has_networks() && self.summarisers.is_empty())
    }

    /// A member whose networks were not trained on this group of rows.
    pub fn held_out_by(&self, group: usize) -> Option<usize> {
        match fold(group) {
            _ if !self.summarisers.is_empty() && teaches_summaries(group) => None,
            _ if !self.has_networks() => Some(0),
            fold => (fold < self.members()).then_some(fold),
        }
    }
}
