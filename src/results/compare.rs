//! Bayes factors between posteriors of the same data.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::math::stats;
use crate::base::warning::{Code, Warning};
use crate::store::{Archive, Manifest, SUMMARY};

/// Models of the same data, by their evidence. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The highest evidence first.
    pub models: Vec<Compared>,
}

/// One model of a [`Comparison`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Compared {
    /// The model's folder.
    pub folder: PathBuf,
    /// The natural logarithm of the model's evidence.
    pub log_evidence: f64,
    /// The log evidence, less the first model's.
    pub log_bayes_factor: f64,
    /// The standard error of that difference.
    pub error: f64,
    /// Its posterior probability, if all were equally likely before.
    pub probability: f64,
    /// Its faults, and what else to know of its evidence.
    pub cautions: Vec<String>,
}

/// The part of summary.json that a comparison reads, in any format.
#[derive(Deserialize)]
struct Stored {
    evidence: StoredEvidence,
    warnings: Vec<Warning>,
}

#[derive(Deserialize)]
struct StoredEvidence {
    log_evidence: f64,
    error: f64,
    basis: String,
    #[serde(default)]
    steps: Vec<String>,
    caution: Option<String>,
}

fn read(folder: &Path) -> Result<Stored> {
    let refuse = |cause: &str| Error::folder(folder, cause);
    let manifest = Manifest::read(folder)?;
    if manifest.as_ref().is_some_and(Manifest::is_forecast) {
        return Err(refuse("it holds the results of `simfer predict`, which have no evidence"));
    }
    let bytes = std::fs::read(folder.join(SUMMARY))
        .map_err(|_| refuse("it has no summary.json, so it holds no finished run or inference"))?;
    let mut stored: Stored = serde_json::from_slice(&bytes)
        .map_err(|cause| refuse(&format!("its summary.json has no evidence ({cause})")))?;
    if manifest.is_some() {
        stored.warnings = Archive::open(folder.to_owned())?.warnings()?;
    }
    match stored.warnings.iter().any(|warning| warning.typed_code() == Some(Code::NoObservation)) {
        true => Err(refuse("its run has no observation, and so no evidence")),
        false => Ok(stored),
    }
}

impl Comparison {
    /// Compares the folders of finished runs or inferences. It refuses any whose evidence is of other values than the first
    /// one's.
    pub fn of(folders: &[impl AsRef<Path>]) -> Result<Self> {
        let folders: Vec<&Path> = folders.iter().map(AsRef::as_ref).collect();
        if folders.len() < 2 {
            return Err(Error::input("compare", "it takes two folders or more"));
        }
        let mut all: Vec<(&Path, Stored)> =
            folders.iter().map(|folder| Ok((*folder, read(folder)?))).collect::<Result<_>>()?;
        if let Some((folder, other)) =
            all.iter().find(|(_, one)| one.evidence.basis != all[0].1.evidence.basis)
        {
            let cautions = [(folders[0], &all[0].1), (*folder, other)].map(|(folder, one)| {
                one.evidence
                    .caution
                    .as_ref()
                    .map(|caution| format!("\n  the evidence of {}: {caution}", folder.display()))
                    .unwrap_or_default()
            });
            let cause = format!(
                "its evidence is not of the same data as that of {}, so they have no Bayes factor. Both must model the same values, in \
                 the same units, after the same summaries and with the same conditions, and agree on which are counts.{}",
                folders[0].display(),
                cautions.concat()
            );
            return Err(Error::folder(folder, cause));
        }
        if let Some((folder, other)) =
            all.iter().find(|(_, one)| one.evidence.steps != all[0].1.evidence.steps)
        {
            let [own, first] = [other, &all[0].1].map(|one| match &one.evidence.steps[..] {
                [] => "1".to_owned(),
                steps => steps.join(", "),
            });
            let cause = format!(
                "its simulator gives values in steps of {own}, and that of {} in steps of {first}. The coarser would win for that \
                 alone, so they have no Bayes factor; have both print the same digits.",
                folders[0].display()
            );
            return Err(Error::folder(folder, cause));
        }
        all.sort_by(|a, b| b.1.evidence.log_evidence.total_cmp(&a.1.evidence.log_evidence));
        let total =
            stats::log_sum_exp(&all.iter().map(|(_, one)| one.evidence.log_evidence).collect::<Vec<_>>());
        let best = &all[0].1.evidence;
        let compared = |(rank, (folder, Stored { evidence, warnings })): (usize, &(&Path, Stored))| {
            let faults = warnings.iter().filter(|warning| warning.is_fault());
            let faults = faults.map(|fault| {
                format!(
                    "Its posterior has the fault `{}`, so its evidence may be wrong by more than its error.",
                    fault.code
                )
            });
            Compared {
                folder: folder.to_path_buf(),
                log_evidence: evidence.log_evidence,
                log_bayes_factor: evidence.log_evidence - best.log_evidence,
                error: if rank == 0 { 0.0 } else { evidence.error.hypot(best.error) },
                probability: (evidence.log_evidence - total).exp(),
                cautions: faults.chain(evidence.caution.clone()).collect(),
            }
        };
        Ok(Self { models: all.iter().enumerate().map(compared).collect() })
    }
}
