//! All that is learnt about a simulator, and stands in for it.

use super::Likelihood;
use super::emulator::Emulator;
use super::flow::FlowLikelihood;
use super::region::Region;
use super::success::Success;
use crate::problem::Problem;
use crate::record::v2;

/// p(x, success | θ), and where it may be trusted.
pub struct Surrogate {
    pub likelihood: Box<dyn Likelihood>,
    /// Absent if no run failed, or failures are accidents.
    pub success: Option<Success>,
    pub region: Region,
}

impl Surrogate {
    pub fn to_record(&self) -> v2::Surrogate {
        v2::Surrogate {
            likelihood: self.likelihood.to_record(),
            success: self.success.as_ref().map(Success::to_record),
            region: self.region.to_record(),
        }
    }

    /// `problem` is the one that it was trained for.
    pub fn from_record(
        v2::Surrogate { likelihood, success, region }: v2::Surrogate,
        problem: &Problem,
    ) -> Self {
        let standardiser = problem.prior.standardiser();
        let likelihood: Box<dyn Likelihood> = match likelihood {
            v2::Form::Flow { flow, partial } => Box::new(FlowLikelihood::new(
                (*flow).into(),
                partial.into_iter().map(Into::into).collect(),
                &standardiser,
            )),
            v2::Form::Emulator(emulator) => Box::new(Emulator::from_record(*emulator, problem)),
        };
        Self {
            likelihood,
            success: success.map(|success| Success::from_record(success, standardiser.clone())),
            region: Region::from_record(region, standardiser),
        }
    }
}
