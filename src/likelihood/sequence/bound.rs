//! A sequence form with its data. The features do not depend on θ, so they are worked out once.

use std::ops::Range;

use super::affine;
use super::features::Past;
use super::history::SeriesHistory;
use super::series::Series;
use super::{Sequence, SeriesNetworks, places};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::BoundLikelihood;
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::kernel::{Block, HeadGradients, Heads, Kernels, LANES};
use crate::likelihood::nn::{Network, Restricted, squash_derivative};
use crate::problem::Trial;

/// One row of x, as the networks take it.
pub struct PreparedRow {
    /// The values that each series has.
    rows: Vec<PresentValues>,
    log_jacobian: f64,
}

/// The values of one series that are there.
#[derive(Clone, Default)]
struct PresentValues {
    positions: Vec<usize>,
    /// For each, its features, and then its target at the mean context.
    numbers: Vec<f32>,
}

impl PreparedRow {
    pub fn new(sequence: &Sequence, x: &[f64]) -> Self {
        let Sequence { series, conditionals, omitted, .. } = sequence;
        let mut prepared = Self { rows: vec![PresentValues::default(); series.len()], log_jacobian: 0.0 };
        let (mut histories, mut features) = (SeriesHistory::of_each(series), Vec::new());
        for place in places(series, omitted) {
            let (own, value) = (place.series, place.value(x));
            if !value.is_nan() {
                let SeriesNetworks { features: whitening, regression, .. } = &conditionals[own];
                Past { series, histories: &histories, own }.features(&mut features);
                let (centred, cell) =
                    (whitening.centred(&features), place.cell(&series[own], histories[own].last, value));
                let target = cell.target(regression.of_features(&centred), regression.unit);
                prepared.rows[own].numbers.extend(affine::inputs(whitening, &centred).chain(target));
                prepared.log_jacobian += cell.log_jacobian(regression.unit.ln());
                prepared.rows[own].positions.push(place.position);
            }
            histories[own].push(&series[own], value);
        }
        prepared
    }

    /// Calls `visit` with each block of the context's rows, and each series.
    fn by_blocks(
        &self,
        sequence: &Sequence,
        context: &Matrix,
        mut visit: impl FnMut(Range<usize>, &mut Pass, &mut Block),
    ) {
        for first in (0..context.height()).step_by(LANES) {
            let contexts: Vec<&[f64]> = context.rows().skip(first).take(LANES).collect();
            for ((conditional, series), rows) in
                sequence.conditionals.iter().zip(&sequence.series).zip(&self.rows)
            {
                let free = conditional.context.width() + usize::from(series.response.is_some());
                let networks = Restricted::new(&conditional.members, free);
                let mut pass = Pass { conditional, series, rows, contexts: &contexts, networks };
                Block::with(pass.networks.members[0].shape, |block| {
                    visit(first..first + contexts.len(), &mut pass, block)
                });
            }
        }
    }

    /// The log density for each row of the context.
    pub fn log_density(&self, sequence: &Sequence, context: &Matrix) -> Vec<f64> {
        let mut totals = vec![self.log_jacobian; context.height()];
        self.by_blocks(sequence, context, |rows, pass, block| {
            pass.each_value(block, |_, members, block| {
                add(&mut totals[rows.clone()], &Kernels::best().evaluate(members, block))
            });
        });
        totals
    }

    fn gradients(&self, sequence: &Sequence, context: &Matrix) -> Evaluations {
        let mut evaluations = Evaluations::zeros(context.height(), context.width());
        evaluations.values.fill(self.log_jacobian);
        self.by_blocks(sequence, context, |rows, pass, block| {
            let gradients = &mut evaluations.gradients.values_mut()
                [rows.start * context.width()..rows.end * context.width()];
            pass.add_gradients(block, &mut evaluations.values[rows], gradients);
        });
        evaluations
    }
}

fn add(totals: &mut [f64], terms: &[f32]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += f64::from(*term));
}

/// One series under a block of contexts. Each lane has a context, and all have the same features.
struct Pass<'a> {
    conditional: &'a SeriesNetworks,
    series: &'a Series,
    rows: &'a PresentValues,
    contexts: &'a [&'a [f64]],
    networks: Restricted<'a>,
}

impl Pass<'_> {
    /// Fills the block for each value in turn. `visit` is given its position, and the networks as its features leave them.
    fn each_value(&mut self, block: &mut Block, mut visit: impl FnMut(usize, &[Network], &mut Block)) {
        let SeriesNetworks { context: whitening, features: of_features, regression, .. } = self.conditional;
        let (lines, mut shifts) = (block.lines().0, [0.0; LANES]);
        lines.fill(0.0);
        for (lane, context) in self.contexts.iter().enumerate() {
            let centred = whitening.centred(context);
            lines
                .chunks_mut(LANES)
                .zip(affine::inputs(whitening, &centred))
                .for_each(|(line, input)| line[lane] = input);
            shifts[lane] = (regression.of_context(&centred) / regression.unit) as f32;
        }
        for (row, position) in
            self.rows.numbers.chunks_exact(of_features.width() + TARGET).zip(&self.rows.positions)
        {
            let (features, target) = row.split_at(of_features.width());
            let (lines, targets) = block.lines();
            if let Some(response) = &self.series.response {
                let lanes = lines[whitening.width() * LANES..].iter_mut();
                lanes.zip(self.contexts).for_each(|(lane, context)| *lane = response.at(*position, context));
            }
            self.networks.fix(features);
            let targets = targets.as_chunks_mut::<LANES>().0;
            targets[0] = shifts.map(|shift| target[0] - shift);
            targets[1] = shifts.map(|shift| target[1] - shift);
            targets[2] = [target[2]; LANES];
            visit(*position, &self.networks.members, block);
        }
    }

    /// `gradients` has a row for each context.
    fn add_gradients(&mut self, block: &mut Block, totals: &mut [f64], gradients: &mut [f64]) {
        let SeriesNetworks { context: whitening, regression, .. } = self.conditional;
        let (members, response) = (&self.networks.members, self.series.response.as_ref());
        let (kernels, width, of_response) =
            (Kernels::best(), self.contexts[0].len(), whitening.width() * LANES);
        let (mut heads, mut by_heads) = (Heads::default(), HeadGradients::zeros(members.len()));
        let (mut by_inputs, mut by_shift) = (vec![0.0; members[0].shape.inputs * LANES], [0.0; LANES]);
        self.each_value(block, |position, members, block| {
            kernels.find_heads(members, block, &mut heads);
            by_heads.clear();
            let found = kernels.differentiate_heads(&heads, block.lines().1, &[1.0; LANES], &mut by_heads);
            kernels.pull_back(members, block, &by_heads, &mut by_inputs);
            add(totals, &found.log_probabilities);
            add(&mut by_shift, &found.by_shift);
            if let Some(response) = response {
                for (lane, own) in gradients.chunks_mut(width).enumerate() {
                    let by_input = f64::from(std::mem::take(&mut by_inputs[of_response + lane]));
                    stats::add_scaled(
                        own,
                        by_input * squash_derivative(block.lines().0[of_response + lane]),
                        &response.slopes[position],
                    );
                }
            }
        });
        for (lane, own) in gradients.chunks_mut(width).enumerate() {
            stats::add_scaled(own, -by_shift[lane] / regression.unit, &regression.context_slopes);
            for (at, weights) in (lane..).step_by(LANES).zip(&whitening.rows) {
                stats::add_scaled(
                    own,
                    f64::from(by_inputs[at]) * squash_derivative(block.lines().0[at]),
                    weights,
                );
            }
        }
    }
}

pub struct BoundSequence<'a> {
    sequence: &'a Sequence,
    trials: Vec<(Trial<'a>, PreparedRow)>,
}

impl<'a> BoundSequence<'a> {
    pub fn new(sequence: &'a Sequence, trials: &[Trial<'a>]) -> Self {
        Self {
            sequence,
            trials: trials.iter().map(|trial| (*trial, PreparedRow::new(sequence, trial.x))).collect(),
        }
    }
}

impl BoundLikelihood for BoundSequence<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let standard = self.sequence.standardiser.rows(thetas);
        let mut totals = vec![0.0; thetas.height()];
        for (trial, prepared) in &self.trials {
            let context = standard.beside(&self.sequence.standardiser.conditions(trial.conditions));
            stats::add_scaled(&mut totals, trial.count, &prepared.log_density(self.sequence, &context));
        }
        totals
    }

    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        let standardiser = &self.sequence.standardiser;
        let standard = standardiser.rows(thetas);
        let mut total = Evaluations::zeros(standard.height(), standard.width());
        for (trial, prepared) in &self.trials {
            total.add(
                trial.count,
                &prepared
                    .gradients(self.sequence, &standard.beside(&standardiser.conditions(trial.conditions))),
            );
        }
        standardiser.pull_back(thetas, total)
    }

    fn cost(&self) -> usize {
        self.trials.iter().flat_map(|(_, prepared)| &prepared.rows).map(|rows| rows.positions.len()).sum()
    }
}
