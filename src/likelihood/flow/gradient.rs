//! The gradient of the flow's log density by the context: its walk, and then the same steps backwards.

use std::ops::Range;

use super::density::{Counted, LastPass, blocks, leading_alike, log_densities, points, scores, targets};
use super::linear::{Input, LinearVariable, VariableSource, Whitened};
use super::rows::Encoded;
use super::walk::OutputStep;
use super::{Flow, OutputNetworks};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::nn::kernel::{Block, HeadGradients, Heads, Kernels, LANES};
use crate::likelihood::nn::squash_derivative;

type BlockValues = [f64; LANES];

/// Given some trials and a block of rows, the sum of those trials' weights in each row.
pub type BlockWeights<'a> = &'a dyn Fn(Range<usize>, Range<usize>) -> BlockValues;

/// Trials that lead alike, under a block of rows.
struct LikeRows<'a> {
    trials: &'a [Counted],
    alike: Range<usize>,
    rows: Range<usize>,
    weights: BlockWeights<'a>,
}

/// What the way back needs of one output.
struct Visited {
    heads: Heads,
    by_heads: HeadGradients,
    /// The gradients of its own terms by its prediction, and by its edge.
    by_prediction: BlockValues,
    by_edge: BlockValues,
    /// The residuals that its scores are of.
    points: [f32; LANES],
    /// How fast the cell that later outputs read moves with the edge.
    shifts: BlockValues,
}

/// The gradients of the total by one variable, so far.
#[derive(Clone)]
struct Adjoint {
    by_value: BlockValues,
    by_residual: BlockValues,
    by_score: BlockValues,
}

impl Flow {
    /// The sum over the trials and its gradient, for each row of `context`.
    pub fn gradients(&self, context: &Matrix, trials: &[Counted]) -> Evaluations {
        let count = |sharing: Range<usize>, _| [trials[sharing].iter().map(|trial| trial.count).sum(); LANES];
        let mut total = self.weighted_gradients(context, trials, &count);
        if let Some(stack) = &self.stack {
            trials
                .iter()
                .for_each(|trial| total.add(trial.count, &self.stack_gradients(stack, context, &trial.x)));
        }
        total
    }

    /// As `gradients` without any stack, where each trial has a weight of its own in each row.
    pub fn weighted_gradients(
        &self,
        context: &Matrix,
        trials: &[Counted],
        weights: BlockWeights,
    ) -> Evaluations {
        let mut evaluations = Evaluations::zeros(context.height(), context.width());
        for rows in blocks(context.height()) {
            for alike in leading_alike(trials) {
                let (mut visited, like) =
                    (Vec::new(), LikeRows { trials, alike, rows: rows.clone(), weights });
                let table = self.walk(context, rows.clone(), |step| {
                    visited.push(self.visit(step, context, &like, &mut evaluations.values[rows.clone()]));
                });
                self.walk_back(context, rows.clone(), &table, visited, &mut evaluations.gradients);
            }
        }
        evaluations
    }

    fn visit(&self, step: OutputStep, context: &Matrix, like: &LikeRows, totals: &mut [f64]) -> Visited {
        let rows = like.rows.clone();
        let OutputStep { position, conditional, variable, prediction, table, centres } = step;
        let mut pass = LastPass::default();
        conditional.find_heads(variable, table, 0..rows.len(), &mut pass);
        let mut by_heads = HeadGradients::zeros(conditional.members.len());
        let [mut by_prediction, mut by_edge, mut shifts] = [[0.0; LANES]; 3];
        let edges: Vec<f64> = rows.clone().map(|row| conditional.edge_at(context.row(row))).collect();
        for sharing in self.sharing(position, like.alike.clone()) {
            let (x, counts) = (&like.trials[sharing.start].x, (like.weights)(sharing, rows.clone()));
            let cells: Vec<EncodedValue> =
                edges.iter().map(|edge| x.cell_from(position, conditional, *edge)).collect();
            let targets = targets(variable, prediction, &cells);
            let found = Kernels::best().differentiate_heads(
                &pass.heads,
                &targets,
                &counts.map(|count| count as f32),
                &mut by_heads,
            );
            let logs = log_densities(variable, &cells, &found.log_probabilities);
            for (lane, (edge, count)) in edges.iter().zip(counts).enumerate() {
                totals[lane] += count * logs[lane];
                let (by_shift, moving) =
                    (f64::from(found.by_shift[lane]), conditional.with_edge(x, position, *edge));
                by_prediction[lane] -= count * by_shift / variable.scale;
                by_edge[lane] += count * (by_shift * moving.shift / variable.unit() + moving.log_stretch);
                (centres[lane], shifts[lane]) = (cells[lane].centre, moving.shift);
            }
        }
        if conditional.scored {
            table.push_scores(variable, scores(&pass.heads, variable, prediction, centres));
        }
        Visited {
            heads: pass.heads,
            by_heads,
            by_prediction,
            by_edge,
            points: points(variable, prediction, centres),
            shifts,
        }
    }

    fn walk_back(
        &self,
        context: &Matrix,
        rows: Range<usize>,
        table: &Whitened,
        mut visited: Vec<Visited>,
        gradients: &mut Matrix,
    ) {
        let zeros = Adjoint { by_value: [0.0; LANES], by_residual: [0.0; LANES], by_score: [0.0; LANES] };
        let mut adjoints = vec![zeros; self.variables.len()];
        for variable in self.variables.iter().rev() {
            let mut own = adjoints[variable.index].clone();
            let mut by_prediction = [0.0; LANES];
            let mut output = match variable.source {
                VariableSource::Output(position) => {
                    visited.pop().map(|visited| (&self.conditionals[position], visited))
                }
                VariableSource::Context(_) | VariableSource::Pool => None,
            };
            if let Some((conditional, visited)) = &mut output {
                for lane in (0..rows.len()).filter(|lane| own.by_score[*lane] != 0.0) {
                    let by_point = visited.by_heads.add_score(
                        &visited.heads,
                        lane,
                        visited.points[lane],
                        own.by_score[lane] as f32,
                    );
                    own.by_residual[lane] += f64::from(by_point);
                }
                conditional.pull_back(variable, table, rows.len(), &visited.by_heads, &mut adjoints);
                by_prediction = visited.by_prediction;
            }
            stats::add_scaled(&mut own.by_value, variable.scale.recip(), &own.by_residual);
            match variable.source {
                VariableSource::Pool => by_prediction = own.by_value,
                _ => stats::add_scaled(&mut by_prediction, -variable.scale.recip(), &own.by_residual),
            }
            for term in &variable.terms {
                stats::add_scaled(&mut adjoints[term.earlier].by_value, term.coefficient, &by_prediction);
            }
            for (lane, row) in rows.clone().enumerate() {
                let by_raw = own.by_value[lane] / variable.spread;
                if let VariableSource::Context(column) = variable.source {
                    gradients.row_mut(row)[column] += by_raw;
                } else if let Some((OutputNetworks { edge: Some(edge), .. }, visited)) = &output {
                    edge.add_gradients(
                        context.row(row),
                        visited.by_edge[lane] + by_raw * visited.shifts[lane],
                        gradients.row_mut(row),
                    );
                }
            }
        }
    }
}

/// The derivatives of a cell by its edge.
#[derive(Default)]
struct Moving {
    shift: f64,
    /// The rate of change of the logarithm of a cell's width, or of a point's Jacobian.
    log_stretch: f64,
}

impl OutputNetworks {
    fn with_edge(&self, x: &Encoded, position: usize, edge: f64) -> Moving {
        let value = x.value(position);
        if self.edge.is_none() || value.is_nan() || self.encoding.is_code(value) {
            return Moving::default();
        }
        let warp = self.encoding.warp();
        Moving {
            shift: -warp.log_derivative(value - edge).exp(),
            log_stretch: -warp.log_derivative_derivative(value - edge),
        }
    }

    /// Passes the gradients by its heads on to the variables that its networks read.
    fn pull_back(
        &self,
        variable: &LinearVariable,
        table: &Whitened,
        rows: usize,
        by_heads: &HeadGradients,
        adjoints: &mut [Adjoint],
    ) {
        let mut by_inputs = vec![0.0; self.members[0].shape.inputs * LANES];
        Block::with(self.members[0].shape, |block| {
            self.fill(block, variable, table, 0..rows);
            Kernels::best().pull_back(&self.members, block, by_heads, &mut by_inputs);
        });
        for ((input, line), by_line) in table.read_by(variable).zip(by_inputs.chunks(LANES)) {
            let sums = match input {
                Input::Residual(earlier) => &mut adjoints[earlier].by_residual,
                Input::Score(earlier) => &mut adjoints[earlier].by_score,
            };
            (0..rows).for_each(|lane| sums[lane] += f64::from(by_line[lane]) * squash_derivative(line[lane]));
        }
    }
}
