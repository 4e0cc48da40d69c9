//! A few random values, of which some have been shifted by a Cauchy variable (Ward, Cannon, Beaumont, Fasiolo and Schmon 2022).
//!
//! Later values depend on what an outlier would have been. So a few particles go through the values in turn, and each draws
//! that wherever it takes a value for an outlier. Their random numbers are the same for every θ.

use std::f64::consts::PI;

use rand::seq::SliceRandom;

use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::likelihood::{BoundLikelihood, Likelihood, Surrogate, sizes};
use crate::problem::{Outliers, Trial};

const PARTICLES: usize = 12;
/// For more than a few values.
const FEWEST_PARTICLES: usize = 3;
/// Of the finite differences, as a share of a value. A shorter one would drown in the rounding of `f32`.
const STEP: f64 = 1e-3;

/// One column that may be shifted.
struct Shifted {
    observed: f64,
    /// The Cauchy variable's scale.
    spread: f64,
    /// The width of a discrete value's cell, and 1 for a real one.
    cell: f64,
    /// For each particle: whether to take it for an outlier, which component to draw from, and where in that.
    numbers: [Vec<f64>; 3],
}

impl Shifted {
    fn log_density(&self, unshifted: f64) -> f64 {
        let shift = (self.observed - unshifted) / self.spread;
        (self.cell / (PI * self.spread * (1.0 + shift * shift))).ln()
    }
}

pub struct ValueShifts<'a> {
    outliers: &'a Outliers,
    likelihood: &'a dyn Likelihood,
    trial: Trial<'a>,
    /// One for each column of x.
    columns: Vec<Option<Shifted>>,
    particles: usize,
    cost: usize,
}

/// Of each particle, θ by θ.
struct Filtered {
    log_weights: Vec<f64>,
    /// A column for each of x.
    chances: Matrix,
}

impl<'a> ValueShifts<'a> {
    /// `None` if the likelihood does not take its values in turn. `cost` is that of the plain likelihood.
    pub fn new(
        outliers: &'a Outliers,
        surrogate: &'a Surrogate,
        trial: Trial<'a>,
        cost: usize,
    ) -> Option<Self> {
        let likelihood = surrogate.likelihood.marginal(trial.x)?;
        let modelled = likelihood.modelled(trial.x);
        let particles = if modelled.len() <= sizes::FEW { PARTICLES } else { FEWEST_PARTICLES };
        let mut columns: Vec<Option<Shifted>> = trial.x.iter().map(|_| None).collect();
        for one in modelled.iter().filter(|one| !one.value.is_nan()) {
            let Some(spread) = surrogate.region.spread(one.column).filter(|spread| *spread > 0.0) else {
                continue;
            };
            let mut rng = Seed::new(0).child("outliers", one.column).rng();
            let mut numbers = [(); 3].map(|()| {
                let mut strata: Vec<f64> =
                    (0..particles).map(|at| (at as f64 + 0.5) / particles as f64).collect();
                strata.shuffle(&mut rng);
                strata
            });
            numbers[2].iter_mut().for_each(|share| *share = stats::normal_quantile(*share));
            let cell = if one.is_discrete { one.step.unwrap_or(1.0) } else { 1.0 };
            columns[one.column] = Some(Shifted { observed: one.value, spread, cell, numbers });
        }
        likelihood.walk(&Matrix::default(), trial.x, &mut |_| None)?;
        Some(Self { outliers, likelihood, trial, columns, particles, cost: particles * cost })
    }

    fn filter(&self, thetas: &Matrix) -> Filtered {
        let laws: Vec<_> = thetas.rows().map(|theta| self.outliers.at(theta)).collect();
        let rows = (0..thetas.height()).flat_map(|row| std::iter::repeat_n(row, self.particles));
        let inputs = thetas.select(rows).beside(self.trial.conditions);
        let mut log_weights = vec![0.0; inputs.height()];
        let mut chances = Matrix::filled(inputs.height(), self.columns.len(), f64::NAN);
        self.likelihood.walk(&inputs, self.trial.x, &mut |step| {
            let (law, particle) = (laws[step.row / self.particles], step.row % self.particles);
            let Some((law, shifted)) = law.zip(self.columns.get(step.column).and_then(Option::as_ref)) else {
                log_weights[step.row] += if law.is_some() { step.log_density } else { f64::NEG_INFINITY };
                return None;
            };
            // The shift is broad, so a typical value nearly gives its density, and a draw corrects that.
            let guess = shifted.log_density(step.typical);
            let (mixed, [choice, uniform, z]) =
                (law.mix(step.log_density, guess), shifted.numbers.each_ref().map(|all| all[particle]));
            let unshifted = (choice < mixed.chance).then(|| (step.draw)(uniform, z));
            log_weights[step.row] +=
                mixed.log_density + unshifted.map_or(0.0, |value| shifted.log_density(value) - guess);
            chances.row_mut(step.row)[step.column] = mixed.chance;
            unshifted
        });
        Filtered { log_weights, chances }
    }

    /// A row for each θ, with the chance that each column is an outlier.
    pub fn chances(&self, thetas: &Matrix) -> Matrix {
        let Filtered { log_weights, chances } = self.filter(thetas);
        let of_theta = |(row, logs): (usize, &[f64])| {
            let (total, mut mean) = (stats::log_sum_exp(logs), vec![0.0; chances.width()]);
            for (particle, log) in logs.iter().enumerate() {
                stats::add_scaled(
                    &mut mean,
                    (log - total).exp(),
                    chances.row(row * self.particles + particle),
                );
            }
            mean
        };
        Matrix::from_rows(chances.width(), log_weights.chunks(self.particles).enumerate().map(of_theta))
    }
}

impl BoundLikelihood for ValueShifts<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let mean = |logs: &[f64]| stats::log_sum_exp(logs) - (self.particles as f64).ln();
        self.filter(thetas).log_weights.chunks(self.particles).map(mean).collect()
    }

    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        Evaluations::by_differences(
            thetas,
            |_, value| STEP * value.abs().max(STEP),
            |moved| self.log_likelihood(moved),
        )
    }

    fn cost(&self) -> usize {
        self.cost
    }
}
