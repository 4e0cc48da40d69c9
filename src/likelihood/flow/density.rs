//! The flow's log density, on the fused kernels.

use std::ops::Range;

use super::linear::{LinearVariable, Whitened};
use super::rows::Encoded;
use super::walk::OutputStep;
use super::{Flow, OutputNetworks};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::encoding::{EncodedValue, FAR};
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::kernel::{Block, Heads, Kernels, LANES};
use crate::likelihood::sizes;

/// An output's last pass through its networks. Trials that agree in what those read share one.
#[derive(Default)]
pub(super) struct LastPass {
    inputs: Vec<f32>,
    pub heads: Heads,
}

impl LastPass {
    /// Readies it for the networks of another output.
    pub fn forget(&mut self) {
        self.inputs.clear();
    }
}

/// A row of x, and how often it was observed.
pub struct Counted {
    pub x: Encoded,
    pub count: f64,
}

impl Flow {
    /// log p(x | context) for each row of `context`, where `x(row)` gives that row's x.
    pub fn log_density<'a>(&self, context: &Matrix, x: impl Fn(usize) -> &'a Encoded) -> Vec<f64> {
        let mut totals = match &self.stack {
            Some(stack) => self.stack_terms(stack, context, &x),
            None => vec![0.0; context.height()],
        };
        let mut last = LastPass::default();
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            let rows = first..first + totals.len();
            self.walk(
                context,
                rows.clone(),
                |OutputStep { position, conditional, variable, prediction, table, centres }| {
                    let cells: Vec<EncodedValue> = rows
                        .clone()
                        .map(|row| x(row).cell(position, conditional, context.row(row)))
                        .collect();
                    last.forget();
                    conditional.add_log_density(variable, table, prediction, &cells, &mut last, totals);
                    centres.iter_mut().zip(&cells).for_each(|(centre, cell)| *centre = cell.centre);
                },
            );
        }
        totals
    }

    /// The sum over the trials, for each row of `context`. It is fastest if like trials are neighbours.
    pub fn log_likelihood(&self, context: &Matrix, trials: &[Counted]) -> Vec<f64> {
        let mut totals = vec![0.0; context.height()];
        if self.stack.is_some() || trials.len() == 1 {
            trials.iter().for_each(|trial| {
                stats::add_scaled(&mut totals, trial.count, &self.log_density(context, |_| &trial.x))
            });
            return totals;
        }
        self.each_term(context, trials, |sharing, first, terms| {
            let count = trials[sharing].iter().map(|trial| trial.count).sum();
            stats::add_scaled(&mut totals[first..], count, terms);
        });
        totals
    }

    /// A row for each trial, with its log density under each row of `context`. A stack has no part in it.
    pub fn terms(&self, context: &Matrix, trials: &[Counted]) -> Matrix {
        let mut table = Matrix::filled(trials.len(), context.height(), 0.0);
        self.each_term(context, trials, |sharing, first, terms| {
            sharing.for_each(|trial| stats::add_scaled(&mut table.row_mut(trial)[first..], 1.0, terms));
        });
        table
    }

    /// Visits each output's log density in a block of rows, with the trials that share it and the block's first row.
    fn each_term(
        &self,
        context: &Matrix,
        trials: &[Counted],
        mut visit: impl FnMut(Range<usize>, usize, &[f64]),
    ) {
        // The outputs past the end of these take turns at the last.
        let mut passes: Vec<LastPass> =
            (0..self.conditionals.len().clamp(1, sizes::FEW)).map(|_| LastPass::default()).collect();
        let last = passes.len() - 1;
        for rows in blocks(context.height()) {
            for alike in leading_alike(trials) {
                let step = |OutputStep { position, conditional, variable, prediction, table, centres }: OutputStep| {
                    if position >= last && self.conditionals.len() > last + 1 {
                        passes[last].forget();
                    }
                    let pass = &mut passes[position.min(last)];
                    let edges: Vec<f64> = rows.clone().map(|row| conditional.edge_at(context.row(row))).collect();
                    conditional.find_heads(variable, table, 0..rows.len(), pass);
                    for sharing in self.sharing(position, alike.clone()) {
                        let x = &trials[sharing.start].x;
                        let cells: Vec<EncodedValue> =
                            edges.iter().map(|edge| x.cell_from(position, conditional, *edge)).collect();
                        let terms =
                            Kernels::best().evaluate_heads(&mut pass.heads, &targets(variable, prediction, &cells));
                        if sharing.start == alike.start {
                            centres.iter_mut().zip(&cells).for_each(|(centre, cell)| *centre = cell.centre);
                        }
                        visit(sharing, rows.start, &log_densities(variable, &cells, &terms)[..rows.len()]);
                    }
                    if conditional.scored {
                        table.push_scores(variable, scores(&pass.heads, variable, prediction, centres));
                    }
                };
                self.walk(context, rows.clone(), step);
            }
        }
    }

    /// Of trials that lead alike, those that have the same value at this position.
    pub(super) fn sharing(
        &self,
        position: usize,
        alike: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let together = if position + 1 == self.conditionals.len() { 1 } else { alike.len() };
        alike.step_by(together).map(move |first| first..first + together)
    }
}

/// The rows that the kernels take at once.
pub(super) fn blocks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(LANES).map(move |first| first..rows.min(first + LANES))
}

/// The stretches of trials that differ only in their last value.
pub(super) fn leading_alike(trials: &[Counted]) -> impl Iterator<Item = Range<usize>> {
    trials.chunk_by(|a, b| a.x.leads_as(&b.x)).scan(0, |end, alike| {
        *end += alike.len();
        Some(*end - alike.len()..*end)
    })
}

/// A block's cells, in lines as the kernels take them.
pub(super) fn targets(
    variable: &LinearVariable,
    prediction: &[f64],
    cells: &[EncodedValue],
) -> [f32; TARGET * LANES] {
    let mut targets = [0.0; TARGET * LANES];
    for (lane, (cell, predicted)) in cells.iter().zip(prediction).enumerate() {
        for (line, value) in
            cell.target(variable.raw(0.0, *predicted), variable.unit()).into_iter().enumerate()
        {
            targets[line * LANES + lane] = value;
        }
    }
    targets
}

/// `terms` are the log probabilities of those targets.
pub(super) fn log_densities(
    variable: &LinearVariable,
    cells: &[EncodedValue],
    terms: &[f32],
) -> [f64; LANES] {
    let (log_unit, mut logs) = (variable.unit().ln(), [0.0; LANES]);
    for ((log, cell), term) in logs.iter_mut().zip(cells).zip(terms) {
        *log = cell.log_jacobian(log_unit) + f64::from(*term);
    }
    logs
}

/// The residuals of a block's cells, as the kernels take them.
pub(super) fn points(variable: &LinearVariable, prediction: &[f64], centres: &[f64]) -> [f32; LANES] {
    let mut points = [0.0; LANES];
    for ((point, centre), predicted) in points.iter_mut().zip(centres).zip(prediction) {
        *point = variable.residual(*centre, *predicted).clamp(-FAR, FAR) as f32;
    }
    points
}

/// Those in units of their learnt mean and sd.
pub(super) fn scores(
    heads: &Heads,
    variable: &LinearVariable,
    prediction: &[f64],
    centres: &[f64],
) -> impl Iterator<Item = f64> + use<> {
    Kernels::best()
        .standardise(heads, &points(variable, prediction, centres))
        .into_iter()
        .take(centres.len())
        .map(f64::from)
}

impl OutputNetworks {
    /// Puts what its networks read of these rows of the table into a block.
    pub(super) fn fill(
        &self,
        block: &mut Block,
        variable: &LinearVariable,
        table: &Whitened,
        rows: Range<usize>,
    ) {
        let inputs = block.lines().0;
        inputs.fill(0.0);
        for (line, values) in inputs.chunks_mut(LANES).zip(table.lines(variable)) {
            line[..rows.len()].copy_from_slice(&values[rows.clone()]);
        }
    }

    pub(super) fn find_heads(
        &self,
        variable: &LinearVariable,
        table: &Whitened,
        rows: Range<usize>,
        last: &mut LastPass,
    ) {
        Block::with(self.members[0].shape, |block| {
            self.fill(block, variable, table, rows);
            if last.inputs != block.lines().0 {
                block.lines().0.clone_into(&mut last.inputs);
                Kernels::best().find_heads(&self.members, block, &mut last.heads);
            }
        });
    }

    /// Adds this output's term to each row's total, and its scores to the table.
    pub(super) fn add_log_density(
        &self,
        variable: &LinearVariable,
        table: &mut Whitened,
        prediction: &[f64],
        cells: &[EncodedValue],
        last: &mut LastPass,
        totals: &mut [f64],
    ) {
        let mut all_scores = Vec::new();
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            let rows = first..first + totals.len();
            let (prediction, cells) = (&prediction[rows.clone()], &cells[rows.clone()]);
            self.find_heads(variable, table, rows, last);
            let terms =
                Kernels::best().evaluate_heads(&mut last.heads, &targets(variable, prediction, cells));
            stats::add_scaled(totals, 1.0, &log_densities(variable, cells, &terms));
            if self.scored {
                let centres: Vec<f64> = cells.iter().map(|cell| cell.centre).collect();
                all_scores.extend(scores(&last.heads, variable, prediction, &centres));
            }
        }
        if self.scored {
            table.push_scores(variable, all_scores.into_iter());
        }
    }
}
