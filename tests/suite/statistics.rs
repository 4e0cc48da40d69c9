//! Outputs and priors of the kinds that break other tools, each with default settings against its exact posterior.

use rand::RngExt;
use rand_distr::{Cauchy, Gamma, Poisson};
use simfer::{Inference, Workflow};
use statrs::function::gamma::ln_gamma;

use crate::exact::{Learnt, assert_follows, assert_learnt, bell, share, tolerance};
use crate::in_rust::{Rng, normal, run_into};

const SIMULATIONS: usize = 4000;

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn uniform(min: f64, max: f64) -> String {
    format!("{{uniform: {{min: {min:e}, max: {max:e}}}}}")
}

/// The parameters are named `a`, `b` and so on.
fn workflow(priors: &[String], observed: &[f64]) -> Workflow {
    let parameters: String =
        ('a'..).zip(priors).map(|(name, prior)| format!("  {name}: {prior}\n")).collect();
    let text = format!(
        "parameters:\n{parameters}observed: {{x: {observed:?}}}\ninference: {{simulations: {SIMULATIONS}}}"
    );
    Workflow::from_yaml(&text).unwrap()
}

fn infer(
    workflow: Workflow,
    seed: u64,
    model: impl Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync + 'static,
) -> Inference {
    run_into(tempfile::tempdir().unwrap().path(), workflow, seed, model)
}

/// One parameter with a uniform prior on `range`; the posterior must be exact, with no warning.
#[track_caller]
fn assert_exact(
    range: (f64, f64),
    observed: &[f64],
    model: impl Fn(f64, &mut Rng) -> Vec<f64> + Send + Sync + 'static,
    likelihood: impl Fn(f64) -> f64,
) -> Inference {
    let inference =
        infer(workflow(&[uniform(range.0, range.1)], observed), 1, move |theta, rng| model(theta[0], rng));
    let kinds = inference.summary().notes.iter().filter(|note| note.code == "kind").count();
    let learnt = Learnt { simulations: SIMULATIONS, outputs: kinds, trials: 1 };
    assert_learnt(&inference.draws("a").unwrap(), learnt, range, likelihood);
    assert_eq!(inference.summary().warnings, []);
    inference
}

#[track_caller]
fn assert_noted(inference: &Inference, words: &str, output: &str) {
    let notes = &inference.summary().notes;
    assert!(
        notes.iter().any(|note| note.message.contains(words) && note.message.contains(output)),
        "{notes:?}"
    );
}

#[test]
fn huge_counts_do_not_swamp_a_small_one() {
    let model = |theta: f64, rng: &mut Rng| vec![rng.sample(Poisson::new(theta.exp()).unwrap())];
    assert_noted(
        &assert_exact((-2.0, 20.0), &[3.0], model, |theta| (3.0 * theta - theta.exp()).exp()),
        "count",
        "`x`",
    );
}

#[test]
fn a_constant_a_rare_value_and_a_copy_are_each_noted() {
    let model = |theta: f64, rng: &mut Rng| {
        let x = theta + normal(rng);
        vec![7.0, if rng.random_bool(0.001) { normal(rng) } else { 0.0 }, x, x]
    };
    let inference = assert_exact((-5.0, 5.0), &[7.0, 0.0, 0.5, 0.5], model, |theta| bell(0.5, theta, 1.0));
    assert_noted(&inference, "constant", "`x[1]`");
    assert_noted(&inference, "Left out", "`x[2]`");
    assert_noted(&inference, "a copy of `x[3]`", "`x[4]`");
}

#[test]
fn a_skewed_scalar() {
    let model = |theta: f64, rng: &mut Rng| vec![rng.sample(Gamma::new(theta, 1.0).unwrap())];
    assert_exact((0.2, 10.0), &[0.7], model, |theta| (theta * 0.7_f64.ln() - ln_gamma(theta)).exp());
}

#[test]
fn a_scalar_with_two_bumps() {
    let model =
        |theta: f64, rng: &mut Rng| vec![theta + if rng.random() { 2.0 } else { -2.0 } + 0.4 * normal(rng)];
    assert_exact((-6.0, 6.0), &[0.5], model, |theta| {
        bell(0.5, theta + 2.0, 0.4) + bell(0.5, theta - 2.0, 0.4)
    });
}

#[test]
fn a_heavy_tailed_scalar() {
    let model = |theta: f64, rng: &mut Rng| vec![rng.sample(Cauchy::new(theta, 0.5).unwrap())];
    assert_exact((-5.0, 5.0), &[1.0], model, |theta| 1.0 / (0.25 + (theta - 1.0).powi(2)));
}

#[test]
fn an_output_that_is_often_exactly_zero() {
    let model = |theta: f64, rng: &mut Rng| {
        (0..2)
            .map(|_| if rng.random_bool(logistic(theta)) { (theta + normal(rng)).exp() } else { 0.0 })
            .collect()
    };
    let likelihood = |theta: f64| logistic(-theta) * logistic(theta) * bell(2_f64.ln(), theta, 1.0);
    assert_noted(&assert_exact((-4.0, 4.0), &[0.0, 2.0], model, likelihood), "zero-inflated", "`x[1]`");
}

#[test]
fn separate_modes_keep_their_weights_on_every_seed() {
    for seed in 1..=5 {
        // The slope is a quarter as steep above zero, so that mode is four times as wide.
        let model =
            |theta: &[f64], rng: &mut Rng| vec![(0.25 * theta[0]).max(-theta[0]) + 0.05 * normal(rng)];
        let inference = infer(workflow(&[uniform(-6.0, 6.0)], &[1.0]), seed, model);
        let draws = inference.draws("a").unwrap();
        let weight = share(&draws, |draw| draw > 0.0);
        assert!((weight - 0.8).abs() < tolerance(draws.len(), SIMULATIONS), "{weight} with seed {seed}");
        assert_eq!(inference.summary().warnings, []);
    }
}

#[test]
fn a_truth_at_the_edge_of_uneven_priors() {
    const RANGES: [(f64, f64); 3] = [(0.0, 20.0), (-10.0, 10.0), (0.5, 3.0)];
    let observed = [0.0, 10.0, 0.5];
    let inference =
        infer(workflow(&RANGES.map(|(min, max)| uniform(min, max)), &observed), 1, |theta, rng| {
            assert!(theta.iter().zip(RANGES).all(|(value, (min, max))| (min..=max).contains(value)));
            theta.iter().map(|value| value + 0.5 * normal(rng)).collect()
        });
    assert_eq!(inference.summary().failures.count, 0, "the simulator was called out of bounds");
    for ((name, range), observed) in ["a", "b", "c"].into_iter().zip(RANGES).zip(observed) {
        let draws = inference.draws(name).unwrap();
        assert!(draws.iter().all(|draw| (range.0..=range.1).contains(draw)));
        assert_follows(&draws, SIMULATIONS, range, |theta| bell(observed, theta, 0.5));
    }
}

#[test]
fn a_flag_a_label_and_a_real() {
    let model = |theta: f64, rng: &mut Rng| {
        let label =
            if rng.random_bool(logistic(-2.0 * theta)) { 20.0 } else { [10.0, 30.0][rng.random_range(0..2)] };
        vec![f64::from(rng.random_bool(logistic(3.0 * theta))), label, theta + 2.0 * normal(rng)]
    };
    let likelihood = |theta: f64| logistic(3.0 * theta) * logistic(-2.0 * theta) * bell(1.0, theta, 2.0);
    let inference = assert_exact((-3.0, 3.0), &[1.0, 20.0, 1.0], model, likelihood);
    assert_noted(&inference, "binary", "`x[1]`");
    assert_noted(&inference, "label", "`x[2]`");
}

#[test]
fn extreme_units_and_offsets_change_nothing() {
    for (unit, output_unit, offset) in [(1e-20, 1e20, 0.0), (1e20, 1e-20, 0.0), (1.0, 1e-3, 1e9)] {
        let model =
            move |theta: f64, rng: &mut Rng| vec![offset + output_unit * (theta / unit + normal(rng))];
        assert_exact((-5.0 * unit, 5.0 * unit), &[offset + output_unit], model, |theta| {
            bell(1.0, theta / unit, 1.0)
        });
    }
}

#[test]
fn distractors_do_not_drown_an_output_that_tells_by_its_spread() {
    let model = |theta: f64, rng: &mut Rng| {
        (0..60).map(|index| normal(rng) * if index == 40 { theta.exp() } else { 1.0 }).collect()
    };
    let inference = assert_exact((-3.0, 3.0), &[0.5; 60], model, |theta| bell(0.5, 0.0, theta.exp()));
    assert_noted(&inference, "no dependence", "`x[1..40]`");
}

#[test]
fn a_missing_value_is_left_out() {
    let model = |theta: f64, rng: &mut Rng| vec![theta + 0.1 * normal(rng), theta + normal(rng)];
    assert_noted(
        &assert_exact((-5.0, 5.0), &[f64::NAN, 1.0], model, |theta| bell(1.0, theta, 1.0)),
        "missing",
        "`x[1]`",
    );
}

#[test]
fn an_impossible_observation_finishes_with_a_warning_that_names_it() {
    let model = |theta: &[f64], rng: &mut Rng| vec![theta[0] + normal(rng), (theta[0] + normal(rng)).tanh()];
    let inference = infer(workflow(&[uniform(-2.0, 2.0)], &[0.0, 50.0]), 1, model);
    let warnings = &inference.summary().warnings;
    assert!(
        warnings
            .iter()
            .any(|warning| warning.code == "misspecified" && warning.message.contains("observed `x[2]`,")),
        "{warnings:?}"
    );
}

#[test]
fn a_kind_can_be_imposed() {
    let imposed = workflow(&[uniform(-5.0, 5.0)], &[1.0]).set("outputs.x.kind", "heavy_tailed").unwrap();
    assert_noted(&infer(imposed, 1, |theta, rng| vec![theta[0] + normal(rng)]), "heavy-tailed", "`x`");
}
