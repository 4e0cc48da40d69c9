//! Learnt summaries of a long series, by regression of θ on it (Fearnhead and Prangle 2012).
//!
//! Two convolutions, pooled over time, stand beside fixed features that suffice for linear processes. Under the
//! flow's own loss such a network would collapse to a constant, so it has this objective of its own.

use candle_core::{Device, Result, Tensor};
use candle_nn::{Linear, Module};
use rayon::prelude::*;

use super::options::FlowOptions;
use crate::base::error;
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::sparse_coefficients;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::encoding::Warp;
use crate::likelihood::nn::dense::{Descent, Layers, NewLayer, broken};
use crate::likelihood::nn::{Scaling, squash};
use crate::likelihood::training_set::TrainingSet;
use crate::store::record::v1::model::constants;

const KERNEL: usize = constants::SERIES_KERNEL;
/// The second convolution's kernel, and its stride.
const SPAN: usize = constants::SERIES_SPAN;
const CHANNELS: usize = constants::SERIES_CHANNELS;
const HIDDEN: usize = 48;
/// The first convolution strides through a series that is longer than this.
const MOST_WINDOWS: usize = constants::SERIES_MOST_WINDOWS;
const LAGS: usize = constants::SERIES_LAGS;
const SEGMENTS: usize = constants::SERIES_SEGMENTS;
/// Steps of training when there are a thousand rows. They grow with the root of that number.
const STEPS: f64 = 400.0;
/// Steps × windows in a training that is not the final one.
const BRIEF_WINDOWS: usize = 60_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Summariser {
    /// The series' columns of x.
    pub columns: Vec<usize>,
    pub warp: Warp,
    pub scaling: Scaling,
    pub layers: Layers,
    /// Each summary's weights on the last hidden layer and the fixed features.
    pub readout: Vec<Vec<f64>>,
}

/// A series less its own mean and over its own sd, and its fixed features.
struct SeriesFeatures {
    shape: Vec<f32>,
    features: Vec<f64>,
}

fn prepare(x: &[f64], columns: &[usize], warp: Warp) -> SeriesFeatures {
    let values: Vec<f64> = columns.iter().map(|column| warp.apply(x[*column])).collect();
    let (shape, length) = (stats::standardised(&values), values.len());
    let log_sd = stats::sd(&values).max(f64::MIN_POSITIVE).ln().max(-60.0);
    let correlation = |lag: usize| stats::dot(&shape[lag..], &shape[..length - lag]) / length as f64;
    let mut features = vec![stats::mean(&values), log_sd, values[0], values[length - 1]];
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
    SeriesFeatures { shape: shape.into_iter().map(squash).collect(), features }
}

impl Summariser {
    pub fn fit(data: &TrainingSet, columns: &[usize], options: FlowOptions) -> error::Result<Self> {
        let sample = stratified(data.x.height(), 200)
            .flat_map(|row| columns.iter().map(move |column| data.x.row(row)[*column]));
        let warp = warp_for(&stats::sorted(&sample.collect::<Vec<_>>()));
        let rows: Vec<SeriesFeatures> =
            (0..data.x.height()).into_par_iter().map(|row| prepare(data.x.row(row), columns, warp)).collect();
        let (fixed, parameters) = (rows[0].features.len(), data.context.width());
        // The squares tell of a parameter whose sign the data cannot, and whose posterior mean is therefore zero.
        let units = Scaling::of(&data.context);
        let moments = |theta: &[f64]| {
            units
                .apply(theta)
                .chain(units.apply(theta).map(|value| 0.5 * value * value))
                .collect::<Vec<f32>>()
        };
        let targets: Vec<Vec<f32>> = data.context.rows().map(moments).collect();

        let shapes = [
            NewLayer { outputs: CHANNELS, inputs: KERNEL, gain: 1.4 },
            NewLayer { outputs: CHANNELS, inputs: SPAN * CHANNELS, gain: 1.4 },
            NewLayer { outputs: HIDDEN, inputs: CHANNELS + fixed, gain: 1.0 },
            NewLayer { outputs: HIDDEN, inputs: HIDDEN, gain: 1.4 },
            NewLayer { outputs: 2 * parameters, inputs: HIDDEN + fixed, gain: 0.1 },
        ];
        let seed = options.seed.child("series", columns[0]);
        let scaling = Scaling::of(&Matrix::from_rows(fixed, rows.iter().map(|row| &row.features)));
        let mut summariser = Self {
            columns: columns.to_vec(),
            warp,
            scaling,
            layers: Layers::initial(&shapes, seed),
            readout: Vec::new(),
        };
        let steps = (STEPS * (rows.len() as f64 / 1000.0).sqrt() * options.effort.length) as usize;
        // A step costs in proportion to the length.
        let steps = if options.effort.length < 1.0 {
            steps.min(BRIEF_WINDOWS / columns.len().min(MOST_WINDOWS))
        } else {
            steps
        };
        let descent = Descent {
            origins: &data.origins,
            steps,
            batch: 64,
            rate: 5e-3,
            seed: seed.child("order", 0),
            stop: options.stop,
        };
        let mut layers = summariser.layers.clone();
        layers.train(&descent, |linears, batch| {
            let wanted: Vec<f32> = batch.iter().flat_map(|row| &targets[*row as usize]).copied().collect();
            let features = summariser.features(linears, batch.iter().map(|row| &rows[*row as usize]))?;
            let errors = (linears[4].forward(&features)?
                - Tensor::from_vec(wanted, (batch.len(), 2 * parameters), &Device::Cpu)?)?;
            // In logarithms, a parameter that is well determined counts as much as one that is not.
            (errors.sqr()?.mean(0)? + 1e-4)?.log()?.mean_all()
        })?;
        summariser.layers = layers;

        let linears = summariser.layers.linears().map_err(broken)?;
        let chunks =
            rows.par_chunks(64).map(|chunk| summariser.features(&linears, chunk.iter())?.to_vec2::<f32>());
        summariser.readout = readout(&chunks.collect::<Result<Vec<_>>>().map_err(broken)?.concat(), &targets);
        Ok(summariser)
    }

    /// The number of summaries.
    pub fn count(&self) -> usize {
        self.readout.len()
    }

    /// Each row's summaries.
    pub fn apply(&self, rows: &[&[f64]]) -> Result<Vec<Vec<f64>>> {
        let prepared: Vec<SeriesFeatures> =
            rows.iter().map(|x| prepare(x, &self.columns, self.warp)).collect();
        let features = self
            .features(&self.layers.linears()?, prepared.iter())?
            .to_dtype(candle_core::DType::F64)?
            .to_vec2::<f64>()?;
        Ok(features
            .iter()
            .map(|features| self.readout.iter().map(|weights| stats::dot(weights, features)).collect())
            .collect())
    }

    /// The last hidden layer, then the fixed features.
    fn features<'a>(
        &self,
        linears: &[Linear],
        rows: impl Iterator<Item = &'a SeriesFeatures>,
    ) -> Result<Tensor> {
        let stride = self.columns.len().div_ceil(MOST_WINDOWS);
        let spans = ((self.columns.len() - KERNEL) / stride + 1) / SPAN;
        let (mut windows, mut fixed, mut count) = (Vec::new(), Vec::new(), 0);
        for row in rows {
            windows.extend(row.shape.windows(KERNEL).step_by(stride).take(spans * SPAN).flatten());
            fixed.extend(self.scaling.apply(&row.features));
            count += 1;
        }
        // Each convolution is one matrix product, over its windows.
        let windows = Tensor::from_vec::<_, f32>(windows, ((), KERNEL), &Device::Cpu)?;
        let first = linears[0].forward(&windows)?.relu()?.reshape(((), SPAN * CHANNELS))?;
        let pooled = linears[1].forward(&first)?.relu()?.reshape((count, spans, CHANNELS))?.mean(1)?;
        let fixed = Tensor::from_vec(fixed, (count, ()), &Device::Cpu)?;
        let hidden = linears[2].forward(&Tensor::cat(&[&pooled, &fixed], 1)?)?.silu()?;
        Tensor::cat(&[&linears[3].forward(&hidden)?.silu()?, &fixed], 1)
    }
}

/// A series whose extremes lie far outside its bulk is compressed.
fn warp_for(sorted: &[f64]) -> Warp {
    let [least, low, middle, high, most] =
        [0.001, 0.25, 0.5, 0.75, 0.999].map(|probability| stats::quantile(sorted, probability));
    if most - least <= 20.0 * (high - low) || high == low {
        Warp::Identity
    } else if sorted[0] > 0.0 {
        Warp::Log
    } else {
        Warp::Asinh { centre: middle, scale: high - low }
    }
}

struct Readout {
    /// The share of its target's variance.
    explained: f64,
    weights: Vec<f64>,
}

/// Fits the last layer exactly. A square is kept only where it is better predicted than its parameter.
fn readout(features: &[Vec<f32>], targets: &[Vec<f32>]) -> Vec<Vec<f64>> {
    let column =
        |table: &[Vec<f32>], index: usize| table.iter().map(|row| f64::from(row[index])).collect::<Vec<_>>();
    let (rows, size) = (features.len(), features[0].len());
    let (spreads, scaled): (Vec<f64>, Vec<Vec<f64>>) = (0..size)
        .map(|index| column(features, index))
        .map(|values| (stats::sd(&values).max(1e-30), stats::standardised(&values)))
        .unzip();
    // The ridge keeps near-copies among the features from cancelling with huge weights.
    let gram = Matrix::from_fn(size, size, |a, b| {
        stats::dot(&scaled[a], &scaled[b]) / rows as f64 + if a == b { 1e-6 } else { 0.0 }
    });
    let fit = |target: usize| {
        let wanted = stats::standardised(&column(targets, target));
        let cross: Vec<f64> =
            scaled.iter().map(|feature| stats::dot(feature, &wanted) / rows as f64).collect();
        let weights = sparse_coefficients(&gram, &cross, rows);
        Readout {
            explained: stats::dot(&weights, &cross),
            weights: weights.iter().zip(&spreads).map(|(weight, spread)| weight / spread).collect(),
        }
    };
    let mut means: Vec<Readout> = (0..targets[0].len()).map(fit).collect();
    let squares = means.split_off(means.len() / 2);
    let telling: Vec<_> = squares
        .into_iter()
        .zip(&means)
        .filter(|(square, mean)| square.explained > mean.explained + 0.05)
        .map(|(square, _)| square)
        .collect();
    means.into_iter().chain(telling).map(|readout| readout.weights).collect()
}
