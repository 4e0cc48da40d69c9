//! The flow's log density, on the fused kernels.

use std::cell::RefCell;

use super::encoding::Cell;
use super::rows::Encoded;
use super::walk::Step;
use super::whitening::{Variable, Whitened};
use super::{Conditional, Flow};
use crate::matrix::Matrix;
use crate::nn::kernel::mixture::TARGET;
use crate::nn::kernel::{Block, Kernels, LANES};

thread_local! {
    /// Evaluation memory for each shape of network met so far.
    static BLOCKS: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) };
}

impl Flow {
    /// log p(x | context) for each row of `context`, where `x(row)` gives that row's x.
    pub fn log_density<'a>(&self, context: &Matrix, x: impl Fn(usize) -> &'a Encoded) -> Vec<f64> {
        let mut totals = match &self.stack {
            Some(stack) => self.stack_terms(stack, context, &x),
            None => vec![0.0; context.height()],
        };
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            self.walk(context, first..first + totals.len(), |step| {
                let Step { position, conditional, variable, prediction, table, centres } = step;
                let cell = |row: usize| x(first + row).0[position];
                conditional.add_log_density(variable, table, prediction, cell, totals);
                centres.iter_mut().enumerate().for_each(|(row, centre)| *centre = cell(row).centre);
            });
        }
        totals
    }
}

impl Conditional {
    /// Adds this output's term to each row's total, and its scores to the table.
    pub(super) fn add_log_density(
        &self,
        variable: &Variable,
        table: &mut Whitened,
        prediction: &[f64],
        cell: impl Fn(usize) -> Cell,
        totals: &mut [f64],
    ) {
        let (shape, log_unit) = (self.members[0].shape, variable.unit().ln());
        let mut scores = Vec::new();
        BLOCKS.with_borrow_mut(|blocks| {
            let known = blocks.iter().position(|block| block.shape() == shape).unwrap_or_else(|| {
                blocks.push(Block::new(shape));
                blocks.len() - 1
            });
            let block = &mut blocks[known];
            for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
                let rows = first..first + totals.len();
                let (inputs, targets) = block.lines();
                let mut points = [0.0; LANES];
                inputs.fill(0.0);
                targets.fill(0.0);
                for (line, values) in inputs.chunks_mut(LANES).zip(table.lines(variable)) {
                    line[..rows.len()].copy_from_slice(&values[rows.clone()]);
                }
                for (lane, row) in rows.enumerate() {
                    let cell = cell(row);
                    for (line, value) in target(variable, cell, prediction[row]).into_iter().enumerate() {
                        targets[line * LANES + lane] = value;
                    }
                    if self.scored {
                        points[lane] =
                            variable.residual(cell.centre, prediction[row]).clamp(-FAR, FAR) as f32;
                    }
                    totals[lane] += if cell.width == 0.0 { cell.log_slope - log_unit } else { 0.0 };
                }
                let log_densities =
                    Kernels::best().evaluate(&self.members, block, self.scored.then_some(&mut points));
                totals.iter_mut().zip(log_densities).for_each(|(total, term)| *total += f64::from(term));
                scores.extend(&points[..totals.len()]);
            }
        });
        if self.scored {
            table.push_scores(variable, scores.into_iter().map(f32::into));
        }
    }
}

/// Stands for infinity, and leaves room to square a standardised value in `f32`.
const FAR: f64 = 1e7;

/// A cell in units of the residual, as the kernels take it.
pub(super) fn target(variable: &Variable, cell: Cell, prediction: f64) -> [f32; TARGET] {
    let low = variable.residual(cell.low, prediction);
    if cell.width == 0.0 {
        let point = low.clamp(-FAR, FAR) as f32;
        return [point, point, 0.0];
    }
    let high = variable.residual(cell.high, prediction);
    let (low, high) = (low.clamp(-2.0 * FAR, FAR), high.clamp(-FAR, 2.0 * FAR));
    let width = if cell.width.is_finite() { (cell.width / variable.unit()).max(1e-30) } else { high - low };
    [low as f32, high as f32, width as f32]
}
