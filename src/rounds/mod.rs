//! Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019): propose, simulate and fit, in rounds.
//!
//! It may import every folder but `results` and `api`.

pub mod context;
pub mod design;
pub mod engine;
pub mod ledger;
pub mod training;
