//! How one θ becomes lists of numbers: inputs written, a program run, outputs read.

mod build;
mod child;
mod descendants;
mod format;
mod guardian;
pub mod number;
mod process;
mod program;
pub mod read;
mod scratch;
mod stream;
mod template;

use std::sync::Arc;

pub use build::Build;
pub use child::{printed, shown};
pub use guardian::Guardian;
pub use program::{Mode, Program, Rule, Staged};
pub use scratch::{Scratch, copy_tree};
pub use stream::{Reply, Worker};
pub use template::Template;

use crate::expression::{Expression, Inputs};
use crate::problem::Failure;

/// A simulator written in Rust. Calls come from several threads at once.
///
/// Any `Fn(&[f64], u32) -> Result<Vec<f64>, String>` is one.
pub trait Simulator: Send + Sync + 'static {
    /// The outputs for `theta`, which holds the workflow's parameters in order, then any conditions, or else the values
    /// of `simulator.inputs`. A word is its position in its list, from 1. A population's parameters are left out.
    ///
    /// All randomness must come from `seed`. An `Err`, a panic or a value that is not finite is a failed run.
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String>;

    /// Change this text when the model changes, so that a run folder does not mix old and new results.
    fn version(&self) -> String {
        String::new()
    }
}

impl<F: Fn(&[f64], u32) -> Result<Vec<f64>, String> + Send + Sync + 'static> Simulator for F {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        self(theta, seed)
    }
}

/// A simulator that is given some expressions of a job's inputs in their place.
pub struct WithInputs {
    pub simulator: Arc<dyn Simulator>,
    pub inputs: Vec<Expression>,
}

impl Simulator for WithInputs {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        let values = self.inputs.iter().map(|input| input.evaluate(Inputs { theta, seed, outputs: &[] }));
        self.simulator.simulate(&values.collect::<Result<Vec<_>, _>>()?.concat(), seed)
    }
}

/// How one attempt at a job ended.
#[derive(Debug)]
pub enum Outcome {
    /// The outputs, and the end of what the program printed.
    Done(Vec<read::Reading>, String),
    /// A fact about θ, to keep and learn from.
    Failed(Failure),
    /// The machine's fault: the job must run again with the same seed.
    Lost(String),
    /// Lost before it began, for want of something that fewer workers may leave free.
    Unstarted(String),
}
