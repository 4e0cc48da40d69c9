//! The report of `simfer predict`.

use std::path::Path;

use serde_json::{Value, json};

use super::page;
use super::predictions::Shown;
use crate::base::error::Result;
use crate::problem::Problem;
use crate::results::prediction::{Predicted, PredictedSeries};
use crate::workflow::held_back::HeldBack;

pub struct ForecastReport<'a> {
    /// The contents of summary.json.
    pub summary: &'a Value,
    pub predicted: &'a Predicted,
    pub differences: Option<&'a Predicted>,
    pub held_back: &'a [HeldBack],
    pub problem: &'a Problem,
    pub workflow: &'a str,
}

fn predictions_first(predicted: &Predicted) -> Vec<&PredictedSeries> {
    let mut series: Vec<&PredictedSeries> = predicted.series.iter().collect();
    series.sort_by_key(|one| one.is_output);
    series
}

impl ForecastReport<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let Self { summary, predicted, differences, held_back, problem, workflow } = *self;
        let own = Shown { series: predictions_first(predicted), problem, held_back };
        let less =
            Shown { series: differences.map(predictions_first).unwrap_or_default(), problem, held_back: &[] };
        let figures = vec![
            ("forecast", own.series_figure()),
            ("predicted_images", own.image_figure()),
            ("predictions", own.scalar_figure()),
            ("series_differences", less.series_figure()),
            ("differences", less.scalar_figure()),
        ];
        let warnings = serde_json::from_value(summary["warnings"].clone()).map_err(page::broken)?;
        page::write(folder, "forecast.html", workflow, json!({"summary": summary}), warnings, figures)
    }
}
