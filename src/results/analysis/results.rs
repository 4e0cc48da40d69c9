//! A posterior with the draws that are shown beside it: from the prior, and of x.

use std::ops::Range;

use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::likelihood::Likelihood;
use crate::problem::{Coordinates, Joint, Observation, Problem, Quantity};
use crate::results::prediction::Predicted;

const PRIOR_DRAWS: usize = 2000;
/// The most values that the draws from the prior may have.
const PRIOR_VALUES: usize = 400_000;
const PREDICTIVE_DRAWS: usize = 500;
/// With many trials there are fewer predictive draws, so that they hold about this many rows.
const PREDICTIVE_ROWS: usize = 120_000;
/// With a long series there are fewer predictive draws too, so that they hold this many values, or one for each chain.
const PREDICTIVE_VALUES: usize = 200_000;
/// A large image has not even that many: only so many values, or the last number of draws.
const MOST_PREDICTIVE_VALUES: usize = 1_000_000;
const FEWEST_PREDICTIVE_DRAWS: usize = 12;

pub struct Results<'a> {
    pub problem: &'a Problem,
    pub joint: Joint<'a>,
    pub quantities: Vec<Quantity>,
    pub likelihood: &'a dyn Likelihood,
    pub observation: &'a Observation,
    /// The contents of summary.json.
    pub summary: Value,
    /// Chain after chain, with a column for each quantity.
    pub draws: Matrix,
    pub chains: usize,
    /// Draws from the prior, with the columns of `draws`.
    pub prior: Matrix,
    /// The likelihood's x for each trial in turn, at the first few draws of the first few chains.
    pub predictive: Matrix,
    pub predictive_chains: usize,
    pub predictive_draws: usize,
    /// Draws of the predictions and of the outputs that have gaps, if there are any.
    pub predicted: Option<Predicted>,
}

impl<'a> Results<'a> {
    pub fn new(
        problem: &'a Problem,
        likelihood: &'a dyn Likelihood,
        observation: &'a Observation,
        summary: Value,
        draws: Matrix,
    ) -> Result<Self> {
        let joint = Joint::new(problem, observation);
        let (size, quantities) = (joint.width(), joint.quantities());
        let seed = Seed::new(summary["seed"].as_u64().unwrap_or_default());
        let chains = summary["chains"]
            .as_u64()
            .map(|chains| chains as usize)
            .filter(|chains| draws.height().is_multiple_of(*chains))
            .ok_or_else(|| {
                Error::input("posterior.csv", "rows are missing; the command that made it mends it")
            })?;
        let draws = Matrix::from_rows(
            quantities.len(),
            draws.rows().map(|row| joint.with_derived(row[..size].to_vec())),
        );
        let mut rng = seed.child("shown prior", 0).rng();
        let prior = Matrix::from_rows(
            draws.width(),
            (0..PRIOR_DRAWS.min(PRIOR_VALUES / size)).map(|_| joint.with_derived(joint.draw(&mut rng))),
        );

        let length = draws.height() / chains;
        let values = observation.trials.values().len();
        let fewest = chains.min((MOST_PREDICTIVE_VALUES / values).max(FEWEST_PREDICTIVE_DRAWS));
        let by_values = (PREDICTIVE_VALUES / values).max(fewest);
        let wanted =
            (PREDICTIVE_ROWS / observation.trials.height()).min(by_values).clamp(1, PREDICTIVE_DRAWS);
        let (predictive_chains, predictive_draws) = (chains.min(wanted), (wanted / chains).clamp(1, length));
        let mut inputs = Matrix::with_width(problem.inputs().len());
        for row in (0..predictive_chains).flat_map(|chain| (chain * length..).take(predictive_draws)) {
            (0..observation.trials.height())
                .for_each(|trial| inputs.push(&joint.inputs(draws.row(row), trial)));
        }
        let layout = likelihood.layout();
        let modelled =
            likelihood.inverse(&inputs, &layout.draw_z(inputs.height(), seed.child("predictive", 0)))?;
        let predictive = layout.complete(inputs.height(), &modelled).split(observation.trials.width()).0;
        Ok(Self {
            problem,
            joint,
            quantities,
            likelihood,
            observation,
            summary,
            draws,
            chains,
            prior,
            predictive,
            predictive_chains,
            predictive_draws,
            predicted: None,
        })
    }

    /// Whether an observable is an output as it is, and no summary.
    pub fn is_output(&self, name: &str) -> bool {
        let measurement = &self.problem.measurement;
        measurement
            .outputs
            .iter()
            .position(|output| output.name == name)
            .is_some_and(|output| !measurement.is_summarised(output))
    }

    /// Whether an observable is the rows of a catalogue.
    pub fn is_catalogue(&self, name: &str) -> bool {
        self.problem.measurement.observables.iter().any(|one| one.name == name && one.is_catalogue())
    }

    /// Those of the observable of this name, which has `length` values. A summary has none.
    pub fn coordinates(&self, name: &str, length: usize) -> Coordinates {
        if self.is_output(name) || self.is_catalogue(name) {
            self.problem.coordinates_of(name, length)
        } else {
            Coordinates::default().fitted_to(length)
        }
    }

    /// Each observable by name, with its columns of x.
    pub fn observables(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let names = self.problem.measurement.observables.iter().map(|observable| observable.name.as_str());
        names.zip(self.observation.columns())
    }
}
