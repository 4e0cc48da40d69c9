//! What a run concludes, and the reasons to doubt it. Everything here returns data.

mod evidence;
mod failures;
mod notes;
mod summary;
pub mod warnings;

pub use evidence::Evidence;
pub use failures::{FailureCause, FailureRegion, Failures};
pub use notes::{name_ranges, notes};
pub use summary::{Estimate, Summary};
