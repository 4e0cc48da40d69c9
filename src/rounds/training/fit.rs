//! What a round has learnt, as it is saved.

use crate::likelihood::Surrogate;
use crate::posterior::RoundPosterior;
use crate::problem::Problem;
use crate::rounds::design::comparison::Comparison;
use crate::rounds::design::stopping::Progress;
use crate::store::record::v3;

pub struct Fit {
    pub surrogate: Surrogate,
    /// The log likelihood of the guiding trials that 99% of the near proposals exceed.
    pub floor: f64,
    /// The posterior of the guiding trials.
    pub posterior: RoundPosterior,
    /// Of the log likelihood across that posterior.
    pub error: Option<f64>,
    /// That chose its form.
    pub comparison: Option<Comparison>,
    /// A digest of all that went into it, by which a resumed run knows it.
    pub fingerprint: String,
}

impl Fit {
    pub fn progress(&self) -> Progress {
        Progress {
            form: self.surrogate.likelihood.form(),
            posterior: self.posterior.clone(),
            error: self.error,
        }
    }

    pub fn to_record(&self) -> v3::Model {
        v3::Model {
            surrogate: self.surrogate.to_record(),
            floor: self.floor,
            posterior: self.posterior.clone(),
            error: self.error,
            comparison: self.comparison.as_ref().map(Into::into),
            fingerprint: self.fingerprint.clone(),
        }
    }

    pub fn from_record(record: v3::Model, problem: &Problem) -> Self {
        let v3::Model { surrogate, floor, posterior, error, comparison, fingerprint } = record;
        let comparison = comparison.map(Into::into);
        Self {
            surrogate: Surrogate::from_record(surrogate, problem),
            floor,
            posterior,
            error,
            comparison,
            fingerprint,
        }
    }
}
