//! What learnt summaries read of a series: two convolutions, pooled over time, and features that suffice for linear processes.

use candle_core::{Device, Result, Tensor};
use candle_nn::{Linear, Module};

use crate::base::math::stats;
use crate::likelihood::nn::dense::NewLayer;
use crate::likelihood::nn::squash;
use crate::store::record::v1::model::constants;

const KERNEL: usize = constants::SERIES_KERNEL;
/// The second convolution's kernel, and its stride.
const SPAN: usize = constants::SERIES_SPAN;
pub const CHANNELS: usize = constants::SERIES_CHANNELS;
/// The first convolution strides through a series that is longer than this.
pub const MOST_WINDOWS: usize = constants::SERIES_MOST_WINDOWS;
const LAGS: usize = constants::SERIES_LAGS;
const SEGMENTS: usize = constants::SERIES_SEGMENTS;

pub const CONVOLUTIONS: [NewLayer; 2] = [
    NewLayer { outputs: CHANNELS, inputs: KERNEL, gain: 1.4 },
    NewLayer { outputs: CHANNELS, inputs: SPAN * CHANNELS, gain: 1.4 },
];

/// One output, as a summariser takes it.
pub struct Prepared {
    /// What the convolutions read, in units of the output's own mean and sd.
    pub local: Vec<f32>,
    pub features: Vec<f64>,
}

pub fn prepare(values: &[f64]) -> Prepared {
    let (shape, length) = (stats::standardised(values), values.len());
    let log_sd = stats::sd(values).max(f64::MIN_POSITIVE).ln().max(-60.0);
    let correlation = |lag: usize| stats::dot(&shape[lag..], &shape[..length - lag]) / length as f64;
    let mut features = vec![stats::mean(values), log_sd, values[0], values[length - 1]];
    features.extend(
        (0..SEGMENTS)
            .map(|part| stats::mean(&values[part * length / SEGMENTS..(part + 1) * length / SEGMENTS])),
    );
    features.extend((1..=LAGS).chain([12, 16, 24]).map(correlation));
    // Levinson and Durbin's recursion gives each order's partial correlation and the sd of its innovations.
    let (mut coefficients, mut unexplained) = (Vec::<f64>::new(), 1.0);
    for order in 1..=LAGS {
        let predicted: f64 =
            coefficients.iter().zip((1..order).rev()).map(|(weight, lag)| weight * correlation(lag)).sum();
        let partial = (correlation(order) - predicted) / unexplained;
        coefficients = coefficients
            .iter()
            .zip(coefficients.iter().rev())
            .map(|(own, mirror)| own - partial * mirror)
            .chain([partial])
            .collect();
        unexplained = (unexplained * (1.0 - partial * partial)).max(1e-12);
        features.extend([partial, log_sd + 0.5 * unexplained.ln()]);
    }
    Prepared { local: shape.into_iter().map(squash).collect(), features }
}

/// Each convolution is one matrix product, over its windows.
pub fn pooled(linears: &[Linear], rows: &[&Prepared]) -> Result<Tensor> {
    let length = rows[0].local.len();
    let stride = length.div_ceil(MOST_WINDOWS);
    let spans = ((length - KERNEL) / stride + 1) / SPAN;
    let mut windows = Vec::new();
    rows.iter().for_each(|row| {
        windows.extend(row.local.windows(KERNEL).step_by(stride).take(spans * SPAN).flatten())
    });
    let windows = Tensor::from_vec::<_, f32>(windows, ((), KERNEL), &Device::Cpu)?;
    let first = linears[0].forward(&windows)?.relu()?.reshape(((), SPAN * CHANNELS))?;
    linears[1].forward(&first)?.relu()?.reshape((rows.len(), spans, CHANNELS))?.mean(1)
}
