//! An ensemble as a function of its first few inputs, while the others are the same in every lane.
//!
//! Those others only shift the biases and the location's weights, so they cost one lane's work and not a block's.

use super::buffer::Buffer;
use super::head::LOCATION;
use super::kernel::Kernels;
use super::network::Network;
use super::scaling::unsquash;
use super::shape::{LARGEST_REGRESSOR, REGRESSOR_SCALE, Regressors, Shape};

pub struct Restricted<'a> {
    whole: &'a [Network],
    free: usize,
    /// They take only the free inputs.
    pub members: Vec<Network>,
    regressors: Vec<f32>,
}

/// Whether a layer reads the inputs, as the first and the head do.
fn reads_inputs(shape: Shape, layer: usize) -> bool {
    layer == 0 || layer == shape.depth
}

impl<'a> Restricted<'a> {
    /// No regressor is among the `free` inputs.
    pub fn new(whole: &'a [Network], free: usize) -> Self {
        let large = whole[0].shape;
        let shape = Shape::new(free.max(1), large.width, large.depth);
        let member = |network: &Network| {
            let mut weights = Buffer::zeros(shape.weight_count());
            for index in 0..=shape.depth {
                let (from, to) = (large.layer(index), shape.layer(index));
                let fixed = if reads_inputs(large, index) { large.inputs - free } else { 0 };
                let kept = (from.inputs - fixed) * from.outputs;
                weights[to.start..][..kept].copy_from_slice(&network.weights[from.start..][..kept]);
                weights[to.bias()].copy_from_slice(&network.weights[from.bias()]);
            }
            Network { shape, weights }
        };
        let regressors = vec![0.0; large.coefficients().map_or(0, |layer| layer.outputs)];
        Self { whole, free, members: whole.iter().map(member).collect(), regressors }
    }

    /// Sets the inputs that follow the free ones.
    pub fn fix(&mut self, fixed: &[f32]) {
        let (large, small, kernels) = (self.whole[0].shape, self.members[0].shape, Kernels::best());
        let Regressors { first, count } = large.regressors;
        let inputs = fixed.iter().skip(first.saturating_sub(self.free)).take(count);
        for (regressor, input) in self.regressors.iter_mut().zip(inputs) {
            *regressor = REGRESSOR_SCALE * unsquash(input.clamp(-LARGEST_REGRESSOR, LARGEST_REGRESSOR));
        }
        for (Network { weights: whole, .. }, member) in self.whole.iter().zip(&mut self.members) {
            for index in (0..=large.depth).filter(|index| reads_inputs(large, *index)) {
                let (from, bias) = (large.layer(index), &mut member.weights[small.layer(index).bias()]);
                let rows = from.fan_out(from.inputs - large.inputs + self.free).start..from.weights().end;
                bias.copy_from_slice(&whole[from.bias()]);
                kernels.add_rows(&whole[rows], fixed, bias);
            }
            if let Some(layer) = large.coefficients() {
                let (from, to) = (large.layer(large.depth), small.layer(small.depth));
                // The bias follows the matrix as one more row.
                let (rows, mut sums) = (&whole[layer.start..layer.bias().end], vec![0.0; large.width + 1]);
                kernels.dot_rows(rows, &self.regressors, &mut sums);
                for (unit, sum) in sums[..large.width].iter().enumerate() {
                    member.weights[to.fan_out(unit)][LOCATION] = whole[from.fan_out(unit)][LOCATION] + sum;
                }
                member.weights[to.bias()][LOCATION] += sums[large.width];
            }
        }
    }
}
