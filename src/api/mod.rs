//! The public types, and the command line that is built on them. It may import every other folder.

pub mod check;
pub mod cli;
pub mod diagnose;
mod elapsed;
mod execution;
pub mod frame;
pub mod inference;
pub mod model;
pub mod run;
pub mod simulations;
pub mod slurm_task;
