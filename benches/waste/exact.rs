//! The plume's exact posterior under uniform priors, by two methods.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::Inference;

use crate::plume::{NAMES, SD, TRUTH, concentration};
use crate::{Fallible, Rng, verdicts};

const DRAWS: usize = 20_000;
const THINNING: usize = 100;
const WEIGHED: usize = 3_000_000;
/// The two methods must agree within this distance.
const AGREEMENT: f64 = 0.04;

/// The plume's parameters, and then the sd of the noise.
type Theta = [f64; 5];

/// The bounds of each of those. Equal ones fix it.
#[derive(Clone, Copy)]
pub struct Bounds(pub [[f64; 2]; 5]);

impl Bounds {
    pub const USUAL: Self = Self([[1.0, 10.0], [2.0, 10.0], [0.8, 4.0], [0.0, 1.0], [SD, SD]]);

    pub fn with(mut self, parameter: usize, ends: [f64; 2]) -> Self {
        self.0[parameter] = ends;
        self
    }

    fn free(&self) -> impl Iterator<Item = usize> {
        (0..5).filter(|parameter| self.0[*parameter][0] < self.0[*parameter][1])
    }

    fn log_density(&self, theta: Theta, observed: &[f64]) -> f64 {
        if !theta.iter().zip(self.0).all(|(value, [low, high])| (low..=high).contains(value)) {
            return f64::NEG_INFINITY;
        }
        let [mass, centre, width, background, sd] = theta;
        let term = |(well, value): (usize, &f64)| {
            -0.5 * ((value - concentration([mass, centre, width, background], well)) / sd).powi(2)
        };
        observed.iter().enumerate().map(term).sum::<f64>() - observed.len() as f64 * sd.ln()
    }
}

pub struct Exact {
    bounds: Bounds,
    draws: Vec<Theta>,
}

impl Exact {
    pub fn new(bounds: Bounds, observed: &[f64]) -> Fallible<Self> {
        let exact = Self { bounds, draws: metropolis(bounds, observed) };
        let other = exact.by_importance(observed);
        let distance = exact.distance_of(|parameter| other.iter().map(|theta| theta[parameter]).collect());
        if distance > AGREEMENT {
            return Err(format!("the two exact samples differ by {distance:.3}").into());
        }
        Ok(exact)
    }

    fn column(&self, parameter: usize) -> Vec<f64> {
        self.draws.iter().map(|theta| theta[parameter]).collect()
    }

    /// From uniform draws in the box of the chain's.
    fn by_importance(&self, observed: &[f64]) -> Vec<Theta> {
        let mut rng = Rng::seed_from_u64(1);
        let ends = [0, 1, 2, 3, 4].map(|parameter| {
            let values = self.column(parameter);
            [f64::min, f64::max].map(|end| values.iter().copied().reduce(end).unwrap_or(0.0))
        });
        let points: Vec<Theta> =
            (0..WEIGHED).map(|_| ends.map(|[low, high]| low + (high - low) * rng.random::<f64>())).collect();
        let top = self.bounds.log_density(self.draws[0], observed);
        let weights = points.iter().map(|theta| (self.bounds.log_density(*theta, observed) - top).exp());
        let choice = rand::distr::weighted::WeightedIndex::new(weights).expect("some point has weight");
        (0..DRAWS).map(|_| points[rng.sample(&choice)]).collect()
    }

    fn distance_of(&self, draws: impl Fn(usize) -> Vec<f64>) -> f64 {
        let of = |parameter: usize| verdicts::total_variation(&draws(parameter), &self.column(parameter));
        self.bounds.free().map(of).sum::<f64>() / self.bounds.free().count() as f64
    }

    pub fn distance(&self, inference: &Inference) -> f64 {
        self.distance_of(|parameter| {
            inference.draws(NAMES.get(parameter).unwrap_or(&"sd")).unwrap_or_default()
        })
    }
}

fn metropolis(bounds: Bounds, observed: &[f64]) -> Vec<Theta> {
    let (mut rng, [mass, centre, width, background]) = (Rng::seed_from_u64(0), TRUTH);
    let mut theta = [mass, centre, width, background, SD];
    theta.iter_mut().zip(bounds.0).for_each(|(value, [low, high])| *value = value.clamp(low, high));
    let mut height = bounds.log_density(theta, observed);
    let mut advance = || {
        for _ in 0..THINNING {
            let (mut next, step) = (theta, 10_f64.powf(rng.random_range(-2.0..-0.7)));
            bounds
                .free()
                .for_each(|parameter| next[parameter] += step * rng.sample::<f64, _>(StandardNormal));
            let proposed = bounds.log_density(next, observed);
            if rng.random::<f64>().ln() < proposed - height {
                (theta, height) = (next, proposed);
            }
        }
        theta
    };
    std::iter::repeat_with(&mut advance).skip(100).take(DRAWS).collect()
}
