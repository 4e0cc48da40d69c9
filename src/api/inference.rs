//! A posterior, as the library returns it.

use std::path::{Path, PathBuf};

use crate::results::analysis::Analysis;
use crate::results::checks::Summary;

/// The result of a run.
pub struct Inference {
    pub(crate) analysis: Analysis,
    pub(crate) folder: PathBuf,
}

impl Inference {
    /// The estimates, checks and warnings, as in summary.json.
    pub fn summary(&self) -> &Summary {
        &self.analysis.summary
    }

    /// The posterior draws of a parameter or derived value, named as in posterior.csv. A word is its
    /// position in its list, from 1.
    pub fn draws(&self, name: &str) -> Option<Vec<f64>> {
        let Analysis { draws, summary, .. } = &self.analysis;
        let mut estimates = summary.parameters.iter().chain(&summary.derived);
        estimates.position(|estimate| estimate.name == name).map(|column| draws.column(column))
    }

    /// The folder that holds posterior.csv, summary.json and report.html.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
