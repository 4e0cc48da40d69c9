//! All that is learnt about a simulator, and stands in for it.

use super::Likelihood;
use super::emulator::Emulator;
use super::flow::FlowLikelihood;
use super::region::Region;
use super::replicates::Replicates;
use super::sequence::Sequence;
use super::success::Success;
use crate::problem::Problem;
use crate::store::record::v3;

/// p(x, success | θ), and where it may be trusted.
pub struct Surrogate {
    pub likelihood: Box<dyn Likelihood>,
    /// Absent if no run failed, or failures are accidents.
    pub success: Option<Success>,
    pub region: Region,
}

/// Simulations for each term of a regression, and its intercept, that fix it everywhere.
const ROWS_FOR_A_TERM: usize = 20;

impl Surrogate {
    /// Whether it is a few small regressions that fit every simulation, and so needs none near the posterior.
    pub fn extrapolates_well(&self) -> bool {
        let is_small = |terms: usize| ROWS_FOR_A_TERM * (terms + 1) <= self.region.simulations;
        !self.region.is_truncated
            && self.success.is_none()
            && self.likelihood.training_log().linear_terms.is_some_and(is_small)
    }

    pub fn to_record(&self) -> v3::Surrogate {
        let (likelihood, region) = (self.likelihood.to_record(), self.region.to_record());
        let mut record = v3::Surrogate { likelihood, success: None, plateau: None, crashes: None, region };
        self.success.iter().for_each(|success| success.add_to(&mut record));
        record
    }

    /// `problem` is the one that it was trained for.
    pub fn from_record(mut record: v3::Surrogate, problem: &Problem) -> Self {
        let standardiser = problem.standardiser();
        let success = Success::take_from(&mut record, standardiser.clone());
        let likelihood: Box<dyn Likelihood> = match record.likelihood {
            v3::Form::Flow { flow, partial } => {
                Box::new(FlowLikelihood::from_record(*flow, partial, &standardiser))
            }
            v3::Form::Sequence(sequence) => Box::new(Sequence::from_record(*sequence, &standardiser)),
            v3::Form::Replicates(replicates) => Box::new(Replicates::from_record(*replicates, &standardiser)),
            v3::Form::Emulator(emulator) => Box::new(Emulator::from_record(*emulator, problem)),
        };
        Self { likelihood, success, region: Region::from_record(record.region, standardiser) }
    }
}
