//! Outputs and predictions at draws from the posterior, with and without their noise.

use std::ops::Range;

use super::by_row;
use super::carried::{CarriedNoise, Fitted};
use crate::base::math::matrix::Matrix;
use crate::base::seed::{Seed, scatter};
use crate::problem::{Joint, Predictand, PredictandSource};

/// The share of its draws that a prediction may lack without a warning.
pub const MOST_LACKING: f64 = 0.05;

/// What one row is of.
#[derive(Clone, Copy)]
pub struct RowSource {
    /// The row in posterior.csv.
    pub draw: usize,
    /// Whose conditions and groups it has.
    pub trial: usize,
}

/// Some of a posterior's draws.
#[derive(Clone)]
pub struct DrawSelection {
    pub rows: Vec<RowSource>,
    /// The rows are of this many chains, one after another.
    pub chains: usize,
}

impl DrawSelection {
    fn of(draws: impl Iterator<Item = usize>, chains: usize, trials: usize) -> Self {
        Self {
            rows: draws
                .enumerate()
                .map(|(row, draw)| RowSource { draw, trial: scatter(row, trials) })
                .collect(),
            chains,
        }
    }

    /// As many of the first draws of each chain as make `wanted`, if there are so many.
    pub fn by_chain(wanted: usize, draws: usize, chains: usize, trials: usize) -> Self {
        let length = draws / chains;
        let taken = wanted.div_ceil(chains).min(length);
        Self::of((0..chains).flat_map(|chain| chain * length..chain * length + taken), chains, trials)
    }

    /// One from each chain in turn, so that a larger `count` begins with the same rows. Past the last, they repeat.
    pub fn in_turn(count: usize, draws: usize, chains: usize, trials: usize) -> Self {
        let length = draws / chains;
        Self::of((0..count).map(|row| row % chains * length + row / chains % length), 1, trials)
    }

    /// What a simulation of each row would be given.
    pub fn inputs(&self, joint: &Joint, draws: &Matrix) -> Matrix {
        let rows = self.rows.iter().map(|row| joint.inputs(draws.row(row.draw), row.trial));
        Matrix::from_rows(joint.problem.domains.len(), rows)
    }
}

/// One predictand's values, with a row for each selected draw. NaN where a run gave none.
#[derive(Clone)]
pub struct PredictedSeries {
    pub name: String,
    pub is_output: bool,
    pub clean: Matrix,
    /// Absent unless it has noise, or is made from something that has.
    pub noisy: Option<Matrix>,
}

impl PredictedSeries {
    /// What would be observed.
    pub fn measured(&self) -> &Matrix {
        self.noisy.as_ref().unwrap_or(&self.clean)
    }

    /// What to say if its noise is not defined for many of its values.
    pub fn lack_of_noise(&self) -> Option<String> {
        let pairs = || {
            self.clean.values().iter().zip(self.measured().values()).filter(|(clean, _)| clean.is_finite())
        };
        let share = pairs().filter(|(_, noisy)| !noisy.is_finite()).count() as f64 / pairs().count() as f64;
        (share > MOST_LACKING).then(|| {
            format!(
                "The noise of `{}` could not be worked out for {:.0}% of its values. Its settings must be valid at each draw, be of one \
                 value or of as many as it has, and use only lists that have one length.",
                self.name,
                100.0 * share
            )
        })
    }

    pub fn positions(&self) -> Range<usize> {
        0..self.clean.width()
    }
}

#[derive(Clone)]
pub struct Predicted {
    pub selection: DrawSelection,
    /// One for each predictand that has any values.
    pub series: Vec<PredictedSeries>,
}

impl Predicted {
    /// `clean` has a table for each predictand, of no width if it has no values, and `inputs` a row for each of theirs.
    /// Those and `fitted` have any discrepancy already.
    pub fn new(
        joint: &Joint,
        selection: DrawSelection,
        inputs: &Matrix,
        clean: Vec<Matrix>,
        fitted: Option<&Fitted>,
        seed: Seed,
    ) -> Self {
        let (predictands, outputs) = (joint.problem.predictands(), joint.problem.measurement.outputs.len());
        let mut is_noisy: Vec<bool> = Vec::new();
        for (position, one) in predictands.iter().enumerate() {
            let (operands, has_values) = (one.operands(position), |at: usize| clean[at].width() > 0);
            let inherits =
                operands.iter().all(|at| has_values(*at)) && operands.iter().any(|at| is_noisy[*at]);
            is_noisy.push(has_values(position) && (one.noise.is_some() || inherits));
        }
        let carried = fitted.map(|fitted| CarriedNoise::new(fitted, &predictands, &clean));
        let noisy_row = |row: usize| {
            let values: Vec<Vec<f64>> = clean.iter().map(|table| table.row(row).to_vec()).collect();
            let seed = seed.child("noise", row);
            let scores =
                carried.as_ref().map(|carried| carried.scores(row, values.len(), seed)).unwrap_or_default();
            with_noise(&predictands, &is_noisy, inputs.row(row), &values, &scores, seed)
        };
        let widths = Vec::from_iter(
            clean.iter().zip(&is_noisy).map(|(table, is_noisy)| if *is_noisy { table.width() } else { 0 }),
        );
        let mut noisy = by_row::tables(inputs.height(), &widths, || (), |(), row| noisy_row(row));
        let series = |(position, (clean, one)): (usize, (Matrix, Predictand))| PredictedSeries {
            name: one.name,
            is_output: position < outputs,
            noisy: is_noisy[position].then(|| std::mem::take(&mut noisy[position])),
            clean,
        };
        let all = clean.into_iter().zip(predictands).enumerate().map(series);
        Self { selection, series: all.filter(|series| series.clean.width() > 0).collect() }
    }

    pub fn named(&self, name: &str) -> Option<&PredictedSeries> {
        self.series.iter().find(|series| series.name == name)
    }
}

/// An expression is of its operands with their noise. Each predictand has a stream of its own, so that its noise is the
/// same in every scenario. `carried` has the normal scores that the data decide.
fn with_noise(
    predictands: &[Predictand],
    is_noisy: &[bool],
    theta: &[f64],
    clean: &[Vec<f64>],
    carried: &[Vec<f64>],
    seed: Seed,
) -> Vec<Vec<f64>> {
    let mut noisy: Vec<Vec<f64>> = Vec::new();
    for (position, (one, own)) in predictands.iter().zip(clean).enumerate() {
        let operands = one.operands(position);
        let inherits = matches!(one.source, PredictandSource::Expression(_))
            && operands.iter().any(|at| is_noisy[*at])
            && operands.iter().all(|at| !clean[*at].is_empty());
        let values = match inherits {
            true => one.evaluate(theta, &noisy, &[]).ok().filter(|values| values.len() == own.len()),
            false => Some(own.clone()),
        };
        let lacks_setting = (0..clean.len()).any(|at| clean[at].is_empty() && one.noise_uses(at));
        let values = values.filter(|_| !lacks_setting).unwrap_or_else(|| vec![f64::NAN; own.len()]);
        let scores = carried.get(position).map_or(&[][..], Vec::as_slice);
        noisy.push(one.add_noise(values, theta, clean, scores, &mut seed.child(&one.name, 0).rng()));
    }
    noisy
}
