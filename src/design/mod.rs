//! The design of the experiment: where to simulate, what to train on, and when to stop. Nothing here does I/O.

pub mod focus;
pub mod pilot;
pub mod proposal;
mod schedule;

pub use schedule::{Phase, Round, Schedule};
