//! A sequence form with its data. The features do not depend on θ, so they are worked out once.

use super::history::{self, History};
use super::series::Series;
use super::{Conditional, Sequence, places};
use crate::likelihood::BoundLikelihood;
use crate::matrix::Matrix;
use crate::nn::kernel::mixture::TARGET;
use crate::nn::kernel::{Block, Kernels, LANES};
use crate::problem::Trial;

/// One row of x, as the networks take it.
pub struct Prepared {
    /// For each series.
    rows: Vec<Rows>,
    log_jacobian: f64,
}

/// The values of one series that are there.
#[derive(Clone, Default)]
struct Rows {
    positions: Vec<usize>,
    /// For each, its features, and then its target at the mean context.
    numbers: Vec<f32>,
}

impl Prepared {
    pub fn new(sequence: &Sequence, x: &[f64]) -> Self {
        let Sequence { series, conditionals, omitted, .. } = sequence;
        let mut prepared = Self { rows: vec![Rows::default(); series.len()], log_jacobian: 0.0 };
        let (mut histories, mut features) = (History::of_each(series), Vec::new());
        for place in places(series, omitted) {
            let (own, value) = (place.series, place.value(x));
            if !value.is_nan() {
                let Conditional { features: whitening, regression, .. } = &conditionals[own];
                history::features(series, &histories, own, &mut features);
                let (centred, cell) =
                    (whitening.centred(&features), series[own].cell(histories[own].last, value));
                let target = cell.target(regression.of_features(&centred), regression.unit);
                prepared.rows[own].numbers.extend(whitening.inputs(&centred).chain(target));
                prepared.log_jacobian += cell.log_jacobian(regression.unit.ln());
                prepared.rows[own].positions.push(place.position);
            }
            histories[own].push(&series[own], value);
        }
        prepared
    }

    /// For each row of the context.
    pub fn log_density(&self, sequence: &Sequence, context: &Matrix) -> Vec<f64> {
        let mut totals = vec![self.log_jacobian; context.height()];
        for (first, totals) in (0..).step_by(LANES).zip(totals.chunks_mut(LANES)) {
            let contexts: Vec<&[f64]> = context.rows().skip(first).take(LANES).collect();
            for ((conditional, series), rows) in
                sequence.conditionals.iter().zip(&sequence.series).zip(&self.rows)
            {
                Block::with(conditional.members[0].shape, |block| {
                    conditional.add_log_density(series, &contexts, rows, block, totals);
                });
            }
        }
        totals
    }
}

impl Conditional {
    /// Each lane has a context, and all have the same features.
    fn add_log_density(
        &self,
        series: &Series,
        contexts: &[&[f64]],
        rows: &Rows,
        block: &mut Block,
        totals: &mut [f64],
    ) {
        let (lines, mut shifts) = (block.lines().0, [0.0; LANES]);
        lines.fill(0.0);
        for (lane, context) in contexts.iter().enumerate() {
            let centred = self.context.centred(context);
            lines
                .chunks_mut(LANES)
                .zip(self.context.inputs(&centred))
                .for_each(|(line, input)| line[lane] = input);
            shifts[lane] = (self.regression.of_context(&centred) / self.regression.unit) as f32;
        }
        for (row, position) in rows.numbers.chunks_exact(self.features.width() + TARGET).zip(&rows.positions)
        {
            let (features, target) = row.split_at(self.features.width());
            let (lines, targets) = block.lines();
            let mut feature_lines = lines.as_chunks_mut::<LANES>().0.iter_mut().skip(self.context.width());
            if let Some(response) = &series.response {
                let lanes = feature_lines.next().into_iter().flatten();
                lanes.zip(contexts).for_each(|(lane, context)| *lane = response.at(*position, context));
            }
            feature_lines.zip(features).for_each(|(line, feature)| *line = [*feature; LANES]);
            let targets = targets.as_chunks_mut::<LANES>().0;
            targets[0] = shifts.map(|shift| target[0] - shift);
            targets[1] = shifts.map(|shift| target[1] - shift);
            targets[2] = [target[2]; LANES];
            let terms = Kernels::best().evaluate(&self.members, block);
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += f64::from(term));
        }
    }
}

pub struct BoundSequence<'a> {
    sequence: &'a Sequence,
    trials: Vec<(Trial<'a>, Prepared)>,
}

impl<'a> BoundSequence<'a> {
    pub fn new(sequence: &'a Sequence, trials: &[Trial<'a>]) -> Self {
        Self {
            sequence,
            trials: trials.iter().map(|trial| (*trial, Prepared::new(sequence, trial.x))).collect(),
        }
    }
}

impl BoundLikelihood for BoundSequence<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let standard = self.sequence.standardiser.rows(thetas);
        let mut totals = vec![0.0; thetas.height()];
        for (trial, prepared) in &self.trials {
            let terms = prepared.log_density(self.sequence, &standard.beside(trial.conditions));
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += trial.count * term);
        }
        totals
    }

    fn cost(&self) -> usize {
        self.trials.iter().flat_map(|(_, prepared)| &prepared.rows).map(|rows| rows.positions.len()).sum()
    }
}
