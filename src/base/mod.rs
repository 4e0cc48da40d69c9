//! Plain values and small tools that know nothing of inference. It imports no other folder.

pub mod dates;
pub mod digest;
pub mod error;
pub mod event;
pub mod files;
pub mod limits;
pub mod math;
pub mod seed;
pub mod threads;
pub mod warning;
