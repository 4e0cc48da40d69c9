//! The learnt likelihood of one observation, for another sampler.

use rayon::prelude::*;

use super::Model;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::threads::KeptThreads;
use crate::posterior::Posterior;
use crate::problem::{Joint, Observation};
use crate::workflow::Data;

/// Rows of θ that one thread differentiates at a time.
const CHUNK: usize = 256;

struct ModelWithData {
    model: Model,
    observation: Observation,
}

self_cell::self_cell!(
    struct BoundPosterior {
        owner: ModelWithData,
        #[not_covariant]
        dependent: Posterior,
    }
);

/// The log likelihood of data that have been read once, as a function of θ in the user's units.
///
/// Outside the prior's support, where nothing was learnt, it is minus infinity and its gradient is 0.
pub struct LogLikelihood {
    posterior: BoundPosterior,
    parameters: Vec<String>,
    threads: KeptThreads,
}

/// What [`LogLikelihood::value_and_gradient`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValuesAndGradients {
    /// One for each θ.
    pub values: Vec<f64>,
    /// One for each number of each θ. That of a discrete or fixed parameter is 0.
    pub gradients: Vec<f64>,
}

impl LogLikelihood {
    /// The columns of θ: [`Model::parameters`], with further labels after the run's own. Data that have only new labels have
    /// no columns for the run's.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// The θ follow one another, each with a value for each of [`LogLikelihood::parameters`].
    pub fn values(&self, thetas: &[f64]) -> Result<Vec<f64>> {
        let mut values = vec![f64::NEG_INFINITY; thetas.len() / self.parameters.len()];
        self.at_allowed(thetas, |posterior, rows, allowed| {
            rows.iter()
                .zip(posterior.log_likelihood_at(allowed))
                .for_each(|(row, value)| values[*row] = value);
        })?;
        Ok(values)
    }

    /// As [`LogLikelihood::values`], with their derivatives.
    pub fn value_and_gradient(&self, thetas: &[f64]) -> Result<ValuesAndGradients> {
        let width = self.parameters.len();
        let (mut values, mut gradients) =
            (vec![f64::NEG_INFINITY; thetas.len() / width], vec![0.0; thetas.len()]);
        self.at_allowed(thetas, |posterior, rows, allowed| {
            let joint = &posterior.joint;
            let sources = joint
                .parameters()
                .iter()
                .flat_map(|one| one.source.clone().unwrap_or_default().cycle().take(one.columns.len()));
            let is_smooth: Vec<bool> =
                sources.map(|source| !joint.problem.domains[source].is_discrete()).collect();
            let of_chunk = |chunk: &[f64]| {
                posterior.log_likelihood_gradients(&Matrix::from_values(width, chunk.to_vec()))
            };
            let found: Vec<_> = allowed.values().par_chunks(CHUNK * width).map(of_chunk).collect();
            for (row, (value, gradient)) in
                rows.iter().zip(found.iter().flat_map(|own| own.values.iter().zip(own.gradients.rows())))
            {
                values[*row] = *value;
                let smooth = (0..width).filter(|column| is_smooth[*column] && value.is_finite());
                smooth.for_each(|column| gradients[row * width + column] = gradient[column]);
            }
        })?;
        Ok(ValuesAndGradients { values, gradients })
    }

    /// `work` is given the numbers of the rows that the prior allows, and those rows.
    fn at_allowed(
        &self,
        thetas: &[f64],
        work: impl FnOnce(&Posterior, &[usize], &Matrix) + Send,
    ) -> Result<()> {
        let width = self.parameters.len();
        if !thetas.len().is_multiple_of(width) {
            return Err(Error::input(
                "θ",
                format!("expected rows of {width} values, found {} in all", thetas.len()),
            ));
        }
        self.posterior.with_dependent(|owner, posterior| {
            let (joint, thetas) = (&posterior.joint, Matrix::from_values(width, thetas.to_vec()));
            let is_allowed = |row: &usize| {
                joint.log_density(thetas.row(*row)).is_finite() && joint.meets_constraints(thetas.row(*row))
            };
            let rows: Vec<usize> = (0..thetas.height()).filter(is_allowed).collect();
            self.threads
                .run(owner.model.threads, || work(posterior, &rows, &thetas.select(rows.iter().copied())))
        })
    }
}

impl Model {
    /// The likelihood of a table of trials, or else of the run's own observation.
    pub fn bind(&self, observed: Option<&Data>) -> Result<LogLikelihood> {
        let own = self.in_order_of_the_run(observed)?;
        self.check_limits(&own.observation)?;
        let parameters = Joint::new(&self.plan.problem, &own.observation).names();
        let posterior = self.in_pool(|| {
            BoundPosterior::try_new(own, |ModelWithData { model, observation }| {
                Posterior::new(&model.plan.problem, &model.surrogate, observation)
            })
        })?;
        Ok(LogLikelihood { posterior, parameters, threads: KeptThreads::default() })
    }

    /// The columns of θ that a posterior has, as in posterior.csv without its derived values.
    pub fn parameters(&self) -> Vec<String> {
        self.joint().names()
    }

    /// The [`LogLikelihood::parameters`] of these data.
    pub fn parameters_for(&self, observed: Option<&Data>) -> Result<Vec<String>> {
        Ok(Joint::new(&self.plan.problem, &self.in_order_of_the_run(observed)?.observation).names())
    }

    /// [`Model::bind`] and [`LogLikelihood::values`] in one call.
    pub fn log_likelihood(&self, observed: Option<&Data>, thetas: &[f64]) -> Result<Vec<f64>> {
        self.bind(observed)?.values(thetas)
    }

    fn in_order_of_the_run(&self, observed: Option<&Data>) -> Result<ModelWithData> {
        let (model, observation) = self.observe(observed)?;
        let groups = observation.groups.after(&self.observation.groups);
        Ok(ModelWithData {
            model: model.into_owned(),
            observation: Observation { groups, ..observation }.without_empty_trials(),
        })
    }
}
