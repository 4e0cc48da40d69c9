//! Chooses the kernel by marginal likelihood.
//!
//! All components share one amplitude, which is profiled out. They are in units of the noise, so the kernel suits those
//! whose errors would matter most.

use super::inputs::bent;
use super::kernel::{self, CovarianceKernel, JITTER};
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::minimise::{Evaluation, minimise};
use crate::base::math::stats;

/// The components count as this many independent functions against the priors below.
const FUNCTIONS: f64 = 3.0;
const MOST_STEPS: usize = 50;
const TOLERANCE: f64 = 0.1;
/// A full metric is learnt for up to this many inputs, given a run for each of its entries.
const MOST_IN_FULL_METRIC: usize = 12;

/// With more inputs than this, the runs cannot show each one's rate. The logarithms then keep within this sd of a guess,
/// whose squares have this sum, and the search is shorter.
const MOST_LEARNT_ALONE: usize = 40;
const RATE_BESIDE_EFFECT: f64 = 0.3;
const SQUARED_RATES: f64 = 0.25;
const FEW_STEPS: usize = 15;

/// A normal prior, and where the search starts.
#[derive(Clone, Copy)]
struct Belief {
    start: f64,
    mean: f64,
    sd: f64,
}

/// The logarithms of `linear`, `rough`, `rough_rate` and `nugget`, which come first in a point of the search.
const SCALARS: [Belief; 4] = [
    Belief { start: -2.0, mean: -2.0, sd: 4.0 },
    Belief { start: -4.0, mean: -8.0, sd: 6.0 },
    Belief { start: 0.0, mean: 0.0, sd: 1.5 },
    Belief { start: -10.0, mean: -18.0, sd: 8.0 },
];
/// The prior of the logarithm of each input's rate, for inputs of unit spread.
const RATE: Belief = Belief { start: -1.0, mean: -1.5, sd: 2.0 };
/// The prior, in a full metric, of how much of each input goes into each coordinate beside its own.
const SHEAR: Belief = Belief { start: 0.0, mean: 0.0, sd: 0.7 };

const BEND: Belief = Belief { start: 0.0, mean: 0.0, sd: 0.3 };
const RUNS_FOR_A_BEND: usize = 8;

/// If the rough part and the nugget come to this much, the search starts again: with one of these log rates for one
/// input, and these in place of `SCALARS`.
const UNEXPLAINED: f64 = 0.01;
const RESTARTS: usize = 2;
const FAST_RATES: [f64; 3] = [1.6, 2.2, 2.8];
const SCALARS_BESIDE_FAST: [f64; 4] = [-2.0, -6.0, 0.0, -3.0];

/// Whether the inputs may be bent, if they are few and the runs are enough.
#[derive(Clone, Copy, PartialEq)]
pub enum Bending {
    None,
    Learnt,
}

pub struct Hyperparameters {
    pub kernel: CovarianceKernel,
    pub bends: Vec<f64>,
}

/// A point of the search has the scalars, the log rates, any bends, and then any shears.
pub fn fit(inputs: &Matrix, scores: &Matrix, bending: Bending) -> Hyperparameters {
    let size = inputs.width();
    let (rates, steps) = if size > MOST_LEARNT_ALONE {
        (rates_by_effect(inputs, scores), FEW_STEPS)
    } else {
        (vec![RATE; size], MOST_STEPS)
    };
    let may_bend = bending == Bending::Learnt
        && size <= MOST_IN_FULL_METRIC
        && inputs.height() >= RUNS_FOR_A_BEND * size;
    let objective = Objective { inputs, scores, rates, bends: if may_bend { size } else { 0 } };
    let search = |start: Vec<f64>| minimise(start, steps, TOLERANCE, |point| objective.evaluate(point));
    let mut point = search((0..objective.first_shear()).map(|index| objective.belief(index).start).collect());
    for start in objective.starts_with_one_fast_input(&point) {
        let other = search(start);
        point = if objective.value(&other) < objective.value(&point) { other } else { point };
    }
    if (2..=MOST_IN_FULL_METRIC).contains(&size) && inputs.height() >= size * size {
        point.extend(vec![SHEAR.start; size * size]);
        point = search(point);
    }
    Hyperparameters { kernel: objective.kernel(&point), bends: objective.bends(&point).to_vec() }
}

/// An input that moves the outputs most is likely to bend them most, so its rate is taken to go with the root of its
/// linear effect.
fn rates_by_effect(inputs: &Matrix, scores: &Matrix) -> Vec<Belief> {
    let (mut gram, size) = (linalg::column_products(inputs, inputs), inputs.width());
    gram.rows_mut().enumerate().for_each(|(index, row)| row[index] += 1.0);
    let Some(factor) = Cholesky::of(&gram) else { return vec![RATE; size] };
    let effects: Vec<f64> = factor
        .solve(&linalg::column_products(inputs, scores))
        .rows()
        .map(|row| stats::dot(row, row).sqrt())
        .collect();
    let typical = stats::mean(&effects).max(f64::MIN_POSITIVE);
    let belief = |effect: &f64| {
        let mean = 0.5 * (SQUARED_RATES * (effect / typical + 0.02) / size as f64).ln();
        Belief { start: mean, mean, sd: RATE_BESIDE_EFFECT }
    };
    effects.iter().map(belief).collect()
}

struct Objective<'a> {
    rates: Vec<Belief>,
    /// How many inputs are bent: all or none.
    bends: usize,
    inputs: &'a Matrix,
    scores: &'a Matrix,
}

impl Objective<'_> {
    fn belief(&self, index: usize) -> Belief {
        match SCALARS.get(index) {
            Some(belief) => *belief,
            None if index >= self.first_shear() => SHEAR,
            None => self.rates.get(index - SCALARS.len()).copied().unwrap_or(BEND),
        }
    }

    fn first_shear(&self) -> usize {
        SCALARS.len() + self.inputs.width() + self.bends
    }

    fn bends<'b>(&self, point: &'b [f64]) -> &'b [f64] {
        &point[self.first_shear() - self.bends..self.first_shear()]
    }

    fn value(&self, point: &[f64]) -> f64 {
        self.evaluate(point).map_or(f64::INFINITY, |evaluation| evaluation.value)
    }

    /// The search can take a fast oscillation along one input for noise. So if much is left to the rough part and the
    /// nugget at `found`, these are the likeliest starts that have one short length.
    fn starts_with_one_fast_input(&self, found: &[f64]) -> Vec<Vec<f64>> {
        let (kernel, size) = (self.kernel(found), self.inputs.width());
        if size > MOST_IN_FULL_METRIC || kernel.nugget + kernel.rough < UNEXPLAINED {
            return Vec::new();
        }
        let start = |input: usize, log_rate: f64| {
            let mut point = [&SCALARS_BESIDE_FAST[..], &found[SCALARS.len()..]].concat();
            point[SCALARS.len()..][..size].iter_mut().for_each(|rate| *rate = rate.min(0.0));
            point[SCALARS.len() + input] = log_rate;
            let bends = point[SCALARS.len() + size..].iter_mut().enumerate();
            bends.filter(|(other, _)| *other != input).for_each(|(_, bend)| *bend = 0.0);
            (self.value(&point), point)
        };
        let mut starts: Vec<_> =
            (0..size).flat_map(|input| FAST_RATES.map(|log_rate| start(input, log_rate))).collect();
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        starts.into_iter().take(RESTARTS).map(|(_, point)| point).collect()
    }

    /// The jitter for each unit of `linear`.
    fn linear_jitter(&self) -> f64 {
        JITTER * (1 + self.inputs.width()) as f64
    }

    fn kernel(&self, point: &[f64]) -> CovarianceKernel {
        let size = self.inputs.width();
        let [linear, rough, rough_rate, nugget] = std::array::from_fn(|index| point[index].exp());
        let (log_rates, shears) = (&point[SCALARS.len()..], &point[self.first_shear()..]);
        let entry = |row: usize, column: usize| {
            log_rates[column].exp()
                * (f64::from(row == column) + shears.get(row * size + column).unwrap_or(&0.0))
        };
        let nugget = nugget + JITTER * (1.0 + rough) + self.linear_jitter() * linear;
        CovarianceKernel { metric: Matrix::from_fn(size, size, entry), linear, rough, rough_rate, nugget }
    }

    /// Minus the log of the marginal likelihood times the priors.
    fn evaluate(&self, point: &[f64]) -> Option<Evaluation> {
        let (count, size, kernel) = (self.inputs.height(), self.inputs.width(), self.kernel(point));
        let bends = self.bends(point);
        let entry = |row: usize, input: usize| {
            bent(self.inputs.row(row)[input], bends.get(input).copied().unwrap_or(0.0))
        };
        let points = kernel.points(Matrix::from_fn(count, size, entry));
        let factor = Cholesky::of(&kernel.of_runs(&points))?;
        let weights = factor.solve(self.scores);
        let norm = stats::dot(weights.values(), self.scores.values());
        let value = 0.5 * (count as f64 * norm.ln() + factor.log_determinant());

        // The value changes by half the sum of `sensitivity` times the change of the covariance.
        let mut sensitivity = factor.inverse();
        for (entry, outer) in
            sensitivity.values_mut().iter_mut().zip(linalg::row_products(&weights, &weights).values())
        {
            *entry -= count as f64 / norm * outer;
        }
        let trace: f64 = (0..count).map(|index| sensitivity.row(index)[index]).sum();
        let of_trend = linalg::product(&sensitivity, &points.inputs);
        let by_linear = sensitivity.values().iter().sum::<f64>()
            + stats::dot(of_trend.values(), points.inputs.values())
            + self.linear_jitter() * trace;
        let (mut by_rough, mut by_rough_rate) = (JITTER * trace, 0.0);
        for (entry, squared) in
            sensitivity.values_mut().iter_mut().zip(points.squared_distances(&points).values())
        {
            let rough = kernel::rough(*squared, kernel.rough_rate);
            by_rough += *entry * rough.value;
            by_rough_rate += *entry * rough.derivative * 2.0 * squared;
            *entry *= kernel::smooth(*squared).derivative + kernel.rough * rough.derivative;
        }
        let mut by_image = linalg::product(&sensitivity, &points.images);
        for ((row, image), pulls) in by_image.rows_mut().zip(points.images.rows()).zip(sensitivity.rows()) {
            let total: f64 = pulls.iter().sum();
            row.iter_mut().zip(image).for_each(|(entry, own)| *entry = 2.0 * (total * own - *entry));
        }
        let by_metric = linalg::column_products(&by_image, &points.inputs);

        let mut gradient = [
            kernel.linear * by_linear,
            kernel.rough * by_rough,
            kernel.rough * by_rough_rate,
            point[3].exp() * trace,
        ]
        .map(|sum| 0.5 * sum)
        .to_vec();
        gradient.extend(
            (0..size).map(|input| stats::dot(&by_metric.column(input), &kernel.metric.column(input))),
        );
        let mut by_inputs = linalg::product(&by_image, &kernel.metric);
        stats::add_scaled(by_inputs.values_mut(), kernel.linear, of_trend.values());
        gradient.extend(bends.iter().enumerate().map(|(input, bend)| {
            let slope = |x: f64| (bent(x, bend + 1e-4) - bent(x, bend - 1e-4)) / 2e-4;
            self.inputs
                .rows()
                .zip(by_inputs.rows())
                .map(|(x, by_x)| by_x[input] * slope(x[input]))
                .sum::<f64>()
        }));
        let rate = |index: usize| point[SCALARS.len() + index % size].exp();
        gradient.extend(by_metric.values().iter().enumerate().map(|(index, entry)| entry * rate(index)));
        gradient.truncate(point.len());

        let mut value = FUNCTIONS * value;
        for (index, (derivative, coordinate)) in gradient.iter_mut().zip(point).enumerate() {
            let Belief { mean, sd, .. } = self.belief(index);
            value += 0.5 * ((coordinate - mean) / sd).powi(2);
            *derivative = FUNCTIONS * *derivative + (coordinate - mean) / (sd * sd);
        }
        value.is_finite().then_some(Evaluation { value, gradient })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    #[test]
    fn the_gradient_is_that_of_the_value() {
        let objective = Objective {
            rates: vec![RATE; 2],
            bends: 2,
            inputs: &normals(30, 2, 1),
            scores: &normals(30, 3, 2),
        };
        let point = [-1.0, -1.5, 0.3, -4.0, 0.2, -0.4, 0.3, -0.2, 0.1, 0.5, -0.3, 0.2];
        let exact = objective.evaluate(&point).unwrap().gradient;
        for index in 0..point.len() {
            let value = |step: f64| {
                let mut moved = point;
                moved[index] += step;
                objective.evaluate(&moved).unwrap().value
            };
            let numeric = (value(1e-5) - value(-1e-5)) / 2e-5;
            assert!((numeric - exact[index]).abs() < 1e-4, "{index}: {numeric} against {}", exact[index]);
        }
    }
}
