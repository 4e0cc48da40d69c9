//! The flow's log density, on the fused kernels.

use super::rows::Encoded;
use super::walk::Step;
use super::whitening::{Variable, Whitened};
use super::{Conditional, Flow};
use crate::likelihood::encoding::{Cell, FAR};
use crate::matrix::Matrix;
use crate::nn::kernel::mixture::TARGET;
use crate::nn::kernel::{Block, Heads, Kernels, LANES};

/// The first outputs, whose last pass is kept from one trial to the next.
const MOST_SHARED: usize = 16;

/// An output's last pass through its networks. Trials that agree in what those read share one.
#[derive(Default)]
pub(super) struct LastPass {
    inputs: Vec<f32>,
    heads: Heads,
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
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            self.add_block(context, first, &x, &mut [LastPass::default()], totals);
        }
        totals
    }

    /// The sum over the trials, for each row of `context`. It is fastest if like trials are neighbours.
    pub fn log_likelihood(&self, context: &Matrix, trials: &[Counted]) -> Vec<f64> {
        let mut totals = vec![0.0; context.height()];
        let add = |totals: &mut [f64], trial: &Counted, terms: &[f64]| {
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += trial.count * term);
        };
        if self.stack.is_some() || trials.len() == 1 {
            trials.iter().for_each(|trial| add(&mut totals, trial, &self.log_density(context, |_| &trial.x)));
            return totals;
        }
        let mut passes: Vec<LastPass> =
            (0..self.conditionals.len().clamp(1, MOST_SHARED)).map(|_| LastPass::default()).collect();
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            for trial in trials {
                let terms = &mut [0.0; LANES][..totals.len()];
                self.add_block(context, first, |_| &trial.x, &mut passes, terms);
                add(totals, trial, terms);
            }
        }
        totals
    }

    /// For the rows from `first` on, as many as there are totals. The outputs past the end of `passes` take turns at its last.
    fn add_block<'a>(
        &self,
        context: &Matrix,
        first: usize,
        x: impl Fn(usize) -> &'a Encoded,
        passes: &mut [LastPass],
        totals: &mut [f64],
    ) {
        let mut cells = Vec::with_capacity(LANES);
        self.walk(context, first..first + totals.len(), |step| {
            let Step { position, conditional, variable, prediction, table, centres } = step;
            cells.clear();
            cells.extend(
                (first..first + totals.len()).map(|row| x(row).cell(position, conditional, context.row(row))),
            );
            let last = passes.len() - 1;
            if position >= last && self.conditionals.len() > passes.len() {
                passes[last].inputs.clear();
            }
            conditional.add_log_density(
                variable,
                table,
                prediction,
                &cells,
                &mut passes[position.min(last)],
                totals,
            );
            centres.iter_mut().zip(&cells).for_each(|(centre, cell)| *centre = cell.centre);
        });
    }
}

impl Conditional {
    /// Adds this output's term to each row's total, and its scores to the table.
    pub(super) fn add_log_density(
        &self,
        variable: &Variable,
        table: &mut Whitened,
        prediction: &[f64],
        cells: &[Cell],
        last: &mut LastPass,
        totals: &mut [f64],
    ) {
        let (kernels, unit, log_unit) = (Kernels::best(), variable.unit(), variable.unit().ln());
        let mut scores = Vec::new();
        Block::with(self.members[0].shape, |block| {
            for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
                let rows = first..first + totals.len();
                let inputs = block.lines().0;
                inputs.fill(0.0);
                for (line, values) in inputs.chunks_mut(LANES).zip(table.lines(variable)) {
                    line[..rows.len()].copy_from_slice(&values[rows.clone()]);
                }
                if last.inputs != inputs {
                    inputs.clone_into(&mut last.inputs);
                    kernels.find_heads(&self.members, block, &mut last.heads);
                }
                let (mut targets, mut points) = ([0.0; TARGET * LANES], [0.0; LANES]);
                for (lane, row) in rows.enumerate() {
                    let cell = cells[row];
                    for (line, value) in
                        cell.target(variable.raw(0.0, prediction[row]), unit).into_iter().enumerate()
                    {
                        targets[line * LANES + lane] = value;
                    }
                    if self.scored {
                        points[lane] =
                            variable.residual(cell.centre, prediction[row]).clamp(-FAR, FAR) as f32;
                    }
                    totals[lane] += cell.log_jacobian(log_unit);
                }
                let log_densities = kernels.evaluate_heads(&mut last.heads, &targets);
                totals.iter_mut().zip(log_densities).for_each(|(total, term)| *total += f64::from(term));
                if self.scored {
                    scores.extend(&kernels.standardise(&last.heads, &points)[..totals.len()]);
                }
            }
        });
        if self.scored {
            table.push_scores(variable, scores.into_iter().map(f32::into));
        }
    }
}
