//! A posterior with the draws that are shown beside it: from the prior, and of x.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::posterior::Likelihood;
use crate::prior::Prior;
use crate::seed::Seed;
use crate::workflow::{Observation, Plan};

const PRIOR_DRAWS: usize = 2000;
const PREDICTIVE_DRAWS: usize = 500;
/// With many trials there are fewer predictive draws, so that they hold about this many rows.
const PREDICTIVE_ROWS: usize = 50_000;

pub struct Results<'a> {
    pub plan: &'a Plan,
    pub likelihood: &'a Likelihood,
    pub observation: &'a Observation,
    /// As in summary.json.
    pub summary: Value,
    /// Chain after chain, with a column for each of the plan's quantities.
    pub draws: Matrix,
    pub chains: usize,
    /// The same columns, from the prior.
    pub prior: Matrix,
    /// The flow's x for each trial in turn, at the first few draws of the first few chains.
    pub predictive: Matrix,
    /// How many chains that is, and how many draws of each.
    pub predictive_shape: (usize, usize),
}

impl<'a> Results<'a> {
    /// `units` is the prior that the likelihood was trained under.
    pub fn new(
        plan: &'a Plan,
        units: &Prior,
        likelihood: &'a Likelihood,
        observation: &'a Observation,
        summary: Value,
        draws: Matrix,
    ) -> Result<Self> {
        let (size, seed) = (plan.parameters.len(), Seed::new(summary["seed"].as_u64().unwrap_or_default()));
        let chains = summary["chains"]
            .as_u64()
            .map(|chains| chains as usize)
            .filter(|chains| draws.height().is_multiple_of(*chains));
        let chains = chains.ok_or_else(|| {
            Error::input("posterior.csv", "rows are missing; the command that made it mends it")
        })?;
        let draws = Matrix::from_rows(
            plan.quantities().len(),
            draws.rows().map(|row| plan.with_derived(row[..size].to_vec())),
        );
        let mut rng = seed.child("shown prior", 0).rng();
        let prior = Matrix::from_rows(
            draws.width(),
            (0..PRIOR_DRAWS).map(|_| plan.with_derived(plan.prior.draw(&mut rng))),
        );

        let (length, wanted) = (
            draws.height() / chains,
            (PREDICTIVE_ROWS / observation.trials.height()).clamp(1, PREDICTIVE_DRAWS),
        );
        let predictive_shape = (chains.min(wanted), (wanted / chains).clamp(1, length));
        let rows = (0..predictive_shape.0).flat_map(|chain| (chain * length..).take(predictive_shape.1));
        let inputs =
            rows.flat_map(|row| observation.conditions.iter().map(move |conditions| (row, conditions)));
        let contexts = inputs
            .map(|(row, conditions)| units.to_standard(&[&draws.row(row)[..size], conditions].concat()));
        let (flow, contexts) =
            (&likelihood.flow, Matrix::from_rows(size + observation.conditions[0].len(), contexts));
        let x = flow.generate(&contexts, &flow.draw_z(contexts.height(), seed.child("predictive", 0)))?;
        let predictive = x.split(observation.trials.width()).0;
        Ok(Self {
            plan,
            likelihood,
            observation,
            summary,
            draws,
            chains,
            prior,
            predictive,
            predictive_shape,
        })
    }

    /// Each piece of x by name, with its columns.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, std::ops::Range<usize>)> {
        let pieces = self.plan.measurement.pieces.iter().zip(&self.observation.lengths);
        pieces.scan(0, |first, (piece, length)| {
            *first += length;
            Some((piece.name.as_str(), *first - length..*first))
        })
    }
}
