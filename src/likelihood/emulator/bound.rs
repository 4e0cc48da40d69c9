//! An emulator with its data.

use std::sync::OnceLock;

use super::Emulator;
use super::group::TrialGroup;
use super::process::ProcessPrediction;
use crate::base::math::gradients::{Evaluations, relative_step};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::BoundLikelihood;
use crate::problem::Trial;

/// A prediction that fits the data is worth less by the misfit that its error is expected to add. This
/// many nats of that are waived, so that a posterior which is nearly known stays as it is.
const FREE_DISCOUNT: f64 = 2.0;
/// About this many densities of a noise take as long as one of a network.
const DENSITIES_FOR_A_NETWORK: usize = 8;

pub struct BoundEmulator<'a> {
    emulator: &'a Emulator,
    groups: Vec<TrialGroup<'a>>,
    /// The values of one trial.
    width: usize,
    cost: OnceLock<usize>,
}

impl<'a> BoundEmulator<'a> {
    pub fn new(emulator: &'a Emulator, trials: &[Trial<'a>]) -> Self {
        let group = |alike: &[Trial<'a>]| TrialGroup::new(emulator, alike);
        let groups = trials.chunk_by(|a, b| a.conditions == b.conditions).map(group).collect();
        Self {
            emulator,
            groups,
            width: trials.first().map_or(0, |trial| trial.x.len()),
            cost: OnceLock::new(),
        }
    }

    /// The misfit that a unit of the process's variance is expected to add.
    fn misfit(&self) -> f64 {
        0.5 * self.emulator.amplitudes.iter().sum::<f64>()
    }

    fn discounts(&self, prediction: &ProcessPrediction) -> Vec<f64> {
        prediction
            .variances()
            .iter()
            .map(|variance| (self.misfit() * variance - FREE_DISCOUNT).max(0.0))
            .collect()
    }

    /// The log likelihood of data without conditions, given each row's scores.
    pub fn of_scores(&self, inputs: &Matrix, scores: &Matrix) -> Vec<f64> {
        self.groups.first().map_or_else(|| vec![0.0; inputs.height()], |group| group.terms(inputs, scores))
    }
}

impl BoundLikelihood for BoundEmulator<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        for group in &self.groups {
            let inputs = thetas.beside(group.conditions);
            let prediction = self.emulator.predict(&inputs);
            let terms = group.terms(&inputs, &prediction.means());
            stats::add_scaled(&mut totals, 1.0, &terms);
            if self.emulator.discounts_unknown {
                stats::add_scaled(&mut totals, -1.0, &self.discounts(&prediction));
            }
        }
        totals
    }

    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        let Emulator { standardiser, features, process, .. } = self.emulator;
        let mut total = Evaluations::zeros(thetas.height(), thetas.width());
        for group in &self.groups {
            let inputs = thetas.beside(group.conditions);
            let prediction = process.differentiable_at(&self.emulator.features(&inputs));
            let step = |column: usize, value| {
                f64::from(column < thetas.width() && self.emulator.outputs.noise_uses(column))
                    * relative_step(value)
            };
            total.add(
                1.0,
                &Evaluations::by_differences(&inputs, step, |inputs| group.terms(inputs, &prediction.means)),
            );
            let mut by_read = prediction.pull_back(&group.by_scores(&inputs, &prediction.means));
            if self.emulator.discounts_unknown {
                let uncertain = self.emulator.predict(&inputs);
                let discounts = self.discounts(&uncertain);
                stats::add_scaled(&mut total.values, -1.0, &discounts);
                let slopes =
                    discounts.iter().any(|own| *own > 0.0).then(|| prediction.variance_gradients(&uncertain));
                for ((own, slopes), discount) in
                    by_read.rows_mut().zip(slopes.iter().flat_map(Matrix::rows)).zip(discounts)
                {
                    stats::add_scaled(own, -self.misfit() * f64::from(discount > 0.0), slopes);
                }
            }
            let mut by_features = Evaluations::zeros(inputs.height(), standardiser.width());
            for (row, own) in by_features.gradients.rows_mut().zip(by_read.rows()) {
                features.iter().zip(own).for_each(|(feature, derivative)| row[*feature] = *derivative);
            }
            total.add(1.0, &standardiser.pull_back(thetas, by_features));
        }
        total
    }

    /// The cost of the trials after the first, and of covariances. One plain trial, however long, leaves the samplers their full effort.
    fn cost(&self) -> usize {
        let trials: usize = self.groups.iter().map(TrialGroup::trial_count).sum();
        let of_covariances = || self.groups.iter().map(TrialGroup::cost_of_covariances).sum();
        (trials.saturating_sub(1) * self.width + self.cost.get_or_init(of_covariances))
            / DENSITIES_FOR_A_NETWORK
    }

    fn terms(&self, thetas: &Matrix) -> Option<Matrix> {
        let mut terms = Matrix::with_width(thetas.height());
        for group in self.groups.iter().filter(|_| !self.emulator.discounts_unknown) {
            let inputs = thetas.beside(group.conditions);
            group
                .terms_apart(&inputs, &self.emulator.predict(&inputs).means())
                .for_each(|row| terms.push(&row));
        }
        (!self.emulator.discounts_unknown).then_some(terms)
    }
}
