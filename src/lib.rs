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

mod analysis;
mod check;
mod circular;
#[doc(hidden)]
pub mod cli;
mod compare;
mod context;
mod dates;
mod design;
mod diagnose;
mod diagnostics;
mod digest;
mod engine;
mod error;
mod event;
mod executor;
mod export;
mod expression;
mod files;
mod frames;
mod gradients;
mod held_back;
mod inference;
mod likelihood;
mod limits;
mod linalg;
mod matrix;
mod mcmc;
mod minimise;
mod model;
mod nn;
mod posterior;
mod prediction;
mod problem;
mod record;
mod regression;
mod report;
mod run;
mod seed;
mod simulations;
mod simulator;
mod stats;
mod store;
mod task;
#[cfg(test)]
mod testing;
mod threads;
mod timeline;
mod training;
mod warning;
mod workflow;

pub use check::Check;
pub use compare::{Compared, Comparison};
pub use diagnostics::{
    Coverage, Diagnosis, Estimate, Evidence, FailureCause, FailureRegion, Failures, Finding, ForecastSummary,
    PredictionEstimate, Score, Stopping, Summary, Verdict,
};
pub use error::{Error, Result};
pub use event::{Event, Stop};
#[doc(hidden)]
pub use executor::slurm::workload::Shards;
pub use inference::Inference;
pub use model::{At, Frame, Labelled, Model};
#[doc(hidden)]
pub use nn::workloads;
pub use run::{Forecast, Run};
#[doc(hidden)]
pub use simulator::end_process_group;
pub use simulator::{Returned, Simulator};
pub use store::{State, Status};
#[doc(hidden)]
pub use task::run_task;
pub use warning::Warning;
pub use workflow::{Data, Workflow};
