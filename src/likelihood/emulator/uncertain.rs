//! An emulator's likelihood with its own uncertainty, which is high wherever the data might yet be fitted.

use super::Emulator;
use super::bound::BoundEmulator;
use crate::base::math::gradients::{Evaluations, relative_step};
use crate::base::math::matrix::Matrix;
use crate::likelihood::BoundLikelihood;
use crate::problem::Trial;

/// Where the outputs change fastest, a kernel's errors are about twice the sd that it expects.
const DOUBT: f64 = 4.0;

/// The likelihood is averaged over the error of as many components as there are inputs, by Laplace's method. The rest need only
/// be plausible, since an alias fits them all at once and not by chance.
pub struct Uncertain<'a> {
    emulator: &'a Emulator,
    bound: BoundEmulator<'a>,
    /// The best run's log likelihood, with room for the peak above it. Hope goes no higher.
    ceiling: f64,
    /// Each component's variance, by the furthest run. A smooth kernel overstates it by far where it knows nothing.
    ranges: Vec<f64>,
}

impl<'a> Uncertain<'a> {
    pub fn new(emulator: &'a Emulator, trials: &[Trial<'a>]) -> Self {
        let (bound, best) = (BoundEmulator::new(emulator, trials), Matrix::of_row(&emulator.reference));
        let at_runs = emulator.process.at_own_points();
        let range = |component: usize| {
            at_runs.rows().map(|scores| 0.25 * scores[component].powi(2)).fold(1.0, f64::max)
        };
        Self {
            ranges: (0..at_runs.width()).map(range).collect(),
            ceiling: bound.of_scores(&best, &emulator.predict(&best).means())[0] + 1.0,
            emulator,
            bound,
        }
    }
}

impl BoundLikelihood for Uncertain<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let Emulator { target, amplitudes, .. } = self.emulator;
        let prediction = self.emulator.predict(thetas);
        let (mut scores, mut costs) = (prediction.means(), Vec::new());
        for (scores, variance) in scores.rows_mut().zip(prediction.variances()) {
            let variance = DOUBT * variance;
            let (mut cost, mut excess) = (0.0, 0.0);
            for (component, score) in scores.iter_mut().enumerate() {
                let shrinking = (self.ranges[component] / (variance * amplitudes[component])).min(1.0);
                let spread = shrinking * variance * amplitudes[component];
                *score *= shrinking;
                let pull = (target[component] - *score) / (1.0 + spread);
                *score += spread * pull;
                match component < self.emulator.inputs.len() {
                    true => cost += 0.5 * (spread * pull * pull + spread.ln_1p()),
                    false => excess += 0.5 * spread * (pull * pull - (1.0 + spread).recip()),
                }
            }
            costs.push(cost + excess.max(0.0));
        }
        // A noise of free size would shrink around a fit that is only supposed.
        let fits =
            self.bound.of_scores(&self.emulator.with_noise_of(&self.emulator.reference, thetas), &scores);
        fits.into_iter()
            .zip(costs)
            .map(|(log, cost)| if log > self.ceiling { self.ceiling } else { log } - cost)
            .collect()
    }

    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        Evaluations::by_differences(
            thetas,
            |_, value| relative_step(value),
            |thetas| self.log_likelihood(thetas),
        )
    }
}
