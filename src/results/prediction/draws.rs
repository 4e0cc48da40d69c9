//! One output or prediction at the posterior, and how it was had.

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// Nothing is learnt from fewer.
pub const FEWEST_RUNS: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    None,
    /// The values are the data.
    Observed,
    Emulator,
    Flow,
    Sequence,
    Expression,
}

/// One predictand at the posterior.
#[derive(Clone, Default)]
pub struct PredictandDraws {
    pub method: Method,
    /// A row for each draw.
    pub values: Matrix,
    /// The error, in the predictand's posterior sd. Absent if it was not measured.
    pub error: Option<f64>,
    /// The coverage of a flow's 90% intervals, on held-out runs.
    pub coverage: Option<f64>,
    /// The share of the nearer runs that lack it.
    pub lacking: f64,
    /// What an emulator gives for each judge without having seen it.
    pub left_out: Option<Matrix>,
}

impl PredictandDraws {
    /// To a hundred-thousandth of each value's sd, which keeps the files short.
    pub fn round(&mut self) {
        let width = self.values.width();
        let scale = |column: usize| 10_f64.powf(5.0 - stats::sd(&self.values.column(column)).log10().floor());
        let scales: Vec<f64> = (0..width).map(scale).collect();
        for row in self.values.rows_mut() {
            for (value, scale) in
                row.iter_mut().zip(&scales).filter(|(_, scale)| (1.0..1e12).contains(*scale))
            {
                *value = (*value * scale).round() / scale;
            }
        }
    }
}
