//! The worth of data, against exact variances.

use nalgebra::{DMatrix, DVector};
use simfer::{Model, Worth, WorthMethod};

use crate::exact::bell;
use crate::study::Study;

fn worth(study: &Study, target: &str) -> Worth {
    Model::open(study.path("out")).unwrap().worth(target, study.path("worth")).unwrap()
}

const SLOPES: [[f64; 3]; 8] = [
    [5.0, 0.0, 0.0],
    [0.0, 1.0, 0.3],
    [0.5, 1.0, 0.0],
    [0.0, 0.0, 0.4],
    [0.0, 2.0, 0.0],
    [0.0, 0.0, 1.0],
    [0.0, 0.1, 1.0],
    [1.0, 0.0, 0.0],
];
const FORECAST: [f64; 3] = [1.0, 1.0, 1.0];

/// The forecast's, given these values. The errors of the first four correlate by 0.6 a step.
fn variance_given(values: &[usize]) -> f64 {
    let covariance = |i: usize, j: usize| {
        if i.max(j) < 4 { 0.6_f64.powi(i.abs_diff(j) as i32) } else { f64::from(i == j) }
    };
    let errors = DMatrix::from_fn(values.len(), values.len(), |i, j| 0.25 * covariance(values[i], values[j]));
    let slopes = DMatrix::from_fn(values.len(), 3, |i, j| SLOPES[values[i]][j]);
    let precision = DMatrix::identity(3, 3) + slopes.transpose() * errors.try_inverse().unwrap() * slopes;
    let forecast = DVector::from_row_slice(&FORECAST);
    forecast.dot(&(precision.try_inverse().unwrap() * &forecast))
}

#[test]
fn a_linear_model_has_its_exact_ratios() {
    let study = Study::new(
        "parameters: {k: {normal: {mean: 0, sd: 1}, size: 3}}\n\
         outputs: {head: {column: [1, 2, 3, 4], noise: {normal: {sd: 0.5, ar1: 0.6}}}}\n\
         predictions: {site: {column: [5, 6, 7, 8], continues: [], places: [[0, 0], [0, 1], [1, 0], [2, 2]], noise: {normal: {sd: 0.5}}}, \
         flow: {column: 9}, twice: 2 * flow}\nobserved: {head: [1, 0.5, 0.4, 0]}\ninference: {simulations: 50}",
    );
    study.run_in_rust(|k, _| {
        SLOPES.iter().chain([&FORECAST]).map(|row| row.iter().zip(k).map(|(a, b)| a * b).sum()).collect()
    });
    let (found, observed) = (worth(&study, "flow"), [0, 1, 2, 3]);
    let now = variance_given(&observed);
    let with = |more: &[usize]| variance_given(&[&observed, more].concat()) / now;
    let without = |value: usize| now / variance_given(&Vec::from_iter((0..4).filter(|own| *own != value)));
    let exact =
        (0..4).map(without).chain((4..8).map(|value| with(&[value]))).chain([now / 3.0, with(&[4, 5, 6, 7])]);
    assert_eq!((found.values.len(), found.outputs.len()), (8, 2));
    // A share of the variance among 10,000 draws has an sd of under 0.01.
    for (row, exact) in found.values.iter().chain(&found.outputs).zip(exact) {
        assert!((row.variance_ratio - exact).abs() < 0.03, "{row:?} is not {exact}");
    }
    // The two that tell of k[3] repeat each other.
    let next: Vec<usize> =
        found.next.iter().map(|row| 3 + row.name[5..6].parse::<usize>().unwrap()).collect();
    assert!([5, 6].contains(&next[0]) && next[1] == 4, "{:?}", found.next);
    assert!((found.next[1].variance_ratio - with(&next[..2])).abs() < 0.03);
    assert!(
        study.read("worth/worth.csv").starts_with(b"name,label,observed,variance_ratio,")
            && study.path("worth/plots/maps.svg").exists()
    );
    study.line("worth out --for flo --out worth").is(2, &["did you mean `flow`"]);
}

#[test]
fn a_curved_model_is_sampled_again_and_its_candidates_are_not_linearised() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: -2, max: 2}}}\nderived: {size: a^2}\n\
         outputs: {y: {column: [1, 2, 3], noise: {normal: {sd: 0.5}}}}\nobserved: {y: [1, 0, NA]}\ninference: {simulations: 40, rounds: 1}",
    );
    study.run_in_rust(|a, _| vec![a[0] * a[0], 0.3 * a[0], 3.0 * (2.0 * a[0]).cos()]);
    let grid: Vec<f64> = (0..800).map(|step| (f64::from(step) + 0.5) / 200.0 - 2.0).collect();
    let moments = |density: &dyn Fn(f64) -> f64| {
        let [mass, first, second] =
            [0, 2, 4].map(|power| grid.iter().map(|a| density(*a) * a.powi(power)).sum::<f64>());
        (mass, second / mass - (first / mass).powi(2))
    };
    let posterior = |a: f64| bell(1.0, a * a, 0.5) * bell(0.0, 0.3 * a, 0.5);
    let given =
        |step: i32| moments(&|a| posterior(a) * bell(f64::from(step) / 10.0, 3.0 * (2.0 * a).cos(), 0.5));
    let (mass, sum) = (-50..=50)
        .map(given)
        .fold((0.0, 0.0), |(all, sum), (mass, variance)| (all + mass, sum + mass * variance));
    let now = moments(&posterior).1;

    let found = worth(&study, "size");
    assert_eq!(
        (found.values[0].method, found.values[2].method),
        (WorthMethod::Resampled, WorthMethod::Expected)
    );
    assert!(
        (found.values[0].variance_ratio - now / moments(&|a| bell(0.0, 0.3 * a, 0.5)).1).abs() < 0.03,
        "{found}"
    );
    assert!((found.values[2].variance_ratio - sum / mass / now).abs() < 0.03, "{found}");
}

#[test]
fn a_noise_parameter_is_known_from_the_outputs_that_have_it() {
    let study = Study::new(
        "parameters: {a: {normal: {mean: 0, sd: 1}}, sigma: {loguniform: {min: 0.01, max: 10}}}\n\
         outputs: {y: {column: [1, 2, 3, 4], noise: {normal: {sd: sigma}}}, z: {column: 5, noise: {normal: {sd: 3}}}}\n\
         observed: {y: [0.5, 0.7, 0.4, 0.6], z: 1}\ninference: {simulations: 30}",
    );
    study.run_in_rust(|theta, _| vec![theta[0]; 5]);
    let [y, z] = &worth(&study, "sigma").outputs[..] else { panic!("there are two outputs") };
    // Without `y` it has its prior, whose variance is 5.1.
    let variance = statrs::statistics::Statistics::variance(study.column("out/posterior.csv", "sigma"));
    assert_eq!(y.method, WorthMethod::Resampled);
    assert!(y.variance_ratio < 3.0 * variance / 5.1 && y.variance_ratio > variance / 5.1 / 3.0, "{y:?}");
    assert!((z.variance_ratio - 1.0).abs() < 0.1, "{z:?}");
}

#[test]
fn the_best_candidate_of_a_curved_model_is_the_best_by_brute_force() {
    const SD: f64 = 0.05;
    let level = |height: f64, rate: f64, time: f64| height * (-rate * time).exp() * (rate * time).cos();
    let times = [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 9.0];
    let study = Study::new(
        "parameters: {height: {uniform: {min: 0.5, max: 2}}, rate: {uniform: {min: 0.1, max: 1.5}}}\n\
         outputs: {start: {column: 1, noise: {normal: {sd: 0.3}}}}\n\
         predictions: {later: {column: [2, 3, 4, 5, 6, 7, 8, 9, 10], noise: {normal: {sd: 0.05}}}}\n\
         observed: {start: 1.2}\ninference: {simulations: 100, rounds: 1}",
    );
    study.run_in_rust(move |theta, _| {
        [0.0].iter().chain(&times).map(|time| level(theta[0], theta[1], *time)).collect()
    });
    let cell = |at: i32| {
        (0.5 + 1.5 * (f64::from(at / 80) + 0.5) / 80.0, 0.1 + 1.4 * (f64::from(at % 80) + 0.5) / 80.0)
    };
    let grid: Vec<(f64, f64)> = (0..6400).map(cell).collect();
    // The mass, and that times the variance of the rate.
    let moments = |likelihood: &dyn Fn(f64, f64) -> f64| {
        let term = |(height, rate): &(f64, f64), power| {
            bell(1.2, *height, 0.3) * likelihood(*height, *rate) * rate.powi(power)
        };
        let [mass, first, second] =
            [0, 1, 2].map(|power| grid.iter().map(|point| term(point, power)).sum::<f64>());
        (mass, if mass > 1e-100 { second - first * first / mass } else { 0.0 })
    };
    let expected = |time: f64| {
        let given =
            |step: i32| moments(&|height, rate| bell(f64::from(step) * SD, level(height, rate, time), SD));
        let (mass, sum) = (-10..45).map(given).fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1));
        sum / mass
    };
    let (mass, sum) = moments(&|_, _| 1.0);
    let exact = times.map(|time| expected(time) / (sum / mass));

    let found = worth(&study, "rate");
    for (row, exact) in found.values[1..].iter().zip(exact) {
        assert!((row.variance_ratio - exact).abs() < 0.03, "{row:?} is not {exact}");
    }
    let chosen = found.values[1..].iter().position(|row| row.name == found.next[0].name).unwrap();
    assert!(exact.iter().filter(|other| **other < exact[chosen]).count() < 2, "{exact:?}\n{found}");
}
