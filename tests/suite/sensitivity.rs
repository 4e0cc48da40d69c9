//! Sobol indices, against those that are known exactly.

use std::f64::consts::PI;

use simfer::{Model, Over, Sensitivity};

use crate::in_rust::normal;
use crate::study::Study;

fn indices(study: &Study, over: Over) -> Sensitivity {
    Model::open(study.path("out")).unwrap().sensitivity(over, study.path("indices")).unwrap()
}

/// Each first-order and total index of a value is within three of its own errors, which are at most `largest`.
#[track_caller]
fn assert_indices(found: &Sensitivity, name: &str, exact: &[[f64; 2]], largest: f64) {
    let own: Vec<_> = found.indices().filter(|index| index.name == name).collect();
    assert_eq!(own.len(), exact.len());
    for (index, [first, total]) in own.iter().zip(exact) {
        let miss = (index.first - first).abs().max((index.total - total).abs());
        assert!(
            miss < 3.0 * index.error + 1e-3 && index.error < largest,
            "{index:?} is not {first}, {total}"
        );
    }
}

#[test]
fn the_ishigami_function_from_200_runs() {
    let study = Study::new(
        "parameters: {x: {uniform: {min: -pi, max: pi}, size: 3}}\noutputs: {y: {noise: {normal: {sd: 0.5}}}}\n\
         predictions: {line: 'x[1] + 2 * x[2]'}\ninference: {simulations: 200, rounds: 1, draws: 200}",
    );
    study.run_in_rust(|x, _| vec![x[0].sin() * (1.0 + 0.1 * x[2].powi(4)) + 7.0 * x[1].sin().powi(2)]);
    let parts = [0.5 * (1.0 + 0.1 * PI.powi(4) / 5.0).powi(2), 49.0 / 8.0, 0.08 * PI.powi(8) / 225.0];
    let [one, two, both] = parts.map(|part| part / parts.iter().sum::<f64>());
    let found = indices(&study, Over::Prior);
    assert_indices(&found, "y", &[[one, one + both], [two, two], [0.0, both]], 0.05);
    assert!(
        found.indices().zip([one + both, two, both]).all(|(index, total)| (index.total - total).abs() < 0.02)
    );
    assert_indices(&found, "line", &[[0.2, 0.2], [0.8, 0.8], [0.0, 0.0]], 0.02);
    assert!(study.read("indices/sensitivity.csv").starts_with(b"name,parameter,first,total,error,"));
    study.line("sensitivity out --over prior --out out").is(2, &["this is a run folder"]);
    study
        .line("worth out --for line --out indices")
        .is(2, &["`report.html`, which `simfer worth` did not write"]);
}

#[test]
fn over_a_posterior_the_dependence_is_kept() {
    let study = Study::new(
        "parameters: {a: {normal: {mean: 0, sd: 1}}, b: {normal: {mean: 0, sd: 1}}}\n\
         outputs: {y: {column: 1, noise: {normal: {sd: 1}}}}\npredictions: {z: {column: 2}}\nobserved: {y: 1}\ninference: {simulations: 40}",
    );
    study.run_in_rust(|theta, _| vec![theta[0] + theta[1], 3.0 * theta[0]]);
    // The posterior's correlation is -1/2.
    let found = indices(&study, Over::Posterior);
    assert_indices(&found, "z", &[[1.0, 0.75], [0.25, 0.0]], 0.04);
    assert_indices(&found, "y", &[[0.25, 0.75], [0.25, 0.75]], 0.04);
    assert_indices(&indices(&study, Over::Prior), "y", &[[0.5, 0.5], [0.5, 0.5]], 0.02);
}

#[test]
fn those_of_a_random_program_are_of_its_mean() {
    let study = Study::new(
        "parameters: {a: {normal: {mean: 0, sd: 1}}, b: {categorical: {values: [low, high]}}}\nobserved: {y: [0, 0]}\n\
         inference: {simulations: 1000, rounds: 1, draws: 200, members: 2}",
    );
    study.run_in_rust(|theta, rng| vec![theta[0] + theta[1] + normal(rng), normal(rng)]);
    let found = indices(&study, Over::Prior);
    assert_indices(&found, "y[1]", &[[0.8, 0.8], [0.2, 0.2]], 0.1);
    let noise = |name: &str| found.indices().find(|index| index.name == name).unwrap().noise;
    assert!((noise("y[1]") - 1.0 / 2.25).abs() < 0.07 && noise("y[2]") > 0.97, "{found:?}");
}
