//! All that is learnt about a simulator, and stands in for it.

use super::flow::FlowLikelihood;
use super::region::Region;
use super::success::Success;
use super::{Likelihood, LikelihoodRecord};
use crate::problem::Problem;
use crate::record::v1;

/// p(x, success | θ), and where it may be trusted.
pub struct Surrogate {
    pub likelihood: Box<dyn Likelihood>,
    /// Absent if no run failed, or failures are accidents.
    pub success: Option<Success>,
    pub region: Region,
}

impl Surrogate {
    pub fn to_record(&self) -> v1::model::Likelihood {
        let (success, region) = (self.success.as_ref().map(Success::to_record), self.region.to_record());
        let LikelihoodRecord::Flow { flow, partial } = self.likelihood.to_record();
        v1::model::Likelihood { flow, partial, success, region }
    }

    /// `problem` is the one that it was trained for.
    pub fn from_record(record: v1::model::Likelihood, problem: &Problem) -> Self {
        let v1::model::Likelihood { flow, partial, success, region } = record;
        let standardiser = problem.prior.standardiser();
        let partial = partial.into_iter().map(Into::into).collect();
        Self {
            likelihood: Box::new(FlowLikelihood::new(flow.into(), partial, &standardiser)),
            success: success.map(|success| Success::from_record(success, standardiser.clone())),
            region: Region::from_record(region, standardiser),
        }
    }
}
