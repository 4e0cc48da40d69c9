//! A flow as a `Likelihood`: with its units, and with further flows for trials that have gaps.

use std::ops::Range;

use super::Flow;
use super::density::Counted;
use super::rows::Encoded;
use crate::base::error::Result;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::nn::kernel::LANES;
use crate::likelihood::{
    BoundLikelihood, Form, Layout, Likelihood, ModelledValue, TrainingLog, ValueVisitor,
};
use crate::problem::{Standardiser, Trial};
use crate::store::record::v3;

pub struct FlowLikelihood {
    flow: Flow,
    /// Flows without some outputs, for trials that lack ones which `flow` cannot leave out.
    partial: Vec<FlowLikelihood>,
    standardiser: Standardiser,
}

impl FlowLikelihood {
    pub fn new(flow: Flow, partial: Vec<Flow>, standardiser: &Standardiser) -> Self {
        let partial = partial.into_iter().map(|flow| Self::new(flow, Vec::new(), standardiser)).collect();
        Self { flow, partial, standardiser: standardiser.clone() }
    }

    pub fn from_record(flow: v3::Flow, partial: Vec<v3::Flow>, standardiser: &Standardiser) -> Self {
        Self::new(flow.into(), partial.into_iter().map(Into::into).collect(), standardiser)
    }

    /// The record of the main flow, without the partial ones.
    pub fn main_record(&self) -> v3::Flow {
        (&self.flow).into()
    }

    pub fn member(&self, index: usize) -> Self {
        let partial = self.partial.iter().map(|one| one.flow.member(index)).collect();
        Self::new(self.flow.member(index), partial, &self.standardiser)
    }

    pub fn member_count(&self) -> usize {
        self.flow.members()
    }

    /// As `bind`, but it keeps nothing that the trials lend.
    pub fn bind_copies(&self, trials: &[Trial]) -> Option<Box<dyn BoundLikelihood + '_>> {
        let mut groups: Vec<LikeTrials> = Vec::new();
        for trial in trials {
            let flow = &self.serving(trial.x)?.flow;
            let counted = Counted { x: flow.encode(trial.x), count: trial.count };
            match groups.last_mut().filter(|last| {
                std::ptr::eq(last.flow, flow)
                    && last.conditions == self.standardiser.conditions(trial.conditions)
            }) {
                Some(last) => last.trials.push(counted),
                None => groups.push(LikeTrials {
                    flow,
                    conditions: self.standardiser.conditions(trial.conditions),
                    trials: vec![counted],
                }),
            }
        }
        Some(Box::new(BoundFlow { groups, standardiser: &self.standardiser }))
    }

    /// The flow that makes the most of a row in which values may be missing.
    fn serving(&self, x: &[f64]) -> Option<&Self> {
        // Of equals the last is taken.
        self.partial.iter().chain([self]).filter(|one| one.flow.serves(x)).max_by_key(|one| one.flow.used(x))
    }
}

impl Likelihood for FlowLikelihood {
    fn form(&self) -> Form {
        if self.flow.summarisers.is_empty() { Form::Flow } else { Form::Summaries }
    }

    fn layout(&self) -> Layout {
        self.flow.layout()
    }

    fn serves(&self, x: &[f64]) -> bool {
        self.flow.serves(x)
    }

    fn marginal(&self, x: &[f64]) -> Option<&dyn Likelihood> {
        Some(self.serving(x)?)
    }

    fn bind<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        self.bind_copies(trials)
    }

    fn log_density(&self, inputs: &Matrix, x: &Matrix) -> Vec<f64> {
        let encoded: Vec<Encoded> = x.rows().map(|row| self.flow.encode(row)).collect();
        self.flow.log_density(&self.standardiser.rows(inputs), |row| &encoded[row % encoded.len()])
    }

    fn forward(&self, inputs: &Matrix, x: &Matrix) -> Result<Matrix> {
        self.flow.forward(&self.standardiser.rows(inputs), x)
    }

    fn inverse(&self, inputs: &Matrix, z: &Matrix) -> Result<Matrix> {
        self.flow.inverse(&self.standardiser.rows(inputs), z)
    }

    fn walk(&self, inputs: &Matrix, x: &[f64], visit: ValueVisitor) -> Option<()> {
        self.flow.stack.is_none().then(|| self.flow.visit_values(&self.standardiser.rows(inputs), x, visit))
    }

    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        self.flow.modelled(x)
    }

    fn impossible(&self, x: &[f64]) -> Vec<usize> {
        self.flow.impossible(x)
    }

    fn members(&self) -> Vec<Box<dyn Likelihood>> {
        (0..self.member_count()).map(|index| Box::new(self.member(index)) as Box<dyn Likelihood>).collect()
    }

    fn held_out_by(&self, simulation: usize) -> Option<usize> {
        self.flow.held_out_by(simulation)
    }

    fn training_log(&self) -> TrainingLog {
        let divergences = [self].into_iter().chain(&self.partial).map(|one| one.flow.divergences()).sum();
        TrainingLog {
            losses: self.flow.losses.clone(),
            divergences,
            outputs: self.flow.conditionals.len(),
            linear_terms: self.flow.linear_terms(),
            worth: None,
        }
    }

    fn to_record(&self) -> v3::Form {
        let partial = self.partial.iter().map(Self::main_record).collect();
        v3::Form::Flow { flow: Box::new(self.main_record()), partial }
    }
}

/// Trials that have the same conditions, and are served by the same flow.
struct LikeTrials<'a> {
    flow: &'a Flow,
    /// The conditions, as standardised features.
    conditions: Vec<f64>,
    trials: Vec<Counted>,
}

struct BoundFlow<'a> {
    groups: Vec<LikeTrials<'a>>,
    standardiser: &'a Standardiser,
}

impl BoundLikelihood for BoundFlow<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let standard = self.standardiser.rows(thetas);
        let mut totals = vec![0.0; thetas.height()];
        for LikeTrials { flow, conditions, trials } in &self.groups {
            let terms = flow.log_likelihood(&standard.beside(conditions), trials);
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        }
        totals
    }

    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        let standard = self.standardiser.rows(thetas);
        let mut total = Evaluations::zeros(standard.height(), standard.width());
        for LikeTrials { flow, conditions, trials } in &self.groups {
            total.add(1.0, &flow.gradients(&standard.beside(conditions), trials));
        }
        self.standardiser.pull_back(thetas, total)
    }

    fn cost(&self) -> usize {
        self.groups.iter().map(|group| group.trials.len() * group.flow.conditionals.len()).sum()
    }

    fn terms(&self, thetas: &Matrix) -> Option<Matrix> {
        let (standard, mut terms) = (self.standardiser.rows(thetas), Matrix::with_width(thetas.height()));
        for LikeTrials { flow, conditions, trials } in &self.groups {
            flow.stack.is_none().then_some(())?;
            flow.terms(&standard.beside(conditions), trials).rows().for_each(|row| terms.push(row));
        }
        Some(terms)
    }

    fn weighted_gradients(&self, thetas: &Matrix, weights: &Matrix) -> Option<Matrix> {
        let (standard, mut first) = (self.standardiser.rows(thetas), 0);
        let mut total = Evaluations::zeros(standard.height(), standard.width());
        for LikeTrials { flow, conditions, trials } in &self.groups {
            flow.stack.is_none().then_some(())?;
            let summed = |sharing: Range<usize>, rows: Range<usize>| {
                let mut sums = [0.0; LANES];
                sharing.for_each(|trial| {
                    stats::add_scaled(&mut sums, 1.0, &weights.row(first + trial)[rows.clone()])
                });
                sums
            };
            total.add(1.0, &flow.weighted_gradients(&standard.beside(conditions), trials, &summed));
            first += trials.len();
        }
        Some(self.standardiser.pull_back(thetas, total).gradients)
    }
}
