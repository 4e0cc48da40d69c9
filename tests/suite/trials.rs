//! Observations of many independent trials, with conditions and with gaps.

use rand::SeedableRng;
use rand_distr::Distribution;

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const SIMULATIONS: usize = 4000;

fn study(parameters: &[&str], observed: &str, table: String) -> Study {
    let priors: String =
        parameters.iter().map(|name| format!("  {name}: {{uniform: {{min: -3, max: 3}}}}\n")).collect();
    let study = Study::new(&format!(
        "parameters:\n{priors}observed: {observed}\ninference: {{simulations: {SIMULATIONS}, draws: 2000}}"
    ));
    study.write("trials.csv", table);
    study
}

fn noises(count: usize) -> Vec<f64> {
    rand_distr::StandardNormal.sample_iter(Rng::seed_from_u64(5)).take(count).collect()
}

#[test]
fn ten_trials_are_exact_and_a_thousand_warn_that_errors_add_up() {
    for trials in [10, 1000] {
        let observed = noises(trials);
        let study = study(&["theta"], "trials.csv", observed.iter().map(|x| format!("{x}\n")).collect());
        let inference = study.run_in_rust(|theta, rng| vec![theta[0] + normal(rng)]);
        let mean = observed.iter().sum::<f64>() / trials as f64;
        // The likelihood's error counts once for each trial.
        assert_follows(&study.draws("theta"), SIMULATIONS / trials, (-3.0, 3.0), |theta| {
            bell(theta, mean, (trials as f64).powf(-0.5))
        });
        assert_eq!(inference.summary().trials, trials);
        assert_eq!(codes(inference.summary()), if trials > 10 { vec!["many_trials"] } else { vec![] });
    }
}

#[test]
fn a_line_through_trials_with_known_times() {
    let rows: Vec<(f64, f64)> =
        (-5..=5).map(f64::from).zip(noises(11)).map(|(t, noise)| (t, 0.5 * t - 1.0 + noise)).collect();
    let table = rows.iter().fold("x,t\n".to_owned(), |table, (t, x)| table + &format!("{x},{t}\n"));
    let study = study(&["a", "b"], "{file: trials.csv, conditions: [t]}", table);
    study.run_in_rust(|inputs, rng| vec![inputs[0] * inputs[2] + inputs[1] + normal(rng)]);
    // The times sum to zero, so slope and intercept are independent.
    let slope = |a: f64| rows.iter().map(|(t, x)| bell(*x, a * t, 1.0)).product();
    let intercept = |b: f64| rows.iter().map(|(_, x)| bell(*x, b, 1.0)).product();
    assert_follows(&study.draws("a"), SIMULATIONS / rows.len(), (-3.0, 3.0), slope);
    assert_follows(&study.draws("b"), SIMULATIONS / rows.len(), (-3.0, 3.0), intercept);
    study.line("sample out --theta a=0.5,b=-1,t=2 -n 1").is(0, &["a,b,t,x\n0.5,-1,2,"]);
    study.line("sample out --theta a=0.5,b=-1").is(2, &["`t` is missing"]);
    assert!(String::from_utf8_lossy(&study.read("out/posterior.nc")).contains("constant_data"));
}

#[test]
fn conditions_reach_a_program_as_placeholders_and_a_stream_worker_after_theta() {
    for simulator in [
        r#"{command: [echo, "{{t}}"]}"#,
        "{command: [sh, -c, 'while read seed theta t; do echo $t; done'], mode: stream}",
    ] {
        let study = Study::new(&format!(
            "parameters: {{sigma: {{uniform: {{min: 0.1, max: 2}}}}}}\nsimulator: {simulator}\n\
             outputs: {{y: {{noise: {{normal: {{sd: sigma}}}}}}}}\nobserved: {{file: trials.csv, conditions: [t]}}\n\
             inference: {{simulations: 100, draws: 100, members: 1}}"
        ));
        study.write("trials.csv", "t;y\n1,5;2,0\n7;6,5\n");
        study.posterior(&[]);
        study.line("export out --out made.csv").is(0, &[]);
        let times = study.column("made.csv", "t");
        assert_eq!(times, study.column("made.csv", "y"));
        assert!(times.contains(&1.5) && times.contains(&7.0));
    }
}

#[test]
fn a_value_that_another_depends_on_may_be_missing_from_some_trials() {
    let study = study(&["theta"], "trials.csv", "1.0,1.3\nNA,0.2\n0.4,\n".to_owned());
    let inference = study.run_in_rust(|theta, rng| {
        let first = theta[0] + normal(rng);
        vec![first, first + 0.5 * normal(rng)]
    });
    let exact =
        |theta: f64| bell(1.0, theta, 1.0) * bell(0.2, theta, 1.25_f64.sqrt()) * bell(0.4, theta, 1.0);
    assert_follows(&study.draws("theta"), SIMULATIONS / 3, (-3.0, 3.0), exact);
    assert_eq!(inference.summary().warnings, []);
}
