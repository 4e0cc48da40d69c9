//! Trials of which a share are uniform over the observed response times, and over the two choices.

use crate::noise;

const SHARE: f64 = 0.05;

/// Whether the workflow has `outliers`.
#[derive(Clone, Copy)]
pub enum Lapses {
    Never,
    Allowed { log_density: f64 },
}

impl Lapses {
    pub fn among(times: impl Iterator<Item = f64> + Clone) -> Self {
        let range = times.clone().fold(f64::MIN, f64::max) - times.fold(f64::MAX, f64::min);
        Self::Allowed { log_density: -(2.0 * range).ln() }
    }

    pub fn section(self) -> String {
        match self {
            Self::Never => String::new(),
            Self::Allowed { .. } => format!("\noutliers: {{share: {SHARE}}}"),
        }
    }

    /// From a trial's log density under the model.
    pub fn around(self, usual: f64) -> f64 {
        match self {
            Self::Never => usual,
            Self::Allowed { log_density } => noise::mixed(SHARE, usual, log_density),
        }
    }
}
