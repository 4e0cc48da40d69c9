//! The normal scores z of the observed data, at given θ.

use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;
use crate::likelihood::Likelihood;
use crate::problem::Joint;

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
