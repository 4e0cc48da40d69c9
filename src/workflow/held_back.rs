//! Observations that a forecast is scored against.

use super::table::{Matching, TableCell, TableSeries};
use crate::base::error::Result;
use crate::problem::Coordinates;

/// Observed values of one predictand, which the calibration may not have seen. NaN is missing.
pub struct HeldBack {
    pub name: String,
    /// Where they were read, for messages.
    pub place: String,
    pub values: Vec<f64>,
    pub repeats: Repeats,
    series: TableSeries,
}

/// Whether held-back values are several independent trials.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    /// They are one list, so they are trials only of a single number.
    IfScalar,
    /// Each row has this many.
    Every(usize),
}

/// A censored value is not scored.
fn exact(cells: &[TableCell]) -> Vec<f64> {
    cells.iter().map(|cell| cell.exact().unwrap_or(f64::NAN)).collect()
}

impl HeldBack {
    pub(super) fn new(name: &str, series: TableSeries, repeats: Repeats) -> Self {
        Self {
            name: name.to_owned(),
            place: series.place.clone(),
            values: exact(&series.cells),
            repeats,
            series,
        }
    }

    /// With each value at the position of its label or time among those of the forecast.
    pub fn matched(self, forecast: &Coordinates) -> Result<Self> {
        Ok(Self { values: exact(&self.series.matched(&self.name, forecast, Matching::HeldBack)?), ..self })
    }
}
