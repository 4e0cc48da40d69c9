//! Learnt summaries of a long series or an image, by regression of θ on it (Fearnhead and Prangle 2012).
//!
//! Pooled convolutions stand beside fixed features. Under the flow's own loss such a network would collapse to a
//! constant, so it has this objective of its own.

use candle_core::{Device, Result, Tensor};
use candle_nn::{Linear, Module};
use rayon::prelude::*;

use super::image::Image;
use super::options::FlowOptions;
use super::series::{self, CHANNELS, MOST_WINDOWS, Prepared};
use crate::base::error;
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::sparse_coefficients;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::encoding::Warp;
use crate::likelihood::nn::Scaling;
use crate::likelihood::nn::dense::{Descent, Layers, NewLayer, broken};
use crate::likelihood::training_set::TrainingSet;

const HIDDEN: usize = 48;
const ROWS_FOR_A_FEATURE: usize = 4;
const MOST_FOR_WARP: usize = 1_000_000;
/// Steps of training when there are a thousand rows. They grow with the root of that number.
const STEPS: f64 = 400.0;
/// Steps × windows in a training that is not the final one.
const BRIEF_WINDOWS: usize = 60_000;

/// An output that learnt summaries stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct LongOutput {
    /// Its columns of x that are observed.
    pub columns: Vec<usize>,
    /// Unless it is read as a series.
    pub image: Option<Image>,
}

impl LongOutput {
    fn prepare(&self, x: &[f64], warp: Warp) -> Prepared {
        let Some(image) = &self.image else {
            return series::prepare(&Vec::from_iter(
                self.columns.iter().map(|column| warp.apply(x[*column])),
            ));
        };
        let mut values = vec![f64::NAN; x.len()];
        self.columns.iter().for_each(|column| values[*column] = warp.apply(x[*column]));
        image.prepare(|column| values[column])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summariser {
    pub output: LongOutput,
    pub warp: Warp,
    pub scaling: Scaling,
    pub layers: Layers,
    /// Each summary's weights on the last hidden layer and the fixed features.
    pub readout: Vec<Vec<f64>>,
}

impl Summariser {
    pub fn fit(data: &TrainingSet, output: &LongOutput, options: FlowOptions) -> error::Result<Self> {
        let columns = &output.columns;
        let sample = stratified(data.x.height(), (MOST_FOR_WARP / columns.len()).clamp(20, 200))
            .flat_map(|row| columns.iter().map(move |column| data.x.row(row)[*column]));
        let warp = warp_for(&stats::sorted(&sample.collect::<Vec<_>>()));
        let rows: Vec<Prepared> =
            (0..data.x.height()).into_par_iter().map(|row| output.prepare(data.x.row(row), warp)).collect();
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

        let ([first, second], pooled, windows) = match &output.image {
            Some(image) => (image.convolutions(), 2 * CHANNELS, image.windows()),
            None => (series::CONVOLUTIONS, CHANNELS, columns.len().min(MOST_WINDOWS)),
        };
        let shapes = [
            first,
            second,
            NewLayer { outputs: HIDDEN, inputs: pooled + fixed, gain: 1.0 },
            NewLayer { outputs: HIDDEN, inputs: HIDDEN, gain: 1.4 },
            NewLayer { outputs: 2 * parameters, inputs: HIDDEN + fixed, gain: 0.1 },
        ];
        let seed = options.seed.child("series", columns[0]);
        let scaling = Scaling::of(&Matrix::from_rows(fixed, rows.iter().map(|row| &row.features)));
        let mut summariser = Self {
            output: output.clone(),
            warp,
            scaling,
            layers: Layers::initial(&shapes, seed),
            readout: Vec::new(),
        };
        let steps = (STEPS * (rows.len() as f64 / 1000.0).sqrt() * options.effort.length) as usize;
        // A step costs in proportion to the length.
        let steps = if options.effort.length < 1.0 { steps.min(BRIEF_WINDOWS / windows) } else { steps };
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
        // With so few images the hidden units have learnt the targets by heart, and would displace the fixed features.
        let unused =
            if output.image.is_some() && rows.len() < ROWS_FOR_A_FEATURE * fixed { HIDDEN } else { 0 };
        let features = chunks.collect::<Result<Vec<_>>>().map_err(broken)?.concat();
        let used: Vec<Vec<f32>> = features.iter().map(|row| row[unused..].to_vec()).collect();
        summariser.readout = readout(&used, &targets)
            .into_iter()
            .map(|weights| [vec![0.0; unused], weights].concat())
            .collect();
        Ok(summariser)
    }

    /// The number of summaries.
    pub fn count(&self) -> usize {
        self.readout.len()
    }

    /// Each row's summaries.
    pub fn apply(&self, rows: &[&[f64]]) -> Result<Vec<Vec<f64>>> {
        let prepared: Vec<Prepared> = rows.iter().map(|x| self.output.prepare(x, self.warp)).collect();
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
    fn features<'a>(&self, linears: &[Linear], rows: impl Iterator<Item = &'a Prepared>) -> Result<Tensor> {
        let rows: Vec<&Prepared> = rows.collect();
        let pooled = match &self.output.image {
            Some(image) => image.pooled(linears, &rows)?,
            None => series::pooled(linears, &rows)?,
        };
        let fixed: Vec<f32> = rows.iter().flat_map(|row| self.scaling.apply(&row.features)).collect();
        let fixed = Tensor::from_vec(fixed, (rows.len(), ()), &Device::Cpu)?;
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
        // With more features than rows a regression tells nothing, so only the most correlated enter.
        let mut entered = Vec::from_iter(0..size);
        if size >= rows {
            entered.sort_by(|a, b| cross[*b].abs().total_cmp(&cross[*a].abs()));
            entered.truncate((rows / 3).max(1));
        }
        let own: Vec<f64> = entered.iter().map(|feature| cross[*feature]).collect();
        let found =
            sparse_coefficients(&gram.select(entered.iter().copied()).select_columns(&entered), &own, rows);
        let mut weights = vec![0.0; size];
        entered.iter().zip(found).for_each(|(feature, weight)| weights[*feature] = weight);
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
