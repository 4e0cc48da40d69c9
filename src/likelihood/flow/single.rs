//! The flow of one value, given a context of its own.

use super::{Flow, FlowOptions, Outline, Parents};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::training_set::TrainingSet;

pub struct SingleFlow(Flow);

impl SingleFlow {
    pub fn fit(context: &Matrix, values: &[f64], effort: Effort, seed: Seed, stop: &Stop) -> Result<Self> {
        let options = FlowOptions {
            architecture: None,
            effort,
            parents: Parents::Neighbours,
            seed,
            stop,
            progress: &|_, _| {},
        };
        let x = Matrix::from_values(1, values.to_vec());
        let data = TrainingSet { context: context.clone(), x, origins: (0..values.len()).collect() };
        Flow::fit(&data, &Outline::plain(vec![None]), options).map(Self)
    }

    /// All 0 if the value is constant.
    pub fn scores(&self, context: &Matrix, values: &[f64]) -> Result<Vec<f64>> {
        match self.0.conditionals.is_empty() {
            true => Ok(vec![0.0; values.len()]),
            false => Ok(self.0.forward(context, &Matrix::from_values(1, values.to_vec()))?.column(0)),
        }
    }

    pub fn values(&self, context: &Matrix, scores: Vec<f64>) -> Result<Vec<f64>> {
        let modelled = match self.0.conditionals.is_empty() {
            true => Matrix::default(),
            false => self.0.inverse(context, &Matrix::from_values(1, scores))?,
        };
        Ok(self.0.layout().complete(context.height(), &modelled).column(0))
    }

    pub fn members(&self) -> Vec<Self> {
        (0..self.0.members()).map(|index| Self(self.0.member(index))).collect()
    }

    /// The member that was not trained on this row.
    pub fn held_out_by(&self, row: usize) -> Option<usize> {
        self.0.held_out_by(row)
    }

    pub fn is_linear(&self) -> bool {
        self.0.conditionals.is_empty() || self.0.linear_terms().is_some()
    }
}
