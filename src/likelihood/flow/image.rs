//! What learnt summaries read of an image: convolutions of its shape, pooled by their mean and by their log-sum-exp.
//!
//! A kernel has free weights for the nearest cells, and one for each of a few Gaussians, so it reaches far with few
//! weights. The log-sum-exp of such a filter is the likelihood of a source at an unknown place. Stored weights mean what they
//! did only while this stays as it is.

use candle_core::{Device, Result, Tensor};
use candle_nn::{Linear, Module};

use super::series::{CHANNELS, Prepared};
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::nn::dense::NewLayer;
use crate::likelihood::nn::squash;
use crate::problem::Channel;

/// The sd of each Gaussian, in cells.
const WIDTHS: [f64; 4] = [0.8, 1.3, 2.0, 3.2];
/// Of the fixed log-sum-exps, per sd of a filter's noise.
const SHARPNESSES: [f64; 4] = [1.0, 2.0, 4.0, -3.0];
/// The convolutions read the filters in units of this many sd.
const UNIT: f64 = 3.0;
const PEAK_GAIN: f64 = 6.0;
/// The log-sum-exp is over this many cells that stand out most, and the mean over the next number of cells.
const PEAKS: usize = 48;
const SAMPLED: usize = 192;
const BLOCKS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub shape: Vec<usize>,
    /// Among the columns of x.
    pub channels: Vec<Channel>,
}

impl Image {
    fn cells(&self) -> usize {
        self.shape.iter().product()
    }

    fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    fn along(&self, cell: usize, axis: usize) -> usize {
        cell / self.stride(axis) % self.shape[axis]
    }

    /// At an edge, the cell itself.
    fn beside(&self, cell: usize, axis: usize, step: isize) -> usize {
        let moved = self.along(cell, axis).checked_add_signed(step).filter(|moved| *moved < self.shape[axis]);
        moved.map_or(cell, |_| cell.wrapping_add_signed(step * self.stride(axis) as isize))
    }

    /// The cell, those beside it, and those at its corners in the last two axes.
    fn nearest(&self, cell: usize) -> impl Iterator<Item = usize> {
        let last = self.shape.len() - 1;
        let sides = (0..=last).flat_map(move |axis| [-1, 1].map(|step| self.beside(cell, axis, step)));
        let corner =
            move |[down, across]: [isize; 2]| self.beside(self.beside(cell, last - 1, down), last, across);
        [cell].into_iter().chain(sides).chain([[-1, -1], [-1, 1], [1, -1], [1, 1]].map(corner))
    }

    fn filters(&self) -> usize {
        self.channels.len() * (self.nearest(0).count() + WIDTHS.len())
    }

    /// The cells that the convolutions are worked out at, in each image.
    pub fn windows(&self) -> usize {
        PEAKS.min(self.cells()) + SAMPLED.min(self.cells())
    }

    pub fn convolutions(&self) -> [NewLayer; 2] {
        [0.7, 2.5].map(|gain| NewLayer { outputs: CHANNELS, inputs: self.filters(), gain })
    }

    /// White noise keeps its variance.
    fn smoothed(&self, values: &[f64], width: f64) -> Vec<f64> {
        let reach = (2.5 * width).ceil() as usize;
        let kernel: Vec<f64> = (0..=reach).map(|step| (-0.5 * (step as f64 / width).powi(2)).exp()).collect();
        let mut values = values.to_vec();
        for (axis, &length) in self.shape.iter().enumerate() {
            let (stride, mut next) = (self.stride(axis), vec![0.0; values.len()]);
            for at in 0..length {
                let others = at.saturating_sub(reach)..length.min(at + reach + 1);
                let norm = others.clone().map(|other| kernel[at.abs_diff(other)].powi(2)).sum::<f64>().sqrt();
                for other in others {
                    let weight = kernel[at.abs_diff(other)] / norm;
                    for (to, from) in next.chunks_mut(length * stride).zip(values.chunks(length * stride)) {
                        stats::add_scaled(&mut to[at * stride..][..stride], weight, &from[other * stride..]);
                    }
                }
            }
            values = next;
        }
        values
    }

    /// The mean, the spread and each scale's power and peaks; where the peaks are; the correlations; and block means.
    fn add_features(&self, layers: &[Vec<f64>], features: &mut Vec<f64>) {
        let (own, cells) = (&layers[0], self.cells() as f64);
        for layer in layers {
            features.push((stats::dot(layer, layer) / cells + 1e-9).ln());
            for sharpness in SHARPNESSES {
                let logs: Vec<f64> = layer.iter().map(|value| sharpness * value).collect();
                features.push(stats::log_sum_exp(&logs) / sharpness.abs());
            }
        }
        for layer in &layers[2..4] {
            let top = stats::range(layer).1;
            let weights: Vec<f64> = layer.iter().map(|value| (3.0 * (value - top)).exp()).collect();
            let place = |axis: usize| {
                (0..).zip(&weights).map(|(cell, weight)| self.along(cell, axis) as f64 * weight).sum::<f64>()
            };
            features.extend((0..self.shape.len()).map(|axis| place(axis) / weights.iter().sum::<f64>()));
        }
        for axis in 0..self.shape.len() {
            let squares = (0..own.len()).map(|cell| (own[cell] - own[self.beside(cell, axis, 1)]).powi(2));
            features.push((squares.sum::<f64>() / cells + 1e-9).ln());
        }
        features.extend(
            [3, 4].map(|power| (own.iter().map(|value| value.powi(power)).sum::<f64>() / cells).asinh()),
        );
        let (last, mut blocks) = (self.shape.len() - 1, [0.0; BLOCKS * BLOCKS]);
        for (cell, value) in own.iter().enumerate() {
            let [row, column] =
                [last - 1, last].map(|axis| self.along(cell, axis) * BLOCKS / self.shape[axis]);
            blocks[row * BLOCKS + column] += value / cells;
        }
        features.extend(blocks);
    }

    /// `value` gives that of a column of x, or NaN if it is left out.
    pub fn prepare(&self, value: impl Fn(usize) -> f64) -> Prepared {
        let (mut features, mut channels) = (Vec::new(), Vec::new());
        for channel in &self.channels {
            let values: Vec<f64> = (0..self.cells()).map(|cell| value(channel.position(cell))).collect();
            let present: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
            let (mean, sd) =
                if present.len() > 1 { (stats::mean(&present), stats::sd(&present)) } else { (0.0, 0.0) };
            let own = values
                .iter()
                .map(|value| if value.is_nan() || sd == 0.0 { 0.0 } else { (value - mean) / sd });
            let mut layers = vec![Vec::from_iter(own)];
            layers.extend(WIDTHS.map(|width| self.smoothed(&layers[0], width)));
            features.extend([mean, sd.max(f64::MIN_POSITIVE).ln().max(-60.0)]);
            self.add_features(&layers, &mut features);
            channels.push(layers);
        }
        let height = |cell: &usize| channels.iter().map(|layers| layers[2][*cell].abs()).sum::<f64>();
        let mut peaks: Vec<usize> = (0..self.cells()).collect();
        peaks.select_nth_unstable_by(PEAKS.min(self.cells()) - 1, |a, b| {
            height(b).total_cmp(&height(a)).then(a.cmp(b))
        });
        let mut local = Vec::new();
        for cell in peaks.into_iter().take(PEAKS).chain(stratified(self.cells(), SAMPLED)) {
            for layers in &channels {
                let filters = self
                    .nearest(cell)
                    .map(|other| layers[0][other])
                    .chain(layers[1..].iter().map(|layer| layer[cell]));
                local.extend(filters.map(|filter| squash(filter / UNIT)));
            }
        }
        Prepared { local, features }
    }

    pub fn pooled(&self, linears: &[Linear], rows: &[&Prepared]) -> Result<Tensor> {
        let (filters, peaks) = (self.filters(), PEAKS.min(self.cells()) * self.filters());
        let convolved = |layer: usize, part: &dyn Fn(&Prepared) -> &[f32]| {
            let windows: Vec<f32> = rows.iter().flat_map(|row| part(row)).copied().collect();
            linears[layer].forward(&Tensor::from_vec(windows, ((), filters), &Device::Cpu)?)?.reshape((
                rows.len(),
                (),
                CHANNELS,
            ))
        };
        let highest = ((convolved(0, &|row| &row.local[..peaks])? * PEAK_GAIN)?.log_sum_exp(1)? / PEAK_GAIN)?;
        Tensor::cat(&[highest, convolved(1, &|row| &row.local[peaks..])?.relu()?.mean(1)?], 1)
    }
}
