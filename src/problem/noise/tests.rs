//! Every noise against its exact moments, and its density against its own draws.

use super::*;
use crate::base::math::stats;
use crate::base::seed::Seed;

fn number(value: f64) -> Expression {
    Expression::numbers(vec![value])
}

fn additive(family: AdditiveFamily, scale: f64, rho: Option<f64>) -> Noise {
    Noise::Additive(Additive { family, scale: number(scale), ar1: rho.map(number) })
}

fn ar1_covariance(size: usize, sd: f64, rho: f64) -> Noise {
    let matrix = Matrix::from_fn(size, size, |i, j| sd * sd * rho.powi(i.abs_diff(j) as i32));
    Noise::MultivariateNormal(Arc::new(Covariance::new(matrix).unwrap()))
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
