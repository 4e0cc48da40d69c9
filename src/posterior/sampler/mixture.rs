//! A mixture of Student distributions, fitted to a population, to propose moves from.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::student::{Densities, MOST_COMPONENTS, Packed, StudentComponent, freedom};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::math::whitening::Moments;
use crate::base::seed::Rng;

/// Two fits may be blended, each with a wide component.
const MOST_CLUSTERS: usize = MOST_COMPONENTS / 2 - 1;

pub struct StudentMixture {
    components: Vec<StudentComponent>,
    packed: Packed,
}

impl StudentMixture {
    fn of(components: Vec<StudentComponent>) -> Self {
        Self { packed: Packed::of(&components), components }
    }

    /// Fits by k-means++ seeding and a few rounds of reassigning each point to a likely component.
    pub fn fit(points: &Matrix, rng: &mut Rng) -> Self {
        let (rows, size) = (points.height(), points.width());
        let (mean, plain) = moments(points.clone());
        let spread = plain.clone().plus_diagonal(|i| 1e-9 * plain.row(i)[i] + 1e-24);
        let count = (rows / (2 * size * size + 48)).clamp(1, MOST_CLUSTERS);
        let mut labels = seed_clusters(points, &spread, count, rng);
        let fit = |labels: &[usize]| -> Vec<StudentComponent> {
            let mut clusters = vec![Vec::new(); count];
            labels.iter().enumerate().for_each(|(row, label)| clusters[*label].push(row));
            let component = |members: &Vec<usize>| {
                let (mean, own) = moments(points.select(members.iter().copied()));
                // A small cluster's correlations are mostly noise.
                let doubt = (size as f64 / members.len() as f64).min(1.0).powi(2);
                let entry = |i: usize, j: usize| {
                    own.row(i)[j] * if i == j { 1.0 } else { 1.0 - doubt } + 1e-9 * spread.row(i)[j]
                };
                StudentComponent::new(
                    members.len() as f64 / rows as f64,
                    mean,
                    &Matrix::from_fn(size, size, entry),
                )
            };
            clusters.iter().filter(|members| members.len() > 2).filter_map(component).collect()
        };
        for _ in 0..if count > 1 { 3 } else { 0 } {
            let mixture = Self::of(fit(&labels));
            labels = points.rows().map(|point| mixture.choose(point, rng)).collect();
        }
        let mut components = fit(&labels);
        // A wide component keeps the ratio of target to proposal bounded in the tails.
        components.extend(StudentComponent::new(
            0.04,
            mean,
            &spread.scaled(1.0 + 4.0 / (size as f64).sqrt()),
        ));
        if components.is_empty() { Self::standard(size) } else { Self::of(components) }
    }

    /// Adds this share of another fit.
    pub fn blend(&mut self, other: Self, share: f64) {
        let odds = share / (1.0 - share);
        let scaled = |one: StudentComponent| StudentComponent {
            weight: one.weight * odds,
            log_height: one.log_height + odds.ln(),
            ..one
        };
        self.components.extend(other.components.into_iter().map(scaled));
        self.packed = Packed::of(&self.components);
    }

    /// The mean nats by which it fits these points better than one component would.
    pub fn gain_over_one(&self, points: &Matrix) -> f64 {
        let (mean, spread) = moments(points.clone());
        let Some(one) = StudentComponent::new(1.0, mean, &spread) else { return 0.0 };
        points.rows().map(|point| self.log_density(point) - one.log_density(point)).sum::<f64>()
            / points.height() as f64
    }

    /// One component at the origin, of unit scale.
    pub fn standard(size: usize) -> Self {
        Self::of(Vec::from_iter(StudentComponent::new(1.0, vec![0.0; size], &Matrix::identity(size))))
    }

    /// The gradient of its log density.
    pub fn gradients(&self, point: &[f64]) -> Vec<f64> {
        let (total, size, mut gradients) = (self.log_density(point), point.len(), vec![0.0; point.len()]);
        for component in &self.components {
            let share = (component.log_density(point) - total).exp();
            let pull =
                share * (freedom(size) + size as f64) / (freedom(size) + component.squared_distance(point));
            let offsets = stats::difference(point, &component.mean);
            for row in (0..size).map(|i| &component.inverse[i * (i + 1) / 2..][..=i]) {
                stats::add_scaled(&mut gradients, -pull * stats::dot(row, &offsets[..row.len()]), row);
            }
        }
        gradients
    }

    /// The log density, up to a constant.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let Densities { relative, log_unit } = self.densities(point);
        log_unit + relative[..self.components.len()].iter().sum::<f64>().ln()
    }

    /// What `log_density` exceeds the true log density by.
    pub fn log_normaliser(&self) -> f64 {
        let size = self.components[0].mean.len();
        let (freedom, half) = (freedom(size), 0.5 * size as f64);
        let weights: f64 = self.components.iter().map(|component| component.weight).sum();
        weights.ln() + half * (freedom * std::f64::consts::PI).ln() + libm::lgamma(0.5 * freedom)
            - libm::lgamma(0.5 * freedom + half)
    }

    fn densities(&self, point: &[f64]) -> Densities {
        let mut densities = self.packed.densities(point);
        if !densities.relative[..self.components.len()].iter().any(|density| *density > 1e-290) {
            // So far out, only logarithms hold.
            let logs: Vec<f64> = self.components.iter().map(|one| one.log_density(point)).collect();
            densities.log_unit = stats::range(&logs).1.max(f64::MIN);
            for (relative, log) in densities.relative.iter_mut().zip(logs) {
                *relative = (log - densities.log_unit).exp();
            }
        }
        densities
    }

    /// A component, drawn in proportion to its density at `point`.
    fn choose(&self, point: &[f64], rng: &mut Rng) -> usize {
        stats::pick(self.densities(point).relative[..self.components.len()].iter().copied(), rng.random())
    }

    /// A move that is reversible with respect to the mixture: an independent draw if `memory` is 0, else
    /// a Crank-Nicolson step within one of the components that explain `point`.
    pub fn step(&self, point: &[f64], memory: f64, rng: &mut Rng, moved: &mut [f64]) {
        let chosen = if memory == 0.0 {
            stats::pick(self.components.iter().map(|component| component.weight), rng.random())
        } else {
            self.choose(point, rng)
        };
        let component @ StudentComponent { mean, factor, .. } = &self.components[chosen];
        // Student's t is a normal with a random variance. That is drawn first, given the point if it is remembered.
        let (size, distance) =
            if memory == 0.0 { (0, 0.0) } else { (point.len(), component.squared_distance(point)) };
        let freedom = freedom(point.len());
        let variance =
            ChiSquared::new(freedom + size as f64).map_or(1.0, |law| (freedom + distance) / rng.sample(law));
        let fresh = ((1.0 - memory * memory) * variance).sqrt();
        moved.fill_with(|| fresh * rng.sample::<f64, _>(StandardNormal));
        // From the last row up, so that each row reads noise that is not yet overwritten.
        for i in (0..point.len()).rev() {
            let noise: f64 =
                factor[i * (i + 1) / 2..].iter().zip(&moved[..=i]).map(|(entry, z)| entry * z).sum();
            moved[i] = mean[i] + memory * (point[i] - mean[i]) + noise;
        }
    }
}

/// The mean of some points, and their unbiased covariance.
fn moments(points: Matrix) -> (Vec<f64>, Matrix) {
    let Moments { count, centre, products } = Moments::of(points);
    (centre, products.scaled((count as f64 - 1.0).recip()))
}

/// Each point's nearest of `count` centres, chosen far apart in units of the population's spread.
fn seed_clusters(points: &Matrix, spread: &Matrix, count: usize, rng: &mut Rng) -> Vec<usize> {
    let precisions: Vec<f64> = (0..spread.width()).map(|i| spread.row(i)[i].recip()).collect();
    let (mut labels, mut distances) = (vec![0; points.height()], vec![1e100; points.height()]);
    for label in 0..count {
        let centre = points.row(stats::pick(distances.iter().copied(), rng.random()));
        for (row, point) in points.rows().enumerate() {
            let distance = point
                .iter()
                .zip(centre)
                .zip(&precisions)
                .map(|((a, b), precision)| (a - b) * (a - b) * precision)
                .sum();
            if distance < distances[row] {
                (labels[row], distances[row]) = (label, distance);
            }
        }
    }
    labels
}
