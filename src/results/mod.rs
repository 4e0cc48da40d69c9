//! From a learnt likelihood to what the user reads: draws, estimates, checks, predictions, files and the report.
//!
//! It may import every folder but `api`.

pub mod analysis;
pub mod checks;
pub mod compare;
pub mod export;
pub mod prediction;
pub mod report;
pub mod sensitivity;
pub mod worth;
