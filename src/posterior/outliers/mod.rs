//! `outliers`, mixed into a likelihood of any form: of whole `trials`, or of the `values` of a single one.
//!
//! An emulator's values are mixed by their noise, which knows how their errors correlate.

mod trials;
mod values;

use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::likelihood::{BoundLikelihood, Surrogate};
use crate::problem::{Observation, Outliers, Trial};
use trials::{TrialMixture, UniformLaw};
use values::ValueShifts;

/// How outliers enter the likelihood of one observation.
pub struct Contamination<'a> {
    outliers: &'a Outliers,
    surrogate: &'a Surrogate,
    /// Absent if there is one trial.
    uniform: Option<UniformLaw>,
}

impl<'a> Contamination<'a> {
    pub fn new(outliers: &'a Outliers, surrogate: &'a Surrogate, observation: &Observation) -> Self {
        let has_trials = observation.trials.height() > 1;
        let uniform =
            has_trials.then(|| UniformLaw::of(&*surrogate.likelihood, &observation.distinct_trials()));
        Self { outliers, surrogate, uniform }
    }

    /// `plain` is the likelihood of these trials without outliers.
    pub fn around(
        &self,
        plain: Box<dyn BoundLikelihood + 'a>,
        trials: &[Trial<'a>],
    ) -> Result<Box<dyn BoundLikelihood + 'a>> {
        let Self { outliers, surrogate, uniform } = self;
        Ok(match (uniform, trials) {
            (Some(uniform), _) => {
                Box::new(TrialMixture::new(outliers, &*surrogate.likelihood, plain, trials, uniform))
            }
            (None, [only]) if surrogate.likelihood.emulation().is_none() => {
                Box::new(self.shifts(*only, plain.cost())?)
            }
            (None, _) => plain,
        })
    }

    fn shifts(&self, trial: Trial<'a>, cost: usize) -> Result<ValueShifts<'a>> {
        let cause = "single values can be outliers under the default flow, and not under a stacked one; remove `flow`";
        ValueShifts::new(self.outliers, self.surrogate, trial, cost)
            .ok_or_else(|| Error::input("`outliers`", cause))
    }

    /// The mean over `thetas` of the chance that each of these trials is an outlier, or each column of the only one.
    /// NaN for a column that cannot be.
    pub fn chances(&self, trials: &[Trial<'a>], thetas: &Matrix) -> Result<Vec<f64>> {
        let likelihood = &*self.surrogate.likelihood;
        let by_theta = match (&self.uniform, trials, likelihood.emulation()) {
            (Some(uniform), ..) if let Some(plain) = likelihood.bind(trials) => {
                TrialMixture::new(self.outliers, likelihood, plain, trials, uniform).chances(thetas)
            }
            (None, [only], Some(emulator)) => emulator.outlier_chances(only, thetas),
            (None, [only], None) => self.shifts(*only, 0)?.chances(thetas),
            _ => Matrix::default(),
        };
        Ok(by_theta.column_means())
    }
}
