//! Runs the user's program or function. This level takes one θ to lists of numbers, and `executor` runs many at once,
//! here or on Slurm.
//!
//! It may import `base`, `problem` and `store`.

mod build;
mod child;
mod clock;
mod descendants;
pub mod executor;
mod format;
mod function;
mod guardian;
pub mod number;
mod pest_template;
mod process;
mod program;
pub mod raw;
pub mod read;
mod scratch;
mod staging;
mod stream;
mod template;
mod watched;

pub use build::Build;
pub use child::{printed, shown};
pub use clock::STARTED;
pub use descendants::end_process_group;
pub use format::Format;
pub use function::{Array, Returned, Simulator, WithInputs};
pub use guardian::Guardian;
pub use pest_template::{PestField, PestTemplate};
pub use program::{Dependency, Mode, Program, Rule};
pub use scratch::Scratch;
pub use staging::{Staged, Staging};
pub use stream::{Reply, Worker};
pub use template::Template;
pub use watched::Watched;

use crate::problem::Failure;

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
