//! The learnt likelihood p(x | θ, conditions): its forms, and the networks that they share.
//!
//! Every form is a conditional bijection between x and a standard normal z, with an exact density. All inputs are
//! constrained values, and NaN in x is a missing value.
//!
//! It may import `base`, `problem` and `store`.

mod classifier;
mod codes;
mod dataset;
mod emulator;
mod encoding;
mod error;
mod explosions;
mod flow;
mod form;
mod gaussian_mixture;
mod kind;
mod layout;
pub mod nn;
mod region;
mod replicates;
mod screen;
mod selection;
mod sequence;
pub mod sizes;
mod stored;
mod success;
mod surrogate;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod texture;
mod training_set;

pub use dataset::Dataset;
pub use emulator::{ProcessRegression, relative_error};
pub use error::{ErrorBasis, ErrorEstimate};
pub use explosions::Explosions;
pub use flow::{Architecture, FlowOptions, GivenFlow, Map, Mask, Parents, ProposalFlow, SingleFlow};
pub use form::{Form, Forms, Profile, Settling, Tempering, TrialLimit};
pub use layout::{Layout, Modelled, Omission, Omitted};
pub use region::Region;
pub use selection::{FitContext, HeldOut, Learners, Learnt, Phase, Ranking, Standing};
pub use sequence::{AbsentSites, learn_sequence};
pub use success::Success;
pub use surrogate::Surrogate;
pub use texture::Oddity;

use crate::base::error::Result;
use crate::base::math::gradients::{Evaluations, Linearised};
use crate::base::math::matrix::Matrix;
use crate::likelihood::nn::Losses;
use crate::problem::Trial;
use crate::store::record::v3;

/// The distribution of x in a simulation that succeeds. It holds no observation.
pub trait Likelihood: Send + Sync {
    fn form(&self) -> Form;

    fn profile(&self) -> Profile {
        self.form().profile()
    }

    /// `None` unless it knows the program's outputs before noise.
    fn emulation(&self) -> Option<&dyn Emulation> {
        None
    }

    /// Each replicate's columns of x, if it takes them as independent replicates.
    fn replicates(&self) -> &[Vec<usize>] {
        &[]
    }

    /// Which columns of x are modelled, and why the others are not.
    fn layout(&self) -> Layout;

    /// Whether the values that `x` lacks can be left out of this very likelihood.
    fn serves(&self, x: &[f64]) -> bool;

    /// The likelihood of the values that `x` has: this one, or one that was learnt without those that it lacks. Rows
    /// that share a marginal get the same reference. `log_density`, `forward` and `modelled` must be asked of it.
    fn marginal(&self, x: &[f64]) -> Option<&dyn Likelihood>;

    /// Fixes independent trials, to evaluate at many θ. `None` if one of them has no `marginal`.
    fn bind<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>>;

    /// log p(x | inputs) for each row of `inputs`. `x` has as many rows, or one for them all.
    fn log_density(&self, inputs: &Matrix, x: &Matrix) -> Vec<f64>;

    /// z for each row, with a column for each modelled one.
    fn forward(&self, inputs: &Matrix, x: &Matrix) -> Result<Matrix>;

    /// The modelled columns that `forward` maps to z. For standard normal z, they are draws.
    fn inverse(&self, inputs: &Matrix, z: &Matrix) -> Result<Matrix>;

    /// Takes each row of `inputs` through the modelled values of `x`, in the form's own order. `None` if it has no such order.
    fn walk(&self, _inputs: &Matrix, _x: &[f64], _visit: ValueVisitor) -> Option<()> {
        None
    }

    /// The modelled values of one row.
    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue>;

    /// The columns in which `x` has a value that no simulation could have had.
    fn impossible(&self, x: &[f64]) -> Vec<usize>;

    /// The members that it averages, each as a likelihood of its own. Their spread measures its error.
    fn members(&self) -> Vec<Box<dyn Likelihood>>;

    /// A member that was not trained on the simulation at this position in the dataset. A linear fit counts as one,
    /// since a single row hardly moves it.
    fn held_out_by(&self, simulation: usize) -> Option<usize>;

    /// Its own error across `thetas`, the draws of a posterior, by the surest measure first. `runs` are those that it was
    /// learnt from, if they are at hand.
    fn errors(&self, trials: &[Trial], thetas: &Matrix, _runs: Option<&Dataset>) -> Vec<ErrorEstimate> {
        Vec::from_iter(error::of_ensemble(&self.members(), self.bind(trials).as_deref(), trials, thetas))
    }

    fn training_log(&self) -> TrainingLog;

    fn to_record(&self) -> v3::Form;
}

/// What a likelihood can also tell if it predicts the program's outputs, with their uncertainty.
pub trait Emulation: Sync {
    /// Each output before noise, with a row for each row of inputs.
    fn outputs_at(&self, inputs: &Matrix) -> Vec<Matrix>;

    /// The outputs as they would be predicted if no run had been made at those inputs.
    fn unseen_outputs_at(&self, inputs: &Matrix) -> Vec<Matrix>;

    /// For each θ, the chance that each column of the only trial is an outlier. NaN for one that is not compared.
    fn outlier_chances(&self, trial: &Trial, thetas: &Matrix) -> Matrix;

    /// The outputs' principal components in units of the noise, and their change to first order as the inputs move a
    /// little, to each of the `steps`.
    fn scores(&self, inputs: &Matrix, steps: &[Matrix]) -> Linearised;

    /// How the errors at these inputs go together, up to a factor.
    fn covariance(&self, inputs: &Matrix) -> Matrix;

    /// The length of the error that it expects at each, in sd of the noise.
    fn errors_at(&self, inputs: &Matrix) -> Vec<f64>;

    /// That of its error at the best runs, when they are left out.
    fn typical_error(&self) -> f64;

    /// An emulator of all runs, which knows the rest of the prior better.
    fn overall(&self) -> &dyn Emulation;

    /// The likelihood of the data that it was fitted to, allowing for what it does not know. `None` if they have conditions.
    fn bind_uncertain<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>>;

    /// A likelihood that discounts θ of which little is known, if these draws of its posterior may include a false mode.
    fn discounted(&self, trials: &[Trial], thetas: &Matrix) -> Option<Box<dyn Likelihood>>;
}

/// A likelihood with its data.
pub trait BoundLikelihood: Send + Sync {
    /// The sum over the trials, for each row of θ.
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64>;

    /// The log likelihood, with its gradient by θ. A discrete parameter's derivative means nothing.
    fn gradients(&self, thetas: &Matrix) -> Evaluations;

    /// The values whose densities networks work out for each θ, or work that takes as long.
    fn cost(&self) -> usize {
        0
    }

    /// A row for each trial, which counts once, with a column for each θ. `None` if that is no quicker than binding each.
    fn terms(&self, _thetas: &Matrix) -> Option<Matrix> {
        None
    }

    /// The gradients of those terms, times weights of the same shape and summed over the trials. `None` likewise.
    fn weighted_gradients(&self, _thetas: &Matrix, _weights: &Matrix) -> Option<Matrix> {
        None
    }
}

/// One modelled value of one row, given the values before it.
pub struct ValueStep<'a> {
    pub row: usize,
    /// Its column of x.
    pub column: usize,
    /// Of the observed value.
    pub log_density: f64,
    /// A value from the middle of its distribution.
    pub typical: f64,
    /// A draw of it, from a uniform number and a normal one.
    pub draw: &'a dyn Fn(f64, f64) -> f64,
}

/// Returns a value to stand in the place of the observed one, for those that follow.
pub type ValueVisitor<'a> = &'a mut dyn FnMut(ValueStep) -> Option<f64>;

#[derive(Clone, Copy, Debug)]
pub struct ModelledValue {
    /// Its column of x.
    pub column: usize,
    pub value: f64,
    /// Whether it has a probability, and not a density.
    pub is_discrete: bool,
    /// If it is on a grid, the grid's step. A coarser one gives each value more probability.
    pub step: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct TrainingLog {
    pub losses: Losses,
    /// How often a member diverged.
    pub divergences: usize,
    /// Values or series that are each learnt by themselves.
    pub outputs: usize,
    /// If networks found nothing to add to the regressions, the terms of the largest.
    pub linear_terms: Option<usize>,
    /// If it learns from only a sample of the values, the most simulations that those can amount to.
    pub worth: Option<usize>,
}

/// However long x is, that sample amounts to this many simulations.
const LEAST_WORTH: usize = 250;

/// Where a likelihood is meant to be right.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrainedFor {
    Posterior,
    /// Over the whole prior, and so for any observation.
    Prior,
}
