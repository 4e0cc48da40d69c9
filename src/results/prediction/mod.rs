//! The posterior of outputs and predictions, learnt from the simulations that a run has made.
//!
//! A value that θ fixes is emulated. Any other is drawn from a flow, given θ and the observed data. docs/method/predictions.md has
//! the reasons.

mod by_row;
mod carried;
mod conditional;
mod continuation;
mod draws;
mod features;
mod forecaster;
mod learnt;
mod nearby;
mod predictor;
mod random;
mod replicates;
mod response;
mod scenario;
mod scores;
mod simulated;
mod table;

pub use carried::Fitted;
pub use learnt::LearntPredictions;
pub use predictor::Predictor;
pub use response::{LearntResponse, Responses};
pub use scenario::{scenario_draws, scenario_trials};
pub use scores::{score, unseen};
pub use simulated::FromRuns;
pub use table::{DrawSelection, Predicted, PredictedSeries, RowSource};
