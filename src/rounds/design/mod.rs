//! The design of the experiment: where to simulate, what to train on, and when to stop. Nothing here does I/O.

pub mod acquisition;
pub mod determinism;
pub mod nearness;
pub mod pilot;
pub mod proposal;
mod schedule;
pub mod stopping;
pub mod truncation;

pub use schedule::{RecordedBatch, Round, Schedule, split};
