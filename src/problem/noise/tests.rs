//! Every noise against its exact moments, and its density against its own draws.

use std::sync::Arc;

use super::*;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::problem::{Coordinates, Locations};
use crate::testing::normals;

fn number(value: f64) -> Expression {
    Expression::numbers(vec![value])
}

fn additive(family: AdditiveFamily, scale: f64, rho: Option<f64>) -> Noise {
    Noise::Additive(Additive::new(family, number(scale), rho.map(number), Arc::default()))
}

fn ar1_covariance(size: usize, sd: f64, rho: f64) -> Noise {
    let matrix = Matrix::from_fn(size, size, |i, j| sd * sd * rho.powi(i.abs_diff(j) as i32));
    additive(AdditiveFamily::MultivariateNormal(Arc::new(Covariance::new(matrix).unwrap())), sd, None)
}

/// Of sd 1.5 and range 2, over these places or else the positions.
fn with_discrepancy(noise: Noise, smoothness: Smoothness, places: Option<Vec<Vec<f64>>>) -> Noise {
    let Noise::Additive(Additive { family, scale, ar1, .. }) = noise else { unreachable!() };
    let places = places.map(|points| Locations { axes: vec![String::new(); points[0].len()], points });
    let additive =
        Additive::new(family, scale, ar1, Arc::new(Coordinates { places, ..Coordinates::default() }));
    Noise::Additive(additive.with_discrepancy(Some(Discrepancy {
        sd: number(1.5),
        range: number(2.0),
        smoothness,
    })))
}

fn log_density(noise: &Noise, clean: &[f64], values: &[Datum]) -> f64 {
    noise.at(Inputs::default(), clean.len()).unwrap().log_density(clean, &noise.prepare(values.to_vec()))
}

fn censored(value: f64, side: Side) -> Datum {
    Datum { value, censored: Some(side) }
}

#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64>, exact: f64, noise: &Noise) {
    let values: Vec<f64> = values.collect();
    let (mean, error) = (stats::mean(&values), stats::sd(&values) / (values.len() as f64).sqrt());
    assert!((mean - exact).abs() < 4.0 * error, "{mean} ± {error} against {exact} for {noise:?}");
}

fn draws(noise: &Noise, clean: &[f64], count: usize) -> Vec<Vec<f64>> {
    let (at, mut rng) = (noise.at(Inputs::default(), clean.len()).unwrap(), Seed::new(1).rng());
    (0..count).map(|_| at.draw(clean, &mut rng).unwrap()).collect()
}

/// Each with three clean values.
fn every_noise() -> Vec<(Noise, [f64; 3])> {
    let continuous = [
        additive(AdditiveFamily::Normal, 2.0, Some(0.8)),
        additive(AdditiveFamily::LogNormal, 0.3, Some(-0.5)),
        additive(AdditiveFamily::BoxCox { lambda: number(0.3) }, 0.5, Some(0.6)),
        additive(AdditiveFamily::StudentT { df: number(3.0) }, 2.0, None),
        additive(AdditiveFamily::StudentT { df: number(3.0) }, 2.0, Some(0.7)),
        ar1_covariance(3, 2.0, 0.6),
        with_discrepancy(additive(AdditiveFamily::Normal, 1.0, None), Smoothness::Matern32, None),
        with_discrepancy(additive(AdditiveFamily::Normal, 1.0, Some(0.5)), Smoothness::Gaussian, None),
        Noise::Poisson,
        Noise::NegativeBinomial { dispersion: number(0.2) },
    ];
    let binomial = (Noise::Binomial { trials: number(20.0) }, [0.5, 0.45, 0.55]);
    continuous.into_iter().map(|noise| (noise, [10.0, 9.0, 11.0])).chain([binomial]).collect()
}

#[test]
fn each_noise_has_its_exact_mean_and_variance() {
    let spread = 0.09_f64.exp();
    for (noise, clean, mean, variance) in [
        (additive(AdditiveFamily::Normal, 2.0, None), 10.0, 10.0, 4.0),
        (
            additive(AdditiveFamily::LogNormal, 0.3, None),
            10.0,
            10.0 * spread.sqrt(),
            100.0 * spread * (spread - 1.0),
        ),
        (additive(AdditiveFamily::StudentT { df: number(10.0) }, 2.0, Some(0.5)), 10.0, 10.0, 5.0),
        // The square of a normal variable with mean 4 and sd 0.5.
        (additive(AdditiveFamily::BoxCox { lambda: number(0.5) }, 1.0, None), 16.0, 16.25, 16.125),
        (Noise::Poisson, 10.0, 10.0, 10.0),
        (Noise::NegativeBinomial { dispersion: number(0.2) }, 10.0, 10.0, 30.0),
        (Noise::Binomial { trials: number(20.0) }, 0.25, 5.0, 3.75),
    ] {
        let draws = draws(&noise, &[clean; 2], 40_000);
        assert_mean(draws.iter().map(|x| x[1]), mean, &noise);
        assert_mean(draws.iter().map(|x| (x[1] - mean).powi(2)), variance, &noise);
    }
}

#[test]
fn ar1_has_the_marginal_scale_and_a_correlation_that_falls_with_the_lag() {
    let noise = additive(AdditiveFamily::Normal, 2.0, Some(0.8));
    let draws = draws(&noise, &[0.0; 4], 40_000);
    for lag in 0..4 {
        assert_mean(draws.iter().map(|x| x[3] * x[3 - lag]), 4.0 * 0.8_f64.powi(lag as i32), &noise);
    }
}

#[test]
fn the_scores_of_a_draw_map_back_to_it() {
    for (noise, clean) in every_noise() {
        let at = noise.at(Inputs::default(), 3).unwrap();
        for x in draws(&noise, &clean, 200) {
            let z = at.forward(&clean, &noise.prepare(x.iter().copied().map(Datum::from).collect()));
            let back = at.inverse(&clean, &z);
            assert!(x.iter().zip(&back).all(|(x, back)| (x - back).abs() < 1e-7), "{x:?} {back:?} {noise:?}");
        }
    }
}

#[test]
fn the_chance_of_censored_values_is_their_frequency() {
    for (noise, clean) in every_noise() {
        let draws = draws(&noise, &clean, 40_000);
        let both = [censored(9.0, Side::Below), f64::NAN.into(), censored(12.0, Side::Above)];
        assert_mean(
            draws.iter().map(|x| f64::from(x[0] <= 9.0 && x[2] >= 12.0)),
            log_density(&noise, &clean, &both).exp(),
            &noise,
        );
        let all = [censored(10.0, Side::Below); 3];
        assert_mean(
            draws.iter().map(|x| f64::from(x.iter().all(|x| *x <= 10.0))),
            log_density(&noise, &clean, &all).exp(),
            &noise,
        );
    }
}

#[test]
fn a_gap_and_a_censored_value_are_integrals_of_the_whole_density() {
    for (noise, clean) in every_noise() {
        let with = |middle: Datum| log_density(&noise, &clean, &[9.0.into(), middle, 12.0.into()]).exp();
        let step = if noise.gives_counts() { 1.0 } else { 0.02 };
        let grid = (-5000..5000)
            .map(|index| 8.0 + step * (f64::from(index) + if noise.gives_counts() { 0.0 } else { 0.5 }));
        let possible = grid.filter(|value| !noise.rules_out((*value).into()));
        let mass = |limit: f64| {
            possible
                .clone()
                .filter(|value| *value <= limit)
                .map(|value| step * with(value.into()))
                .sum::<f64>()
        };
        for (datum, limit) in [(f64::NAN.into(), f64::MAX), (censored(8.0, Side::Below), 8.0)] {
            assert!(
                (with(datum) / mass(limit) - 1.0).abs() < 2e-3,
                "{datum:?} {noise:?}: {} {}",
                with(datum),
                mass(limit)
            );
        }
    }
}

#[test]
fn ar1_is_the_multivariate_normal_of_its_covariance() {
    let clean: Vec<f64> = (0..12).map(f64::from).collect();
    let (series, matrix) = (additive(AdditiveFamily::Normal, 2.0, Some(0.9)), ar1_covariance(12, 2.0, 0.9));
    let mut values: Vec<Datum> = draws(&series, &clean, 1)[0].iter().copied().map(Datum::from).collect();
    [0, 4, 5].into_iter().for_each(|gap| values[gap] = f64::NAN.into());
    assert!((log_density(&series, &clean, &values) - log_density(&matrix, &clean, &values)).abs() < 1e-9);
    (7..10).for_each(|index| values[index] = censored(values[index].value + 0.5, Side::Below));
    assert!((log_density(&series, &clean, &values) - log_density(&matrix, &clean, &values)).abs() < 0.02);
}

/// The normal density of these errors, by the plain formula.
fn dense(errors: &[f64], covariance: impl Fn(usize, usize) -> f64) -> f64 {
    let present: Vec<usize> = (0..errors.len()).filter(|value| !errors[*value].is_nan()).collect();
    let matrix = Matrix::from_fn(present.len(), present.len(), |i, j| covariance(present[i], present[j]));
    let (factor, own) = (
        crate::base::math::linalg::Cholesky::of(&matrix).unwrap(),
        Vec::from_iter(present.iter().map(|value| errors[*value])),
    );
    -0.5 * (stats::dot(&own, &factor.solve_vector(own.clone())) + factor.log_determinant())
        - own.len() as f64 * stats::LN_SQRT_2PI
}

#[test]
fn a_discrepancy_along_a_line_or_over_a_map_has_the_density_of_its_covariance() {
    let mut errors = normals(150, 1, 1).column(0);
    [0, 40, 41].into_iter().for_each(|gap| errors[gap] = f64::NAN);
    let data: Vec<Datum> = errors.iter().copied().map(Datum::from).collect();
    type Correlation = fn(f64) -> f64;
    let kernels: [(Smoothness, Correlation); 3] = [
        (Smoothness::Exponential, |r| (-r).exp()),
        (Smoothness::Matern32, |r| (1.0 + 3_f64.sqrt() * r) * (-(3_f64.sqrt()) * r).exp()),
        (Smoothness::Gaussian, |r| (-r * r / 2.0).exp()),
    ];
    for ((smoothness, kernel), rho) in kernels.into_iter().flat_map(|one| [0.0, -0.6].map(|rho| (one, rho))) {
        for axes in 0..=2 {
            let places = (axes > 0)
                .then(|| normals(150, axes, 2).scaled(9.0).rows().map(Vec::from).collect::<Vec<_>>());
            let point =
                |value: usize| places.as_ref().map_or(vec![value as f64], |places| places[value].clone());
            let exact = dense(&errors, |i, j| {
                let gap = stats::difference(&point(i), &point(j));
                2.25 * kernel(stats::dot(&gap, &gap).sqrt() / 2.0)
                    + 0.25 * f64::powi(rho, i.abs_diff(j) as i32)
            });
            let noise = with_discrepancy(
                additive(AdditiveFamily::Normal, 0.5, Some(rho)),
                smoothness,
                places.clone(),
            );
            let found = log_density(&noise, &[0.0; 150], &data);
            assert!(
                (found - exact).abs() < 1e-4,
                "{smoothness:?}, {rho}, {axes} axes: {found} against {exact}"
            );
        }
    }
}

#[test]
fn outliers_among_correlated_errors_have_nearly_the_density_of_all_their_configurations() {
    let law = OutlierLaw { share: 0.05, scale: 10.0 };
    for (rho, sd) in [(0.0, 1.5), (0.8, 0.0), (0.0, 0.0)] {
        let plain = additive(AdditiveFamily::Normal, 0.5, Some(rho));
        let noise = if sd > 0.0 { with_discrepancy(plain, Smoothness::Exponential, None) } else { plain };
        let mut errors = draws(&noise, &[0.0; 10], 1).remove(0);
        (errors[0], errors[6]) = (errors[0] + 9.0, errors[6] - 7.0);
        let term = |odd: usize| {
            let covariance = |i: usize, j: usize| {
                let own = if i == j && odd >> i & 1 == 1 { 99.0 } else { 0.0 };
                sd * sd * (i.abs_diff(j) as f64 / -2.0).exp()
                    + 0.25 * (f64::powi(rho, i.abs_diff(j) as i32) + own)
            };
            let count = f64::from(odd.count_ones());
            dense(&errors, covariance) + count * 0.05_f64.ln() + (10.0 - count) * 0.95_f64.ln()
        };
        let terms: Vec<f64> = (0..1024).map(term).collect();
        let (exact, data) = (stats::log_sum_exp(&terms), errors.iter().copied().map(Datum::from).collect());
        let found =
            noise.at(Inputs::default(), 10).unwrap().with_outliers(&[0.0; 10], &noise.prepare(data), law);
        assert!((found.log_density - exact).abs() < 0.05, "{} against {exact}", found.log_density);
        for (value, chance) in found.chances.iter().enumerate() {
            let exact: f64 =
                (0..1024).filter(|odd| odd >> value & 1 == 1).map(|odd| (terms[odd] - exact).exp()).sum();
            assert!((chance - exact).abs() < 0.03, "value {value}: {chance} against {exact}");
        }
    }
}

#[test]
fn student_errors_beside_a_shared_offset_have_the_density_of_their_integral() {
    let (errors, student) = ([0.3, -0.2, 9.0, 0.8, 0.1], AdditiveFamily::StudentT { df: number(4.0) });
    let plain = additive(student, 0.5, None);
    let noise = with_discrepancy(plain.clone(), Smoothness::Matern32, Some(vec![vec![0.0]; 5]));
    let data = errors.map(Datum::from);
    let term = |cell: i32| {
        let offset = 0.01 * f64::from(cell);
        log_density(&plain, &[offset; 5], &data)
            + stats::normal_log_density(offset / 1.5)
            + (0.01_f64 / 1.5).ln()
    };
    let exact = stats::log_sum_exp(&(-900..900).map(term).collect::<Vec<_>>());
    assert!((log_density(&noise, &[0.0; 5], &data) - exact).abs() < 0.05);
}
