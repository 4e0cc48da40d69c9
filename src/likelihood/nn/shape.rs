//! The flat layout of a network's weights, which the kernels and candle share.

use std::ops::Range;

use super::head::HEAD;

/// The rows of a matrix product that the kernels work on at once.
pub const TILE_ROWS: usize = 4;

/// `depth` hidden layers of `width` SiLU units, then a head that reads the last of them and the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub inputs: usize,
    pub width: usize,
    pub depth: usize,
    pub regressors: Regressors,
}

/// The inputs for which the last hidden layer also gives coefficients in the mixture's location, as kriging does for its
/// neighbours. Hidden units alone would learn such products badly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Regressors {
    pub first: usize,
    pub count: usize,
}

/// A regressor is its input times this, so that their many weights move the location no faster than the head's do.
pub const REGRESSOR_SCALE: f32 = 0.25;
/// It is not squashed, unless its input is past this size.
pub const LARGEST_REGRESSOR: f32 = 6.0;

/// Where a dense layer lies among the weights: an `inputs` × `outputs` matrix, then the bias.
pub struct Layer {
    pub start: usize,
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
        Self { inputs: inputs.next_multiple_of(TILE_ROWS), width, depth, regressors: Regressors::default() }
    }

    /// Layers 0 to `depth`, of which the last is the head.
    #[inline(always)]
    pub fn layer(self, index: usize) -> Layer {
        let Self { inputs, width, depth, .. } = self;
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

    /// The layer that gives the regressors' coefficients, padded to whole heads. It follows the head among the weights.
    #[inline(always)]
    pub fn coefficients(self) -> Option<Layer> {
        let head = self.layer(self.depth);
        let outputs = self.regressors.count.next_multiple_of(HEAD);
        (outputs > 0).then(|| Layer {
            start: head.bias().end,
            inputs: self.width,
            outputs,
            reads: head.reads,
        })
    }

    pub fn weight_count(self) -> usize {
        self.coefficients().unwrap_or(self.layer(self.depth)).bias().end
    }
}
