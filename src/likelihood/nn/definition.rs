//! The networks and their mixtures, defined in candle-nn.
//!
//! This is the reference. The fused kernels do all of the work, and are tested against its values and gradients.

use candle_core::{D, Result, Tensor};
use candle_nn::{Linear, Module};

use super::head::{COMPONENTS, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};
use super::kernel::mixture::{LOG_SCALE_LIMIT, LOG_WIDTH_LIMIT};
use super::scaling::SQUASH_KNEE;
use super::shape::{LARGEST_REGRESSOR, Layer, REGRESSOR_SCALE, Regressors, Shape};
use crate::base::math::stats::LN_SQRT_2PI;

/// From a batch of inputs to the mixture that each row's output follows.
pub struct Conditioner {
    hidden: Vec<Linear>,
    head: Linear,
    coefficients: Option<Linear>,
    regressors: Regressors,
}

/// Three tensors of rows × components.
pub struct Mixtures {
    pub log_weights: Tensor,
    pub means: Tensor,
    pub log_scales: Tensor,
}

impl Conditioner {
    /// The layers are views of `weights`, so gradients reach that one tensor.
    pub fn new(shape: Shape, weights: &Tensor) -> Result<Self> {
        let linear = |layer: Layer| {
            let matrix = weights.narrow(0, layer.weights().start, layer.weights().len())?;
            let bias = weights.narrow(0, layer.bias().start, layer.outputs)?;
            Ok(Linear::new(matrix.reshape((layer.inputs, layer.outputs))?.t()?, Some(bias)))
        };
        Ok(Self {
            hidden: (0..shape.depth).map(|index| linear(shape.layer(index))).collect::<Result<_>>()?,
            head: linear(shape.layer(shape.depth))?,
            coefficients: shape.coefficients().map(linear).transpose()?,
            regressors: shape.regressors,
        })
    }

    #[cfg(feature = "bench")]
    pub fn of(network: &super::Network) -> Result<Self> {
        Self::new(network.shape, &Tensor::new(&network.weights[..], &candle_core::Device::Cpu)?)
    }

    /// What the regressors add to the location, given the last hidden layer.
    fn regression(&self, inputs: &Tensor, hidden: &Tensor) -> Result<Tensor> {
        let Some(layer) = &self.coefficients else { return inputs.narrow(1, 0, 1)?.zeros_like() };
        let Regressors { first, count } = self.regressors;
        let squashed = inputs.narrow(1, first, count)?.clamp(-LARGEST_REGRESSOR, LARGEST_REGRESSOR)?;
        let within = squashed.clamp(-SQUASH_KNEE, SQUASH_KNEE)?;
        let beyond = (squashed - &within)?;
        let values = (within + ((beyond.abs()?.exp()? - 1.0)? * beyond.sign()?)?)?;
        (layer.forward(hidden)?.narrow(1, 0, count)? * values)?.sum_keepdim(1)? * f64::from(REGRESSOR_SCALE)
    }

    pub fn mixtures(&self, inputs: &Tensor) -> Result<Mixtures> {
        let mut features = inputs.clone();
        for layer in &self.hidden {
            features = layer.forward(&features)?.silu()?;
        }
        let regression = self.regression(inputs, &features)?;
        if !self.hidden.is_empty() {
            features = Tensor::cat(&[&features, inputs], 1)?;
        }
        let head = self.head.forward(&features)?;
        let rows = |first: usize, count: usize| head.narrow(1, first, count)?.contiguous();
        let log_scale = rows(LOG_SCALE, 1)?.clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)?;
        let log_widths = rows(LOG_WIDTHS, COMPONENTS)?.clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT)?;
        let logits = Tensor::cat(&[log_scale.zeros_like()?, rows(LOGITS + 1, COMPONENTS - 1)?], 1)?;
        Ok(Mixtures {
            log_weights: candle_nn::ops::log_softmax(&logits, D::Minus1)?,
            means: rows(OFFSETS, COMPONENTS)?
                .broadcast_mul(&log_scale.exp()?)?
                .broadcast_add(&(rows(LOCATION, 1)? + regression)?)?,
            log_scales: log_widths.broadcast_add(&log_scale)?,
        })
    }
}

impl Mixtures {
    fn standardise(&self, column: &Tensor) -> Result<Tensor> {
        column.broadcast_sub(&self.means)? / self.log_scales.exp()?
    }

    /// The log density at `points`, which is rows × 1.
    pub fn log_density(&self, points: &Tensor) -> Result<Tensor> {
        let normal = self.standardise(points)?.sqr()?.affine(-0.5, -LN_SQRT_2PI)?;
        ((normal - &self.log_scales)? + &self.log_weights)?.log_sum_exp(1)
    }

    /// The log probability between `low` and `high`, each rows × 1.
    #[cfg(test)]
    pub fn log_mass(&self, low: &Tensor, high: &Tensor) -> Result<Tensor> {
        let erf = |edge: &Tensor| (self.standardise(edge)? * std::f64::consts::FRAC_1_SQRT_2)?.erf();
        (((erf(high)? - erf(low)?)? * 0.5)? * self.log_weights.exp()?)?.sum(1)?.log()
    }
}
