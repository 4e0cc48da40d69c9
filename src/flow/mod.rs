//! The conditional normalizing flow p(x | context).
//!
//! It is autoregressive. Each output is put on the real line (`encoding`), has its linear dependence
//! removed (`whitening`), and then follows a Gaussian mixture given by an ensemble of small networks.

mod bijection;
pub mod definition;
mod encoding;
mod file;
mod fit;
pub mod kernel;
mod kind;
pub mod network;
mod regression;
mod screen;
#[cfg(test)]
mod tests;
mod train;
mod whitening;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use encoding::{Cell, Encoding};
pub use file::{HasFlows, from_bytes, to_bytes};
pub use fit::{Training, TrainingSet};
use kernel::mixture::TARGET;
use kernel::{Block, Kernels, LANES};
pub use kind::{Kind, Omission};
use network::{Network, Shape};
pub use train::Effort;
use whitening::{Column, Source, Whitened};

use crate::matrix::Matrix;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    columns: Vec<Column>,
    conditionals: Vec<Conditional>,
    omissions: Vec<(usize, Omission)>,
}

/// The distribution of one output, given the context and the outputs before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Conditional {
    /// Its column in x.
    output: usize,
    encoding: Encoding,
    members: Vec<Network>,
    diverged: usize,
}

/// One row of x, encoded once so that it can be asked about under many contexts.
pub struct Encoded(Vec<Cell>);

thread_local! {
    /// Evaluation memory for each shape of network met so far.
    static BLOCKS: RefCell<Vec<(Shape, Block)>> = const { RefCell::new(Vec::new()) };
}

impl Flow {
    /// The columns of x that are modelled, in order.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        self.conditionals.iter().map(|conditional| conditional.output)
    }

    /// Each modelled column of x, with its kind in words.
    pub fn kinds(&self) -> impl Iterator<Item = (usize, String)> {
        self.conditionals.iter().map(|conditional| (conditional.output, conditional.encoding.describe()))
    }

    pub fn omissions(&self) -> &[(usize, Omission)] {
        &self.omissions
    }

    /// How often a member diverged in training.
    pub fn divergences(&self) -> usize {
        self.conditionals.iter().map(|conditional| conditional.diverged).sum()
    }

    /// The columns in which `x` has a value that no simulation could have had.
    pub fn impossible(&self, x: &[f64]) -> Vec<usize> {
        let refused = self.conditionals.iter().filter(|c| !c.encoding.admits(x[c.output])).map(|c| c.output);
        let changed = self.omissions.iter().filter_map(|(output, omission)| match omission {
            Omission::Constant(value) if (x[*output] - value).abs() > 1e-4 * value.abs() => Some(*output),
            _ => None,
        });
        refused.chain(changed).collect()
    }

    pub fn encode(&self, x: &[f64]) -> Encoded {
        Encoded(self.conditionals.iter().map(|conditional| conditional.encoding.encode(x[conditional.output])).collect())
    }

    /// log p(x | context) for each row of `context`, where `x(row)` gives that row's x.
    pub fn log_density<'a>(&self, context: &Matrix, x: impl Fn(usize) -> &'a Encoded) -> Vec<f64> {
        let mut totals = vec![0.0; context.height()];
        for (index, totals) in totals.chunks_mut(LANES).enumerate() {
            let first = index * LANES;
            let mut table = Whitened::new(totals.len());
            for column in &self.columns {
                let prediction = table.predict(column);
                match column.source {
                    Source::Context(index) => table.push(column, &prediction, |row| context.row(first + row)[index]),
                    Source::Pool => table.push(column, &prediction, |_| 0.0),
                    Source::Output(position) => {
                        let cell = |row: usize| x(first + row).0[position];
                        self.conditionals[position].add_log_density(column, &table, &prediction, cell, totals);
                        table.push(column, &prediction, |row| cell(row).centre);
                    }
                }
            }
        }
        totals
    }
}

impl Conditional {
    fn add_log_density(
        &self,
        column: &Column,
        table: &Whitened,
        prediction: &[f64],
        cell: impl Fn(usize) -> Cell,
        totals: &mut [f64],
    ) {
        let shape = self.members[0].shape;
        let log_densities = BLOCKS.with_borrow_mut(|blocks| {
            let known = blocks.iter().position(|block| block.0 == shape).unwrap_or_else(|| {
                blocks.push((shape, Block::new(shape)));
                blocks.len() - 1
            });
            let block = &mut blocks[known].1;
            let (inputs, targets) = block.lines();
            inputs.fill(0.0);
            targets.fill(0.0);
            for (line, input) in inputs.chunks_mut(LANES).zip(&column.inputs) {
                line[..totals.len()].copy_from_slice(table.inputs(*input));
            }
            for (lane, predicted) in prediction.iter().enumerate() {
                for (line, value) in target(column, cell(lane), *predicted).into_iter().enumerate() {
                    targets[line * LANES + lane] = value;
                }
            }
            Kernels::best().evaluate(&self.members, block)
        });
        let log_unit = column.unit().ln();
        for (lane, total) in totals.iter_mut().enumerate() {
            let cell = cell(lane);
            *total += f64::from(log_densities[lane]) + if cell.width == 0.0 { cell.log_slope - log_unit } else { 0.0 };
        }
    }
}

/// A cell in units of the residual, as the kernels take it.
fn target(column: &Column, cell: Cell, prediction: f64) -> [f32; TARGET] {
    /// Stands for infinity, and leaves room to square a standardised value in `f32`.
    const FAR: f64 = 1e7;
    let low = column.residual(cell.low, prediction);
    if cell.width == 0.0 {
        let point = low.clamp(-FAR, FAR) as f32;
        return [point, point, 0.0];
    }
    let high = column.residual(cell.high, prediction);
    let (low, high) = (low.clamp(-2.0 * FAR, FAR), high.clamp(-FAR, 2.0 * FAR));
    let width = if cell.width.is_finite() { (cell.width / column.unit()).max(1e-30) } else { high - low };
    [low as f32, high as f32, width as f32]
}
