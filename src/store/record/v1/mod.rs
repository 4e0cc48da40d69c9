//! Format 1, frozen. The folders in tests/data/format-1 hold one of everything here.

mod journal;
pub mod model;
mod run;
mod slurm;

pub use journal::{Batch, Cause, Failure, Job, JournalRecord, Matrix, Simulation};
pub use run::{Manifest, Observation, RoundPosterior};
pub use slurm::{Order, ShardRecord, Share};
