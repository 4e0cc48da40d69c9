//! Simulation-based calibration: inference on fresh simulations, whose true θ is known.

use rand::RngExt;
use rand::distr::Open01;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::posterior::Posterior;
use crate::posterior::sampler::{Population, StudentMixture, Target, particles_for};

const PARTICLES: usize = 512;
const MOST_NEIGHBOURS: usize = 200;
/// Nearly every draw from a fitted prior is inside its bounds, so this many never all miss.
const ATTEMPTS: usize = 1000;

/// A posterior under the prior that the test draws θ from.
#[derive(Clone, Copy)]
pub struct TestPosterior<'a> {
    pub posterior: &'a Posterior<'a>,
    /// In place of the real prior, cut off at the ranges that were trained on.
    pub fitted: Option<&'a StudentMixture>,
}

/// Where one true θ fell among its posterior's draws.
pub struct Ranks {
    /// The rank in each parameter, for simulation-based calibration (Talts et al. 2018).
    pub marginal: Vec<f64>,
    /// The rank in density, from the highest, for the expected coverage (Hermans et al. 2022).
    pub density: f64,
    /// In distance from a point that x suggests: TARP (Lemos et al. 2023).
    pub distance: f64,
}

/// A prior that covers the posterior and its tails, as the later rounds' simulations do.
pub fn fit_prior(posterior: &Posterior, power: f64, seed: Seed, stop: &Stop) -> Result<StudentMixture> {
    let mut population = Population::from_prior(
        posterior,
        particles_for(posterior.dimension(), 4 * PARTICLES).max(4 * PARTICLES),
        seed,
    );
    population.temper(posterior, power, stop)?;
    Ok(StudentMixture::fit(&population.points(), &mut seed.child("fit", 0).rng()))
}

/// For each test observation, another that is like it, whose true θ can be its reference point.
///
/// With points that ignore x, a posterior that is the prior would pass TARP. No two choose each other, which would tie
/// their ranks together.
pub fn neighbours(x: &Matrix) -> Vec<usize> {
    let count = x.height();
    let columns = Matrix::from_rows(count, (0..x.width()).map(|column| stats::ranks(&x.column(column))));
    let distance =
        |a: usize, b: usize| columns.rows().map(|ranks| (ranks[a] - ranks[b]).powi(2)).sum::<f64>();
    let nearest = |test: usize| {
        let later = (1..count.div_ceil(2).min(MOST_NEIGHBOURS)).map(|step| (test + step) % count);
        let measured = later.map(|other| (distance(test, other), other));
        measured.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(test, |(_, other)| other)
    };
    (0..count).into_par_iter().map(nearest).collect()
}

impl TestPosterior<'_> {
    fn is_inside(&self, point: &[f64]) -> bool {
        self.posterior.surrogate.region.spans(&self.posterior.prior.constrain(point))
    }

    /// `truth` and TARP's `reference` are in unconstrained coordinates.
    pub fn ranks(&self, truth: &[f64], reference: &[f64], seed: Seed, stop: &Stop) -> Result<Ranks> {
        let (size, mut rng) = (particles_for(truth.len(), PARTICLES), seed.child("ranks", 0).rng());
        let mut population = Population::from_prior(self, size, seed);
        population.temper(self, 1.0, stop)?;
        // The second state of the population has parted the copies that resampling left.
        let draws = population.draw(self, 2 * size, stop)?.split_off(size);
        let points =
            Matrix::from_rows(truth.len(), [truth].into_iter().chain(draws.iter().map(Vec::as_slice)));

        let depths: Vec<f64> = points
            .rows()
            .zip(self.log_likelihood(&points))
            .map(|(point, log)| -log - self.log_prior(point))
            .collect();
        // The scale may depend on the draws, which x alone decides, but not on the truth.
        let scales: Vec<f64> =
            (0..truth.len()).map(|column| stats::sd(&points.column(column)[1..])).collect();
        let distance =
            |point: &[f64]| (0..point.len()).map(|i| ((point[i] - reference[i]) / scales[i]).powi(2)).sum();
        let mut rank = |values: &[f64]| {
            let below = values.iter().filter(|value| **value < values[0]).count();
            let equal = values.iter().filter(|value| **value == values[0]).count().max(1);
            (below as f64 + equal as f64 * rng.sample::<f64, _>(Open01)) / values.len() as f64
        };
        // A vector's unconstrained coordinates mix its elements, so the parameters are ranked as constrained values.
        let thetas = self.posterior.prior.constrain_rows(&points);
        Ok(Ranks {
            marginal: (0..thetas.width()).map(|column| rank(&thetas.column(column))).collect(),
            density: rank(&depths),
            distance: rank(&points.rows().map(distance).collect::<Vec<f64>>()),
        })
    }
}

impl Target for TestPosterior<'_> {
    fn dimension(&self) -> usize {
        self.posterior.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        let Some(mixture) = self.fitted else { return self.posterior.draw_prior(rng) };
        let origin = vec![0.0; self.dimension()];
        let mut point = origin.clone();
        for _ in 0..ATTEMPTS {
            mixture.step(&origin, 0.0, rng, &mut point);
            if self.log_prior(&point).is_finite() {
                break;
            }
        }
        point
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        let real = self.posterior.log_prior(point);
        match self.fitted {
            None => real,
            // Far out in unconstrained coordinates, different points round to the same θ at a bound.
            Some(mixture) if real > -30.0 * point.len() as f64 && self.is_inside(point) => {
                mixture.log_density(point)
            }
            Some(_) => f64::NEG_INFINITY,
        }
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.posterior.log_likelihood(points)
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let (prior, mut evaluations) = (self.posterior.prior, self.posterior.gradients(points, power));
        for (gradients, point) in evaluations.gradients.rows_mut().zip(points.rows()) {
            let Some(mixture) = self.fitted else { break };
            stats::add_scaled(
                gradients,
                -1.0,
                &prior.pull_back(point, &prior.constrain(point), vec![0.0; prior.width()]),
            );
            stats::add_scaled(gradients, 1.0, &mixture.gradients(point));
        }
        evaluations
    }

    fn discrete_coordinates(&self) -> Vec<usize> {
        self.posterior.discrete_coordinates()
    }
}
