//! A posterior, as the library returns it.

use std::path::{Path, PathBuf};

use crate::api::frame::Frame;
use crate::results::analysis::Analysis;
use crate::results::checks::Summary;
use crate::results::export;

/// The result of a run.
pub struct Inference {
    pub(crate) analysis: Analysis,
    pub(crate) folder: PathBuf,
    pub(crate) seed: u64,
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

    /// All the draws, chain after chain, with the columns of posterior.csv that follow `chain` and `draw`.
    pub fn frame(&self) -> Frame {
        let Analysis { draws, quantities, .. } = &self.analysis;
        let domains: Vec<_> = quantities.iter().map(|one| one.domain.clone()).collect();
        Frame::new(
            quantities.iter().map(|one| one.name.clone()).collect(),
            &domains,
            draws.rows().map(<[f64]>::to_vec),
            Vec::new(),
        )
    }

    /// The contents of summary.json.
    pub fn json(&self) -> String {
        export::stamped(self.summary(), &self.summary().warnings, self.seed).to_string()
    }

    /// The folder that holds posterior.csv, summary.json and report.html.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
