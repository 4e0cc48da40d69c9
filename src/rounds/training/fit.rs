//! What a round has learnt, as it is saved.

use crate::likelihood::{Ranking, Surrogate};
use crate::posterior::RoundPosterior;
use crate::problem::Problem;
use crate::rounds::design::Round;
use crate::rounds::design::stopping::RoundResult;
use crate::store::record::v3;

pub struct Fit {
    pub surrogate: Surrogate,
    /// The log likelihood of the proposal trials that 99% of the near proposals exceed.
    pub floor: f64,
    /// The posterior of the proposal trials.
    pub posterior: RoundPosterior,
    /// The sd of the log likelihood's error across that posterior.
    pub error: Option<f64>,
    /// The comparison that selected the likelihood's form. Models of early formats have none.
    pub ranking: Option<Ranking>,
    /// A digest of all that went into it, by which a resumed run knows it.
    pub fingerprint: String,
}

impl Fit {
    pub fn result(&self, round: &Round) -> RoundResult {
        let (profile, posterior) = (self.surrogate.likelihood.profile(), self.posterior.clone());
        RoundResult { round: round.clone(), profile, posterior, error: self.error }
    }

    pub fn to_record(&self) -> v3::Model {
        v3::Model {
            surrogate: self.surrogate.to_record(),
            floor: self.floor,
            posterior: self.posterior.clone(),
            error: self.error,
            comparison: self.ranking.as_ref().map(Into::into),
            fingerprint: self.fingerprint.clone(),
        }
    }

    pub fn from_record(record: v3::Model, problem: &Problem) -> Self {
        let v3::Model { surrogate, floor, posterior, error, comparison, fingerprint } = record;
        let ranking = comparison.map(Into::into);
        Self {
            surrogate: Surrogate::from_record(surrogate, problem),
            floor,
            posterior,
            error,
            ranking,
            fingerprint,
        }
    }
}
