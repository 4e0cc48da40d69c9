//! P(success | θ, conditions): the chance that a run does not crash, times that of no declared failure if it does not.
//!
//! A *crash* is here any failure that the user has not declared, such as a timeout.

use super::classifier::Classifier;
use super::dataset::Dataset;
use super::flow::FlowOptions;
use crate::base::error::Result;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::problem::{Cause, FailurePolicy, Standardiser};
use crate::store::record::v3;

#[derive(Clone)]
pub struct Success {
    declared: Option<Classifier>,
    crashes: Option<Crashes>,
    standardiser: Standardiser,
}

#[derive(Clone)]
struct Crashes {
    classifier: Classifier,
    commonest: Cause,
}

impl Success {
    /// `None` if no run failed, or failures are accidents.
    pub fn fit(data: &Dataset, policy: FailurePolicy, options: FlowOptions) -> Result<Option<Self>> {
        if policy == FailurePolicy::Accidental || data.causes.iter().all(Option::is_none) {
            return Ok(None);
        }
        let is_crash = |cause: &Cause| policy == FailurePolicy::Auto && !cause.is_declared();
        let of_crashes = data.outcomes(|cause| Some(!cause.as_ref().is_some_and(is_crash)));
        let of_others =
            data.outcomes(|cause| (!cause.as_ref().is_some_and(is_crash)).then_some(cause.is_none()));
        let mut causes: Vec<Cause> = data.causes.iter().flatten().copied().filter(is_crash).collect();
        causes.sort_unstable();
        let commonest = causes.chunk_by(|a, b| a == b).max_by_key(|alike| alike.len()).map(|alike| alike[0]);
        let crashes = Classifier::fit(&of_crashes, options)?.zip(commonest);
        Ok(Some(Self {
            declared: Classifier::fit(&of_others, options)?,
            crashes: crashes.map(|(classifier, commonest)| Crashes { classifier, commonest }),
            standardiser: data.standardiser.clone(),
        }))
    }

    fn classifiers(&self) -> impl Iterator<Item = &Classifier> {
        self.declared.iter().chain(self.crashes.iter().map(|crashes| &crashes.classifier))
    }

    /// The commonest cause of a crash, if there was any.
    pub fn crash(&self) -> Option<Cause> {
        self.crashes.as_ref().map(|crashes| crashes.commonest)
    }

    /// The chance of success if no run crashed.
    pub fn without_crashes(&self) -> Self {
        Self { crashes: None, ..self.clone() }
    }

    /// For each row, of one trial among so many.
    pub fn log_probability(&self, inputs: &Matrix, trials: f64) -> Vec<f64> {
        let (context, mut totals) = (self.standardiser.rows(inputs), vec![0.0; inputs.height()]);
        self.classifiers().for_each(|one| {
            crate::base::math::stats::add_scaled(&mut totals, 1.0, &one.log_chances(&context, trials))
        });
        totals
    }

    /// The log probabilities, with their gradients by the inputs.
    pub fn gradients(&self, inputs: &Matrix, trials: f64) -> Evaluations {
        let context = self.standardiser.rows(inputs);
        let mut total = Evaluations::zeros(context.height(), context.width());
        self.classifiers().for_each(|one| total.add(1.0, &one.gradients(&context, trials)));
        self.standardiser.pull_back(inputs, total)
    }

    /// The variance with which one simulation near these inputs tells the log probability of one trial among so many.
    pub fn noise(&self, inputs: &Matrix, trials: f64) -> f64 {
        self.classifiers().map(|one| one.noise(&self.standardiser.rows(inputs), trials)).sum()
    }

    pub fn divergences(&self) -> usize {
        self.classifiers().map(Classifier::divergences).sum()
    }

    pub fn add_to(&self, record: &mut v3::Surrogate) {
        if let Some((flow, plateau)) = self.declared.as_ref().map(Classifier::to_record) {
            (record.success, record.plateau) = (Some(flow), plateau);
        }
        record.crashes = self.crashes.as_ref().map(|Crashes { classifier, commonest }| {
            let (flow, plateau) = classifier.to_record();
            v3::Crashes { flow, plateau, cause: (*commonest).into() }
        });
    }

    pub fn take_from(record: &mut v3::Surrogate, standardiser: Standardiser) -> Option<Self> {
        let declared = record.success.take().map(|flow| Classifier::from_record(flow, record.plateau));
        let crashes = record.crashes.take().map(|v3::Crashes { flow, plateau, cause }| Crashes {
            classifier: Classifier::from_record(flow, plateau),
            commonest: cause.into(),
        });
        (declared.is_some() || crashes.is_some()).then_some(Self { declared, crashes, standardiser })
    }
}
