//! The design of the experiment: where to simulate, what to train on, and when to stop. Nothing here does I/O.

pub mod acquisition;
pub mod comparison;
pub mod determinism;
pub mod focus;
pub mod nearness;
pub mod pilot;
pub mod proposal;
mod schedule;
pub mod stopping;

pub use schedule::{Phase, Round, Schedule};
