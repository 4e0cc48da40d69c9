//! A mixture of Student distributions, fitted to a population, to propose moves from.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use crate::matrix::Matrix;
use crate::seed::Rng;
use crate::stats;

const MOST_CLUSTERS: usize = 24;

#[derive(Clone)]
struct Component {
    /// The log weight less the log determinant of the Cholesky factor.
    log_height: f64,
    weight: f64,
    mean: Vec<f64>,
    /// The lower Cholesky factor and its inverse, each row by row without the zeros.
    factor: Vec<f64>,
    inverse: Vec<f64>,
}

impl Component {
    fn new(weight: f64, mean: &DVector<f64>, covariance: DMatrix<f64>) -> Option<Self> {
        let size = mean.len();
        let factor = covariance.cholesky()?.unpack();
        let inverse = factor.solve_lower_triangular(&DMatrix::identity(size, size))?;
        let packed =
            |matrix: &DMatrix<f64>| (0..size).flat_map(|i| (0..=i).map(move |j| matrix[(i, j)])).collect();
        let log_height = weight.ln() - factor.diagonal().map(f64::ln).sum();
        let mean = mean.iter().copied().collect();
        log_height.is_finite().then(|| Self {
            log_height,
            weight,
            mean,
            factor: packed(&factor),
            inverse: packed(&inverse),
        })
    }

    /// Up to a constant that all components share.
    fn log_density(&self, point: &[f64]) -> f64 {
        let (size, freedom) = (point.len() as f64, freedom(point.len()));
        self.log_height - 0.5 * (freedom + size) * (1.0 + self.squared_distance(point) / freedom).ln()
    }

    fn squared_distance(&self, point: &[f64]) -> f64 {
        let (mut rest, mut squares) = (&self.inverse[..], 0.0);
        for length in 1..=point.len() {
            let (row, after) = rest.split_at(length);
            let z: f64 =
                row.iter().zip(point).zip(&self.mean).map(|((entry, x), mean)| entry * (x - mean)).sum();
            (rest, squares) = (after, squares + z * z);
        }
        squares
    }
}

/// The components' degrees of freedom. Heavy tails reach along a curved ridge to where no particle has been.
fn freedom(size: usize) -> f64 {
    1.0 + size as f64
}

pub struct StudentMixture(Vec<Component>);

impl StudentMixture {
    /// Fits by k-means++ seeding and a few rounds of reassigning each point to its likeliest component.
    pub fn fit(points: &Matrix, rng: &mut Rng) -> Self {
        let (rows, size) = (points.height(), points.width());
        let (mean, mut spread) = moments(points, &(0..rows).collect::<Vec<_>>());
        (0..size).for_each(|i| spread[(i, i)] = spread[(i, i)] * (1.0 + 1e-9) + 1e-24);
        let count = (rows / (2 * size * size + 48)).clamp(1, MOST_CLUSTERS);
        let mut labels = seed_clusters(points, &spread, count, rng);
        let fit = |labels: &[usize]| -> Vec<Component> {
            let mut clusters = vec![Vec::new(); count];
            labels.iter().enumerate().for_each(|(row, label)| clusters[*label].push(row));
            let component = |members: &Vec<usize>| {
                let (mean, own) = moments(points, members);
                // A small cluster's correlations are mostly noise.
                let doubt = (size as f64 / members.len() as f64).min(1.0).powi(2);
                let covariance =
                    &own * (1.0 - doubt) + DMatrix::from_diagonal(&own.diagonal()) * doubt + &spread * 1e-9;
                Component::new(members.len() as f64 / rows as f64, &mean, covariance)
            };
            clusters.iter().filter(|members| members.len() > 2).filter_map(component).collect()
        };
        for _ in 0..if count > 1 { 3 } else { 0 } {
            let mixture = Self(fit(&labels));
            labels = points.rows().map(|point| mixture.choose(point, rng)).collect();
        }
        let mut components = fit(&labels);
        // A wide component keeps the ratio of target to proposal bounded in the tails.
        components.extend(Component::new(0.04, &mean, &spread * (1.0 + 4.0 / (size as f64).sqrt())));
        if components.is_empty() { Self::standard(size) } else { Self(components) }
    }

    /// With this share of another fit.
    pub fn blend(&mut self, other: Self, share: f64) {
        let odds = share / (1.0 - share);
        let scaled = |one: Component| Component {
            weight: one.weight * odds,
            log_height: one.log_height + odds.ln(),
            ..one
        };
        self.0.extend(other.0.into_iter().map(scaled));
    }

    /// The mean nats by which it fits these points better than one component would.
    pub fn gain_over_one(&self, points: &Matrix) -> f64 {
        let (mean, spread) = moments(points, &Vec::from_iter(0..points.height()));
        let Some(one) = Component::new(1.0, &mean, spread) else { return 0.0 };
        points.rows().map(|point| self.log_density(point) - one.log_density(point)).sum::<f64>()
            / points.height() as f64
    }

    /// One component at the origin, of unit scale.
    pub fn standard(size: usize) -> Self {
        Self(Vec::from_iter(Component::new(1.0, &DVector::zeros(size), DMatrix::identity(size, size))))
    }

    /// The gradient of its log density.
    pub fn slopes(&self, point: &[f64]) -> Vec<f64> {
        let (total, size, mut slopes) = (self.log_density(point), point.len(), vec![0.0; point.len()]);
        for component in &self.0 {
            let share = (component.log_density(point) - total).exp();
            let pull =
                share * (freedom(size) + size as f64) / (freedom(size) + component.squared_distance(point));
            let offsets = stats::difference(point, &component.mean);
            for row in (0..size).map(|i| &component.inverse[i * (i + 1) / 2..][..=i]) {
                stats::add_scaled(&mut slopes, -pull * stats::dot(row, &offsets[..row.len()]), row);
            }
        }
        slopes
    }

    /// Up to a constant.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let (logs, count) = self.log_densities(point);
        stats::log_sum_exp(&logs[..count])
    }

    /// What `log_density` exceeds the true log density by.
    pub fn log_normaliser(&self) -> f64 {
        let size = self.0[0].mean.len();
        let (freedom, half) = (freedom(size), 0.5 * size as f64);
        let weights: f64 = self.0.iter().map(|component| component.weight).sum();
        weights.ln() + half * (freedom * std::f64::consts::PI).ln() + libm::lgamma(0.5 * freedom)
            - libm::lgamma(0.5 * freedom + half)
    }

    fn log_densities(&self, point: &[f64]) -> ([f64; 2 * (MOST_CLUSTERS + 1)], usize) {
        let mut logs = [0.0; 2 * (MOST_CLUSTERS + 1)];
        logs.iter_mut().zip(&self.0).for_each(|(log, component)| *log = component.log_density(point));
        (logs, self.0.len())
    }

    /// A component, drawn in proportion to its density at `point`.
    fn choose(&self, point: &[f64], rng: &mut Rng) -> usize {
        let (mut logs, count) = self.log_densities(point);
        let largest = stats::range(&logs[..count]).1;
        logs[..count].iter_mut().for_each(|log| *log = (*log - largest).exp());
        pick(logs[..count].iter().copied(), rng)
    }

    /// A move that is reversible with respect to the mixture: an independent draw if `memory` is 0, else
    /// a Crank-Nicolson step within one of the components that explain `point`.
    pub fn step(&self, point: &[f64], memory: f64, rng: &mut Rng, moved: &mut [f64]) {
        let chosen = if memory == 0.0 {
            pick(self.0.iter().map(|component| component.weight), rng)
        } else {
            self.choose(point, rng)
        };
        let component @ Component { mean, factor, .. } = &self.0[chosen];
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

fn pick(weights: impl Iterator<Item = f64> + Clone, rng: &mut Rng) -> usize {
    let mut left = rng.random::<f64>() * weights.clone().sum::<f64>();
    let passes = |weight: f64| {
        left -= weight;
        left < 0.0
    };
    { weights }.position(passes).unwrap_or(0)
}

fn moments(points: &Matrix, rows: &[usize]) -> (DVector<f64>, DMatrix<f64>) {
    let size = points.width();
    let mut columns: Vec<Vec<f64>> =
        (0..size).map(|i| rows.iter().map(|row| points.row(*row)[i]).collect()).collect();
    let mean = DVector::from_fn(size, |i, _| stats::mean(&columns[i]));
    columns
        .iter_mut()
        .zip(&mean)
        .for_each(|(column, mean)| column.iter_mut().for_each(|value| *value -= mean));
    let covariance =
        DMatrix::from_fn(size, size, |i, j| stats::dot(&columns[i], &columns[j]) / (rows.len() as f64 - 1.0));
    (mean, covariance)
}

/// Each point's nearest of `count` centres, chosen far apart in units of the population's spread.
fn seed_clusters(points: &Matrix, spread: &DMatrix<f64>, count: usize, rng: &mut Rng) -> Vec<usize> {
    let precisions: Vec<f64> = spread.diagonal().iter().map(|variance| variance.recip()).collect();
    let (mut labels, mut distances) = (vec![0; points.height()], vec![1e100; points.height()]);
    for label in 0..count {
        let centre = points.row(pick(distances.iter().copied(), rng));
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
