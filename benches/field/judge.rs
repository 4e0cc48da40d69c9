//! Scores a finished run.

use statrs::statistics::Statistics;

use crate::case::{Case, Reference};
use crate::child::{Failure, Finished};
use crate::distance::{self, Marginal};
use crate::draws::Draws;
use crate::{Fallible, exact};

pub enum Judge {
    Draws(Draws),
    /// The log likelihood there.
    Maximum(f64),
}

pub enum Score {
    Marginals(Vec<Marginal>),
    LogLikelihood { at_mean: f64, at_maximum: f64 },
}

pub struct Judged {
    pub run: Finished,
    pub score: Score,
}

impl Judge {
    pub fn new(problem: &str, case: &Case) -> Fallible<Self> {
        Ok(match &case.reference {
            Reference::Maximum(theta) => Self::Maximum((case.log_likelihood)(theta)),
            _ => Self::Draws(exact::draws(problem, case)?),
        })
    }

    pub fn score(&self, case: &Case, run: Finished) -> Result<Judged, Failure> {
        let draws =
            Draws::read(&run.posterior, &case.names()).map_err(|error| Failure::Failed(error.to_string()))?;
        let score = match self {
            Self::Draws(exact) => Score::Marginals(distance::marginals(&draws, exact)),
            &Self::Maximum(at_maximum) => {
                let mean: Vec<f64> = draws.columns.iter().map(Statistics::mean).collect();
                Score::LogLikelihood { at_mean: (case.log_likelihood)(&mean), at_maximum }
            }
        };
        Ok(Judged { run, score })
    }
}

impl Score {
    pub fn has_lost_mode(&self) -> bool {
        matches!(self, Self::Marginals(marginals) if marginals.iter().any(|marginal| marginal.has_lost_mode))
    }

    /// Lower is better.
    pub fn value(&self) -> f64 {
        match self {
            Self::Marginals(marginals) => distance::distance(marginals),
            Self::LogLikelihood { at_mean, at_maximum } => at_maximum - at_mean,
        }
    }
}
