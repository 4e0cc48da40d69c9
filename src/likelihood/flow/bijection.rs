//! The flow as a map: z_d = Φ⁻¹(F(x_d | θ, earlier x)), with F the CDF of the ensemble's mixture.
//!
//! Members are averaged output by output, so the ensemble is itself one bijection. A discrete value
//! maps to the middle of its cell's probability, and every z in that cell maps back to it.

use rayon::prelude::*;

use super::density::{LastPass, blocks, log_densities, scores, targets};
use super::linear::LinearVariable;
use super::stack::Stack;
use super::walk::OutputStep;
use super::{Flow, OutputNetworks};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::Interval;
use crate::likelihood::gaussian_mixture::GaussianMixture;
use crate::likelihood::nn::dense::broken;
use crate::likelihood::nn::kernel::{Kernels, LANES};
use crate::likelihood::{ValueStep, ValueVisitor};

/// Rows that go through a stack at once.
const ROWS: usize = 1024;

/// The distribution of one output in one row, given all before it.
struct OutputLaw<'a> {
    row: usize,
    /// The output's position among those that are modelled.
    position: usize,
    conditional: &'a OutputNetworks,
    variable: &'a LinearVariable,
    context: &'a [f64],
    prediction: f64,
    /// The distribution of the residual.
    mixture: &'a GaussianMixture,
}

/// What is made of one output.
struct Mapped<T> {
    result: T,
    /// The encoded value that later outputs are conditioned on.
    centre: f64,
}

impl OutputLaw<'_> {
    /// The residuals between which this output's value in `x` lies.
    fn cell(&self, x: &Matrix) -> Mapped<Interval> {
        let cell = self.conditional.cell(self.context, x.row(self.row)[self.conditional.output]);
        let [low, high] = [cell.low, cell.high].map(|edge| self.variable.residual(edge, self.prediction));
        Mapped { result: Interval { low, high }, centre: cell.centre }
    }
}

impl Flow {
    /// z for each row of (context, x); it has one column for each modelled output.
    pub fn forward(&self, context: &Matrix, x: &Matrix) -> Result<Matrix> {
        let x = self.extended(x);
        let z = self.map(context, |output| {
            let Mapped { result: cell, centre } = output.cell(&x);
            Mapped { result: output.mixture.score(cell.low, cell.high), centre }
        });
        let z = Matrix::from_values(self.conditionals.len(), z);
        self.through_stack(context, z, |stack, context, z| Ok(stack.forward(context, z)?.images))
    }

    /// The modelled outputs that `forward` maps to `z`.
    pub fn inverse(&self, context: &Matrix, z: &Matrix) -> Result<Matrix> {
        let z = self.through_stack(context, z.clone(), Stack::inverse)?;
        let x = self.map(context, |output| {
            let (encoding, residual) =
                (&output.conditional.encoding, output.mixture.invert(z.row(output.row)[output.position]));
            let edge = output.conditional.edge_at(output.context);
            let x = encoding.decode_from(edge, output.variable.raw(residual, output.prediction));
            Mapped { result: x, centre: encoding.encode_from(edge, x).centre }
        });
        Ok(Matrix::from_values(self.conditionals.len(), x))
    }

    /// Row by row, each output's probability below its cell and up to the cell's top.
    pub(super) fn probabilities(&self, context: &Matrix, x: &Matrix) -> Vec<Interval> {
        self.map(context, |output| {
            let Mapped { result: cell, centre } = output.cell(x);
            let low = output.mixture.below(cell.low);
            let high = if cell.width() == 0.0 { low } else { output.mixture.below(cell.high) };
            Mapped { result: Interval { low, high }, centre }
        })
    }

    /// Later outputs are conditioned on whatever the visitor puts in the place of a value of `x`.
    pub(super) fn visit_values(&self, context: &Matrix, x: &[f64], visit: ValueVisitor) {
        let (x, mut pass) = (self.encode(x), LastPass::default());
        for rows in blocks(context.height()) {
            let step =
                |OutputStep { position, conditional, variable, prediction, table, centres }: OutputStep| {
                    pass.forget();
                    conditional.find_heads(variable, table, 0..rows.len(), &mut pass);
                    let edges: Vec<f64> =
                        rows.clone().map(|row| conditional.edge_at(context.row(row))).collect();
                    let cells =
                        Vec::from_iter(edges.iter().map(|edge| x.cell_from(position, conditional, *edge)));
                    let terms = Kernels::best()
                        .evaluate_heads(&mut pass.heads, &targets(variable, prediction, &cells));
                    let (logs, encoding) = (log_densities(variable, &cells, &terms), &conditional.encoding);
                    for (lane, row) in rows.clone().enumerate() {
                        let decode = |residual: f64| {
                            encoding.decode_from(edges[lane], variable.raw(residual, prediction[lane]))
                        };
                        let other = visit(ValueStep {
                            row,
                            column: conditional.output,
                            log_density: logs[lane],
                            typical: decode(GaussianMixture::typical(&pass.heads, lane)),
                            draw: &|uniform, z| decode(GaussianMixture::draw(&pass.heads, lane, uniform, z)),
                        });
                        centres[lane] = other
                            .map_or(cells[lane], |value| encoding.encode_from(edges[lane], value))
                            .centre;
                    }
                    if conditional.scored {
                        table.push_scores(variable, scores(&pass.heads, variable, prediction, centres));
                    }
                };
            self.walk(context, rows.clone(), step);
        }
    }

    fn through_stack(
        &self,
        context: &Matrix,
        z: Matrix,
        map: impl Fn(&Stack, &Matrix, &Matrix) -> candle_core::Result<Matrix> + Sync,
    ) -> Result<Matrix> {
        let Some(stack) = &self.stack else { return Ok(z) };
        let chunk = |start: usize| {
            let rows = start..z.height().min(start + ROWS);
            map(stack, &context.select(rows.clone()), &z.select(rows))
        };
        let chunks: Vec<Matrix> = (0..z.height())
            .into_par_iter()
            .step_by(ROWS)
            .map(chunk)
            .collect::<candle_core::Result<_>>()
            .map_err(broken)?;
        Ok(Matrix::from_rows(z.width(), chunks.iter().flat_map(Matrix::rows)))
    }

    /// A result for each modelled output, row by row.
    fn map<T: Copy + Default + Send>(
        &self,
        context: &Matrix,
        map: impl Fn(OutputLaw) -> Mapped<T> + Sync,
    ) -> Vec<T> {
        let width = self.conditionals.len();
        let block = |first: usize| {
            let rows = first..context.height().min(first + LANES);
            let (mut results, mut pass) = (vec![T::default(); rows.len() * width], LastPass::default());
            self.walk(
                context,
                rows.clone(),
                |OutputStep { position, conditional, variable, prediction, table, centres }| {
                    pass.forget();
                    conditional.find_heads(variable, table, 0..rows.len(), &mut pass);
                    for (lane, row) in rows.clone().enumerate() {
                        let (context, prediction) = (context.row(row), prediction[lane]);
                        let mixture = &GaussianMixture::of_heads(&pass.heads, lane);
                        let mapped = map(OutputLaw {
                            row,
                            position,
                            conditional,
                            variable,
                            context,
                            prediction,
                            mixture,
                        });
                        (results[lane * width + position], centres[lane]) = (mapped.result, mapped.centre);
                    }
                    if conditional.scored {
                        table.push_scores(variable, scores(&pass.heads, variable, prediction, centres));
                    }
                },
            );
            results
        };
        (0..context.height()).into_par_iter().step_by(LANES).flat_map_iter(block).collect()
    }
}
