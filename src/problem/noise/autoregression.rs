//! A stationary Gaussian AR(1) series of unit variance, seen with gaps and censored values.
//!
//! Two values that are k steps apart correlate by ρᵏ, so a gap only weakens the link across it. A run of censored
//! values is integrated out by a filter on Gauss-Legendre nodes.

use std::sync::LazyLock;

use super::data::{Datum, Side};
use crate::base::math::linalg::Eigen;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, LN_SQRT_2PI};
use crate::base::math::vectorised;
use crate::problem::geometry::{Lag, TimeSteps};

/// Rules of more and more nodes on (0, 1), from the eigenvectors of Legendre's recurrence (Golub and Welsch).
static RULES: LazyLock<[Vec<QuadratureNode>; 3]> = LazyLock::new(|| {
    [16, 24, 64].map(|size| {
        let coupling = |k: f64| k / (4.0 * k * k - 1.0).sqrt();
        let recurrence =
            Matrix::from_fn(
                size,
                size,
                |i, j| if i.abs_diff(j) == 1 { coupling(i.max(j) as f64) } else { 0.0 },
            );
        let Eigen { values, vectors } = Eigen::of(&recurrence).expect("the matrix is finite");
        values
            .iter()
            .zip(vectors.rows())
            .map(|(value, vector)| QuadratureNode { at: 0.5 * (value + 1.0), weight: vector[0].powi(2) })
            .collect()
    })
});

#[derive(Clone, Copy)]
struct QuadratureNode {
    at: f64,
    weight: f64,
}

/// One value, given all before it.
pub struct Innovation {
    pub position: usize,
    pub log_density: f64,
    pub score: f64,
}

/// What is known of the last value that was seen, and how it bears on the next.
struct Carryover<'a> {
    /// The last value's distribution.
    nodes: &'a [QuadratureNode],
    correlation: f64,
    sd: f64,
}

/// A value on one side of a limit.
struct Beyond {
    nodes: Vec<QuadratureNode>,
    log_chance: f64,
}

impl Carryover<'_> {
    fn mean_over(&self, value: f64, function: impl Fn(f64) -> f64) -> f64 {
        self.nodes
            .iter()
            .map(|node| node.weight * function((value - self.correlation * node.at) / self.sd))
            .sum()
    }

    /// The log of `mean_over` for the exponential of `log_function`, which may be too small to hold.
    fn log_mean_over(&self, value: f64, log_function: impl Fn(f64) -> f64) -> f64 {
        let log = |node: &QuadratureNode| log_function((value - self.correlation * node.at) / self.sd);
        let top = self.nodes.iter().map(log).fold(f64::MIN, f64::max);
        top + self.nodes.iter().map(|node| node.weight * (log(node) - top).exp()).sum::<f64>().ln()
    }

    fn log_density(&self, value: f64) -> f64 {
        self.log_mean_over(value, stats::normal_log_density) - self.sd.ln()
    }

    fn log_chance_beyond(&self, limit: f64, side: Side) -> f64 {
        match self.mean_over(limit, |z| stats::normal_cdf(side.sign() * z)) {
            chance if chance > 1e-100 => chance.ln(),
            _ => self.log_mean_over(limit, |z| stats::normal_log_cdf(side.sign() * z)),
        }
    }

    /// The densities at `points` up to a common factor, and the logarithm of that.
    #[inline(always)]
    fn relative_densities(&self, points: &[f64]) -> (Vec<f64>, f64) {
        let rate = 0.5 / (self.sd * self.sd);
        let fall = |point: f64, node: &QuadratureNode| rate * (point - self.correlation * node.at).powi(2);
        let mut values = vec![f64::INFINITY; points.len()];
        for node in self.nodes {
            values.iter_mut().zip(points).for_each(|(least, point)| *least = least.min(fall(*point, node)));
        }
        let least = stats::range(&values).0;
        values.fill(0.0);
        for node in self.nodes {
            for (density, point) in values.iter_mut().zip(points) {
                *density += node.weight * stats::decay(fall(*point, node) - least);
            }
        }
        (values, -least - self.sd.ln() - LN_SQRT_2PI)
    }

    fn mean(&self) -> f64 {
        -self.sd * self.mean_over(0.0, |z| z)
    }

    fn spread(&self) -> f64 {
        self.sd * self.mean_over(self.mean(), |z| 1.0 + z * z).sqrt()
    }

    /// The distribution of a value that is known only to lie on one side of a limit.
    fn beyond(&self, limit: f64, side: Side) -> Beyond {
        let (mean, spread, sign) = (self.mean(), self.spread(), side.sign());
        let edge = (sign * (limit - mean) / spread).min(5.0);
        // Far out, the density falls by a factor of e in each 1 / |edge|.
        let length = if edge > -2.0 { edge.max(0.0) + 5.0 } else { -10.0 / edge };
        let needed = 1.2 * length * spread / self.sd;
        let rule = RULES.iter().find(|rule| rule.len() as f64 >= needed).unwrap_or(&RULES[2]);
        let points: Vec<f64> =
            rule.iter().map(|node| mean + sign * spread * (edge - length * node.at)).collect();
        let (densities, log_factor) = vectorised(
            #[inline(always)]
            || self.relative_densities(&points),
        );
        let total: f64 = rule.iter().zip(&densities).map(|(node, density)| node.weight * density).sum();
        let node = |place: usize| QuadratureNode {
            at: points[place],
            weight: rule[place].weight * densities[place] / total,
        };
        // The sum is the chance too, and saves a distribution function at each node, if the rule resolves the densities.
        let log_chance = match self.nodes.len() > 1 && rule.len() as f64 >= needed {
            true => (log_factor + (total * length * spread).ln()).min(0.0),
            false => self.log_chance_beyond(limit, side),
        };
        Beyond { nodes: (0..rule.len()).map(node).collect(), log_chance }
    }
}

/// Visits each value that is not missing, in the order of `steps`. With a `rho` of 0 those are not read.
pub fn filter(series: &[Datum], rho: f64, steps: &TimeSteps, mut visit: impl FnMut(Innovation)) {
    let (mut nodes, mut last) = (vec![QuadratureNode { at: 0.0, weight: 1.0 }], None);
    let next_sd = (1.0 - rho * rho).sqrt();
    let log_next_sd = next_sd.ln();
    let order = (0..series.len()).map(|place| if rho == 0.0 { place } else { steps.order[place] });
    for position in order.filter(|position| !series[*position].value.is_nan()) {
        let Datum { value, censored } = series[position];
        let lag = last.replace(position).filter(|_| rho != 0.0).and_then(|last| steps.lag(last, position));
        if let ([node], None) = (&mut nodes[..], censored)
            && (rho == 0.0 || lag.is_some_and(Lag::is_one))
        {
            // The usual case, with no logarithm to take.
            let score = if rho == 0.0 { value } else { (value - rho * node.at) / next_sd };
            visit(Innovation {
                position,
                log_density: -0.5 * score * score - LN_SQRT_2PI - log_next_sd,
                score,
            });
            node.at = value;
            continue;
        }
        let correlation = lag.map_or(0.0, |lag| lag.correlation(rho));
        let prediction =
            Carryover { nodes: &nodes, correlation, sd: (1.0 - correlation * correlation).sqrt() };
        let Some(side) = censored else {
            let score = (value - prediction.mean()) / prediction.spread();
            visit(Innovation { position, log_density: prediction.log_density(value), score });
            nodes = vec![QuadratureNode { at: value, weight: 1.0 }];
            continue;
        };
        let log_density;
        if rho == 0.0 {
            log_density = prediction.log_chance_beyond(value, side);
        } else {
            Beyond { nodes, log_chance: log_density } = prediction.beyond(value, side);
        }
        let half = 0.5 * log_density.exp();
        visit(Innovation {
            position,
            log_density,
            score: side.sign() * stats::normal_score(half, 1.0 - half),
        });
    }
}

/// Each value that has one before it, in time.
fn links(rho: f64, steps: &TimeSteps) -> impl DoubleEndedIterator<Item = ([usize; 2], f64)> {
    let link =
        move |pair: &[usize]| Some(([pair[0], pair[1]], steps.lag(pair[0], pair[1])?.correlation(rho)));
    steps.order.windows(2).filter_map(link)
}

pub fn to_innovations(series: &mut [f64], rho: f64, steps: &TimeSteps) {
    for ([before, own], correlation) in links(rho, steps).rev() {
        series[own] = (series[own] - correlation * series[before]) / (1.0 - correlation * correlation).sqrt();
    }
}

pub fn from_innovations(series: &mut [f64], rho: f64, steps: &TimeSteps) {
    for ([before, own], correlation) in links(rho, steps) {
        series[own] = correlation * series[before] + (1.0 - correlation * correlation).sqrt() * series[own];
    }
}
