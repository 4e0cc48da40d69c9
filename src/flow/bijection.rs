//! The flow as a map: z_d = Φ⁻¹(F(x_d | θ, earlier x)), with F the CDF of the ensemble's mixture.
//!
//! Members are averaged output by output, so the ensemble is itself one bijection. A discrete value
//! maps to the middle of its cell's probability, and every z in that cell maps back to it.

use candle_core::{DType, Device, Tensor};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::definition::Conditioner;
use super::kernel::mixture::COMPONENTS;
use super::stack::Stack;
use super::whitening::{Column, Source, Whitened};
use super::{Conditional, Flow, Omission};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats::{normal_cdf, normal_log_density, normal_quantile};

/// Rows that are mapped at once.
const ROWS: usize = 1024;
/// Past this a normal tail underflows.
pub const FARTHEST: f64 = 37.0;

pub fn broken(error: candle_core::Error) -> Error {
    Error::Inference(format!("the flow could not be evaluated: {error}"))
}

struct Component {
    weight: f64,
    mean: f64,
    scale: f64,
}

struct Mixture(Vec<Component>);

impl Mixture {
    /// The mass below `u` if `side` is 1, and above it if `side` is -1.
    fn tail(&self, u: f64, side: f64) -> f64 {
        self.0.iter().map(|part| part.weight * normal_cdf(side * (u - part.mean) / part.scale)).sum()
    }

    /// The normal score of a cell, from its nearer tail so that no precision is lost.
    fn score(&self, low: f64, high: f64) -> f64 {
        let middle = |side: f64| {
            if low == high {
                self.tail(low, side)
            } else {
                0.5 * (self.tail(low, side) + self.tail(high, side))
            }
        };
        let below = middle(1.0);
        let z = if below < 0.999 { normal_quantile(below) } else { -normal_quantile(middle(-1.0)) };
        z.clamp(-FARTHEST, FARTHEST)
    }

    /// The members' mean of the distance of `u` from their mean, in units of their sd.
    fn standardised(&self, u: f64) -> f64 {
        let of_member = |parts: &[Component]| {
            let share: f64 = parts.iter().map(|part| part.weight).sum();
            let mean = parts.iter().map(|part| part.weight * part.mean).sum::<f64>() / share;
            let squares =
                parts.iter().map(|part| part.weight * ((part.mean - mean).powi(2) + part.scale.powi(2)));
            share * (u - mean) / (squares.sum::<f64>() / share).sqrt()
        };
        self.0.chunks(COMPONENTS).map(of_member).sum()
    }

    /// Newton's method, kept between the components' own quantiles, which enclose the answer.
    fn invert(&self, z: f64) -> f64 {
        let z = z.clamp(-FARTHEST, FARTHEST);
        let quantiles: Vec<f64> = self.0.iter().map(|part| part.mean + part.scale * z).collect();
        let (mut low, mut high) = crate::stats::range(&quantiles);
        let mut u: f64 = self.0.iter().zip(&quantiles).map(|(part, quantile)| part.weight * quantile).sum();
        for step in 0..200 {
            let reached = self.score(u, u);
            if (reached - z).abs() < 1e-10 || high - low <= 1e-15 * u.abs() {
                break;
            }
            *(if reached < z { &mut low } else { &mut high }) = u;
            let density =
                self.0.iter().map(|p| p.weight * normal_log_density((u - p.mean) / p.scale).exp() / p.scale);
            let newton = u + (z - reached) * normal_log_density(reached).exp() / density.sum::<f64>();
            // Newton can crawl between narrow components, so later steps alternate with halving.
            let trusted = low < newton && newton < high && (step < 8 || step % 2 == 0);
            u = if trusted { newton } else { 0.5 * (low + high) };
        }
        u
    }
}

impl Conditional {
    fn mixtures(&self, column: &Column, table: &Whitened, rows: usize) -> candle_core::Result<Vec<Mixture>> {
        let width = self.members[0].shape.inputs;
        let mut lines: Vec<f32> = table.lines(column).flatten().copied().collect();
        lines.resize(width * rows, 0.0);
        let inputs = Tensor::from_vec(lines, (width, rows), &Device::Cpu)?.t()?.contiguous()?;
        let mut mixtures: Vec<Mixture> = (0..rows).map(|_| Mixture(Vec::new())).collect();
        for member in &self.members {
            let parts = Conditioner::of(member)?.mixtures(&inputs)?;
            let table = |tensor: &Tensor| tensor.to_dtype(DType::F64)?.to_vec2::<f64>();
            let (weights, means, scales) =
                (table(&parts.log_weights.exp()?)?, table(&parts.means)?, table(&parts.log_scales)?);
            for (row, mixture) in mixtures.iter_mut().enumerate() {
                let total = weights[row].iter().sum::<f64>() * self.members.len() as f64;
                mixture.0.extend((0..weights[row].len()).map(|k| Component {
                    weight: weights[row][k] / total,
                    mean: means[row][k],
                    scale: scales[row][k].exp(),
                }));
            }
        }
        Ok(mixtures)
    }
}

impl Flow {
    /// z for each row of (context, x); it has one column for each modelled output.
    pub fn forward(&self, context: &Matrix, x: &Matrix) -> Result<Matrix> {
        let x = self.extended(x);
        let z = self.map(context, |row, _, conditional, column, prediction, mixture| {
            let cell = conditional.encoding.encode(x.row(row)[conditional.output]);
            (
                mixture.score(column.residual(cell.low, prediction), column.residual(cell.high, prediction)),
                cell.centre,
            )
        })?;
        self.through_stack(context, z, |stack, context, z| Ok(stack.forward(context, z)?.0))
    }

    /// The modelled outputs that `forward` maps to `z`. For standard normal z, they are draws from the flow.
    pub fn inverse(&self, context: &Matrix, z: &Matrix) -> Result<Matrix> {
        let z = self.through_stack(context, z.clone(), Stack::inverse)?;
        self.map(context, |row, position, conditional, column, prediction, mixture| {
            let x = conditional.encoding.decode(column.raw(mixture.invert(z.row(row)[position]), prediction));
            (x, conditional.encoding.encode(x).centre)
        })
    }

    /// Standard normal rows, for `generate` to make draws of.
    pub fn draw_z(&self, rows: usize, seed: Seed) -> Matrix {
        let (mut rng, size) = (seed.rng(), self.conditionals.len());
        Matrix::from_rows(
            size,
            (0..rows).map(|_| (0..size).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>()),
        )
    }

    /// As `inverse`, with every column: one that is left out has its constant value, or else NaN.
    pub fn generate(&self, context: &Matrix, z: &Matrix) -> Result<Matrix> {
        let mut blank = vec![f64::NAN; self.conditionals.len() + self.omissions.len()];
        for (output, omission) in &self.omissions {
            if let Omission::Constant(value) | Omission::AlmostConstant(value) = omission {
                blank[*output] = *value;
            }
        }
        let (mut x, modelled) =
            (Matrix::from_rows(blank.len(), vec![blank; context.height()]), self.inverse(context, z)?);
        for (row, values) in modelled.rows().enumerate() {
            self.outputs().zip(values).for_each(|(output, value)| x.row_mut(row)[output] = *value);
        }
        Ok(x)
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

    /// Row by row, each output's probability below its cell and up to the cell's top.
    pub(super) fn probabilities(&self, context: &Matrix, x: &Matrix) -> Result<Vec<(f64, f64)>> {
        self.traverse(context, |row, _, conditional, column, prediction, mixture| {
            let cell = conditional.encoding.encode(x.row(row)[conditional.output]);
            let below = |edge: f64| mixture.tail(column.residual(edge, prediction), 1.0);
            let low = below(cell.low);
            ((low, if cell.width == 0.0 { low } else { below(cell.high) }), cell.centre)
        })
    }

    fn map(
        &self,
        context: &Matrix,
        map: impl Fn(usize, usize, &Conditional, &Column, f64, &Mixture) -> (f64, f64) + Sync,
    ) -> Result<Matrix> {
        let width = self.conditionals.len();
        Ok(Matrix::from_rows(width, self.traverse(context, map)?.chunks(width.max(1))))
    }

    /// Visits the outputs in order; `map` gives a row's result and the encoded value that later outputs see.
    fn traverse<T: Copy + Default + Send>(
        &self,
        context: &Matrix,
        map: impl Fn(usize, usize, &Conditional, &Column, f64, &Mixture) -> (T, f64) + Sync,
    ) -> Result<Vec<T>> {
        let width = self.conditionals.len();
        let chunk = |start: usize| {
            let rows = ROWS.min(context.height() - start);
            let (mut table, mut results) = (Whitened::new(rows), vec![T::default(); rows * width]);
            for column in &self.columns {
                let prediction = table.predict(column);
                let mut raw = vec![0.0; rows];
                match column.source {
                    Source::Context(index) => {
                        raw = (0..rows).map(|row| context.row(start + row)[index]).collect()
                    }
                    Source::Pool => {}
                    Source::Output(position) => {
                        let conditional = &self.conditionals[position];
                        let mixtures = conditional.mixtures(column, &table, rows)?;
                        for (row, mixture) in mixtures.iter().enumerate() {
                            (results[row * width + position], raw[row]) =
                                map(start + row, position, conditional, column, prediction[row], mixture);
                        }
                        if conditional.scored {
                            let score = |row: usize| {
                                mixtures[row].standardised(column.residual(raw[row], prediction[row]))
                            };
                            table.push_scores(column, (0..rows).map(score));
                        }
                    }
                }
                table.push(column, &prediction, |row| raw[row]);
            }
            Ok(results)
        };
        let chunks: candle_core::Result<Vec<Vec<T>>> =
            (0..context.height()).into_par_iter().step_by(ROWS).map(chunk).collect();
        let chunks = chunks.map_err(broken)?;
        Ok(chunks.concat())
    }
}
