//! The runs that an emulator learns from, each output on its scale.

use super::outputs::{EmulatedOutputs, PreparedTrial};
use super::scale::Scale;
use crate::base::math::matrix::Matrix;
use crate::likelihood::Dataset;
use crate::problem::Trial;

/// An output is tried on a compressed scale if a run is this many times as large as the data.
const WILD: f64 = 10.0;

/// The distinct runs that succeeded, then the partial ones, and the data that they are held against.
#[derive(Clone)]
pub struct Runs<'a> {
    pub data: &'a Dataset<'a>,
    pub trials: &'a [Trial<'a>],
    /// The runs' positions in the dataset.
    pub positions: Vec<usize>,
    /// The outputs of each partial run, with those of a whole one where it lacks them.
    filled: Vec<Vec<Vec<f64>>>,
    pub inputs: Matrix,
    pub outputs: EmulatedOutputs,
}

impl<'a> Runs<'a> {
    pub fn new(data: &'a Dataset, trials: &'a [Trial], inputs: &[usize]) -> Self {
        let mut positions = data.distinct_successes(inputs);
        let (example, mut outputs) =
            (data.simulations[positions[0]], EmulatedOutputs::unscaled(data.measurement));
        for (index, output) in outputs.each.iter_mut().enumerate() {
            let values = |position: &usize| &data.simulations[*position].outputs[index];
            let observed = trials.iter().flat_map(|trial| &trial.x[output.columns.clone()]);
            let least = observed
                .chain(values(&positions[0]))
                .filter(|value| **value > 0.0)
                .fold(1.0, |least: f64, value| least.min(*value));
            let Some(noise) = output.noise_at(&example.job.theta, &example.outputs) else { continue };
            let scale = Scale::for_noise(&noise, least);
            let leaves_zero = noise.inverse(values(&positions[0]), &vec![1.0; output.columns.len()]);
            let is_zero = |at: &usize| {
                leaves_zero[*at] == 0.0
                    && positions.iter().all(|position| values(position)[*at] <= 0.0)
                    && !data.partial.origins.iter().any(|position| values(position).get(*at) > Some(&0.0))
            };
            outputs
                .zeros
                .extend((0..output.columns.len()).filter(is_zero).map(|at| output.columns.start + at));
            output.scale = scale;
        }
        let fill = |position: &usize| {
            let lists =
                data.simulations[*position].outputs.iter().zip(&example.outputs).take(outputs.each.len());
            let value = |own: &[f64], at: usize, other: f64| {
                own.get(at).copied().filter(|own| !own.is_nan()).unwrap_or(other)
            };
            lists
                .map(|(own, whole)| {
                    whole.iter().enumerate().map(|(at, other)| value(own, at, *other)).collect()
                })
                .collect()
        };
        let filled = data.partial.origins.iter().map(fill).collect();
        positions.extend(&data.partial.origins);
        Self {
            filled,
            data,
            trials,
            inputs: data.inputs.select(positions.iter().copied()),
            positions,
            outputs,
        }
    }

    /// These runs on a compressed scale, if some are far larger than the data.
    pub fn compressed(&self) -> Option<Self> {
        let (mut compressed, mut is_changed) = (self.clone(), false);
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        for (index, output) in compressed
            .outputs
            .each
            .iter_mut()
            .enumerate()
            .filter(|(_, output)| output.scale == Scale::Identity)
        {
            let observed: Vec<f64> =
                self.trials.iter().flat_map(|trial| &trial.x[output.columns.clone()]).copied().collect();
            let is_wild = (0..self.positions.len())
                .any(|run| largest(&self.clean(run)[index]) > WILD * largest(&observed));
            if let Some(scale) = Scale::compressing(&observed).filter(|_| is_wild) {
                (output.scale, is_changed) = (scale, true);
            }
        }
        is_changed.then_some(compressed)
    }

    pub fn clean(&self, run: usize) -> &[Vec<f64>] {
        self.among_partial(run)
            .map_or(&self.data.simulations[self.positions[run]].outputs, |row| &self.filled[row])
    }

    /// The run's row among the dataset's partial ones, if it is one.
    pub fn among_partial(&self, run: usize) -> Option<usize> {
        run.checked_sub(self.positions.len() - self.filled.len())
    }

    /// A run's emulated values, with NaN for those that it lacks.
    pub fn emulated(&self, run: usize) -> Vec<f64> {
        let mut values = self.outputs.emulated(self.clean(run));
        let x = self.among_partial(run).map_or(&[][..], |row| self.data.partial.x.row(row));
        values.iter_mut().zip(x).filter(|(_, x)| x.is_nan()).for_each(|(value, _)| *value = f64::NAN);
        values
    }

    /// The trials at the columns that every run has, by which all runs can be ranked alike.
    pub fn observe_shared(&self) -> Vec<PreparedTrial> {
        let partial = &self.data.partial.x;
        let lacking: Vec<usize> =
            (0..partial.width()).filter(|column| partial.rows().any(|x| x[*column].is_nan())).collect();
        let observe = |trial: &Trial| {
            let mut x = trial.x.to_vec();
            lacking.iter().for_each(|column| x[*column] = f64::NAN);
            self.outputs.observe(&Trial { x: &x, ..*trial })
        };
        self.trials.iter().map(observe).collect()
    }
}
