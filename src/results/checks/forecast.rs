//! What is said of predictions: their estimates and accuracy, and their scores against held-back data.

use serde::Serialize;

use super::Failures;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::Warning;

/// The posterior of a prediction, or of an output, before noise. bands.csv has each value of a longer one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PredictionEstimate {
    /// The prediction's name in the workflow.
    pub name: String,
    /// Whether it is an output, and no prediction.
    pub is_output: bool,
    /// How many values it has.
    pub length: usize,
    /// `emulator`, `flow`, `expression` or `program`.
    pub method: String,
    /// The typical error of what was learnt, in posterior sd. Absent if it is the program's own, or was not measured.
    pub error: Option<f64>,
    /// The share of held-out simulations that a flow's 90% intervals held.
    pub coverage: Option<f64>,
    /// The mean; NaN, as are the rest, if it has several values.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
    /// The 5% quantile.
    pub q05: f64,
    /// The median.
    pub q50: f64,
    /// The 95% quantile.
    pub q95: f64,
}

impl PredictionEstimate {
    pub(crate) fn of(name: &str, is_output: bool, method: &str, draws: &Matrix) -> Self {
        let values: Vec<f64> =
            draws.values().iter().copied().filter(|value| draws.width() == 1 && value.is_finite()).collect();
        let [q05, _, q50, _, q95] = stats::band(values.iter().copied()).unwrap_or([f64::NAN; 5]);
        let [mean, sd] =
            if values.is_empty() { [f64::NAN; 2] } else { [stats::mean(&values), stats::sd(&values)] };
        let (name, method, length) = (name.to_owned(), method.to_owned(), draws.width());
        Self { name, is_output, length, method, error: None, coverage: None, mean, sd, q05, q50, q95 }
    }
}

/// A forecast against observations that the calibration did not see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The output or prediction.
    pub name: String,
    /// The observed values that were scored.
    pub values: usize,
    /// The share of them within their central 50% intervals.
    pub coverage_50: f64,
    /// The share of the values that lie within the 90% band.
    pub coverage_90: f64,
    /// Their mean continuous ranked probability score, in their own units. Less is better.
    pub crps: f64,
    /// Whether the forecast has the noise of a measurement.
    pub with_noise: bool,
}

/// What the real program gave at draws from a posterior, as in the summary.json of `simfer predict`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ForecastSummary {
    /// Runs of the program, failed ones included. Each is a row of predictions.csv.
    pub simulations: usize,
    /// How many of them the folder already held.
    #[serde(skip)]
    pub reused: usize,
    /// Each output and prediction.
    pub predictions: Vec<PredictionEstimate>,
    /// Each less the baseline's, draw by draw, if one was given.
    pub differences: Vec<PredictionEstimate>,
    /// One for each that has held-back observations.
    pub scores: Vec<Score>,
    /// The runs that failed, or that lack a prediction.
    pub failures: Failures,
    /// How the result was reached.
    pub notes: Vec<Warning>,
    /// Reasons to doubt it, with the faults of the posterior.
    pub warnings: Vec<Warning>,
}
