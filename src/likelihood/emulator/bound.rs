//! An emulator with its data.

use super::Emulator;
use super::outputs::Observed;
use super::quadratic::Quadratic;
use crate::likelihood::BoundLikelihood;
use crate::matrix::Matrix;
use crate::problem::Trial;

/// A prediction that fits the data is worth less by the log of the volume of its uncertainty, in units of the noise. This
/// many nats of that are waived, so that a posterior which is nearly known stays as it is.
const FREE_DISCOUNT: f64 = 2.0;

pub struct BoundEmulator<'a> {
    emulator: &'a Emulator,
    groups: Vec<Group<'a>>,
}

/// The trials that share their conditions, and so one prediction.
struct Group<'a> {
    conditions: &'a [f64],
    trials: Vec<Observed>,
    /// A quicker way to the same number, with each form's output.
    quadratics: Option<Vec<(usize, Quadratic)>>,
}

impl<'a> BoundEmulator<'a> {
    pub fn new(emulator: &'a Emulator, trials: &[Trial<'a>]) -> Self {
        let group = |alike: &[Trial<'a>]| {
            let trials = emulator.outputs.observe_all(alike);
            Group { conditions: alike[0].conditions, quadratics: quadratics(emulator, &trials), trials }
        };
        Self { emulator, groups: trials.chunk_by(|a, b| a.conditions == b.conditions).map(group).collect() }
    }

    /// The log likelihood of one group, for each row of inputs with its scores.
    fn terms(&self, group: &Group, inputs: &Matrix, scores: &Matrix) -> Vec<f64> {
        let Emulator { outputs, components, .. } = self.emulator;
        let Some(quadratics) = &group.quadratics else {
            let emulated = components.expand(scores);
            return inputs
                .rows()
                .zip(emulated.rows())
                .map(|(inputs, row)| outputs.log_likelihood_of_emulated(inputs, row, &group.trials))
                .collect();
        };
        let mut totals = vec![0.0; inputs.height()];
        for (output, quadratic) in quadratics {
            let combinations = quadratic.combinations(scores);
            for (row, total) in totals.iter_mut().enumerate() {
                let noise = outputs.each[*output].noise_at(inputs.row(row), &[]);
                *total += noise.map_or(f64::NEG_INFINITY, |noise| {
                    group.trials[0].count * quadratic.log_density(&noise, combinations.row(row))
                });
            }
        }
        totals
    }

    /// The log likelihood of data without conditions, given each row's scores.
    pub fn of_scores(&self, inputs: &Matrix, scores: &Matrix) -> Vec<f64> {
        self.groups
            .first()
            .map_or_else(|| vec![0.0; inputs.height()], |group| self.terms(group, inputs, scores))
    }
}

fn quadratics(emulator: &Emulator, trials: &[Observed]) -> Option<Vec<(usize, Quadratic)>> {
    let [trial] = trials else { return None };
    let compared = emulator.outputs.each.iter().enumerate().filter(|(_, output)| output.noise.is_some());
    compared
        .map(|(index, output)| {
            let noise = output.is_direct().then(|| output.noise_at(&emulator.reference, &[]))??;
            Some((
                index,
                Quadratic::new(output, &noise, trial.outputs[index].as_ref()?, &emulator.components)?,
            ))
        })
        .collect()
}

impl BoundLikelihood for BoundEmulator<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        for group in &self.groups {
            let inputs = thetas.beside(group.conditions);
            let prediction = self.emulator.predict(&inputs);
            let terms = self.terms(group, &inputs, &prediction.means());
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
            if self.emulator.discounts_unknown {
                for (total, variance) in totals.iter_mut().zip(prediction.variances()) {
                    let spreads =
                        self.emulator.amplitudes.iter().map(|amplitude| (variance * amplitude).ln_1p());
                    *total -= (0.5 * spreads.sum::<f64>() - FREE_DISCOUNT).max(0.0);
                }
            }
        }
        totals
    }
}

/// The likelihood averaged over what the emulator does not know, by Laplace's method. It is high wherever the data might
/// yet be fitted, and is exact for Gaussian noise at the reference.
struct Uncertain<'a>(BoundEmulator<'a>);

impl BoundLikelihood for Uncertain<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let Emulator { target, amplitudes, .. } = self.0.emulator;
        let prediction = self.0.emulator.predict(thetas);
        let (mut scores, mut costs) = (prediction.means(), Vec::new());
        for (scores, variance) in scores.rows_mut().zip(prediction.variances()) {
            let mut cost = 0.0;
            for ((score, target), amplitude) in scores.iter_mut().zip(target).zip(amplitudes) {
                let spread = variance * amplitude;
                let pull = (target - *score) / (1.0 + spread);
                *score += spread * pull;
                cost += 0.5 * (spread * pull * pull + (1.0 + spread).ln());
            }
            costs.push(cost);
        }
        self.0.of_scores(thetas, &scores).into_iter().zip(costs).map(|(log, cost)| log - cost).collect()
    }
}

impl Emulator {
    /// For the data that it was fitted to. Nothing if they have conditions.
    pub fn bind_uncertain<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        trials
            .first()?
            .conditions
            .is_empty()
            .then(|| Box::new(Uncertain(BoundEmulator::new(self, trials))) as _)
    }
}
