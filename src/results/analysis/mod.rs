//! From a learnt likelihood to the posterior draws, the estimates and the checks.

mod choice;
mod of_run;
mod results;
mod sampling;

pub use of_run::of_run;
pub use results::Results;
pub use sampling::{Analyser, Analysis, prediction_seed};
