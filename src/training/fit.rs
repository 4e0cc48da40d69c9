//! What a round has learnt, as it is saved.

use crate::diagnostics::RoundPosterior;
use crate::likelihood::Surrogate;
use crate::problem::Problem;
use crate::record::v1;

pub struct Fit {
    pub surrogate: Surrogate,
    /// The log likelihood of the guiding trials that 99% of their posterior exceeds.
    pub floor: f64,
    /// The posterior of the guiding trials.
    pub posterior: RoundPosterior,
    /// A digest of all that went into it, by which a resumed run knows it.
    pub fingerprint: String,
}

impl Fit {
    pub fn to_record(&self) -> v1::model::Model {
        v1::model::Model {
            likelihood: self.surrogate.to_record(),
            floor: self.floor,
            stage: self.posterior.clone(),
            fingerprint: self.fingerprint.clone(),
        }
    }

    pub fn from_record(record: v1::model::Model, problem: &Problem) -> Self {
        let v1::model::Model { likelihood, floor, stage, fingerprint } = record;
        Self { surrogate: Surrogate::from_record(likelihood, problem), floor, posterior: stage, fingerprint }
    }
}
