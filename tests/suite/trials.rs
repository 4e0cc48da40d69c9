//! Observations of many independent trials, with conditions and with gaps.

use rand::{RngExt, SeedableRng};
use rand_distr::Distribution;
use simfer::Workflow;

use crate::exact::{EMULATED, assert_follows, assert_follows_trials, bell};
use crate::in_rust::{Rng, codes, normal, run_into};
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
fn ten_trials_are_exact_and_a_thousand_say_how_far_their_errors_add_up() {
    for trials in [10, 1000] {
        let observed = noises(trials);
        let study = study(&["theta"], "trials.csv", observed.iter().map(|x| format!("{x}\n")).collect());
        let inference = study.run_in_rust(|theta, rng| vec![theta[0] + normal(rng)]);
        let mean = observed.iter().sum::<f64>() / trials as f64;
        assert_follows_trials(&study.draws("theta"), SIMULATIONS, trials, (-3.0, 3.0), |theta| {
            bell(theta, mean, (trials as f64).powf(-0.5))
        });
        assert_eq!(inference.summary().trials, trials);
        let (error, least) =
            (inference.summary().error_over_trials.unwrap(), (trials as f64 / SIMULATIONS as f64).sqrt());
        assert!((least..2.0 * least).contains(&error), "{error} for {trials} trials");
        assert_eq!(codes(inference.summary()), if trials > 10 { vec!["undertrained"] } else { vec![] });
    }
}

#[test]
fn the_error_over_a_thousand_trials_is_noise_of_the_stated_size_and_no_bias() {
    let (observed, seeds) = (noises(1000), 8);
    let study = study(&["theta"], "trials.csv", observed.iter().map(|x| format!("{x}\n")).collect());
    let (mut shifts, mut variance) = (0.0, 0.0);
    for seed in 0..seeds {
        let workflow =
            Workflow::from_file(study.path("workflow.yaml")).unwrap().set("inference.rounds", "3").unwrap();
        let model = |theta: &[f64], rng: &mut Rng| vec![theta[0] + normal(rng)];
        let inference = run_into(&study.path(&format!("out{seed}")), workflow, 10 + seed, model);
        shifts += (inference.summary().parameters[0].mean - observed.iter().sum::<f64>() / 1000.0)
            * 1000_f64.sqrt();
        variance += inference.summary().error_over_trials.unwrap().powi(2);
    }
    let (bias, most) = (shifts / seeds as f64, 3.3 * variance.sqrt() / seeds as f64);
    assert!(bias.abs() < most && most < 0.9, "the means are off by {bias:.2} sd, and {most:.2} is allowed");
}

#[test]
fn weighted_trials_give_the_posterior_of_all_of_them() {
    let trials = 5000;
    let study = study(&["theta"], "trials.csv", noises(trials).iter().map(|x| format!("{x}\n")).collect());
    let inference = study.run_in_rust(|theta, rng| vec![theta[0] + normal(rng)]);
    assert!(inference.summary().notes.iter().any(|note| note.code == "weighted_trials"));

    // Against the learnt likelihood of every trial, so that only the sampler's error is left.
    let (points, reach) = (2000, 0.2);
    let grid: Vec<f64> =
        (0..=points).map(|point| reach * (2.0 * point as f64 / points as f64 - 1.0)).collect();
    let logs = simfer::Model::open(study.path("out")).unwrap().log_likelihood(None, &grid).unwrap();
    let highest = logs.iter().copied().fold(f64::MIN, f64::max);
    let nearest = |theta: f64| ((theta / reach + 1.0) / 2.0 * points as f64).round() as usize;
    assert_follows(&study.draws("theta"), EMULATED, (-reach, reach), |theta| {
        (logs[nearest(theta)] - highest).exp()
    });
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

const DEADLINE: f64 = 1.6;

/// 80 lognormal times, of which those past the deadline are written as `code`.
fn with_deadline(code: &str) -> (Study, Vec<f64>) {
    let times: Vec<f64> = noises(80).iter().map(|noise| (0.44 * noise).exp()).collect();
    let study = Study::new(
        "parameters: {scale: {uniform: {min: 0.1, max: 1}}}\nobserved: trials.csv\ninference: {simulations: 30000, rounds: 3, draws: 2000}",
    );
    let row = |time: &f64| if *time < DEADLINE { format!("{time}\n") } else { format!("{code}\n") };
    study.write("trials.csv", times.iter().map(row).collect::<String>());
    (study, times)
}

fn timed(code: f64) -> impl Fn(&[f64], &mut Rng) -> Vec<f64> {
    move |theta, rng| {
        vec![Some((theta[0] * normal(rng)).exp()).filter(|time| *time < DEADLINE).unwrap_or(code)]
    }
}

#[test]
fn responses_past_a_deadline_are_exact_whatever_their_code() {
    for code in [-999.0, 0.0, 9999.0] {
        let (study, times) = with_deadline(&code.to_string());
        let inference = study.run_in_rust(timed(code));
        let late = |scale: f64| 0.5 * statrs::function::erf::erfc(DEADLINE.ln() / scale / 2_f64.sqrt());
        let term =
            |time: f64, scale: f64| if time < DEADLINE { bell(time.ln(), 0.0, scale) } else { late(scale) };
        let exact = |scale: f64| times.iter().map(|time| term(*time, scale)).product();
        assert_follows_trials(&study.draws("scale"), 20_000, 80, (0.1, 1.0), exact);
        assert_eq!(inference.summary().warnings, [], "{code}");
    }
}

#[test]
fn trials_with_no_value_are_counted_and_the_warning_says_how_to_keep_them() {
    let (study, times) = with_deadline("NA");
    let late = times.iter().filter(|time| **time >= DEADLINE).count();
    let said = study.run_in_rust(timed(f64::NAN)).summary().to_string();
    assert!(
        said.contains(&format!("{late} of the 80 trials have no value")) && said.contains("-999"),
        "{said}"
    );
    study.line("infer out --observed trials.csv --out new").is(0, &["(empty_trials)"]);
}

/// A delay, and then the sum of two exponential stages of mean 0.3, after which an edge is steep.
fn delayed(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    vec![theta[0] - 0.3 * (rng.random::<f64>() * rng.random::<f64>()).ln()]
}

#[test]
fn an_edge_that_moves_with_theta_is_exact() {
    let mut rng = Rng::seed_from_u64(6);
    let times: Vec<f64> = (0..50).flat_map(|_| delayed(&[0.4], &mut rng)).collect();
    let study = Study::new(
        "parameters: {delay: {loguniform: {min: 0.05, max: 1}}}\nobserved: trials.csv\ninference: {simulations: 10000, rounds: 4, draws: 2000}",
    );
    study.write("trials.csv", times.iter().map(|time| format!("{time}\n")).collect::<String>());
    let inference = study.run_in_rust(delayed);
    let term = |wait: f64| wait.max(0.0) * (-wait / 0.3).exp() / 0.09;
    let exact = |delay: f64| times.iter().map(|time| term(time - delay)).product::<f64>() / delay;
    // Only the fastest fifth of the simulations, and of the trials, tells where the edge is.
    assert_follows_trials(&study.draws("delay"), 2000, 10, (0.05, 1.0), exact);
    assert!(inference.summary().to_string().contains("an edge that moves"), "{}", inference.summary());
}

#[test]
fn a_response_that_is_far_too_fast_is_named() {
    let mut times: Vec<f64> = noises(200).iter().map(|noise| 0.4 + (0.4 * noise).exp()).collect();
    times[16] = 0.42;
    let study = Study::new(
        "parameters: {delay: {uniform: {min: 0, max: 1}}}\noutputs: {rt: }\nobserved: trials.csv\n\
         inference: {simulations: 10000, rounds: 3, draws: 1000}",
    );
    study.write("trials.csv", times.iter().map(|time| format!("{time}\n")).collect::<String>());
    let inference = study.run_in_rust(|theta, rng| vec![theta[0] + (0.4 * normal(rng)).exp()]);
    let faults: Vec<_> = inference.summary().warnings.iter().filter(|warning| warning.is_fault()).collect();
    assert!(matches!(&faults[..], [only] if only.message.contains("trial 17 (`rt` = 0.42")), "{faults:?}");
}
