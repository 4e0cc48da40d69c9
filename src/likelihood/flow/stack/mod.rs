//! Stacked flows in candle-nn: MAF, RealNVP and NSF are choices of a conditioner's mask and a scalar map.
//!
//! A stack takes the place of the default flow's networks, and maps on from the normal scores of its linear part.

mod map;

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{Linear, Module};

pub use map::Map;

use crate::base::error;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::LN_SQRT_2PI;
use crate::base::seed::Seed;
use crate::likelihood::nn::dense::{self, Descent, Layers, NewLayer};
use crate::likelihood::nn::{Losses, Scaling, squash_derivative};
use crate::store::record::v1::model::constants;

/// Dense layers in each conditioner.
const DENSE: usize = constants::STACK_DENSE;

/// Which values a value's map may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Mask {
    /// All before it (Papamakarios, Pavlakou and Murray 2017).
    Autoregressive,
    /// For one half, the other half (Dinh, Sohl-Dickstein and Bengio 2017).
    Coupling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Architecture {
    pub mask: Mask,
    pub map: Map,
    pub layers: usize,
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    pub architecture: Architecture,
    /// The number of values that it maps.
    pub size: usize,
    pub scaling: Scaling,
    pub layers: Layers,
}

/// Each row's image, and the log density of the row.
pub struct Transformed<Images, Logs> {
    pub images: Images,
    pub log_densities: Logs,
}

/// Each row's log density, and its gradients.
pub struct StackGradients {
    pub log_densities: Vec<f64>,
    pub by_context: Matrix,
    pub by_values: Matrix,
}

/// One layer's masks, for each of its dense layers.
struct Masks {
    dense: Vec<Tensor>,
    highest_degree: usize,
}

/// One layer's network, masked as in MADE: a value's parameters depend on the context and on values of lower degree.
struct MaskedNetwork {
    dense: Vec<Linear>,
    highest_degree: usize,
}

impl MaskedNetwork {
    /// A row of parameters for each value, row after row.
    fn parameters(&self, context: &Tensor, values: &Tensor) -> Result<Tensor> {
        // Far out, a network's answer would grow with every layer until it overflowed.
        let mut features = Tensor::cat(&[context, &values.clamp(-10.0, 10.0)?], 1)?;
        for layer in &self.dense[..DENSE - 1] {
            features = layer.forward(&features)?.silu()?;
        }
        self.dense[DENSE - 1].forward(&features)?.reshape((values.elem_count(), ()))
    }
}

impl Stack {
    /// A stack that is close to the identity.
    pub fn new(architecture: Architecture, context: &Matrix, size: usize, seed: Seed) -> Self {
        let Architecture { map, layers, width, .. } = architecture;
        let dense = [
            NewLayer { outputs: width, inputs: context.width() + size, gain: 1.0 },
            NewLayer { outputs: width, inputs: width, gain: 1.4 },
            NewLayer { outputs: size * map.parameters(), inputs: width, gain: 0.01 },
        ];
        Self {
            architecture,
            size,
            scaling: Scaling::of(context),
            layers: Layers::initial(&dense.repeat(layers), seed),
        }
    }

    pub fn train(&mut self, context: &Matrix, values: &Matrix, descent: &Descent) -> error::Result<Losses> {
        let ((context, values), fixed) =
            (self.tensors(context, values).map_err(dense::broken)?, self.clone());
        let masks = context.dim(1).and_then(|width| fixed.masks(width)).map_err(dense::broken)?;
        self.layers.train(descent, |linears, rows| {
            let (context, values) = (dense::select(&context, rows)?, dense::select(&values, rows)?);
            fixed.transform(&masked(linears, &masks)?, &context, &values)?.log_densities.mean_all()?.neg()
        })
    }

    pub fn forward(&self, context: &Matrix, values: &Matrix) -> Result<Transformed<Matrix, Vec<f64>>> {
        let (context, values) = self.tensors(context, values)?;
        let Transformed { images, log_densities } =
            self.transform(&self.conditioners(&context)?, &context, &values)?;
        let log_densities = log_densities.to_vec1::<f32>()?.into_iter().map(f64::from).collect();
        Ok(Transformed { images: self.matrix(&images)?, log_densities })
    }

    pub fn gradients(&self, context: &Matrix, values: &Matrix) -> Result<StackGradients> {
        let (scaled, values) = self.tensors(context, values)?;
        let (scaled, values) = (Var::from_tensor(&scaled)?, Var::from_tensor(&values)?);
        let log_densities = self.transform(&self.conditioners(&scaled)?, &scaled, &values)?.log_densities;
        let found = log_densities.sum_all()?.backward()?;
        let by = |input: &Var| found.get(input).cloned().map_or_else(|| input.zeros_like(), Ok);
        let (by_scaled, squashed) = (by(&scaled)?.to_vec2::<f32>()?, scaled.to_vec2::<f32>()?);
        Ok(StackGradients {
            log_densities: log_densities.to_vec1::<f32>()?.into_iter().map(f64::from).collect(),
            by_context: Matrix::from_fn(context.height(), context.width(), |row, column| {
                f64::from(by_scaled[row][column]) * squash_derivative(squashed[row][column])
                    / self.scaling.0[column].spread
            }),
            by_values: self.matrix(&by(&values)?)?,
        })
    }

    pub fn inverse(&self, context: &Matrix, images: &Matrix) -> Result<Matrix> {
        let (context, mut values) = self.tensors(context, images)?;
        for conditioner in self.conditioners(&context)?.iter().rev() {
            let images = values.reshape(((), 1))?;
            // Each pass gets the values of one more degree right.
            for _ in 0..conditioner.highest_degree {
                values = self
                    .architecture
                    .map
                    .inverse(&images, &conditioner.parameters(&context, &values)?)?
                    .reshape(((), self.size))?;
            }
        }
        self.matrix(&values)
    }

    fn transform(
        &self,
        conditioners: &[MaskedNetwork],
        context: &Tensor,
        values: &Tensor,
    ) -> Result<Transformed<Tensor, Tensor>> {
        let (mut values, mut log_gradients) = (values.clone(), values.zeros_like()?);
        for conditioner in conditioners {
            let parameters = conditioner.parameters(context, &values)?;
            let (images, log_derivative) =
                self.architecture.map.forward(&values.reshape(((), 1))?, &parameters)?;
            values = images.reshape(((), self.size))?;
            log_gradients = (log_gradients + log_derivative.reshape(((), self.size))?)?;
        }
        let log_densities = (values.sqr()?.affine(-0.5, -LN_SQRT_2PI)? + log_gradients)?.sum(1)?;
        Ok(Transformed { images: values, log_densities })
    }

    fn conditioners(&self, context: &Tensor) -> Result<Vec<MaskedNetwork>> {
        masked(&self.layers.linears()?, &self.masks(context.dim(1)?)?)
    }

    /// The order turns from layer to layer.
    fn masks(&self, context: usize) -> Result<Vec<Masks>> {
        let Architecture { mask, map, layers, width } = self.architecture;
        let of_layer = |layer: usize| {
            let degree = |value: usize| match mask {
                Mask::Autoregressive if layer.is_multiple_of(2) => 1 + value,
                Mask::Autoregressive => self.size - value,
                Mask::Coupling => 1 + (value + layer) % 2.min(self.size),
            };
            let highest = (0..self.size).map(degree).max().unwrap_or(1);
            let inputs: Vec<usize> =
                std::iter::repeat_n(0, context).chain((0..self.size).map(degree)).collect();
            let hidden: Vec<usize> = (0..width).map(|unit| unit * highest / width).collect();
            let outputs: Vec<usize> =
                (0..self.size * map.parameters()).map(|at| degree(at / map.parameters()) - 1).collect();
            let joining = |to: &[usize], from: &[usize]| {
                let allowed = to.iter().flat_map(|to| from.iter().map(move |from| f32::from(from <= to)));
                Tensor::from_vec(allowed.collect(), (to.len(), from.len()), &Device::Cpu)
            };
            let dense = [joining(&hidden, &inputs)?, joining(&hidden, &hidden)?, joining(&outputs, &hidden)?];
            Ok(Masks { dense: dense.into(), highest_degree: highest })
        };
        (0..layers).map(of_layer).collect()
    }

    fn tensors(&self, context: &Matrix, values: &Matrix) -> Result<(Tensor, Tensor)> {
        let singles: Vec<f32> = values.values().iter().map(|value| *value as f32).collect();
        Ok((
            self.scaling.tensor(context)?,
            Tensor::from_vec(singles, (values.height(), self.size), &Device::Cpu)?,
        ))
    }

    fn matrix(&self, tensor: &Tensor) -> Result<Matrix> {
        Ok(Matrix::from_rows(self.size, tensor.to_dtype(candle_core::DType::F64)?.to_vec2::<f64>()?))
    }
}

fn masked(linears: &[Linear], masks: &[Masks]) -> Result<Vec<MaskedNetwork>> {
    let conditioner = |(linears, masks): (&[Linear], &Masks)| {
        let dense = linears
            .iter()
            .zip(&masks.dense)
            .map(|(linear, mask)| Ok(Linear::new((linear.weight() * mask)?, linear.bias().cloned())));
        Ok(MaskedNetwork { dense: dense.collect::<Result<_>>()?, highest_degree: masks.highest_degree })
    };
    linears.chunks(DENSE).zip(masks).map(conditioner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_weight_that_a_mask_lets_through_gets_a_gradient() -> Result<()> {
        let table = |width: usize| {
            Matrix::from_rows(
                width,
                (0..400).map(|row| {
                    (1..=width).map(|column| 4.0 * ((row * column + width) as f64).sin()).collect::<Vec<_>>()
                }),
            )
        };
        for (mask, map) in [(Mask::Autoregressive, Map::Affine), (Mask::Coupling, Map::Spline)] {
            let stack =
                Stack::new(Architecture { mask, map, layers: 2, width: 12 }, &table(2), 3, Seed::new(1));
            let variable = |linear: &Linear| {
                Ok(Linear::new(Var::from_tensor(linear.weight())?.into_inner(), linear.bias().cloned()))
            };
            let linears: Vec<Linear> = stack.layers.linears()?.iter().map(variable).collect::<Result<_>>()?;
            let ((context, values), masks) = (stack.tensors(&table(2), &table(3))?, stack.masks(2)?);
            let evaluations = stack
                .transform(&masked(&linears, &masks)?, &context, &values)?
                .log_densities
                .sum_all()?
                .backward()?;
            for (linears, Masks { dense: masks, .. }) in linears.chunks(DENSE).zip(&masks) {
                for (position, (linear, mask)) in linears.iter().zip(masks).enumerate() {
                    let moved = evaluations
                        .get(linear.weight())
                        .unwrap()
                        .ne(0.0)?
                        .to_dtype(candle_core::DType::F32)?;
                    assert_eq!(
                        moved.to_vec2::<f32>()?,
                        mask.to_vec2::<f32>()?,
                        "{map:?}, dense layer {position}"
                    );
                }
            }
        }
        Ok(())
    }
}
