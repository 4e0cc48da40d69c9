//! What a run concludes, and the reasons to doubt it. Everything here returns data.

pub mod calibration;
pub mod convergence;
pub mod cut_off;
mod diagnosis;
mod estimate;
mod evidence;
pub mod expected_error;
mod failures;
mod finding;
mod forecast;
pub mod influence;
pub mod misspecification;
pub mod modes;
mod neighbours;
mod notes;
mod outliers;
pub mod priors;
mod rarity;
pub mod residuals;
pub mod sbc;
mod scores;
mod summary;
pub mod support;
mod trials;
pub mod warnings;

pub use diagnosis::{Coverage, Diagnosis};
pub use estimate::{Estimate, Peaks};
pub use evidence::Evidence;
pub use failures::{FailureCause, FailureRegion, Failures, failure_rates};
pub use finding::{CheckResult, Finding, Verdict};
pub use forecast::{ForecastSummary, PredictionEstimate, Score};
pub use notes::notes;
pub use outliers::{Outlier, OutlierTable};
pub use scores::NormalScores;
pub use summary::{Stopping, Summary};

pub use crate::store::record::v5::Details;
