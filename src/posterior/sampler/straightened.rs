//! Moves along a thin curved ridge, in coordinates that make it straight.
//!
//! A ridge is where some outputs hardly change, so their components along its tangent plane are nearly normal, however it
//! bends. A move draws those, and finds its point by Newton's method, as in randomize-then-optimize (Bardsley et al. 2014).

use rand::RngExt;

use super::mixture::StudentMixture;
use super::particle::{Particle, accepts, particles_at, points_of};
use super::{Slopes, Target};
use crate::base::math::gradients::Linearised;
use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;

/// Newton's method aims at the goal in so many stages, and gives up after so many steps.
const STAGES: usize = 2;
const MOST_STEPS: usize = 14;
const LONGEST_STEP: f64 = 1.0;
/// In the straight coordinates, whose sd is about 1 or less.
const TOLERANCE: f64 = 0.01;
/// A particle is reached if Newton's method ends within this many sd of it, in each coordinate.
const SAME_POINT: f64 = 0.1;
/// The share of its position that a particle keeps in a move that is not independent.
const MEMORY: f64 = 0.8;

/// The straight coordinates are a linear map of the outputs and the point. The point stands for the prior.
struct Chart {
    of_outputs: Matrix,
    of_points: Matrix,
    /// Where Newton's method starts.
    centre: Vec<f64>,
}

/// A point, and the log of the map's determinant there.
struct Reached {
    point: Vec<f64>,
    log_determinant: f64,
}

impl Chart {
    fn fit(target: &impl Target, points: &Matrix, sds: &[f64]) -> Option<Self> {
        let means = points.column_means();
        let distance =
            |point: &[f64]| (0..point.len()).map(|i| ((point[i] - means[i]) / sds[i]).powi(2)).sum::<f64>();
        let centre = points.rows().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let slopes = target.outputs(&Matrix::of_row(centre), Slopes::ByEachCoordinate)?.slopes;
        let jacobian = Matrix::from_rows(slopes[0].width(), slopes.iter().map(Matrix::values));
        // The data alone set the spread in the steepest direction, which so shows the size of the noise at this power.
        let steepest = jacobian.rows().max_by(|a, b| stats::dot(a, a).total_cmp(&stats::dot(b, b)))?;
        let along = stats::band(linalg::times(&target.outputs(points, Slopes::None)?.values, steepest))?;
        let scale = 1.349 * stats::dot(steepest, steepest).sqrt() / (along[3] - along[1]);
        let mut stacked = linalg::transposed(&jacobian).scaled(scale);
        Matrix::identity(centre.len()).rows().for_each(|row| stacked.push(row));
        let (of_outputs, of_points) =
            linalg::transposed(&linalg::orthonormal(&stacked)).split(jacobian.width());
        scale.is_finite().then(|| Self {
            of_outputs: of_outputs.scaled(scale),
            of_points,
            centre: centre.to_vec(),
        })
    }

    fn map(&self, outputs: &Matrix, points: &Matrix) -> Matrix {
        let mut straight = linalg::row_products(outputs, &self.of_outputs);
        stats::add_scaled(straight.values_mut(), 1.0, linalg::row_products(points, &self.of_points).values());
        straight
    }

    fn forward(&self, target: &impl Target, points: &Matrix) -> Option<Matrix> {
        Some(self.map(&target.outputs(points, Slopes::None)?.values, points))
    }

    /// For each row of straight coordinates. It depends on nothing else, which makes a move reversible.
    fn inverse(&self, target: &impl Target, goals: &Matrix) -> Vec<Option<Reached>> {
        let (size, mut found) = (goals.width(), Vec::from_iter(goals.rows().map(|_| None)));
        let mut open: Vec<(usize, Vec<f64>)> =
            (0..goals.height()).map(|row| (row, self.centre.clone())).collect();
        for step in 0..MOST_STEPS {
            let points = Matrix::from_rows(size, open.iter().map(|(_, point)| point));
            let Some(Linearised { values, slopes }) =
                (!open.is_empty()).then(|| target.outputs(&points, Slopes::ByEachCoordinate)).flatten()
            else {
                break;
            };
            let (straight, mut place) = (self.map(&values, &points), 0..);
            let slopes: Vec<Matrix> =
                slopes.iter().map(|own| linalg::row_products(own, &self.of_outputs)).collect();
            open.retain_mut(|(row, point)| {
                let at = place.next().unwrap_or_default();
                let miss = stats::difference(goals.row(*row), straight.row(at));
                let is_reached = stats::dot(&miss, &miss) < TOLERANCE * TOLERANCE;
                let jacobian =
                    Matrix::from_fn(size, size, |i, j| slopes[j].row(at)[i] + self.of_points.row(i)[j]);
                let (change, log_determinant) = linalg::solve(&jacobian, miss);
                if is_reached {
                    found[*row] = Some(Reached { point: point.clone(), log_determinant });
                }
                let length = stats::dot(&change, &change).sqrt();
                stats::add_scaled(
                    point,
                    (STAGES.saturating_sub(step).max(1) as f64).recip().min(LONGEST_STEP / length),
                    &change,
                );
                !is_reached && length.is_finite()
            });
        }
        found
    }
}

pub struct Straightened {
    chart: Chart,
    /// Of the straight coordinates.
    mixture: StudentMixture,
    /// Of the points.
    sds: Vec<f64>,
}

impl Straightened {
    /// `None` unless the target has outputs, and only continuous coordinates.
    pub fn fit(target: &impl Target, points: &Matrix, rng: &mut Rng) -> Option<Self> {
        let sds: Vec<f64> = (0..points.width()).map(|column| stats::sd(&points.column(column))).collect();
        let chart = Chart::fit(target, points, &sds).filter(|_| target.discrete_coordinates().is_empty())?;
        Some(Self { mixture: StudentMixture::fit(&chart.forward(target, points)?, rng), chart, sds })
    }

    /// Leaves prior × likelihood^`power` invariant, and returns how many moves were accepted. A particle that Newton's method
    /// does not reach, as in another mode, stays.
    pub fn advance(
        &self,
        target: &impl Target,
        particles: &mut [Particle],
        power: f64,
        steps: usize,
        rng: &mut Rng,
    ) -> usize {
        let (points, mut accepted) = (points_of(particles), 0);
        let Some(mut straight) = self.chart.forward(target, &points) else { return 0 };
        let height = |particle: &Particle, reached: &Reached, straight: &[f64]| {
            particle.log_prior + power * particle.log_likelihood
                - reached.log_determinant
                - self.mixture.log_density(straight)
        };
        let is_same =
            |a: &[f64], b: &[f64]| (0..a.len()).all(|i| (a[i] - b[i]).abs() < SAME_POINT * self.sds[i]);
        let own_height = |(row, reached): (usize, Option<Reached>)| {
            let reached = reached.filter(|reached| is_same(&reached.point, points.row(row)))?;
            Some((row, height(&particles[row], &reached, straight.row(row))))
        };
        let mut moving: Vec<(usize, f64)> =
            self.chart.inverse(target, &straight).into_iter().enumerate().filter_map(own_height).collect();
        for _ in 0..if moving.is_empty() { 0 } else { steps } {
            let mut goals = straight.select(moving.iter().map(|(row, _)| *row));
            for (goal, (row, _)) in goals.rows_mut().zip(&moving) {
                self.mixture.step(
                    straight.row(*row),
                    if rng.random_bool(0.25) { MEMORY } else { 0.0 },
                    rng,
                    goal,
                );
            }
            let found = self.chart.inverse(target, &goals);
            let ends = found
                .iter()
                .map(|reached| reached.as_ref().map_or(&self.chart.centre, |reached| &reached.point));
            let proposals = particles_at(target, &Matrix::from_rows(goals.width(), ends));
            for (at, ((row, before), proposal)) in moving.iter_mut().zip(proposals).enumerate() {
                let after =
                    found[at].as_ref().map_or(f64::NAN, |reached| height(&proposal, reached, goals.row(at)));
                if accepts(after - *before, rng) {
                    (particles[*row], *before, accepted) = (proposal, after, accepted + 1);
                    straight.row_mut(*row).copy_from_slice(goals.row(at));
                }
            }
        }
        accepted
    }
}
