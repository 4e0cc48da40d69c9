//! P(success | θ, conditions), as a flow over one binary output.

use super::dataset::Dataset;
use super::flow::{Counted, Flow, FlowOptions, Outline};
use crate::error::Result;
use crate::gradients::Gradients;
use crate::matrix::Matrix;
use crate::problem::{Kind, Standardiser};
use crate::record::v1;

#[derive(Clone)]
pub struct Success {
    flow: Flow,
    standardiser: Standardiser,
}

impl Success {
    pub fn fit(data: &Dataset, options: FlowOptions) -> Result<Self> {
        let outline = Outline {
            kinds: vec![Some(Kind::Label)],
            omissions: vec![None],
            series: Vec::new(),
            expected: Matrix::from_rows(1, [[1.0]]),
            edges: None,
        };
        let flow = Flow::fit(&data.outcomes(), &outline, FlowOptions { architecture: None, ..options })?;
        Ok(Self { flow, standardiser: data.standardiser.clone() })
    }

    pub fn log_probability(&self, inputs: &Matrix) -> Vec<f64> {
        let success = self.flow.encode(&[1.0]);
        let logs = self.flow.log_density(&self.standardiser.rows(inputs), |_| &success);
        // Rounding can take a certain success past 1.
        logs.into_iter().map(|log| if log > 0.0 { 0.0 } else { log }).collect()
    }

    /// By the inputs.
    pub fn gradients(&self, inputs: &Matrix) -> Gradients {
        let success = Counted { x: self.flow.encode(&[1.0]), count: 1.0 };
        let mut gradients = self.flow.gradients(&self.standardiser.rows(inputs), &[success]);
        gradients.values.iter_mut().filter(|log| **log > 0.0).for_each(|log| *log = 0.0);
        self.standardiser.pull_back(inputs, gradients)
    }

    pub fn divergences(&self) -> usize {
        self.flow.divergences()
    }

    pub fn to_record(&self) -> v1::model::Flow {
        self.flow.base_record()
    }

    pub fn from_record(record: v1::model::Flow, standardiser: Standardiser) -> Self {
        Self { flow: record.into(), standardiser }
    }
}
