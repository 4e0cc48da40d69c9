//! How one θ becomes lists of numbers: inputs written, a program run, outputs read.

mod build;
mod child;
mod format;
pub mod number;
mod process;
mod program;
pub mod read;
mod scratch;
mod stream;
mod template;

pub use build::Build;
pub use child::{Guardian, printed, shown};
pub use program::{Mode, Program, Rule, Staged};
pub use scratch::{Scratch, copy_tree};
pub use stream::{Reply, Worker};
pub use template::Template;

use crate::problem::Failure;

/// A simulator written in Rust. Calls come from several threads at once.
///
/// Any `Fn(&[f64], u32) -> Result<Vec<f64>, String>` is one.
pub trait Simulator: Send + Sync + 'static {
    /// The outputs for `theta`, which holds the workflow's parameters in order, then any conditions.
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
