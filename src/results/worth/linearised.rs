//! What observed values have told, in the linear model that fits best across the posterior.
//!
//! The data's normal scores are z = J u, so the precision of u is the prior's plus JᵀJ. Leaving values out removes the
//! directions along which they move z. That is exact for a linear model with normal errors, correlated or not.

use super::target::TargetDraws;
use crate::base::error::Result;
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::smoother::{centred, column_squares};
use crate::base::math::stats;
use crate::base::seed::{Seed, stratified};
use crate::likelihood::Likelihood;
use crate::problem::Joint;
use crate::results::checks::NormalScores;

const MOST_SCORES: usize = 20_000;
const FEWEST_DRAWS: usize = 400;
const PRIOR_DRAWS: usize = 40_000;
const PRIOR_VALUES: usize = 8_000_000;
/// It is taken to be right if it misses under this share of the scores' variance and of the target's, and has the
/// target's variance within the last factor.
const MOST_MISSED: f64 = 0.05;
const WIDEST_FACTOR: f64 = 1.25;

pub struct LinearisedModel {
    /// For each trial, a row for each column of x: the slopes of its score.
    slopes: Vec<Matrix>,
    /// A row for each column of x: how the scores move with it. All 0 where that is not known.
    directions: Matrix,
    covariance: Matrix,
    /// The covariance of u with each of the target's values.
    with_target: Matrix,
    variance: f64,
    pub is_adequate: bool,
}

struct SlopeFit {
    /// A row for each regressor.
    slopes: Matrix,
    /// The variance that is left, and that of all, summed over the values.
    left: f64,
    whole: f64,
}

/// Both are centred.
fn least_squares(design: &Matrix, values: &Matrix) -> Option<SlopeFit> {
    let (gram, products) = (linalg::column_products(design, design), linalg::column_products(design, values));
    let ridged = gram.clone().plus_diagonal(|at| 1e-12 * gram.row(at)[at] + f64::MIN_POSITIVE);
    let (slopes, whole) =
        (Cholesky::of(&ridged)?.solve(&products), column_squares(values).iter().sum::<f64>());
    let (rows, left) =
        (design.height() as f64 - 1.0, (whole - stats::dot(slopes.values(), products.values())).max(0.0));
    Some(SlopeFit { left: left / (rows - design.width() as f64).max(1.0), whole: whole / rows, slopes })
}

/// The coordinates u: each varying parameter or its logarithm, whichever the prior skews less, in units of its sd there.
struct PriorScale {
    columns: Vec<usize>,
    is_logarithmic: Vec<bool>,
    units: Vec<f64>,
}

impl PriorScale {
    fn new(prior: &Matrix, posterior: &Matrix) -> Self {
        let varies = |column: &usize| posterior.rows().any(|row| row[*column] != posterior.row(0)[*column]);
        let skew =
            |values: &[f64]| stats::standardised(values).iter().map(|value| value.powi(3)).sum::<f64>().abs();
        let mut own = Self {
            columns: (0..prior.width()).filter(varies).collect(),
            is_logarithmic: Vec::new(),
            units: Vec::new(),
        };
        for column in &own.columns {
            let values = prior.column(*column);
            let logs: Vec<f64> = values.iter().map(|value| value.ln()).collect();
            let is_positive = values.iter().chain(&posterior.column(*column)).all(|value| *value > 0.0);
            let is_logarithmic = is_positive && skew(&logs) < skew(&values);
            own.units.push(stats::sd(if is_logarithmic { &logs } else { &values }).max(f64::MIN_POSITIVE));
            own.is_logarithmic.push(is_logarithmic);
        }
        own
    }

    fn apply(&self, thetas: &Matrix) -> Matrix {
        centred(Matrix::from_fn(thetas.height(), self.columns.len(), |row, at| {
            let value = thetas.row(row)[self.columns[at]];
            (if self.is_logarithmic[at] { value.ln() } else { value }) / self.units[at]
        }))
    }

    /// Correlations that could be chance are taken for 0.
    fn precision(&self, prior: &Matrix) -> Option<Matrix> {
        let (points, count) = (self.apply(prior), prior.height() as f64);
        let found = linalg::column_products(&points, &points).scaled(count.recip()).plus_diagonal(|_| 1e-9);
        let mut sparse = found.clone();
        sparse
            .values_mut()
            .iter_mut()
            .filter(|entry| entry.abs() < 5.0 / count.sqrt())
            .for_each(|entry| *entry = 0.0);
        Some(Cholesky::of(&sparse).or_else(|| Cholesky::of(&found))?.inverse())
    }
}

impl LinearisedModel {
    /// `None` if the likelihood gives the values no scores of their own.
    pub fn new(
        likelihood: &dyn Likelihood,
        joint: &Joint,
        target: &TargetDraws,
        seed: Seed,
    ) -> Result<Option<Self>> {
        let scores = NormalScores::new(likelihood, joint, MOST_SCORES)
            .filter(|_| likelihood.layout().summaries.is_empty());
        let Some(scores) = scores else { return Ok(None) };
        let (mut rng, width) = (seed.rng(), joint.observation.trials.width());
        let prior = Matrix::from_rows(
            joint.width(),
            (0..PRIOR_DRAWS.min(PRIOR_VALUES / joint.width())).map(|_| joint.draw(&mut rng)),
        );
        let scale = PriorScale::new(&prior, &target.thetas);
        let thetas = target
            .thetas
            .select(stratified(target.thetas.height(), FEWEST_DRAWS.max(4 * scale.columns.len())));
        // Some trials stand for them all.
        let weight = (joint.observation.trials.height() as f64 / scores.trials.len() as f64).sqrt();
        let known = |table: &Matrix| {
            table.values().iter().map(|z| if z.is_nan() { 0.0 } else { weight * z }).collect::<Vec<_>>()
        };
        let z =
            centred(Matrix::from_rows(width * scores.trials.len(), scores.at(&thetas)?.iter().map(known)));
        let points = scale.apply(&thetas);
        let length = |row: &usize| stats::dot(points.row(*row), points.row(*row));
        let central = (0..points.height()).min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(0);
        let directions = scores.directions(thetas.row(central), seed.child("directions", 0))?;
        let assemble = || {
            let (of_scores, of_target) =
                (least_squares(&points, &z)?, least_squares(&scale.apply(&target.thetas), &target.values)?);
            let mut precision = linalg::row_products(&of_scores.slopes, &of_scores.slopes);
            stats::add_scaled(precision.values_mut(), 1.0, scale.precision(&prior)?.values());
            let (covariance, slopes) =
                (Cholesky::of(&precision)?.inverse(), linalg::transposed(&of_scores.slopes));
            let with_target = linalg::product(&covariance, &of_target.slopes);
            let variance = stats::dot(with_target.values(), of_target.slopes.values()) + of_target.left;
            Some(Self {
                slopes: (0..scores.trials.len())
                    .map(|trial| slopes.select(trial * width..(trial + 1) * width))
                    .collect(),
                is_adequate: [&of_scores, &of_target].iter().all(|fit| fit.left < MOST_MISSED * fit.whole)
                    && (variance / of_target.whole).ln().abs() < WIDEST_FACTOR.ln(),
                directions,
                covariance,
                with_target,
                variance,
            })
        };
        Ok(assemble())
    }

    /// The target's variance with these columns of x, over that without them. NaN if none of them has a score.
    pub fn ratio(&self, columns: &[usize]) -> f64 {
        let known = columns
            .iter()
            .copied()
            .filter(|column| self.directions.row(*column).iter().any(|entry| *entry != 0.0));
        let directions = self.directions.select(known);
        if directions.height() == 0 {
            return f64::NAN;
        }
        let Some(gram) =
            Cholesky::of(&linalg::row_products(&directions, &directions).plus_diagonal(|_| 1e-12))
        else {
            return f64::NAN;
        };
        let mut lost = Matrix::with_width(self.covariance.width());
        for slopes in &self.slopes {
            let along = gram.whiten_rows(linalg::transposed(&linalg::product(&directions, slopes)));
            linalg::transposed(&along).rows().for_each(|row| lost.push(row));
        }
        let lost = if lost.height() > lost.width() { linalg::compressed(&lost) } else { lost };
        // By Woodbury's identity. It has no factor if these values were all that told of some direction.
        let rest = linalg::row_products(&linalg::product(&lost, &self.covariance), &lost)
            .scaled(-1.0)
            .plus_diagonal(|_| 1.0 + 1e-10);
        let moved = linalg::product(&lost, &self.with_target);
        let added = Cholesky::of(&rest)
            .map_or(f64::INFINITY, |rest| stats::dot(rest.solve(&moved).values(), moved.values()));
        self.variance / (self.variance + added)
    }
}
