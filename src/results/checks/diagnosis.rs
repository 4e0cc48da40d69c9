//! The contents of diagnosis.json.

use serde::{Deserialize, Serialize};

use super::sbc::Ranks;
use super::{CheckResult, Finding, Verdict, calibration};
use crate::base::math::stats::Band;
use crate::base::warning::Warning;

/// What fresh simulations say about a finished run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub(crate) verdict: Verdict,
    /// Fresh simulations, failed ones included.
    pub simulations: usize,
    /// How many of them served as test observations, each with a posterior of its own.
    pub observations: usize,
    /// What the tests cover, and what they do not.
    pub notes: Vec<Warning>,
    /// How often credible regions held the truth.
    pub coverage: Vec<Coverage>,
    /// What each test measured.
    pub checks: Vec<Finding>,
    /// Reasons to doubt the posterior.
    pub warnings: Vec<Warning>,
    /// For each parameter, the rank of each true value in its posterior.
    pub(crate) ranks: Vec<Vec<f64>>,
    /// The ranks behind `coverage`: by density, and by distance.
    pub(crate) joint_ranks: [Vec<f64>; 2],
    /// For each column of x, the simulator's runs at draws from the posterior.
    pub(crate) predictive: Vec<Option<Band>>,
}

/// How often regions of one credibility held the true θ. In a right posterior, all three numbers are equal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The credibility.
    pub level: f64,
    /// The share for regions of highest density: the expected coverage.
    pub highest_density: f64,
    /// For balls around the true θ of a like observation: TARP.
    pub tarp: f64,
}

impl Diagnosis {
    /// What these tests alone conclude.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The flow was learnt from `trained_on` simulations. The notes and the predictive bands are left for the caller.
    pub(crate) fn new(
        simulations: usize,
        tests: &[Ranks],
        names: &[String],
        trained_on: usize,
        predictive: Option<CheckResult>,
    ) -> Self {
        let ranks: Vec<Vec<f64>> =
            (0..names.len()).map(|column| tests.iter().map(|test| test.marginal[column]).collect()).collect();
        let joint_ranks: [Vec<f64>; 2] = [
            tests.iter().map(|test| test.density).collect(),
            tests.iter().map(|test| test.distance).collect(),
        ];
        let coverage = |level: f64| {
            let [highest_density, tarp] = joint_ranks
                .each_ref()
                .map(|ranks| ranks.iter().filter(|rank| **rank < level).count() as f64 / ranks.len() as f64);
            Coverage { level, highest_density, tarp }
        };
        let joint = ["expected coverage", "TARP coverage"]
            .into_iter()
            .zip(&joint_ranks)
            .map(|(test, ranks)| calibration::jointly(test, ranks, trained_on));
        let (mut checks, mut warnings) = (Vec::new(), Vec::new());
        for result in calibration::judge(&ranks, names, "fresh simulations", trained_on)
            .into_iter()
            .chain(joint)
            .chain(predictive)
        {
            result.record(&mut checks, &mut warnings);
        }
        Self {
            verdict: Verdict::of(&warnings),
            simulations,
            observations: tests.len(),
            notes: Vec::new(),
            coverage: [0.5, 0.68, 0.9, 0.95].map(coverage).into(),
            checks,
            warnings,
            ranks,
            joint_ranks,
            predictive: Vec::new(),
        }
    }
}
