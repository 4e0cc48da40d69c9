//! Bayesian inference for simulators that have no likelihood.
//!
//! A [`Workflow`] holds the priors, the observation and the budget. A [`Run`] draws parameters, runs the
//! simulator, learns its likelihood with a flow or an emulator, and samples the posterior. A [`Model`] puts what
//! it has learnt to further use: new observations, new priors, draws of x and their density.
//!
//! ```
//! use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
//! use simfer::{Run, Workflow};
//!
//! let workflow = Workflow::from_yaml(
//!     "parameters: {centre: {uniform: {min: -5, max: 5}}}\n\
//!      observed: {x: 1.5}\n\
//!      inference: {simulations: 500}",
//! )?;
//! let simulator = |theta: &[f64], seed: u32| {
//!     let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
//!     Ok(vec![theta[0] + rng.random_range(-1.0..1.0)])
//! };
//! # let folder = tempfile::tempdir().unwrap();
//! let inference = Run::new(workflow).simulator(simulator).out(folder.path()).execute()?;
//! assert!((inference.summary().parameters[0].mean - 1.5).abs() < 0.3);
//! # Ok::<(), simfer::Error>(())
//! ```

#![warn(missing_docs)]

// The command uses only what any caller can.
extern crate self as simfer;

mod api;
mod base;
mod likelihood;
mod posterior;
mod problem;
mod results;
mod rounds;
mod simulator;
mod store;
#[cfg(test)]
mod testing;
mod workflow;

pub use api::check::Check;
#[doc(hidden)]
pub use api::cli;
pub use api::frame::Frame;
pub use api::inference::Inference;
pub use api::model::{At, Axes, Labelled, LogLikelihood, Model, ValuesAndGradients};
pub use api::run::{Forecast, Run};
#[doc(hidden)]
pub use api::slurm_task::run_task;
pub use base::error::{Error, Result};
pub use base::event::{Event, Stop};
pub use base::warning::Warning;
#[doc(hidden)]
#[cfg(feature = "bench")]
pub use likelihood::nn::workloads;
pub use results::checks::{
    Coverage, Diagnosis, Estimate, Evidence, FailureCause, FailureRegion, Failures, Finding, ForecastSummary,
    Outlier, PredictionEstimate, Score, Stopping, Summary, Verdict,
};
pub use results::compare::{Compared, Comparison};
pub use results::sensitivity::{Over, Sensitivity, SobolIndex};
pub use results::worth::{ValueWorth, Worth, WorthMethod};
#[doc(hidden)]
pub use simulator::end_process_group;
#[doc(hidden)]
#[cfg(feature = "bench")]
pub use simulator::executor::slurm::workload::Shards;
pub use simulator::{Array, Returned, Simulator};
pub use store::{State, Status};
pub use workflow::{Data, PestImport, Workflow};
