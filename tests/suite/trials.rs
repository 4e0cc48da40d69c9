//! Observations of many independent trials, with conditions and with gaps.

use rand::SeedableRng;
use rand_distr::Distribution;

use crate::exact::{assert_follows_trials, bell};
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
        assert_follows_trials(&study.draws("theta"), SIMULATIONS, trials, (-3.0, 3.0), |theta| {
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
    assert_follows_trials(&study.draws("a"), SIMULATIONS, rows.len(), (-3.0, 3.0), slope);
    assert_follows_trials(&study.draws("b"), SIMULATIONS, rows.len(), (-3.0, 3.0), intercept);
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
    let study = study(&["theta"], "trials.csv", "1.0,1.3\nNA,-2.2\n0.4,\n".to_owned());
    let inference = study.run_in_rust(|theta, rng| {
        let first = theta[0] + normal(rng);
        vec![first, first + 0.5 * normal(rng)]
    });
    let exact =
        |theta: f64| bell(1.0, theta, 1.0) * bell(-2.2, theta, 1.25_f64.sqrt()) * bell(0.4, theta, 1.0);
    assert_follows_trials(&study.draws("theta"), SIMULATIONS, 3, (-3.0, 3.0), exact);
    assert_eq!(inference.summary().warnings, []);
}

#[test]
fn a_trial_that_lacks_an_output_is_served_by_its_copy() {
    let study = study(&["theta"], "trials.csv", "1.0,2.0\nNA,-4.0\n".to_owned());
    let twice = |theta: &[f64], rng: &mut Rng| {
        let x = theta[0] + normal(rng);
        vec![x, 2.0 * x]
    };
    study.run_in_rust(twice);
    let exact = |theta: f64| bell(1.0, theta, 1.0) * bell(-2.0, theta, 1.0);
    assert_follows_trials(&study.draws("theta"), SIMULATIONS, 2, (-3.0, 3.0), exact);

    // A model that was trained for whole trials cannot use the copy, and says so.
    study.write("trials.csv", "1.0,2.0\n");
    study.run_in_rust(twice);
    study.write("gap.csv", "1.0,2.0\nNA,-4.0\n");
    study.line("infer out --observed gap.csv --out new").is(0, &["(not_modelled)", "`x[2]`"]);
}

#[test]
fn an_impossible_value_is_found_in_a_trial_with_a_gap() {
    // -4 is within the simulated range, and far from where the other trials put θ.
    let study = study(&["theta"], "trials.csv", "2.0,2.1\n2.3,2.2\n1.9,1.8\n2.1,2.3\nNA,-4\n".to_owned());
    let inference = study.run_in_rust(|theta, rng| {
        let first = theta[0] + 0.5 * normal(rng);
        vec![first, first + 0.2 * normal(rng)]
    });
    assert!(codes(inference.summary()).contains(&"misspecified"), "{}", inference.summary());
}

#[test]
fn conditions_that_were_never_simulated_are_not_extrapolated_in_silence() {
    let table = |doses: &[f64]| {
        doses.iter().fold("x,dose\n".to_owned(), |table, dose| table + &format!("{},{dose}\n", 0.1 * dose))
    };
    let study = study(&["a"], "{file: trials.csv, conditions: [dose]}", table(&[1.0, 2.0, 3.0, 4.0, 5.0]));
    let model = |inputs: &[f64], rng: &mut Rng| vec![inputs[0] * inputs[1] + normal(rng)];
    assert_eq!(study.run_in_rust(model).summary().warnings, []);
    study.write("trials.csv", table(&[50.0, 55.0, 60.0]));
    let inference = study.run_in_rust(model);
    for code in ["outside_training", "few_simulations"] {
        assert!(codes(inference.summary()).contains(&code), "{}", inference.summary());
    }
    // One such trial among many is enough.
    study.write("trials.csv", table(&[[1.0, 2.0, 3.0, 4.0, 5.0].repeat(8), vec![50.0]].concat()));
    let inference = study.run_in_rust(model);
    assert!(codes(inference.summary()).contains(&"outside_training"), "{}", inference.summary());
}
