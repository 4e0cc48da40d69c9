//! A flow as a `Likelihood`: with its units, and with further flows for trials that have gaps.

use rayon::prelude::*;

use super::Flow;
use super::rows::Encoded;
use crate::error::Result;
use crate::likelihood::{
    BoundLikelihood, Dataset, ErrorBasis, ErrorEstimate, Form, Layout, Likelihood, ModelledValue, TrainingLog,
};
use crate::matrix::Matrix;
use crate::problem::{Standardiser, Trial};
use crate::record::v2;
use crate::stats;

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

    /// The standard error of the members' mean. Nothing without an ensemble.
    fn ensemble_error(&self, trials: &[Trial], thetas: &Matrix) -> Option<f64> {
        let members = Some(self.members()).filter(|members| members.len() > 1 && !trials.is_empty())?;
        let together = self.bind(trials)?.log_likelihood(thetas);
        let variance = |member: &dyn Likelihood| {
            let gaps = stats::difference(&member.bind(trials)?.log_likelihood(thetas), &together);
            // One member's thin tail hardly moves a mean of densities, so the far gaps are left out.
            Some(stats::band(gaps).map_or(0.0, |band| ((band[4] - band[0]) / 3.29).powi(2)))
        };
        let variances: Vec<f64> =
            members.par_iter().map(|member| variance(&**member)).collect::<Option<_>>()?;
        Some((stats::mean(&variances) / (members.len() - 1) as f64).sqrt())
    }

    /// The flow that makes the most of a row in which values may be missing.
    fn serving(&self, x: &[f64]) -> Option<&Self> {
        // Of equals the last is taken.
        self.partial.iter().chain([self]).filter(|one| one.flow.serves(x)).max_by_key(|one| one.flow.used(x))
    }
}

impl Likelihood for FlowLikelihood {
    fn form(&self) -> Form {
        Form::Flow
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
        let encode = |trial: &Trial<'a>| {
            let flow = &self.serving(trial.x)?.flow;
            Some(EncodedTrial {
                flow,
                x: flow.encode(trial.x),
                conditions: trial.conditions,
                count: trial.count,
            })
        };
        let trials = trials.iter().map(encode).collect::<Option<_>>()?;
        Some(Box::new(BoundFlow { trials, standardiser: &self.standardiser }))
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

    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        self.flow.modelled(x)
    }

    fn impossible(&self, x: &[f64]) -> Vec<usize> {
        self.flow.impossible(x)
    }

    fn members(&self) -> Vec<Box<dyn Likelihood>> {
        let member = |index: usize| -> Box<dyn Likelihood> {
            let partial = self.partial.iter().map(|one| one.flow.member(index)).collect();
            Box::new(Self::new(self.flow.member(index), partial, &self.standardiser))
        };
        (0..self.flow.members()).map(member).collect()
    }

    fn held_out_by(&self, simulation: usize) -> Option<usize> {
        self.flow.held_out_by(simulation)
    }

    fn errors(&self, trials: &[Trial], thetas: &Matrix, _: Option<&Dataset>) -> Vec<ErrorEstimate> {
        Vec::from_iter(
            self.ensemble_error(trials, thetas).map(|sd| ErrorEstimate { sd, basis: ErrorBasis::Ensemble }),
        )
    }

    fn training_log(&self) -> TrainingLog {
        let divergences = [self].into_iter().chain(&self.partial).map(|one| one.flow.divergences()).sum();
        TrainingLog { losses: self.flow.losses.clone(), divergences }
    }

    fn to_record(&self) -> v2::Form {
        let partial = self.partial.iter().map(|one| (&one.flow).into()).collect();
        v2::Form::Flow { flow: Box::new((&self.flow).into()), partial }
    }
}

struct EncodedTrial<'a> {
    flow: &'a Flow,
    x: Encoded,
    conditions: &'a [f64],
    count: f64,
}

struct BoundFlow<'a> {
    trials: Vec<EncodedTrial<'a>>,
    standardiser: &'a Standardiser,
}

impl BoundLikelihood for BoundFlow<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let standard = self.standardiser.rows(thetas);
        let mut totals = vec![0.0; thetas.height()];
        for alike in self.trials.chunk_by(|a, b| a.conditions == b.conditions) {
            let context = standard.beside(alike[0].conditions);
            for trial in alike {
                let terms = trial.flow.log_density(&context, |_| &trial.x);
                totals.iter_mut().zip(terms).for_each(|(total, term)| *total += trial.count * term);
            }
        }
        totals
    }
}
