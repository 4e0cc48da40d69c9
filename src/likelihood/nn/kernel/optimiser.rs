//! AdamW with clipped evaluations, input selection and a moving average of the weights.

use pulp::Simd;

use super::vector::Vector;
use crate::likelihood::nn::buffer::Buffer;
use crate::likelihood::nn::network::Network;
use crate::likelihood::nn::shape::Shape;

const MOMENTUM: f32 = 0.9;
const SQUARE_MOMENTUM: f32 = 0.99;
const LARGEST_GRADIENT_NORM: f32 = 2.0;

/// The settings of one update.
#[derive(Clone, Copy)]
pub struct Update {
    pub rate: f32,
    /// The share of that rate at which the head follows its gradient.
    pub head_share: f32,
    /// Rows summed in the gradient.
    pub rows: usize,
    /// The pull of each input's first-layer weights, as a group, towards zero.
    pub sparsity: f32,
    /// The first inputs, which are spared that pull.
    pub spared: usize,
    /// What each weight's decay is multiplied by.
    pub restraint: f32,
    /// The new weights' share of the moving average.
    pub averaging: f32,
}

pub struct Optimiser {
    shape: Shape,
    pub weights: Buffer,
    pub average: Network,
    pub gradient: Buffer,
    decay: Buffer,
    mean: Buffer,
    square: Buffer,
    steps: i32,
}

impl Optimiser {
    /// `decay` holds each weight's decay per unit of learning rate.
    pub fn new(network: Network, decay: Buffer) -> Self {
        let zeros = || Buffer::zeros(network.weights.len());
        let (shape, weights) = (network.shape, network.weights.clone());
        Self {
            shape,
            weights,
            gradient: zeros(),
            decay,
            mean: zeros(),
            square: zeros(),
            steps: 0,
            average: network,
        }
    }

    /// Applies the gradient and clears it.
    #[inline(always)]
    pub(super) fn update<S: Simd>(&mut self, simd: S, step: Update) {
        self.steps = self.steps.saturating_add(1);
        let mean_norm = norm(simd, &self.gradient) / step.rows as f32;
        let scale = (LARGEST_GRADIENT_NORM / mean_norm).min(1.0) / step.rows as f32;
        let unbiased = (1.0 - SQUARE_MOMENTUM.powi(self.steps)).sqrt() / (1.0 - MOMENTUM.powi(self.steps));
        let zero = Vector::splat(simd, 0.0);
        let (length, head) = (self.weights.len(), self.shape.layer(self.shape.depth).start);
        let (weights, evaluations, decay) =
            (&mut self.weights[..length], &mut self.gradient[..length], &self.decay[..length]);
        let (means, squares) = (&mut self.mean[..length], &mut self.square[..length]);
        let averages = &mut self.average.weights[..length];
        for at in (0..length).step_by(S::F32_LANES) {
            let gradient = (Vector::load(simd, evaluations, at) * scale).flushed();
            let mean = (Vector::load(simd, means, at) - gradient)
                .mul_add(zero.constant(MOMENTUM), gradient)
                .flushed();
            let latest = gradient.mul_add(gradient, zero.constant(1e-14));
            let square =
                (Vector::load(simd, squares, at) - latest).mul_add(zero.constant(SQUARE_MOMENTUM), latest);
            let weight = Vector::load(simd, weights, at);
            let pace = if at < head { unbiased } else { unbiased * step.head_share };
            let change =
                weight.mul_add(Vector::load(simd, decay, at) * step.restraint, mean * pace / square.sqrt());
            let average = Vector::load(simd, averages, at);
            (weight - average).mul_add(zero.constant(step.averaging), average).flushed().store(averages, at);
            change.mul_add(zero.constant(-step.rate), weight).flushed().store(weights, at);
            mean.store(means, at);
            square.store(squares, at);
            zero.store(evaluations, at);
        }
        self.shrink_inputs(simd, step.rate * step.sparsity, step.spared);
    }

    /// A group lasso that eases as an input proves useful: idle inputs stay at zero, the rest are hardly biased.
    #[inline(always)]
    fn shrink_inputs<S: Simd>(&mut self, simd: S, pull: f32, spared: usize) {
        let (first, head) = (self.shape.layer(0), self.shape.layer(self.shape.depth));
        for input in spared..self.shape.inputs {
            let direct = head.fan_out(head.inputs - self.shape.inputs + input);
            let hidden = if self.shape.depth == 0 { 0..0 } else { first.fan_out(input) };
            let size =
                norm(simd, &self.weights[direct.clone()]).hypot(norm(simd, &self.weights[hidden.clone()]));
            let kept = (1.0 - pull / (size * (1.0 + size) + 1e-12)).max(0.0);
            for group in [direct, hidden] {
                for weight in &mut self.weights[group] {
                    *weight *= kept;
                }
            }
        }
    }
}

#[inline(always)]
fn norm<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut total = Vector::splat(simd, 0.0);
    for &raw in S::as_simd_f32s(values).0 {
        let value = Vector { simd, raw };
        total = value.mul_add(value, total);
    }
    total.sum().sqrt()
}
