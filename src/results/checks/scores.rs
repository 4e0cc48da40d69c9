//! The normal scores z of the observed data, at given θ.

use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::Likelihood;
use crate::problem::Joint;

/// Draws of x that show each value's spread, and the share of that by which it is moved.
const SPREAD_DRAWS: usize = 32;
const STEP: f64 = 0.1;
const CHUNK: usize = 128;

pub struct NormalScores<'a> {
    likelihood: &'a dyn Likelihood,
    joint: &'a Joint<'a>,
    pub trials: Vec<usize>,
    x: Matrix,
}

impl<'a> NormalScores<'a> {
    /// The scores of trials that have about `most_values` in all. `None` if the likelihood serves none.
    pub fn new(likelihood: &'a dyn Likelihood, joint: &'a Joint<'a>, most_values: usize) -> Option<Self> {
        let (observation, all) = (joint.observation, &joint.observation.trials);
        let has_values = |trial: &usize| all.row(*trial).iter().any(|value| !value.is_nan());
        let is_served = |likelihood: &dyn Likelihood, trial: &usize| {
            has_values(trial) && likelihood.serves(all.row(*trial))
        };
        let likelihood = match (0..all.height()).any(|trial| is_served(likelihood, &trial)) {
            true => likelihood,
            false => likelihood.marginal(all.row((0..all.height()).find(has_values)?))?,
        };
        let served: Vec<usize> = (0..all.height()).filter(|trial| is_served(likelihood, trial)).collect();
        let trials: Vec<usize> =
            stratified(served.len(), most_values.div_ceil(all.width())).map(|place| served[place]).collect();
        let mut x = all.select(trials.iter().copied());
        for (row, trial) in x.rows_mut().zip(&trials).filter(|_| likelihood.profile().has_exact_noise) {
            observation
                .censored_in(*trial)
                .iter()
                .for_each(|censored| row[observation.column_of(censored)] = f64::NAN);
        }
        (!trials.is_empty() && !likelihood.layout().modelled.is_empty()).then_some(Self {
            likelihood,
            joint,
            trials,
            x,
        })
    }

    /// A row for each column of x: the direction, of length 1, in which it moves the scores of the fullest trial at this
    /// joint θ. It is 0 for a value that has no score.
    pub fn directions(&self, theta: &[f64], seed: Seed) -> Result<Matrix> {
        let Self { likelihood, joint, trials, x } = self;
        let gaps = |row: &usize| x.row(*row).iter().filter(|value| value.is_nan()).count();
        let fullest = (0..x.height()).min_by_key(gaps).unwrap_or(0);
        let (x, inputs, layout) = (x.row(fullest), joint.inputs(theta, trials[fullest]), likelihood.layout());
        let repeated = |count: usize| Matrix::from_values(inputs.len(), inputs.repeat(count));
        let drawn = likelihood.inverse(&repeated(SPREAD_DRAWS), &layout.draw_z(SPREAD_DRAWS, seed))?;
        let (drawn, before) =
            (layout.complete(SPREAD_DRAWS, &drawn), likelihood.forward(&repeated(1), &Matrix::of_row(x))?);
        let mut directions = Matrix::filled(x.len(), x.len(), 0.0);
        let modelled: Vec<_> =
            likelihood.modelled(x).into_iter().filter(|one| !x[one.column].is_nan()).collect();
        for values in modelled.chunks(CHUNK) {
            let mut moved = Matrix::from_values(x.len(), x.repeat(values.len()));
            for (row, one) in moved.rows_mut().zip(values) {
                let own = drawn.column(one.column);
                let size = if one.is_discrete { one.step.unwrap_or(1.0) } else { STEP * stats::sd(&own) };
                row[one.column] += size.copysign(stats::mean(&own) - x[one.column]);
            }
            for (after, one) in likelihood.forward(&repeated(values.len()), &moved)?.rows().zip(values) {
                let direction = directions.row_mut(one.column);
                for (column, change) in
                    layout.modelled_columns().zip(stats::difference(after, before.values()))
                {
                    direction[column] = if change.is_finite() && !x[column].is_nan() { change } else { 0.0 };
                }
                let length = stats::dot(direction, direction).sqrt();
                direction.iter_mut().filter(|_| length > 0.0).for_each(|entry| *entry /= length);
                // A score that is stuck at an edge is still its own.
                direction[one.column] += f64::from(length == 0.0);
            }
        }
        Ok(directions)
    }

    /// For each joint θ, a table like that of the trials, with NaN where a value has no score.
    pub fn at(&self, thetas: &Matrix) -> Result<Vec<Matrix>> {
        let Self { likelihood, joint, trials, x } = self;
        let inputs =
            thetas.rows().flat_map(|theta| trials.iter().map(move |trial| joint.inputs(theta, *trial)));
        let repeated = Matrix::from_values(x.width(), x.values().repeat(thetas.height()));
        let z = likelihood.forward(&Matrix::from_rows(joint.problem.domains.len(), inputs), &repeated)?;
        let columns: Vec<usize> = likelihood.layout().modelled_columns().collect();
        let table = |draw: usize| {
            let mut all = Matrix::filled(x.height(), x.width(), f64::NAN);
            for (trial, (row, x)) in all.rows_mut().zip(x.rows()).enumerate() {
                let own = columns.iter().zip(z.row(draw * trials.len() + trial));
                own.filter(|(column, _)| x.get(**column).is_some_and(|value| !value.is_nan()))
                    .for_each(|(column, z)| row[*column] = z.clamp(-1e6, 1e6));
            }
            all
        };
        Ok((0..thetas.height()).map(table).collect())
    }
}
