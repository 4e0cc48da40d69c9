//! A block of rows through one network, forwards and backwards, with no allocation.

use std::cell::RefCell;

use pulp::Simd;

use super::LANES;
use super::mixture::{self, TARGET};
use super::product::{Addend, Finish, Strided, Unchanged, multiply};
use super::transpose::transpose;
use super::vector::Vector;
use crate::likelihood::nn::buffer::Buffer;
use crate::likelihood::nn::head::{HEAD, LOCATION};
use crate::likelihood::nn::scaling::SQUASH_KNEE;
use crate::likelihood::nn::shape::{LARGEST_REGRESSOR, Layer, REGRESSOR_SCALE, Regressors, Shape};

thread_local! {
    /// Evaluation memory for each shape of network met so far.
    static BLOCKS: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) };
}

/// Memory for `LANES` rows, stored feature by feature so that a register holds one feature of many rows.
pub struct Block {
    shape: Shape,
    /// Each hidden layer, then the inputs: the head reads the last layer and the inputs as one.
    features: Buffer,
    /// The activation function's derivative at each hidden unit.
    gradients: Buffer,
    target: Buffer,
    /// The gradient at the outputs of the layer in hand; first of all, the head itself.
    upstream: Buffer,
    /// The features again, stored row by row.
    transposed: Buffer,
    downstream: Buffer,
    regressors: Buffer,
    /// Of the regressors, and then the gradient by them.
    coefficients: Buffer,
}

impl Block {
    pub fn new(shape: Shape) -> Self {
        let lines = |count: usize| Buffer::zeros(count * LANES);
        let regressors = shape.coefficients().map_or(0, |layer| layer.outputs);
        let (hidden, widest) = (shape.depth * shape.width, shape.width.max(HEAD).max(regressors));
        Self {
            shape,
            features: lines(hidden + shape.inputs),
            gradients: lines(hidden),
            target: lines(TARGET),
            upstream: lines(widest),
            transposed: lines(widest),
            downstream: lines(widest),
            regressors: lines(regressors),
            coefficients: lines(widest),
        }
    }

    /// Lends this thread's block of that shape.
    pub fn with<T>(shape: Shape, work: impl FnOnce(&mut Self) -> T) -> T {
        BLOCKS.with_borrow_mut(|blocks| {
            let known = blocks.iter().position(|block| block.shape == shape).unwrap_or_else(|| {
                blocks.push(Self::new(shape));
                blocks.len() - 1
            });
            work(&mut blocks[known])
        })
    }

    /// The inputs and the target, each in lines of `LANES`, for the caller to fill.
    pub fn lines(&mut self) -> (&mut [f32], &mut [f32]) {
        (&mut self.features[self.shape.depth * self.shape.width * LANES..], &mut self.target)
    }

    /// Fills the lanes from rows that each hold the inputs and then the target.
    pub fn gather<'a>(&mut self, rows: impl Iterator<Item = &'a [f32]>) {
        let (inputs, target) = self.lines();
        let (inputs, target) = (inputs.as_chunks_mut::<LANES>().0, target.as_chunks_mut::<LANES>().0);
        for (lane, row) in (0..LANES).zip(rows) {
            let (row_inputs, row_target) = row.split_at(inputs.len());
            inputs.iter_mut().zip(row_inputs).for_each(|(line, value)| line[lane] = *value);
            target.iter_mut().zip(row_target).for_each(|(line, value)| line[lane] = *value);
        }
    }

    #[inline(always)]
    pub(super) fn forward<S: Simd, const GRADIENT: bool>(
        &mut self,
        simd: S,
        weights: &[f32],
    ) -> [f32; LANES] {
        self.forward_to_head::<S, GRADIENT>(simd, weights);
        let mut result = [0.0; LANES];
        mixture::log_probability::<S, GRADIENT>(simd, &mut self.upstream, &self.target, &mut result);
        result
    }

    #[inline(always)]
    pub(super) fn forward_to_head<S: Simd, const GRADIENT: bool>(&mut self, simd: S, weights: &[f32]) {
        let Shape { width, depth, .. } = self.shape;
        let size = width * LANES;
        let (hidden, inputs) = self.features.split_at_mut(depth * size);
        for index in 0..depth {
            let (layer, (before, units)) = (self.shape.layer(index), hidden.split_at_mut(index * size));
            let read =
                if index == 0 { &inputs[..layer.inputs * LANES] } else { &before[layer.reads * LANES..] };
            let left = Strided::transposed(&weights[layer.weights()], layer.outputs);
            let silu = Silu::<GRADIENT> { gradients: &mut self.gradients[index * size..][..size] };
            multiply(simd, left, read, LANES, Addend::Bias(&weights[layer.bias()]), silu, &mut units[..size]);
        }
        let head = self.shape.layer(depth);
        let left = Strided::transposed(&weights[head.weights()], HEAD);
        let read = &self.features[head.reads * LANES..][..head.inputs * LANES];
        let bias = Addend::Bias(&weights[head.bias()]);
        multiply(simd, left, read, LANES, bias, Unchanged, &mut self.upstream[..HEAD * LANES]);
        if let Some(layer) = self.shape.coefficients() {
            self.add_regression(simd, weights, &layer);
        }
    }

    /// Adds each regressor times its coefficient to the head's location.
    #[inline(always)]
    fn add_regression<S: Simd>(&mut self, simd: S, weights: &[f32], layer: &Layer) {
        let Shape { width, depth, regressors: Regressors { first, count }, .. } = self.shape;
        let left = Strided::transposed(&weights[layer.weights()], layer.outputs);
        let (read, bias) = (&self.features[layer.reads * LANES..][..width * LANES], &weights[layer.bias()]);
        let coefficients = &mut self.coefficients[..layer.outputs * LANES];
        multiply(simd, left, read, LANES, Addend::Bias(bias), Unchanged, coefficients);
        let inputs = &self.features[(depth * width + first) * LANES..];
        for lane in (0..LANES).step_by(S::F32_LANES) {
            let mut location = Vector::load(simd, &self.upstream, LOCATION * LANES + lane);
            for at in (lane..count * LANES).step_by(LANES) {
                let input = Vector::load(simd, inputs, at).clamp(-LARGEST_REGRESSOR, LARGEST_REGRESSOR);
                let far = (input.abs() - SQUASH_KNEE).exp() + (SQUASH_KNEE - 1.0);
                let far = (-far).when(input.below(0.0), far);
                let regressor = input.when(input.abs().below(SQUASH_KNEE), far) * REGRESSOR_SCALE;
                regressor.store(&mut self.regressors, at);
                location = regressor.mul_add(Vector::load(simd, coefficients, at), location);
            }
            location.store(&mut self.upstream, LOCATION * LANES + lane);
        }
    }

    /// The head, after a pass with no gradient.
    #[inline(always)]
    pub(super) fn head(&self) -> &[f32] {
        &self.upstream[..HEAD * LANES]
    }

    /// Adds the gradient of the block's summed loss to `gradient`; follows `forward::<_, true>`.
    #[inline(always)]
    pub(super) fn backward<S: Simd>(&mut self, simd: S, weights: &[f32], gradient: &mut [f32]) {
        for index in (0..=self.shape.depth).rev() {
            let layer = self.shape.layer(index);
            self.add_layer_gradient(simd, &layer, gradient);
            match self.shape.coefficients() {
                Some(own) if index == self.shape.depth => {
                    self.descend_from_both(simd, weights, &own, gradient)
                }
                _ if index > 0 => self.descend(simd, weights, index),
                _ => {}
            }
        }
    }

    /// As `descend` from the head, and through the coefficients' layer, whose own gradient it adds.
    #[inline(always)]
    fn descend_from_both<S: Simd>(&mut self, simd: S, weights: &[f32], layer: &Layer, gradient: &mut [f32]) {
        let (Shape { width, depth, .. }, lines) = (self.shape, layer.outputs * LANES);
        for at in (0..lines).step_by(S::F32_LANES) {
            let by_location = Vector::load(simd, &self.upstream, LOCATION * LANES + at % LANES);
            (Vector::load(simd, &self.regressors, at) * by_location).store(&mut self.coefficients, at);
        }
        let (units, left) =
            (width * LANES, Strided::plain(&weights[self.shape.layer(depth).weights()], HEAD));
        let incoming = &self.upstream[..HEAD * LANES];
        multiply(simd, left, incoming, LANES, Addend::Zero, Unchanged, &mut self.downstream[..units]);

        std::mem::swap(&mut self.upstream, &mut self.coefficients);
        self.add_layer_gradient(simd, layer, gradient);
        let left = Strided::plain(&weights[layer.weights()], layer.outputs);
        let gradients = Elementwise(&self.gradients[(depth - 1) * units..][..units]);
        multiply(
            simd,
            left,
            &self.upstream[..lines],
            LANES,
            Addend::Kept,
            gradients,
            &mut self.downstream[..units],
        );
        std::mem::swap(&mut self.upstream, &mut self.downstream);
    }

    /// From the gradient at the head to that at the inputs, which it adds to `by_inputs`. It follows a pass with gradients.
    #[inline(always)]
    pub(super) fn backward_to_inputs<S: Simd>(
        &mut self,
        simd: S,
        weights: &[f32],
        by_head: &[f32],
        by_inputs: &mut [f32],
    ) {
        self.upstream[..HEAD * LANES].copy_from_slice(by_head);
        for index in (0..=self.shape.depth).rev() {
            let layer = self.shape.layer(index);
            if index == 0 || index == self.shape.depth {
                let direct = layer.fan_out(layer.inputs - self.shape.inputs).start..layer.weights().end;
                let left = Strided::plain(&weights[direct], layer.outputs);
                let incoming = &self.upstream[..layer.outputs * LANES];
                multiply(simd, left, incoming, LANES, Addend::Kept, Unchanged, by_inputs);
            }
            if index > 0 {
                self.descend(simd, weights, index);
            }
        }
    }

    /// From the gradient at this layer's sums to that at the sums of the layer before.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, weights: &[f32], index: usize) {
        let (layer, units) = (self.shape.layer(index), self.shape.width * LANES);
        let left = Strided::plain(&weights[layer.weights()], layer.outputs);
        let (incoming, gradients) = (
            &self.upstream[..layer.outputs * LANES],
            Elementwise(&self.gradients[(index - 1) * units..][..units]),
        );
        multiply(simd, left, incoming, LANES, Addend::Zero, gradients, &mut self.downstream[..units]);
        std::mem::swap(&mut self.upstream, &mut self.downstream);
    }

    #[inline(always)]
    fn add_layer_gradient<S: Simd>(&mut self, simd: S, layer: &Layer, gradient: &mut [f32]) {
        let by_row = &mut self.transposed[..layer.outputs * LANES];
        transpose::<S>(&self.upstream[..layer.outputs * LANES], by_row);
        let left = Strided::plain(&self.features[layer.reads * LANES..], LANES);
        multiply(simd, left, by_row, layer.outputs, Addend::Kept, Unchanged, &mut gradient[layer.weights()]);
        let bias = &mut gradient[layer.bias()];
        for at in (0..layer.outputs).step_by(S::F32_LANES) {
            let (mut even, mut odd) = (Vector::load(simd, bias, at), Vector::splat(simd, 0.0));
            for pair in by_row.chunks_exact(2 * layer.outputs) {
                even = even + Vector::load(simd, pair, at);
                odd = odd + Vector::load(simd, pair, layer.outputs + at);
            }
            (even + odd).store(bias, at);
        }
    }
}

/// x / (1 + e⁻ˣ), whose gradients are kept if they are wanted.
struct Silu<'a, const GRADIENTS: bool> {
    gradients: &'a mut [f32],
}

impl<const GRADIENTS: bool> Finish for Silu<'_, GRADIENTS> {
    #[inline(always)]
    fn apply<S: Simd>(&mut self, x: Vector<S>, at: usize) -> Vector<S> {
        let (one, divisor) = (x.constant(1.0), x.one_plus_exp_of_negative());
        if !GRADIENTS {
            return x / divisor;
        }
        let gate = one / divisor;
        let value = x * gate;
        value.mul_add(one - gate, gate).store(self.gradients, at);
        value
    }
}

/// Entry by entry.
struct Elementwise<'a>(&'a [f32]);

impl Finish for Elementwise<'_> {
    #[inline(always)]
    fn apply<S: Simd>(&mut self, sum: Vector<S>, at: usize) -> Vector<S> {
        sum * Vector::load(sum.simd, self.0, at)
    }
}
