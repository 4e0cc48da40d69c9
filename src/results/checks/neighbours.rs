//! The pairs of an output's values whose residuals would correlate if the model missed something smooth.

use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::problem::Geometry;

/// Each place is paired with so many others, the nearer with more weight.
const NEAREST: usize = 3;

struct WeightedPair {
    values: [usize; 2],
    weight: f64,
}

pub struct Neighbours(Vec<WeightedPair>);

impl Neighbours {
    /// Each value with the next of its series. A long gap says little, so only a step or two may lie between them.
    pub fn in_time(Geometry { steps, .. }: &Geometry) -> Self {
        let is_near =
            |pair: &&[usize]| steps.lag(pair[0], pair[1]).is_some_and(|lag| lag.correlation(0.5) > 0.2);
        Self(
            steps
                .order
                .windows(2)
                .filter(is_near)
                .map(|pair| WeightedPair { values: [pair[0], pair[1]], weight: 1.0 })
                .collect(),
        )
    }

    /// Among the `present` values.
    pub fn in_space(geometry: &Geometry, present: &[usize]) -> Self {
        let mut weights = std::collections::BTreeMap::<[usize; 2], f64>::new();
        for own in stratified(present.len(), limits::PLACES).map(|place| present[place]) {
            let mut others: Vec<(f64, usize)> = present
                .iter()
                .filter(|other| **other != own)
                .map(|&other| (geometry.distance(own, other), other))
                .collect();
            for rank in 0..NEAREST.min(others.len()) {
                let nearest = others[rank..]
                    .select_nth_unstable_by(0, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
                    .1
                    .1;
                *weights.entry([own.min(nearest), own.max(nearest)]).or_default() +=
                    (rank as f64 + 1.0).recip();
            }
        }
        Self(weights.into_iter().map(|(values, weight)| WeightedPair { values, weight }).collect())
    }

    /// Each weight, with the product of its scores in one of the rows of `z`.
    fn products(&self, z: &Matrix) -> (Vec<f64>, Vec<f64>) {
        let of_row = |row| {
            self.0.iter().map(move |WeightedPair { values, weight }| {
                let [a, b] = values.map(|value| z.row(row)[value]);
                (*weight, a * b)
            })
        };
        (0..z.height()).flat_map(of_row).filter(|(_, product)| !product.is_nan()).unzip()
    }

    /// The mean of those products. Over the scores' mean square, it is Moran's I.
    pub fn covariance(&self, z: &Matrix) -> f64 {
        let (weights, products) = self.products(z);
        stats::dot(&weights, &products) / weights.iter().sum::<f64>()
    }

    /// The pairs of equal weight that would give it the same standard error.
    pub fn worth(&self, z: &Matrix) -> f64 {
        stats::effective_size(&self.products(z).0)
    }

    /// The median distance within a pair.
    pub fn typical_distance(&self, geometry: &Geometry) -> f64 {
        let distances = self.0.iter().map(|pair| geometry.distance(pair.values[0], pair.values[1]));
        stats::band(distances.filter(|distance| *distance > 0.0)).map_or(1.0, |band| band[2])
    }
}
