//! The samplers against exact targets, and the diagnostics against ArviZ.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::event::Stop;
use crate::seed::Seed;
use crate::stats;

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
        -0.5 * stats::dot(point, point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        points.rows().map(|point| self.1(point) - self.log_prior(point)).collect()
    }
}

type Statistic = fn(&[f64]) -> f64;

/// Checks that the chains converged, and that each statistic has its exact mean within four standard errors.
fn assert_means(target: &Exact, seed: u64, statistics: &[(Statistic, f64)]) {
    let (seed, stop) = (Seed::new(seed), Stop::new());
    let mut population = Population::from_prior(target, 2048, seed);
    population.temper(target, 1.0, &stop).unwrap();
    let chains = sample(target, &mut population, 10_000, seed, &stop, &|_, _| {}).unwrap();
    assert_eq!(chains.points.height(), 10_000);
    for (statistic, exact) in statistics {
        let values: Vec<f64> = chains.points.rows().map(statistic).collect();
        let convergence = Convergence::of(&values, chains.count);
        assert!(convergence.r_hat < 1.01 && convergence.ess_bulk > 5000.0, "{convergence:?}");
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
    let peak =
        maximise(&starts, |points| points.rows().map(height).collect(), Search::Thorough, Seed::new(2));
    assert!(height(&peak) > -0.01, "{}", height(&peak));
}
