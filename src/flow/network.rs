//! The weights of one small network, in the flat layout that the kernels and candle share.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::kernel::mixture::{COMPONENTS, HEAD, LOG_WIDTHS, OFFSETS};
use super::kernel::{Buffer, TILE_ROWS};
use crate::seed::Seed;

/// `depth` hidden layers of `width` SiLU units, then a head that reads the last of them and the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub inputs: usize,
    pub width: usize,
    pub depth: usize,
}

/// Where a dense layer lies among the weights: an `inputs` × `outputs` matrix, then the bias.
pub struct Layer {
    start: usize,
    pub inputs: usize,
    pub outputs: usize,
    /// Its first input among the features, which are the hidden layers in order and then the inputs.
    pub reads: usize,
}

impl Layer {
    pub fn weights(&self) -> Range<usize> {
        self.start..self.start + self.inputs * self.outputs
    }

    pub fn bias(&self) -> Range<usize> {
        self.weights().end..self.weights().end + self.outputs
    }

    /// The weights that leave one input.
    pub fn fan_out(&self, input: usize) -> Range<usize> {
        self.start + input * self.outputs..self.start + (input + 1) * self.outputs
    }
}

impl Shape {
    /// Pads the inputs to whole tiles; the extra ones are always zero.
    pub fn new(inputs: usize, width: usize, depth: usize) -> Self {
        Self { inputs: inputs.next_multiple_of(TILE_ROWS), width, depth }
    }

    /// Layers 0 to `depth`, of which the last is the head.
    #[inline(always)]
    pub fn layer(self, index: usize) -> Layer {
        let Self { inputs, width, depth } = self;
        let outputs = if index == depth { HEAD } else { width };
        match index.checked_sub(1) {
            None => Layer { start: 0, inputs, outputs, reads: depth * width },
            Some(before) => Layer {
                start: (inputs + 1) * width + before * (width + 1) * width,
                inputs: if index == depth { width + inputs } else { width },
                outputs,
                reads: before * width,
            },
        }
    }

    pub fn weight_count(self) -> usize {
        self.layer(self.depth).bias().end
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub shape: Shape,
    /// Saved as a tensor, apart from the rest.
    #[serde(skip)]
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
