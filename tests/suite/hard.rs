//! Posteriors that are hard to find or to sample: ridges, wild outputs, separate modes and vague priors.

use rand::SeedableRng;
use simfer::{Inference, Verdict, Workflow};

use crate::exact::{EMULATED, assert_follows, bell, share, tolerance};
use crate::in_rust::{Rng, codes, normal, run_into};
use crate::predictions::assert_normal;
use crate::study::Study;

#[track_caller]
fn assert_trusted(inference: &Inference) {
    assert_ne!(inference.summary().verdict(), Verdict::Failed, "{:?}", inference.summary().warnings);
}

#[test]
fn a_ridge_that_is_a_ten_thousandth_as_thick_as_it_is_long_is_sampled_from_end_to_end() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: -1, max: 2}}, b: {uniform: {min: -1, max: 4}}, c: {uniform: {min: -2, max: 8}}}\n\
         outputs: {y: {noise: {normal: {sd: 1}}}}\nobserved: {y: [2, 0, 0]}\ninference: {simulations: 100, draws: 4000, rounds: 4}",
    );
    let inference = study.run_in_rust(|theta, _| {
        let [a, b, c] = [0, 1, 2].map(|at| theta[at]);
        vec![4.0 * a, 1e4 * (b - a * a), 1e4 * (c - a * b)]
    });
    assert_trusted(&inference);
    assert_normal(&study.draws("a"), EMULATED, 0.5, 0.25);
}

#[test]
fn outputs_that_span_two_hundred_decades_give_the_exact_posterior() {
    const TIMES: [f64; 4] = [0.5, 1.0, 1.5, 2.0];
    let observed = [2.5, 7.9, 19.6, 55.0];
    let study = Study::new(&format!(
        "parameters: {{rate: {{loguniform: {{min: 1, max: 230}}}}}}\noutputs: {{y: {{noise: {{normal: {{sd: 0.5}}}}}}}}\n\
         observed: {{y: {observed:?}}}\ninference: {{simulations: 50, draws: 4000}}"
    ));
    assert_trusted(&study.run_in_rust(|theta, _| TIMES.map(|time| (theta[0] * time).exp()).into()));
    assert_follows(&study.draws("rate"), EMULATED, (1.97, 2.03), |rate| {
        TIMES.iter().zip(observed).map(|(time, y)| bell(y, (rate * time).exp(), 0.5)).product::<f64>() / rate
    });
}

/// A drug's level, which is the same if its two rates change places and the volume makes up for it.
fn drug(budget: usize, seed: u64) -> (Study, Inference) {
    let levels = |theta: &[f64], _: &mut Rng| {
        let level = |time: f64| {
            theta[0] * ((-theta[1] * time).exp() - (-theta[0] * time).exp())
                / (theta[2] * (theta[0] - theta[1]))
        };
        Vec::from([0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0, 20.0].map(level))
    };
    let (study, rate) = (Study::new(""), "{loguniform: {min: 0.05, max: 3}}");
    let workflow = format!(
        "parameters: {{in: {rate}, out: {rate}, volume: {{loguniform: {{min: 0.2, max: 10}}}}}}\noutputs: {{y: {{noise: {{normal: {{sd: 0.001}}}}}}}}\n\
         observed: {{y: {:?}}}\ninference: {{simulations: {budget}, draws: 4000}}",
        levels(&[1.0, 0.3, 2.0], &mut Rng::seed_from_u64(0))
    );
    let inference = run_into(&study.path("out"), Workflow::from_yaml(&workflow).unwrap(), seed, levels);
    (study, inference)
}

#[test]
fn a_second_mode_is_weighed_or_the_verdict_says_where_to_look() {
    let is_weighed = |study: &Study| {
        (share(&study.draws("volume"), |volume| volume > 1.0) - 0.5).abs() < tolerance(4000, 2000)
    };
    let mut named = 0;
    for seed in 1..=4 {
        let (study, starved) = drug(40, seed);
        assert!(is_weighed(&study) || starved.summary().verdict() == Verdict::Failed, "seed {seed}");
        named += starved
            .summary()
            .warnings
            .iter()
            .filter(|one| one.code == "possible_mode" && one.message.contains("`volume` = "))
            .count();
    }
    assert!(named > 0);
    let (study, ample) = drug(150, 1);
    assert_trusted(&ample);
    assert!(is_weighed(&study));
}

#[test]
fn a_series_that_explodes_under_most_of_its_prior_gives_the_exact_posterior() {
    let series = |theta: &[f64], rng: &mut Rng| {
        let next = |last: &mut f64, _| {
            *last = theta[0] * *last + normal(rng);
            Some(*last)
        };
        (0..80).scan(0.0, next).collect::<Vec<f64>>()
    };
    let y = series(&[0.6], &mut Rng::seed_from_u64(3));
    let study = Study::new(&format!(
        "parameters: {{phi: {{normal: {{mean: 0, sd: 4}}}}}}\nobserved: {{y: {y:?}}}\ninference: {{simulations: 2000, draws: 2000, members: 2, rounds: 4}}"
    ));
    assert_trusted(&study.run_in_rust(series));
    let precision = 1.0 / 16.0 + y[..79].iter().map(|y| y * y).sum::<f64>();
    let mean = y.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / precision;
    assert_normal(&study.draws("phi"), 2000, mean, precision.sqrt().recip());
}

#[test]
fn a_run_that_has_not_settled_does_not_pass() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: 0, max: 3}}}\noutputs: {y: {noise: {normal: {sd: 0.3}}}}\nobserved: {y: [1.5]}\n\
         inference: {simulations: 60, draws: 1000}",
    );
    let inference =
        study.run_in_rust(|theta, _| vec![theta[0] + 0.14 * (5000.0 * theta[0] * theta[0]).sin()]);
    assert!(!inference.summary().stopping.unwrap().settled);
    assert_eq!(
        (codes(inference.summary()), inference.summary().verdict()),
        (vec!["more_needed"], Verdict::Caution)
    );
}
