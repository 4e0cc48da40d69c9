//! The conditional normalizing flow p(x | context).
//!
//! It is autoregressive. Each output is put on the real line (`encoding`), has its linear dependence
//! removed (`whitening`), and then follows a Gaussian mixture given by an ensemble of small networks.
//! A long series is first reduced to learnt summaries (`series`), and a `stack` may replace the networks.

mod bijection;
mod definition;
mod dependence;
mod descent;
mod encoding;
mod file;
mod fit;
mod kernel;
mod kind;
mod losses;
mod members;
mod network;
mod regression;
mod schedule;
mod screen;
mod series;
mod stack;
mod stacked;
#[cfg(test)]
mod tests;
mod train;
mod whitening;
mod workloads;

use std::borrow::Cow;
use std::cell::RefCell;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use encoding::{Cell, Encoding};
pub use file::{HasFlows, from_bytes, to_bytes};
pub use fit::{Training, TrainingSet};
use kernel::mixture::TARGET;
use kernel::{Block, Kernels, LANES};
pub use kind::{Kind, Omission};
pub use losses::Losses;
use network::{Network, Shape};
pub use series::SHORTEST_SERIES;
use series::Summariser;
use stack::Stack;
pub use stack::{Architecture, Map, Mask};
pub use train::Effort;
use whitening::{Column, Source, Whitened};
pub use workloads::workloads;

use crate::matrix::Matrix;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// Their summaries count as further columns of x, after its own.
    summarisers: Vec<Summariser>,
    columns: Vec<Column>,
    conditionals: Vec<Conditional>,
    omissions: Vec<(usize, Omission)>,
    stack: Option<Stack>,
    pub losses: Losses,
}

/// The distribution of one output, given the context and the outputs before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Conditional {
    /// Its column in x.
    output: usize,
    encoding: Encoding,
    members: Vec<Network>,
    diverged: usize,
    /// Whether later outputs read this one in units of its learnt mean and sd.
    scored: bool,
}

/// One row of x, encoded once so that it can be asked about under many contexts.
pub struct Encoded(Vec<Cell>);

impl Encoded {
    /// Whether each value has a probability, and not a density.
    pub fn discreteness(&self) -> Vec<bool> {
        self.0.iter().map(|cell| cell.width > 0.0).collect()
    }
}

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
        let x = &self.extended_row(x);
        let refused = self.conditionals.iter().filter(|c| !c.encoding.admits(x[c.output])).map(|c| c.output);
        let changed = self.omissions.iter().filter_map(|(output, omission)| match omission {
            Omission::Constant(value) if (x[*output] - value).abs() > 1e-4 * value.abs() => Some(*output),
            _ => None,
        });
        refused.chain(changed).collect()
    }

    /// Whether the values that `x` lacks can be left out exactly, because none that it has depends on them.
    pub fn serves(&self, x: &[f64]) -> bool {
        let is_missing = |output: usize| x.get(output).is_some_and(|value| value.is_nan());
        let mut unknown = Vec::new();
        for column in &self.columns {
            let depends = column.sources().any(|earlier| unknown[earlier]);
            unknown.push(match column.source {
                Source::Output(position) if is_missing(self.conditionals[position].output) => true,
                Source::Output(_) if depends => return false,
                _ => depends,
            });
        }
        let is_joint = self.stack.is_some() && unknown.contains(&true) && !self.outputs().all(is_missing);
        !is_joint
            && !self
                .summarisers
                .iter()
                .flat_map(|summariser| &summariser.columns)
                .any(|column| is_missing(*column))
    }

    /// The names of x's own columns, then those of the learnt summaries.
    pub fn names(&self, own: &[String]) -> Vec<String> {
        let learnt = self.summarisers.iter().flat_map(|summariser| {
            let series = own[summariser.columns[0]].rsplit_once('[').map_or("", |(stem, _)| stem);
            (1..=summariser.count()).map(move |position| format!("{series}_learnt[{position}]"))
        });
        own.iter().cloned().chain(learnt).collect()
    }

    pub fn has_learnt_summaries(&self) -> bool {
        !self.summarisers.is_empty()
    }

    /// The rows with their learnt summaries appended.
    fn extended<'a>(&self, x: &'a Matrix) -> Cow<'a, Matrix> {
        if self.summarisers.is_empty() {
            return Cow::Borrowed(x);
        }
        let extend = |rows: &[&[f64]]| {
            let mut extended: Vec<Vec<f64>> = rows.iter().map(|row| row.to_vec()).collect();
            for summariser in &self.summarisers {
                let summaries = summariser
                    .apply(rows)
                    .unwrap_or_else(|_| vec![vec![f64::NAN; summariser.count()]; rows.len()]);
                extended.iter_mut().zip(summaries).for_each(|(row, summaries)| row.extend(summaries));
            }
            extended
        };
        let rows: Vec<Vec<f64>> =
            x.rows().collect::<Vec<_>>().par_chunks(LANES).flat_map_iter(extend).collect();
        Cow::Owned(Matrix::from_rows(
            x.width() + self.summarisers.iter().map(Summariser::count).sum::<usize>(),
            rows,
        ))
    }

    fn extended_row(&self, x: &[f64]) -> Vec<f64> {
        self.extended(&Matrix::from_rows(x.len(), [x])).values().to_vec()
    }

    /// The values of `x` that are modelled.
    pub fn modelled(&self, x: &[f64]) -> Vec<f64> {
        let x = self.extended_row(x);
        self.outputs().map(|output| x[output]).collect()
    }

    pub fn encode(&self, x: &[f64]) -> Encoded {
        self.encode_extended(&self.extended_row(x))
    }

    fn encode_extended(&self, x: &[f64]) -> Encoded {
        Encoded(
            self.conditionals
                .iter()
                .map(|conditional| conditional.encoding.encode(x[conditional.output]))
                .collect(),
        )
    }

    /// log p(x | context) for each row of `context`, where `x(row)` gives that row's x.
    pub fn log_density<'a>(&self, context: &Matrix, x: impl Fn(usize) -> &'a Encoded) -> Vec<f64> {
        let mut totals = self
            .stack
            .as_ref()
            .map_or_else(|| vec![0.0; context.height()], |stack| self.stack_terms(stack, context, &x));
        for (index, totals) in totals.chunks_mut(LANES).enumerate() {
            let first = index * LANES;
            let mut table = Whitened::new(totals.len());
            for column in &self.columns {
                let prediction = table.predict(column);
                match column.source {
                    Source::Context(index) => {
                        table.push(column, &prediction, |row| context.row(first + row)[index])
                    }
                    Source::Pool => table.push(column, &prediction, |_| 0.0),
                    Source::Output(position) => {
                        let cell = |row: usize| x(first + row).0[position];
                        self.conditionals[position].add_log_density(
                            column,
                            &mut table,
                            &prediction,
                            cell,
                            totals,
                        );
                        table.push(column, &prediction, |row| cell(row).centre);
                    }
                }
            }
        }
        totals
    }
}

impl Conditional {
    /// Adds this output's term to each row's total, and its scores to the table.
    fn add_log_density(
        &self,
        column: &Column,
        table: &mut Whitened,
        prediction: &[f64],
        cell: impl Fn(usize) -> Cell,
        totals: &mut [f64],
    ) {
        let (shape, log_unit) = (self.members[0].shape, column.unit().ln());
        let mut scores = Vec::new();
        BLOCKS.with_borrow_mut(|blocks| {
            let known = blocks.iter().position(|block| block.0 == shape).unwrap_or_else(|| {
                blocks.push((shape, Block::new(shape)));
                blocks.len() - 1
            });
            let block = &mut blocks[known].1;
            for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
                let (rows, (inputs, targets), mut points) =
                    (first..first + totals.len(), block.lines(), [0.0; LANES]);
                inputs.fill(0.0);
                targets.fill(0.0);
                for (line, values) in inputs.chunks_mut(LANES).zip(table.lines(column)) {
                    line[..rows.len()].copy_from_slice(&values[rows.clone()]);
                }
                for (lane, row) in rows.enumerate() {
                    let cell = cell(row);
                    for (line, value) in target(column, cell, prediction[row]).into_iter().enumerate() {
                        targets[line * LANES + lane] = value;
                    }
                    if self.scored {
                        points[lane] = column.residual(cell.centre, prediction[row]).clamp(-FAR, FAR) as f32;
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
            table.push_scores(column, scores.into_iter().map(f32::into));
        }
    }
}

/// Stands for infinity, and leaves room to square a standardised value in `f32`.
const FAR: f64 = 1e7;

/// A cell in units of the residual, as the kernels take it.
fn target(column: &Column, cell: Cell, prediction: f64) -> [f32; TARGET] {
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
