//! The samplers against exact targets, and the diagnostics against ArviZ.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::base::event::Stop;
use crate::base::math::stats;
use crate::base::seed::Seed;

/// A standard normal prior, and a likelihood that makes the posterior the given density.
struct Exact(usize, fn(&[f64]) -> f64);

impl Target for Exact {
    fn dimension(&self) -> usize {
        self.0
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        (0..self.0).map(|_| rng.sample(StandardNormal)).collect()
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        point.iter().map(|x| stats::normal_log_density(*x)).sum()
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        points.rows().map(|point| self.1(point) - self.log_prior(point)).collect()
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let tempered = |point: &[f64]| power * self.1(point) + (1.0 - power) * self.log_prior(point);
        let gradients =
            Evaluations::by_differences(points, |_, _| 1e-6, |points| points.rows().map(tempered).collect())
                .gradients;
        Evaluations { values: self.log_likelihood(points), gradients }
    }
}

type Statistic = fn(&[f64]) -> f64;

fn run(target: &impl Target, seed: u64) -> Chains {
    let (seed, stop) = (Seed::new(seed), Stop::new());
    let mut population = Population::from_prior(target, particles_for(target.dimension(), 2048), seed);
    population.temper(target, 1.0, &stop).unwrap();
    sample(target, &mut population, 10_000, seed, &stop, &|_, _| {}).unwrap()
}

/// Checks that the chains converged, and that each statistic has its exact mean within four standard errors.
fn assert_means(target: &impl Target, seed: u64, statistics: &[(Statistic, f64)]) {
    let chains = run(target, seed);
    assert_eq!(chains.points.height(), 10_000);
    for (statistic, exact) in statistics {
        let values: Vec<f64> = chains.points.rows().map(statistic).collect();
        let convergence = Convergence::of(&values, chains.count);
        let least = if has_many_dimensions(target.dimension()) { 2000.0 } else { 5000.0 };
        assert!(convergence.r_hat < 1.01 && convergence.ess_bulk > least, "{convergence:?}");
        let (mean, error) = (stats::mean(&values), stats::sd(&values) / convergence.ess_bulk.sqrt());
        assert!((mean - exact).abs() < 4.0 * error, "{mean} ± {error} against {exact}");
    }
}

#[test]
fn a_narrow_correlated_gaussian_in_twelve_dimensions() {
    let walk = Exact(12, |x| {
        -0.5 * ((x[0] - 1.0).powi(2) + x.windows(2).map(|p| (p[1] - p[0]).powi(2)).sum::<f64>()) / 1e-4
    });
    assert_means(
        &walk,
        1,
        &[(|x| x[11], 1.0), (|x| (x[11] - 1.0).powi(2), 12e-4), (|x| (x[3] - 1.0) * (x[7] - 1.0), 4e-4)],
    );
}

#[test]
fn a_banana() {
    let banana = Exact(2, |x| -2.0 * x[0] * x[0] - 0.5 * ((x[1] - 2.0 * x[0] * x[0]) / 0.1).powi(2));
    assert_means(&banana, 2, &[(|x| x[0] * x[0], 0.25), (|x| x[1], 0.5)]);
}

/// x₀ has variance 1/4, x₁ lies within `thickness` of 2x₀², and any others are standard normal.
fn log_ridge(x: &[f64], thickness: f64) -> f64 {
    -2.0 * x[0] * x[0]
        - 0.5 * ((x[1] - 2.0 * x[0] * x[0]) / thickness).powi(2)
        - 0.5 * stats::dot(&x[2..], &x[2..])
}

#[test]
fn the_variance_along_a_thin_curved_ridge_is_whole() {
    // Pooled over seeds, so that a deficit of 6% would be eight standard errors.
    let (ridge, mut squares) = (Exact(2, |x| log_ridge(x, 0.02)), Vec::new());
    for seed in 20..25 {
        let chains = run(&ridge, seed);
        squares.extend(chains.points.rows().map(|x| x[0] * x[0]));
    }
    let effective = Convergence::of(&squares, 5).ess_bulk;
    let (mean, error) = (stats::mean(&squares), stats::sd(&squares) / effective.sqrt());
    assert!((mean - 0.25).abs() < 4.0 * error && 4.0 * error < 0.06 * 0.25, "{mean} ± {error}");
}

#[test]
fn hamiltonian_moves_follow_a_thin_curved_ridge_in_twenty_dimensions() {
    let ridge = Exact(20, |x| log_ridge(x, 0.05));
    assert_means(&ridge, 3, &[(|x| x[0] * x[0], 0.25), (|x| x[1], 0.5), (|x| x[19] * x[19], 1.0)]);
}

#[test]
fn hamiltonian_moves_reach_the_neck_and_the_mouth_of_a_funnel() {
    // x₀ is standard normal, and is the log variance of the other nineteen.
    let funnel =
        Exact(20, |x| -0.5 * (x[0] * x[0] + stats::dot(&x[1..], &x[1..]) * (-x[0]).exp() + 19.0 * x[0]));
    assert_means(
        &funnel,
        4,
        &[(|x| x[0], 0.0), (|x| x[0] * x[0], 1.0), (|x| x[7] * x[7] * (-x[0]).exp(), 1.0)],
    );
}

/// A standard normal prior, and a posterior in which neighbours have sd 0.1 and correlation 0.9.
struct Autoregression;

impl Autoregression {
    const LENGTH: usize = 200;
    const SD: f64 = 0.1;
    const MEMORY: f64 = 0.9;

    /// The weights of a coordinate and of the one before in its standardised innovation.
    fn weights(index: usize) -> [f64; 2] {
        let memory = if index == 0 { 0.0 } else { Self::MEMORY };
        [1.0, -memory].map(|weight| weight / (Self::SD * (1.0 - memory * memory).sqrt()))
    }

    fn innovation(x: &[f64], index: usize) -> f64 {
        let [own, previous] = Self::weights(index);
        own * x[index] + previous * x[index.saturating_sub(1)]
    }
}

impl Target for Autoregression {
    fn dimension(&self) -> usize {
        Self::LENGTH
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        (0..Self::LENGTH).map(|_| rng.sample(StandardNormal)).collect()
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        -0.5 * stats::dot(point, point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        let squares = |x: &[f64]| (0..x.len()).map(|index| Self::innovation(x, index).powi(2)).sum::<f64>();
        points.rows().map(|x| -0.5 * squares(x) - self.log_prior(x)).collect()
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let mut gradients = Matrix::with_width(Self::LENGTH);
        for x in points.rows() {
            let mut derivative: Vec<f64> = x.iter().map(|x| (power - 1.0) * x).collect();
            for index in 0..x.len() {
                let (pull, [own, previous]) = (power * Self::innovation(x, index), Self::weights(index));
                derivative[index] -= pull * own;
                derivative[index.saturating_sub(1)] -= pull * previous;
            }
            gradients.push(&derivative);
        }
        Evaluations { values: self.log_likelihood(points), gradients }
    }
}

#[test]
fn two_hundred_correlated_dimensions() {
    assert_means(
        &Autoregression,
        5,
        &[
            (|x| x[0], 0.0),
            (|x| x[199] * x[199], 0.01),
            (|x| x[100] * x[102], 0.0081),
            (|x| stats::dot(x, x), 2.0),
        ],
    );
}

#[test]
fn separate_modes_of_unequal_weight_and_width_on_every_seed() {
    let modes = Exact(3, |x| {
        let mode = |weight: f64, centre: f64, sd: f64| {
            weight.ln() + x.iter().map(|x| -0.5 * ((x - centre) / sd).powi(2) - sd.ln()).sum::<f64>()
        };
        stats::log_sum_exp(&[mode(0.8, 1.0, 0.05), mode(0.2, -1.0, 0.02)])
    });
    for seed in 0..10 {
        assert_means(&modes, seed, &[(|x| f64::from(x[0] > 0.0), 0.8), (|x| x[1], 0.6)]);
    }
}

#[test]
fn r_hat_and_ess_equal_arviz() {
    // Chains, length, autocorrelation and offset between chains; then rhat and bulk and tail ess from ArviZ 0.23.4.
    let cases = [
        ((4, 500, 0.0, 0.0), [1.00019038, 1953.89029, 1790.54673]),
        ((4, 501, 0.9, 0.0), [1.04424961, 131.12665, 259.30162]),
        ((125, 80, 0.3, 0.0), [1.00700167, 5768.17952, 7670.82128]),
        ((3, 200, -0.5, 0.2), [1.12106422, 16.30894, 90.22363]),
    ];
    for ((chains, length, memory, offset), expected) in cases {
        let (mut state, mut values) = (12_345_u64, Vec::new());
        for chain in 0..chains {
            let mut x = 0.0;
            for _ in 0..length {
                state = state * 48_271 % 2_147_483_647;
                x = memory * x + state as f64 / 2_147_483_647.0 - 0.5;
                values.push(f64::exp(x + offset * chain as f64));
            }
        }
        let found = Convergence::of(&values, chains);
        for (found, expected) in [found.r_hat, found.ess_bulk, found.ess_tail].into_iter().zip(expected) {
            assert!((found / expected - 1.0_f64).abs() < 1e-6, "{found} against {expected}");
        }
    }
}

#[test]
fn the_maximum_is_found_in_more_dimensions_than_the_search_has_points() {
    let starts = crate::testing::normals(256, 100, 1);
    let height = |x: &[f64]| {
        -0.5 * (x[0] * x[0] + x.windows(2).map(|p| (p[1] - 0.8 * p[0]).powi(2) / 0.36).sum::<f64>())
    };
    let target = Exact(100, height);
    let peak = maximise(&target, |point| target.log_prior(point), &starts, Search::Thorough, Seed::new(2));
    assert!(height(&peak) > -0.01, "{}", height(&peak));
}

/// Independent normals about 0, with this sd.
struct Round(f64);

impl Proposal for Round {
    fn draw(&self, count: usize, rng: &mut Rng) -> Proposed {
        let values = rng.sample_iter(StandardNormal).take(2 * count).map(|z: f64| self.0 * z);
        let points = Matrix::from_values(2, values.collect());
        Proposed { log_densities: self.log_densities(&points), points }
    }

    fn log_densities(&self, points: &Matrix) -> Vec<f64> {
        let variance = self.0 * self.0;
        let constant = (std::f64::consts::TAU * variance).ln();
        points.rows().map(|x| -0.5 * stats::dot(x, x) / variance - constant).collect()
    }
}

#[test]
fn weights_and_moves_correct_a_proposal_that_is_near_or_far() {
    let banana = Exact(2, |x| log_ridge(x, 0.2));
    // Both reach the ends of the ridge, which weights cannot restore.
    for (seed, sd) in [(1, 2.0), (2, 10.0)] {
        let resampled = resample_and_move(&banana, &Round(sd), 4000, Seed::new(seed), &Stop::new());
        let Resampled { chains, evidence } = resampled.unwrap().unwrap();
        let statistics: [(Statistic, f64); 2] =
            [(|x| x[0] * x[0], 0.25), (|x| (x[1] - 2.0 * x[0] * x[0]).powi(2), 0.04)];
        for (statistic, exact) in statistics {
            let values: Vec<f64> = chains.points.rows().map(statistic).collect();
            let error = stats::sd(&values) / Convergence::of(&values, chains.count).ess_bulk.sqrt();
            let mean = stats::mean(&values);
            assert!(
                (mean - exact).abs() < 4.0 * error && 4.0 * error < 0.3 * exact,
                "{sd}: {mean} ± {error}"
            );
        }
        let exact = (0.2 * std::f64::consts::PI).ln();
        assert!((evidence.value - exact).abs() < 4.0 * evidence.standard_error, "{}", evidence.value);
    }
}

#[test]
fn a_proposal_that_never_meets_the_target_is_given_up() {
    let distant = Exact(2, |x| if x[0] > 50.0 { -x[0] - x[1] * x[1] } else { f64::NEG_INFINITY });
    assert!(resample_and_move(&distant, &Round(1.0), 1000, Seed::new(1), &Stop::new()).unwrap().is_none());
}

#[test]
fn a_share_of_the_prior_finds_a_mode_that_the_proposal_lacks() {
    let modes = Exact(2, |x| {
        let mode =
            |weight: f64, centre: f64| weight.ln() - 0.5 * ((x[0] - centre).powi(2) + x[1] * x[1]) / 0.04;
        stats::log_sum_exp(&[mode(0.8, 0.0), mode(0.2, 1.8)])
    });
    let proposal = Defended { target: &modes, proposal: &Round(0.25) };
    let chains =
        resample_and_move(&modes, &proposal, 4000, Seed::new(1), &Stop::new()).unwrap().unwrap().chains;
    let is_far: Vec<f64> = chains.points.rows().map(|x| f64::from(x[0] > 0.9)).collect();
    let error = 0.4 / Convergence::of(&is_far, chains.count).ess_bulk.sqrt();
    assert!(
        (stats::mean(&is_far) - 0.2).abs() < 4.0 * error && error < 0.02,
        "{} ± {error}",
        stats::mean(&is_far)
    );
}
