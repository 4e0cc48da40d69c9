//! One check's measurement, and the verdict that all of them lead to.

use serde::{Deserialize, Serialize};

use crate::base::warning::{Code, Warning};

/// What one check measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The code of the warning that it raises.
    pub code: String,
    /// What `value` is, in words.
    pub measure: String,
    /// The measurement.
    pub value: f64,
    /// The largest value that passes.
    pub limit: f64,
}

/// A finding, with what to say if it does not pass.
pub struct CheckResult {
    code: Code,
    finding: Finding,
    message: String,
}

impl CheckResult {
    pub fn new(code: Code, measure: &str, value: f64, limit: f64, message: String) -> Self {
        // NaN does not pass, and JSON has no word for it.
        let value = value.min(f64::MAX);
        Self {
            code,
            finding: Finding { code: code.to_string(), measure: measure.to_owned(), value, limit },
            message,
        }
    }

    /// A check that passes if it finds nothing.
    pub fn count(code: Code, measure: &str, found: usize, message: String) -> Self {
        Self::new(code, measure, found as f64, 0.0, message)
    }

    pub fn record(self, checks: &mut Vec<Finding>, warnings: &mut Vec<Warning>) {
        let Self { code, finding, message } = self;
        warnings.extend((finding.value > finding.limit).then(|| Warning::new(code, message)));
        checks.push(finding);
    }
}

/// Whether a posterior can be trusted, as far as the checks can tell. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// There is no warning.
    Passed,
    /// No check found a fault, but there is something to know.
    Caution,
    /// The posterior is likely to be wrong.
    Failed,
}

impl Verdict {
    pub(crate) fn of(warnings: &[Warning]) -> Self {
        match warnings {
            [] => Self::Passed,
            _ if warnings.iter().any(Warning::is_fault) => Self::Failed,
            _ => Self::Caution,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Passed => "The posterior passed every check.",
            Self::Caution => "No check found a fault, but read the warnings.",
            Self::Failed => "Do not trust this posterior yet.",
        })
    }
}

/// How a fault of learning is mended.
pub fn more_simulations(budget: usize) -> String {
    format!(
        "Run again with `inference.simulations` at {} or more, or a `table` that large; the present ones are reused.",
        3 * budget
    )
}
