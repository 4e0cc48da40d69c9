//! The weights of one small network.

use rand::RngExt;

use super::buffer::Buffer;
use super::head::{COMPONENTS, HEAD, LOG_WIDTHS, OFFSETS};
use super::shape::Shape;
use crate::base::seed::Seed;

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub shape: Shape,
    pub weights: Buffer,
}

impl Network {
    /// A network whose mixture is the standard normal, whatever its inputs.
    pub fn standard_normal(inputs: usize) -> Self {
        let shape = Shape::new(inputs, HEAD, 0);
        Self { shape, weights: Buffer::zeros(shape.weight_count()) }
    }

    /// A starting point close to the standard normal, so that training begins at the linear fit.
    pub fn initial(shape: Shape, seed: Seed) -> Self {
        let mut rng = seed.rng();
        let mut weights = Buffer::zeros(shape.weight_count());
        for index in 0..=shape.depth {
            let layer = shape.layer(index);
            let gain = if index == shape.depth { 0.05 } else { [0.8, 1.4][index.min(1)] };
            let bound = gain * (3.0 / layer.inputs as f32).sqrt();
            weights[layer.start..layer.bias().end].fill_with(|| rng.random_range(-bound..bound));
        }
        let bias = &mut weights[shape.layer(shape.depth).bias()];
        for k in 0..COMPONENTS {
            // Identical components would stay identical.
            bias[OFFSETS + k] += 0.3 * (k as f32 - (COMPONENTS / 2) as f32);
            bias[LOG_WIDTHS + k] += rng.random_range(-0.3..0.1);
        }
        Self { shape, weights }
    }
}
