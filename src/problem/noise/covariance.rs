//! The covariance of an output's errors, and its factor: in linear time along a line, and dense over a map.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::discrepancy::{Correlogram, Smoothness};
use super::setting::NoiseSetting;
use crate::base::limits;
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::semiseparable::{LinkedValue, Semiseparable, Transition};
use crate::base::math::stats::{self, LN_SQRT_2PI};
use crate::base::math::triangular::{Diagonal, Triangular};
use crate::base::seed::Rng;
use crate::problem::geometry::Geometry;

/// Up to this many values, a Gaussian kernel is quicker as a matrix than by its ten states.
const FEW_FOR_STATES: usize = 100;
/// A process alone may be singular, and is given the least of these variances that lets it be factored.
const JITTERS: [f64; 3] = [1e-9, 1e-6, 1e-4];

/// The matrix of `multivariate_normal`.
#[derive(Debug)]
pub struct Covariance {
    pub sds: Vec<f64>,
    correlations: Matrix,
}

impl Covariance {
    pub fn new(matrix: Matrix) -> Result<Self, String> {
        linalg::check_covariance(&matrix)?;
        Cholesky::of(&matrix)
            .ok_or("the covariance is not positive definite; if it was rounded, save more digits")?;
        let sds: Vec<f64> = matrix.rows().enumerate().map(|(index, row)| row[index].sqrt()).collect();
        let correlations = Matrix::from_fn(sds.len(), sds.len(), |i, j| matrix.row(i)[j] / (sds[i] * sds[j]));
        Ok(Self { sds, correlations })
    }
}

/// How a noise's errors go together.
#[derive(Clone, Copy)]
pub enum NoiseCorrelation<'a> {
    Ar1(f64),
    Given(&'a Covariance),
}

impl NoiseCorrelation<'_> {
    fn between(self, geometry: &Geometry, a: usize, b: usize) -> f64 {
        match self {
            Self::Ar1(rho) => geometry.steps.lag(a, b).map_or(0.0, |lag| lag.correlation(rho)),
            Self::Given(covariance) => covariance.correlations.row(a)[b],
        }
    }
}

/// The correlated parts of the errors, each with its sd.
#[derive(Clone, Copy)]
pub struct ErrorCovariance<'a> {
    pub geometry: &'a Geometry,
    pub discrepancy: Option<(Correlogram, &'a NoiseSetting)>,
    pub noise: Option<(NoiseCorrelation<'a>, &'a NoiseSetting)>,
}

impl ErrorCovariance<'_> {
    /// The order of the values along one line, if that is all there is to their covariance.
    pub fn line(&self) -> Option<&[usize]> {
        let Geometry { line, steps, .. } = self.geometry;
        match (self.discrepancy, self.noise) {
            (_, Some((NoiseCorrelation::Given(_), _))) => None,
            (None, _) => Some(&steps.order),
            (Some(_), None) => line.as_deref(),
            (Some(_), Some(_)) => line.as_deref().filter(|line| *line == steps.order),
        }
    }

    pub fn variance(&self, value: usize) -> f64 {
        let sds = self.discrepancy.map(|(_, sd)| sd).into_iter().chain(self.noise.map(|(_, sd)| sd));
        sds.map(|sd| sd[value] * sd[value]).sum()
    }

    /// With these independent variances added. A value whose variance is NaN is left out. `None` if it is singular.
    pub fn factored(&self, variances: &[f64]) -> Option<Factored> {
        let is_present = |value: &usize| !variances[*value].is_nan();
        let mut order: Vec<usize> = (0..variances.len()).filter(is_present).collect();
        let is_slow = |(correlogram, _): (Correlogram, _)| {
            correlogram.smoothness == Smoothness::Gaussian && variances.len() <= FEW_FOR_STATES
        };
        let factor: Box<dyn Triangular> = match self.line().filter(|_| !self.discrepancy.is_some_and(is_slow))
        {
            _ if order.is_empty() || self.discrepancy.is_none() && self.noise.is_none() => {
                Box::new(Diagonal(order.iter().map(|value| variances[*value].sqrt()).collect()))
            }
            Some(line) => {
                order = line.iter().copied().filter(is_present).collect();
                let states =
                    self.discrepancy.map(|(correlogram, _)| correlogram.states()).unwrap_or_default();
                match states.len() + usize::from(self.noise.is_some()) {
                    1 => Box::new(self.along_line::<1>(&order, &states, variances)?),
                    2 => Box::new(self.along_line::<2>(&order, &states, variances)?),
                    3 => Box::new(self.along_line::<3>(&order, &states, variances)?),
                    _ => Box::new(self.along_line::<11>(&order, &states, variances)?),
                }
            }
            None if self.discrepancy.is_some() && variances.len() > 2 * limits::PLACES => return None,
            None => Box::new(Cholesky::of(&self.lower_half(&order, variances))?),
        };
        Some(Factored { length: variances.len(), order, factor })
    }

    /// Of its correlated parts alone, at every value of the geometry.
    pub fn factored_alone(&self) -> Option<Factored> {
        JITTERS.iter().find_map(|jitter| self.factored(&vec![*jitter; self.geometry.points.height()]))
    }

    /// `order` rises.
    fn lower_half(&self, order: &[usize], variances: &[f64]) -> Matrix {
        let mut matrix = Matrix::filled(order.len(), order.len(), 0.0);
        for (place, (row, &a)) in matrix.rows_mut().zip(order).enumerate() {
            if let Some((correlogram, sd)) = self.discrepancy {
                let distances = self.geometry.distances_before(a);
                row.iter_mut().zip(&order[..place]).for_each(|(entry, b)| *entry = distances[*b]);
                correlogram.correlate(&mut row[..place]);
                row.iter_mut().zip(&order[..place]).for_each(|(entry, &b)| *entry *= sd[a] * sd[b]);
            }
            if let Some((dependence, sd)) = self.noise {
                for (entry, &b) in row.iter_mut().zip(&order[..place]) {
                    *entry += sd[a] * sd[b] * dependence.between(self.geometry, a, b);
                }
            }
            row[place] = self.variance(a) + variances[a];
        }
        matrix
    }

    /// The discrepancy has the first `states`, and the noise the last.
    fn along_line<const D: usize>(
        &self,
        order: &[usize],
        states: &[[f64; 2]],
        variances: &[f64],
    ) -> Option<Semiseparable<D>> {
        let (mut transition, mut last_distance) = (Transition::ZERO, f64::NAN);
        Semiseparable::of(order.iter().enumerate().map(|(place, &value)| {
            let (before, mut reading, mut loading) = (order[place.saturating_sub(1)], [0.0; D], [0.0; D]);
            if let Some((correlogram, sd)) = self.discrepancy {
                let distance = self.geometry.distance(before, value);
                if std::mem::replace(&mut last_distance, distance) != distance {
                    transition = correlogram.transition(distance);
                }
                for (state, [h, g]) in states.iter().enumerate() {
                    (reading[state], loading[state]) = (sd[value] * h, sd[value] * g);
                }
            }
            if let Some((dependence, sd)) = self.noise {
                transition.diagonal[D - 1] = dependence.between(self.geometry, before, value);
                (reading[D - 1], loading[D - 1]) = (sd[value], sd[value]);
            }
            LinkedValue { transition, reading, loading, variance: self.variance(value) + variances[value] }
        }))
    }
}

impl Correlogram {
    /// The covariance of a process of unit variance, at every value of the geometry.
    pub fn over(self, geometry: &Geometry) -> Option<Factored> {
        ErrorCovariance { geometry, discrepancy: Some((self, &NoiseSetting(vec![1.0]))), noise: None }
            .factored_alone()
    }
}

/// The covariance K of some of a list's values. Its methods take and give whole lists.
pub struct Factored {
    length: usize,
    order: Vec<usize>,
    factor: Box<dyn Triangular>,
}

impl Factored {
    fn gathered(&self, values: &[f64]) -> Vec<f64> {
        self.order.iter().map(|value| values[*value]).collect()
    }

    fn scattered(&self, values: Vec<f64>, absent: f64) -> Vec<f64> {
        let mut all = vec![absent; self.length];
        self.order.iter().zip(values).for_each(|(position, value)| all[*position] = value);
        all
    }

    /// The log density where every error is zero.
    pub fn log_height(&self) -> f64 {
        -0.5 * self.factor.log_determinant() - self.order.len() as f64 * LN_SQRT_2PI
    }

    pub fn log_density(&self, errors: &[f64]) -> f64 {
        let scores = self.factor.solve(self.gathered(errors));
        self.log_height() - 0.5 * stats::dot(&scores, &scores)
    }

    /// Independent scores, with NaN for the values that are left out.
    pub fn whiten(&self, errors: &[f64]) -> Vec<f64> {
        self.scattered(self.factor.solve(self.gathered(errors)), f64::NAN)
    }

    pub fn colour(&self, scores: &[f64]) -> Vec<f64> {
        self.scattered(self.factor.times(self.gathered(scores)), f64::NAN)
    }

    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        self.colour(&(0..self.length).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>())
    }

    /// K⁻¹ x, with 0 for the values that are left out.
    pub fn solve(&self, x: &[f64]) -> Vec<f64> {
        self.scattered(self.factor.solve_transposed(self.factor.solve(self.gathered(x))), 0.0)
    }

    /// K x, where `x` is taken to go on with zeros.
    pub fn times(&self, mut x: Vec<f64>) -> Vec<f64> {
        x.resize(self.length, 0.0);
        self.scattered(self.factor.times(self.factor.transposed_times(self.gathered(&x))), 0.0)
    }

    /// For each value, one over its variance given all the others.
    pub fn precisions(&self) -> Vec<f64> {
        self.scattered(self.factor.precisions(), f64::NAN)
    }
}
