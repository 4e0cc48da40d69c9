//! How near a simulation's θ lies to the posterior, as a log density of θ alone.

use super::proposal::Powers;
use super::truncation;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::likelihood::nn::Scaling;
use crate::likelihood::{Dataset, Surrogate};
use crate::posterior::Posterior;
use crate::problem::{Observation, Problem, Standardiser};

/// Proposals are measured by the latest of so many parts of the simulations.
const PARTS: usize = 3;
/// They already reach well beyond the posterior, so a margin around them counts this many times.
const POWER_OF_PROPOSALS: f64 = 3.0;

pub struct Nearness<'a> {
    measure: Measure<'a>,
    /// What 99% of the near proposals exceed.
    pub floor: f64,
    /// The power of the density that those proposals are from.
    pub power: f64,
}

enum Measure<'a> {
    Likelihood(Posterior<'a>),
    /// A hierarchy has no likelihood of one trial's θ, so it has a normal density that is fitted to its latest proposals.
    Proposals(Standardiser, Scaling),
}

impl<'a> Nearness<'a> {
    /// `guide` has the proposal trials, and `floor` is that of their likelihood under this surrogate.
    pub fn new(
        problem: &'a Problem,
        surrogate: &'a Surrogate,
        proposing: &'a Observation,
        floor: f64,
        data: &Dataset,
    ) -> Result<Self> {
        if !proposing.groups.is_empty() {
            return Ok(Self::of_proposals(data));
        }
        let posterior = Posterior::new(problem, surrogate, proposing)?;
        Ok(Self { floor, power: Powers::of(&posterior).near, measure: Measure::Likelihood(posterior) })
    }

    pub fn of_proposals(data: &Dataset) -> Self {
        let latest = data.inputs.select(data.len() - data.len().div_ceil(PARTS)..data.len());
        let measure =
            Measure::Proposals(data.standardiser.clone(), Scaling::of(&data.standardiser.rows(&latest)));
        let unfloored = Self { measure, floor: 0.0, power: POWER_OF_PROPOSALS };
        Self { floor: truncation::floor(&unfloored.at(&latest)), ..unfloored }
    }

    /// The nearness of each row of a simulation's inputs.
    pub fn at(&self, inputs: &Matrix) -> Vec<f64> {
        match &self.measure {
            Measure::Likelihood(posterior) => posterior.log_likelihood_at(inputs),
            Measure::Proposals(standardiser, Scaling(units)) => {
                let height = |row: &[f64]| {
                    row.iter()
                        .zip(units)
                        .map(|(value, unit)| -0.5 * ((value - unit.centre) / unit.spread).powi(2))
                        .sum()
                };
                standardiser.rows(inputs).rows().map(height).collect()
            }
        }
    }
}
