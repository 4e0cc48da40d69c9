//! Each kind of prior as a workflow spells it: its draws, its densities and their gradient.

use super::{SimulatorSource, Workflow};
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::problem::{Prior, Problem};

fn problem(parameters: &str, further: &str) -> crate::Result<Problem> {
    let text = format!(
        "parameters: {{{parameters}}}\n{further}\nobserved: {{x: 1}}\ninference: {{simulations: 100}}"
    );
    Ok(Workflow::from_yaml(&text)?.plan(SimulatorSource::Caller)?.problem)
}

/// Each with the exact mean of its last column.
fn cases() -> Vec<(Problem, f64)> {
    let cases = [
        ("n: {integer: {min: -2, max: 7}}", "", 2.5),
        ("n: {poisson: {rate: 3}}", "", 3.0),
        ("n: {poisson: {rate: 1, min: 1}}", "", 1.0 / (1.0 - (-1.0_f64).exp())),
        ("c: {categorical: {values: [10, 20, 50], probabilities: [0.5, 0, 0.5]}}", "", 30.0),
        ("w: {fixed: 6}, p: {periodic: {min: -1, max: 3}}", "", 1.0),
        ("s: {dirichlet: {alpha: [0.5, 2, 5.5]}}", "", 5.5 / 8.0),
        ("s: {dirichlet: {alpha: 2}, size: 4}", "", 0.25),
        ("v: {gamma: {shape: [1, 6], rate: 2}}", "", 3.0),
        ("m: {multivariate_normal: {mean: [1, -1], covariance: [[4, 1.2], [1.2, 1]]}}", "", -1.0),
        (
            "a: {uniform: {min: 1, max: 2}}, b: {lognormal: {mu: log(a), sigma: 0.2}, size: 2}",
            "",
            1.5 * 0.02_f64.exp(),
        ),
        (
            "a: {uniform: {min: 1, max: 3}}, b: {uniform: {min: a, max: 2 * a}}, c: {exponential: {rate: 1 / b}}",
            "",
            3.0,
        ),
        ("s: {dirichlet: {alpha: [1, 3]}}, c: {categorical: {values: [0, 1], probabilities: s}}", "", 0.75),
        ("t: {uniform: {min: 0, max: 24}, size: 3}", "constraints: ['t[1] < t[2] < t[3]']", 18.0),
        ("s: {normal: {mean: 0, sd: 1}}, x: {normal: {mean: 2, sd: s}}", "constraints: s > 0", 2.0),
    ];
    cases.map(|(parameters, further, mean)| (problem(parameters, further).unwrap(), mean)).into()
}

fn points(prior: &Prior, count: usize) -> Matrix {
    let mut rng = Seed::new(1).rng();
    Matrix::from_rows(prior.dimension(), (0..count).map(|_| prior.draw_unconstrained(&mut rng)))
}

#[test]
fn draws_are_admitted_and_have_the_exact_mean() {
    for (Problem { prior, parameters, .. }, mean) in cases() {
        let thetas = prior.constrain_rows(&points(&prior, 10_000));
        assert!(
            thetas.rows().all(|theta| prior.admits(theta)) && prior.admits(prior.typical()),
            "{parameters:?}"
        );
        let last = thetas.column(prior.width() - 1);
        assert!(
            (stats::mean(&last) - mean).abs() < 4.0 * stats::sd(&last) / 100.0,
            "{parameters:?}: {}",
            stats::mean(&last)
        );
    }
}

/// The integral is by importance sampling.
#[test]
fn the_unconstrained_density_integrates_to_one() {
    for (Problem { prior, parameters, .. }, _) in cases() {
        let points = points(&prior, 20_000);
        let centre = points.row(0);
        let mut rng = Seed::new(2).rng();
        let wide = crate::posterior::sampler::StudentMixture::fit(&points, &mut rng);
        let ratio = |_| {
            let mut point = centre.to_vec();
            wide.step(centre, 0.0, &mut rng, &mut point);
            (prior.unconstrained_log_density(&point) - wide.log_density(&point) + wide.log_normaliser()).exp()
        };
        let ratios: Vec<f64> = (0..20_000).map(ratio).collect();
        let error = (stats::sd(&ratios) / 141.0).hypot(prior.normaliser().standard_error);
        assert!(
            (stats::mean(&ratios) - 1.0).abs() < 4.0 * error && error < 0.01,
            "{parameters:?}: {}",
            stats::mean(&ratios)
        );
    }
}

#[test]
fn the_gradient_through_the_prior_and_the_standard_units_is_that_of_the_values() {
    for (problem, _) in cases() {
        let (prior, standardiser, points) =
            (&problem.prior, problem.standardiser(), points(&problem.prior, 8));
        let weights: Vec<f64> = (1..=standardiser.width()).map(|feature| (feature as f64).sin()).collect();
        let height = |point: &[f64]| {
            prior.unconstrained_log_density(point)
                + stats::dot(&weights, &standardiser.row(&prior.constrain(point)))
        };
        let numeric =
            Evaluations::by_differences(&points, |_, _| 1e-6, |points| points.rows().map(height).collect());
        let thetas = prior.constrain_rows(&points);
        let by_features =
            Evaluations { values: Vec::new(), gradients: Matrix::from_rows(weights.len(), [&weights; 8]) };
        for (row, by_theta) in standardiser.pull_back(&thetas, by_features).gradients.rows().enumerate() {
            let exact = prior.pull_back(points.row(row), thetas.row(row), by_theta.to_vec());
            let gaps = stats::difference(&exact, numeric.gradients.row(row));
            assert!(
                stats::dot(&gaps, &gaps) < 1e-6,
                "{:?}: {exact:?} against {:?}",
                problem.parameters,
                numeric.gradients.row(row)
            );
        }
    }
}

#[test]
fn mistakes_are_named() {
    let two = "a: {uniform: {min: 0, max: 1}}, b: {uniform: {min: 0, max: 1}}";
    for (parameters, further, cause) in [
        ("a: {fixed: 1}", "", "not fixed"),
        ("n: {integer: {min: 0.5, max: 3}}", "", "whole number"),
        ("n: {integer: {min: 4, max: 3}}", "", "not be above"),
        ("n: {poisson: {rate: 1e9}}", "", "limit"),
        ("c: {categorical: {values: [a, b, a]}}", "", "`a` is there twice"),
        ("c: {categorical: {values: []}}", "", "from 1 value"),
        ("c: {categorical: {values: [a, b], probabilities: [0.5, 0.6]}}", "", "add up to 1"),
        ("c: {categorical: {values: [a, b], probabilities: [1]}}", "", "2 `values`, and 1"),
        ("s: {dirichlet: {alpha: [1]}}", "", "two or more"),
        ("s: {dirichlet: {alpha: [1, 0]}}", "", "above 0"),
        ("p: {periodic: {min: 1, max: 1}}", "", "must be below"),
        ("v: {normal: {mean: [1, 2], sd: 1}, size: 3}", "", "it has 3 values, and a setting has 2"),
        ("v: {normal: {mean: 0, sd: 1, size: 3}}", "", "beside `normal`"),
        ("v: {normal: {mean: 0, sd: 1}, size: 1e9}", "", "limit"),
        ("a: {normal: {mean: b, sd: 1}}, b: {fixed: 1}", "", "before it, and `b`"),
        ("s: {normal: {mean: 0, sd: 1}}, x: {normal: {mean: 0, sd: s}}", "", "`sd` must be above 0"),
        ("a: {normal: {mean: 0, sd: 1}, per: g}, b: {normal: {mean: a, sd: 1}}", "", "needs a `per` too"),
        ("a: {normal: {mean: 0, sd: 1}, per: g}", "", "a table of trials"),
        (two, "constraints: [a + b]", "expected a comparison"),
        (two, "constraints: [a < c]", "unknown name `c`"),
        (two, "constraints: [a == b]", "0 of 50000 draws"),
        (two, "constraints: [a > 0.999, b > 0.99]", "one in 5000"),
    ] {
        let error = problem(parameters, further).err().expect(parameters).to_string();
        assert!(error.contains(cause), "{parameters} {further}: {error}");
    }
}
