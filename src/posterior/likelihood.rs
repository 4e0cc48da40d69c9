//! p(x, success | θ) as learnt: a flow for the runs that succeed, and the chance that one does.

use serde::{Deserialize, Serialize};

use super::Region;
use crate::flow::Flow;
use crate::matrix::Matrix;

/// It holds no observation. Its context is θ in standard units, then any conditions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Likelihood {
    pub flow: Flow,
    /// Flows without some outputs, for trials that lack ones which `flow` cannot leave out.
    pub partial: Vec<Flow>,
    /// A flow over one binary output, 1 for success; absent if no run failed, or failures are accidents.
    pub success: Option<Flow>,
    pub region: Region,
}

impl Likelihood {
    /// The flow that makes the most of a row in which values may be missing.
    pub fn flow_for(&self, x: &[f64]) -> Option<&Flow> {
        let used = |flow: &&Flow| {
            flow.outputs().filter(|output| x.get(*output).is_none_or(|value| !value.is_nan())).count()
        };
        Some(&self.flow)
            .filter(|flow| flow.serves(x))
            .or_else(|| self.partial.iter().filter(|flow| flow.serves(x)).max_by_key(used))
    }

    /// The likelihood as one member of the ensemble has it.
    pub fn member(&self, index: usize) -> Self {
        let (flow, partial) =
            (self.flow.member(index), self.partial.iter().map(|flow| flow.member(index)).collect());
        Self { flow, partial, success: self.success.clone(), region: self.region.clone() }
    }

    /// log P(success) for each row, if failures are modelled.
    pub fn log_success(&self, contexts: &Matrix) -> Option<Vec<f64>> {
        let flow = self.success.as_ref()?;
        let success = flow.encode(&[1.0]);
        // Rounding can take a certain success past 1.
        Some(
            flow.log_density(contexts, |_| &success)
                .into_iter()
                .map(|log| if log > 0.0 { 0.0 } else { log })
                .collect(),
        )
    }
}
