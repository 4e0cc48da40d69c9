//! Each kind of noise gives the exact posterior under both forms of likelihood, and residuals that do not fit it are named.

use rand::SeedableRng;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::exact::{EMULATED, Learnt, assert_follows, assert_learnt, bell};
use crate::in_rust::{Rng, normal};
use crate::study::Study;

const FLOW_BUDGET: usize = 4000;
/// The simulator gives θ times each of these.
const SLOPES: [f64; 4] = [0.2, 0.3, 0.25, 0.1];

fn study(noise: &str, observed: &str, inference: &str) -> Study {
    let study = Study::new(&format!(
        "parameters:\n  theta: {{uniform: {{min: 0.2, max: 3}}}}\noutputs:\n  y: {{noise: {noise}}}\n\
         observed:\n  y: {observed}\ninference: {{draws: 4000, {inference}}}\n"
    ));
    study.write("bars.csv", "value,error\n0.3,0.1\n0.5,0.2\nNA,NA\n0.1,0.05\n");
    study.write("covariance.csv", "0.01,0.006,0,0\n0.006,0.01,0,0\n0,0,0.04,0\n0,0,0,0.02\n");
    study
}

/// `likelihood` is given the clean outputs.
#[track_caller]
fn assert_exact(noise: &str, observed: &str, likelihood: impl Fn([f64; 4]) -> f64) {
    for (form, budget, simulations) in [("emulator", 30, EMULATED), ("flow", FLOW_BUDGET, FLOW_BUDGET)] {
        let study = study(noise, observed, &format!("simulations: {budget}, likelihood: {form}, members: 2"));
        study.run_in_rust(|theta, _| SLOPES.map(|slope| slope * theta[0]).to_vec());
        let learnt =
            Learnt { simulations, outputs: if form == "flow" { SLOPES.len() } else { 1 }, trials: 1 };
        let density = |theta: f64| likelihood(SLOPES.map(|slope| slope * theta));
        assert_learnt(&study.draws("theta"), learnt, (0.2, 3.0), density);

        // The folder keeps what the noise read from files.
        for file in ["bars.csv", "covariance.csv"] {
            std::fs::remove_file(study.path(file)).unwrap();
        }
        study.line("infer out --out again").is(0, &[]);
        assert_learnt(&study.column("again/posterior.csv", "theta"), learnt, (0.2, 3.0), density);
    }
}

fn below(limit: f64, mean: f64, sd: f64) -> f64 {
    Normal::new(mean, sd).unwrap().cdf(limit)
}

#[test]
fn errors_that_persist_across_a_gap() {
    assert_exact("{lognormal: {sigma: 0.2, ar1: 0.7}}", "[0.3, 0.5, NA, 0.12]", |clean| {
        let [first, second, last] = [0.3 / clean[0], 0.5 / clean[1], 0.12 / clean[3]].map(f64::ln);
        let step =
            |error: f64, before: f64, rho: f64| bell(error, rho * before, 0.2 * (1.0 - rho * rho).sqrt());
        bell(first, 0.0, 0.2) * step(second, first, 0.7) * step(last, second, 0.49)
    });
}

#[test]
fn box_cox_errors() {
    let scaled = |value: f64| (value.powf(0.3) - 1.0) / 0.3;
    assert_exact("{box_cox: {lambda: 0.3, sd: 0.2}}", "[0.3, 0.5, 0.3, 0.12]", |clean| {
        [0.3, 0.5, 0.3, 0.12]
            .into_iter()
            .zip(clean)
            .map(|(y, clean)| bell(scaled(y), scaled(clean), 0.2))
            .product()
    });
}

#[test]
fn a_covariance_from_a_file() {
    assert_exact(
        "{multivariate_normal: {covariance: {file: covariance.csv}}}",
        "[0.3, 0.5, NA, 0.1]",
        |clean| {
            bell(0.3, clean[0], 0.1)
                * bell(0.5 - clean[1], 0.6 * (0.3 - clean[0]), 0.08)
                * bell(0.1, clean[3], 0.02_f64.sqrt())
        },
    );
}

#[test]
fn error_bars_from_a_file() {
    assert_exact(
        "{normal: {sd: {file: bars.csv, column: error}}}",
        "{file: bars.csv, column: value}",
        |clean| bell(0.3, clean[0], 0.1) * bell(0.5, clean[1], 0.2) * bell(0.1, clean[3], 0.05),
    );
}

#[test]
fn successes_out_of_a_number_tested() {
    assert_exact("{binomial: {n: '[20, 10, 30, 15]'}}", "[6, 5, 10, 0]", |clean| {
        let counts = [(6, 20), (5, 10), (10, 30), (0, 15)].into_iter().zip(clean);
        counts
            .map(|((hits, tested), chance)| chance.powi(hits) * (1.0 - chance).powi(tested - hits))
            .product()
    });
}

#[test]
fn censored_values() {
    assert_exact("{normal: {sd: 0.1}}", "[0.3, '>0.5', '<0.35', '<0.2']", |clean| {
        bell(0.3, clean[0], 0.1)
            * (1.0 - below(0.5, clean[1], 0.1))
            * below(0.35, clean[2], 0.1)
            * below(0.2, clean[3], 0.1)
    });
}

#[test]
fn mistakes_in_the_noise_are_named() {
    for (noise, cause) in [
        ("{normal: {sd: 1, ar1: 1}}", "between -1 and 1"),
        ("{box_cox: {sd: 1}}", "lambda"),
        ("{binomial: {n: 2.5}}", "a whole number"),
        ("{multivariate_normal: {covariance: [[1, 2], [2, 1]]}}", "positive definite"),
        ("{multivariate_normal: {covariance: {file: bars.csv}}}", "covariance"),
        ("{normal: {sd: {file: bars.csv, column: error}}}", "`y[3]` is observed"),
        ("{normal: {sd: '[1, 2]'}}", "has 2 values, and the output has 4"),
        ("{binomial: {n: 3}}", "`y[4]` is 4, which is more than"),
    ] {
        let study = study(noise, "[1, 2, 3, 4]", "simulations: 30");
        study.check(&["--set", "simulator.command=[echo, 1, 2, 3, 4]"]).is(2, &[cause]);
    }
}

#[test]
fn data_that_the_noise_cannot_give_are_refused() {
    for (noise, observed, cause) in [
        ("poisson", "[1, 2.5, 3, 4]", "`y[2]` is 2.5, and poisson noise gives only whole numbers"),
        ("{lognormal: {sigma: 1}}", "[1, 2, -999, 4]", "`y[3]` is -999"),
        ("{lognormal: {sigma: 1}}", "[1, 2, 3, '<0']", "`y[4]` is at most 0"),
    ] {
        study(noise, observed, "simulations: 30")
            .check(&["--set", "simulator.command=[echo, 1, 2, 3, 4]"])
            .is(2, &[cause]);
    }
}

#[test]
fn a_noise_need_not_be_defined_where_nothing_is_observed() {
    let study = study("{lognormal: {sigma: 0.2}}", "[1.2, NA]", "simulations: 60");
    study.run_in_rust(|theta, _| vec![theta[0], 1.0 - theta[0]]);
    assert_follows(&study.draws("theta"), EMULATED, (0.2, 3.0), |theta| bell((1.2 / theta).ln(), 0.0, 0.2));
}

#[test]
fn a_limit_that_the_model_contradicts_is_a_fault() {
    let contradicted = study("{normal: {sd: 0.1}}", "[1.1, 0.9, 1, '>3']", "simulations: 30");
    contradicted.run_in_rust(|theta, _| vec![theta[0], theta[0], theta[0], 0.1 * theta[0]]);
    assert!(contradicted.warnings().contains(&"misspecified".to_owned()));
}

#[test]
fn zeros_that_only_some_runs_give_are_left_to_the_flow() {
    let study = study("{lognormal: {sigma: 0.3}}", "[1.2, 0]", "simulations: 2000");
    study.run_in_rust(|theta, _| vec![theta[0], if theta[0] < 1.3 { 0.0 } else { 1.0 }]);
    assert_eq!(study.summary()["likelihood"], "flow");
    assert_follows(&study.draws("theta"), 1200, (0.2, 1.3), |theta| bell((1.2 / theta).ln(), 0.0, 0.3));
}

/// The warnings for 400 values that are θ plus `errors`, with normal noise of sd 1 declared.
fn warnings_for(mut errors: impl FnMut(&mut Rng) -> f64) -> Vec<(String, String)> {
    let mut rng = Rng::seed_from_u64(5);
    let observed: Vec<f64> = (0..400).map(|_| 1.5 + errors(&mut rng)).collect();
    let study = study("{normal: {sd: 1}}", &format!("{observed:?}"), "simulations: 30");
    let inference = study.run_in_rust(|theta, _| vec![theta[0]; 400]);
    inference
        .summary()
        .warnings
        .iter()
        .map(|warning| (warning.code.clone(), warning.message.clone()))
        .collect()
}

#[test]
fn residuals_that_do_not_fit_the_noise_are_named_with_the_setting_that_would_help() {
    assert_eq!(warnings_for(normal), []);
    let mut last = 0.0;
    let persistent = warnings_for(|rng| {
        last = 0.6 * last + 0.8 * normal(rng);
        last
    });
    let mut with_outliers = warnings_for(|rng| normal(rng) * if normal(rng) > 1.7 { 3.5 } else { 0.75 });
    assert_eq!(with_outliers.remove(0).0, "influential");
    for (found, code, advice) in [
        (persistent, "residuals_correlated", "ar1: rho"),
        (with_outliers, "residuals_heavy_tailed", "student_t"),
        (warnings_for(|rng| 1.6 * normal(rng)), "residuals_large", "`sd`"),
        (warnings_for(|rng| 5.0 * normal(rng)), "misspecified", "`sd`"),
    ] {
        assert!(
            matches!(&found[..], [(own, text)] if own == code && text.contains("`y`") && text.contains(advice)),
            "{found:?}"
        );
    }
}

#[test]
fn a_box_cox_noise_with_a_negative_lambda_fails_no_run() {
    let data = [2.0, 3.5, 9.0, 2.5, 4.0, 30.0, 1.8, 3.0, 5.0, 2.2];
    let study = Study::new(&format!(
        "parameters: {{a: {{uniform: {{min: 1, max: 20}}}}}}\noutputs: {{x: {{noise: {{box_cox: {{lambda: -0.5, sd: 0.5}}}}}}}}\n\
         observed: {{x: {data:?}}}\ninference: {{simulations: 60, draws: 4000}}"
    ));
    let inference = study.run_in_rust(|theta, _| vec![theta[0]; 10]);
    assert_eq!(inference.summary().failures.count, 0);
    let image = |value: f64| -2.0 * (value.powf(-0.5) - 1.0);
    let likelihood = |a: f64| data.iter().map(|y| bell(image(*y), image(a), 0.5)).product();
    assert_follows(&inference.draws("a").unwrap(), EMULATED, (1.0, 20.0), likelihood);
    assert!(!study.line("sample out --theta a=15 -n 200").is(0, &[]).text.contains("inf"));
}

#[test]
fn a_solvers_rounding_error_at_the_edge_is_the_edge() {
    for (noise, below) in [("poisson", 3e-6), ("poisson", 2e-3), ("{lognormal: {sigma: 0.2}}", 3e-6)] {
        let study = Study::new(&format!(
            "parameters: {{a: {{uniform: {{min: 5, max: 60}}}}}}\noutputs: {{x: {{noise: {noise}}}}}\nobserved: {{x: [25, 0]}}\n\
             inference: {{simulations: 40, draws: 4000}}"
        ));
        let inference = study.run_in_rust(move |theta, _| vec![theta[0], -below * theta[0] / 20.0]);
        assert_eq!(inference.summary().failures.count, 0, "{noise}");
        assert_eq!(inference.summary().likelihood, "emulator", "{noise}");
        assert_follows(&inference.draws("a").unwrap(), EMULATED, (5.0, 60.0), |a| match noise {
            "poisson" => (25.0 * (a / 25.0).ln() - a).exp(),
            _ => bell(25_f64.ln(), a.ln(), 0.2),
        });
    }
}
