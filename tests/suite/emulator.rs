//! Deterministic programs with declared noise.

use crate::exact::{EMULATED, assert_follows, bell, share, tolerance};
use crate::in_rust::normal;
use crate::study::Study;

const TIMES: [f64; 6] = [0.5, 1.0, 2.0, 3.0, 5.0, 8.0];
const LEVELS: [f64; 6] = [4.2, 3.3, 2.4, 1.4, 0.75, 0.1];
const SD: f64 = 0.15;
/// Leaves a line in the file `calls` for each run.
const DECAY: &str = r#"parameters:
  rate:  {loguniform: {min: 0.05, max: 3}}
  start: {uniform: {min: 0, max: 10}}
simulator:
  command: [awk, -v, "rate={{rate}}", -v, "start={{start}}", -v, "seed={{seed}}", -f, decay.awk]
  files: [decay.awk]
outputs:
  level: {noise: {normal: {sd: 0.15}}}
observed:
  level: [4.2, 3.3, 2.4, 1.4, 0.75, 0.1]
inference: {simulations: 50, draws: 4000}
"#;
const PROGRAM: &str = r#"BEGIN {
  count = split("0.5 1 2 3 5 8", times)
  for (i = 1; i <= count; i++) printf "%.10g\n", start * exp(-rate * times[i])
  print seed, rate >> (ENVIRON["TRACES"] "/calls")
}"#;

fn decay() -> Study {
    let study = Study::new(DECAY);
    study.write("decay.awk", PROGRAM);
    study
}

/// The prior times the likelihood, with `start` integrated out. Its bounds are too far away to matter.
fn density_of_rate(rate: f64, levels: [f64; 6], sd: f64) -> f64 {
    let shape = TIMES.map(|time| (-rate * time).exp());
    let dot = |a: [f64; 6], b: [f64; 6]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let misfit = dot(levels, levels) - dot(levels, shape).powi(2) / dot(shape, shape);
    let height = (std::f64::consts::TAU * sd * sd).powf(-2.5) / dot(shape, shape).sqrt();
    height * (-0.5 * misfit / (sd * sd)).exp() / (10.0 * rate * 60_f64.ln())
}

#[track_caller]
fn assert_exact(draws: &[f64], levels: [f64; 6], sd: f64) {
    assert_follows(draws, EMULATED, (0.05, 1.5), |rate| density_of_rate(rate, levels, sd));
}

/// One parameter, uniform from -2 to 2.
fn one_parameter(sd: f64, observed: &str, inference: &str) -> Study {
    Study::new(&format!(
        "parameters:\n  theta: {{uniform: {{min: -2, max: 2}}}}\noutputs:\n  y: {{noise: {{normal: {{sd: {sd}}}}}}}\n\
         observed:\n  y: {observed}\ninference: {{draws: 4000, {inference}}}\n"
    ))
}

#[test]
fn fifty_runs_give_the_exact_posterior_and_evidence_and_pass() {
    let study = decay();
    study.check(&[]).is(0, &["it will be emulated"]);
    study.run(&[]).is(0, &["that it had not seen"]);
    assert_exact(&study.draws("rate"), LEVELS, SD);
    let summary = study.summary();
    assert_eq!([&summary["likelihood"], &summary["verdict"]], ["emulator", "passed"]);
    let exact: f64 =
        (500..15_000).map(|step| 1e-4 * density_of_rate(1e-4 * f64::from(step), LEVELS, SD)).sum();
    let [found, error] = ["log_evidence", "error"].map(|key| summary["evidence"][key].as_f64().unwrap());
    assert!((found - exact.ln()).abs() < 4.0 * error && error < 0.1, "{found} ± {error}, not {}", exact.ln());
}

#[test]
fn the_draws_owe_nothing_to_workers_threads_or_a_kill() {
    let whole = decay().posterior(&["--workers", "1", "--threads", "1"]);
    assert!(decay().posterior(&["--workers", "5", "--threads", "3"]) == whole);
    let study = decay();
    let mut first = study.start(&[]);
    crate::study::eventually("half of the runs are made", || study.calls().len() >= 25);
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(study.posterior(&[]) == whole);
}

#[test]
fn other_noise_and_other_data_reuse_every_run() {
    let (study, other) = (decay(), [4.4, 3.4, 2.2, 1.5, 0.5, 0.3]);
    study.posterior(&[]);
    study.write("other.csv", "4.4,3.4,2.2,1.5,0.5,0.3\n");
    study.line("infer out --observed other.csv --out other").is(0, &[]);
    assert_exact(&study.column("other/posterior.csv", "rate"), other, SD);

    let observed = format!("observed.level={other:?}");
    study
        .run(&["--set", "outputs.level.noise={normal: {sd: 0.25}}", "--set", &observed])
        .is(0, &["(50 reused)"]);
    assert_exact(&study.draws("rate"), other, 0.25);
    assert_eq!(study.jobs(), 50);
}

#[test]
fn it_generates_data_and_gives_their_exact_density() {
    let study = decay();
    study.posterior(&[]);
    study.line("sample out --theta rate=0.4 --theta start=5 -n 4000 --out pairs.csv").is(0, &[]);
    study.line("density out pairs.csv --out scores.csv").is(0, &[]);
    let mut exact = vec![0.0; 4000];
    for (position, time) in (1..).zip(TIMES) {
        let (values, mean) =
            (study.column("pairs.csv", &format!("level[{position}]")), 5.0 * (-0.4 * time).exp());
        assert_follows(&values, EMULATED, (mean - 1.0, mean + 1.0), |value| bell(value, mean, SD));
        for (total, value) in exact.iter_mut().zip(values) {
            *total += (bell(value, mean, SD) / std::f64::consts::TAU.sqrt()).ln();
        }
    }
    let found = study.column("scores.csv", "log_density");
    assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 0.1));
    study.line("diagnose out -n 90").is(0, &["TARP"]);
}

#[test]
fn data_far_from_its_runs_are_not_trusted() {
    let study = decay();
    study
        .run(&[
            "--set",
            "outputs.level.noise={normal: {sd: 0.01}}",
            "--set",
            "observed.level=[4.094,3.352,2.247,1.506,0.677,0.204]",
            // With more, the search for other modes has learnt the whole prior.
            "--set",
            "inference.simulations=24",
        ])
        .is(0, &[]);
    assert_eq!(study.warnings(), [""; 0]);
    study.write("far.csv", "2.299,0.539,0.030,0.002,0,0\n");
    study.line("infer out --observed far.csv --out far").is(0, &["outside_training"]);
}

#[test]
fn both_modes_keep_their_weights() {
    let study = one_parameter(0.05, "[1, 0]", "simulations: 40");
    study.run_in_rust(|theta, _| vec![theta[0] * theta[0], 0.03 * (theta[0] - 1.0)]);
    assert_follows(
        &study.draws("theta").iter().map(|theta| theta.abs()).collect::<Vec<_>>(),
        EMULATED,
        (0.0, 2.0),
        |size| {
            bell(size * size, 1.0, 0.05)
                * (bell(0.03 * (size - 1.0), 0.0, 0.05) + bell(0.03 * (size + 1.0), 0.0, 0.05))
        },
    );
    let exact = 1.0 / (1.0 + (-0.5 * 1.2_f64.powi(2)).exp());
    assert!((share(&study.draws("theta"), |theta| theta > 0.0) - exact).abs() < tolerance(4000, EMULATED));
}

#[test]
fn failed_runs_cut_the_posterior_off() {
    let study = one_parameter(0.5, "[0.2]", "simulations: 300");
    study.run_in_rust(|theta, _| vec![if theta[0] > 0.3 { f64::NAN } else { theta[0] }]);
    assert_eq!(study.summary()["likelihood"], "emulator");
    assert_eq!(study.warnings(), ["cut_off"]);
    // The edge is learnt from the runs near it.
    assert_follows(&study.draws("theta"), 1200, (-2.0, 0.3), |theta| bell(theta, 0.2, 0.5));
}

#[test]
fn a_random_program_with_declared_noise_takes_the_flow() {
    let study = one_parameter(0.3, "[0.4]", "simulations: 2000");
    study.run_in_rust(|theta, rng| vec![theta[0] + 0.4 * normal(rng)]);
    assert_eq!(study.summary()["likelihood"], "flow");
    assert_follows(&study.draws("theta"), 2000, (-2.0, 2.0), |theta| bell(theta, 0.4, 0.5));

    let forced = ["--set", "inference.likelihood=emulator"];
    Study::toy().run(&forced).is(2, &["an emulator needs each output as it is"]);
    Study::toy()
        .run(&[&forced[..], &["--set", "outputs.x.noise={normal: {sd: 1}}"]].concat())
        .is(2, &["needs a deterministic program"]);
}

/// No smooth function follows it, and over any stretch of θ it is a standard normal noise.
fn chaotic(theta: f64) -> Vec<f64> {
    vec![theta + 0.4 * normal(&mut rand::SeedableRng::seed_from_u64(theta.to_bits()))]
}

#[test]
fn an_emulator_that_cannot_follow_its_program_fails_or_gives_way() {
    let study = one_parameter(0.05, "[0.4]", "simulations: 60");
    study.run_in_rust(|theta, _| chaotic(theta[0]));
    assert_eq!(study.summary()["verdict"], "failed");

    let study = one_parameter(0.05, "[0.4]", "simulations: 2000");
    let inference = study.run_in_rust(|theta, _| chaotic(theta[0]));
    assert!(inference.summary().notes.iter().any(|note| note.code == "fell_back"));
    assert_follows(&study.draws("theta"), 1000, (-2.0, 2.0), |theta| bell(theta, 0.4, 0.4_f64.hypot(0.05)));
}

#[test]
fn either_form_stops_once_it_has_settled() {
    let study = decay();
    let options = ["--set", "inference={simulations: 1000, until: settled, draws: 4000}"];
    let draws = study.posterior(&options);
    let made = study.jobs();
    assert_exact(&study.draws("rate"), LEVELS, SD);
    study.run(&options).is(0, &[&format!("saved {} simulations", 1000 - made)]);
    assert!(made < 150 && study.jobs() == made && study.read("out/posterior.csv") == draws.as_bytes());

    let study = one_parameter(0.3, "[0.4]", "simulations: 50000, until: settled");
    let used = study.run_in_rust(|theta, rng| vec![theta[0] + 0.4 * normal(rng)]).summary().simulations;
    assert!(used < 10_000 && study.summary()["stopping"]["saved"] == 50_000 - used);
    assert_follows(&study.draws("theta"), used, (-2.0, 2.0), |theta| bell(theta, 0.4, 0.5));
}

#[test]
fn a_table_of_its_runs_is_emulated_too() {
    let study = decay();
    study.posterior(&[]);
    study.line("export out --out runs.csv").is(0, &[]);
    let (head, tail) =
        (DECAY.split("simulator:").next().unwrap(), DECAY.split("[decay.awk]\n").nth(1).unwrap());
    study.write("table.yaml", format!("{head}table: runs.csv\n{}", tail.replace("simulations: 50, ", "")));
    study.line("run table.yaml --out table").is(0, &["emulator"]);
    assert_exact(&study.column("table/posterior.csv", "rate"), LEVELS, SD);
}

#[test]
fn trials_with_conditions_are_emulated() {
    let study = Study::new(
        "parameters:\n  rate: {uniform: {min: 0.1, max: 1}}\noutputs:\n  level: {noise: {normal: {sd: 0.15}}}\n\
         observed: {file: trials.csv, conditions: [time]}\ninference: {simulations: 120, draws: 4000}\n",
    );
    let rows: Vec<String> =
        TIMES.iter().zip(LEVELS).map(|(time, level)| format!("{time},{level}\n")).collect();
    study.write("trials.csv", format!("time,level\n{}", rows.concat()));
    study.run_in_rust(|inputs, _| vec![5.0 * (-inputs[0] * inputs[1]).exp()]);
    assert_eq!(study.summary()["likelihood"], "emulator");
    assert_follows(&study.draws("rate"), EMULATED, (0.1, 1.0), |rate| {
        TIMES.iter().zip(LEVELS).map(|(time, level)| bell(level, 5.0 * (-rate * time).exp(), SD)).product()
    });
}

#[test]
fn six_zones_and_24_heads_are_exact_from_300_runs_and_pass() {
    // Under a unit flux, the head falls across each of a zone's four cells by that zone's resistance.
    let crossed = nalgebra::DMatrix::from_fn(24, 6, |well, zone| {
        (well as f64 + 1.0 - 4.0 * zone as f64).clamp(0.0, 4.0)
    });
    let truth = nalgebra::DVector::from_vec(vec![1.2, 0.7, 1.0, 1.4, 0.9, 0.8]);
    let heads = &crossed * truth + nalgebra::DVector::from_fn(24, |well, _| 0.3 * (well as f64).sin());
    let priors: String =
        (0..6).map(|zone| format!("  r{zone}: {{normal: {{mean: 1, sd: 0.25}}}}\n")).collect();
    let study = Study::new(&format!(
        "parameters:\n{priors}outputs: {{head: {{noise: {{normal: {{sd: 0.3}}}}}}}}\nobserved: {{head: {:?}}}\n\
         inference: {{simulations: 300, draws: 4000}}",
        heads.as_slice()
    ));
    let precision = crossed.tr_mul(&crossed) / 0.09 + nalgebra::DMatrix::identity(6, 6) * 16.0;
    let covariance = precision.try_inverse().unwrap();
    let means = &covariance * (crossed.tr_mul(&heads) / 0.09).add_scalar(16.0);
    let inference = study
        .run_in_rust(move |theta, _| (&crossed * nalgebra::DVector::from_column_slice(theta)).data.into());
    for zone in 0..6 {
        let exact = |resistance: f64| bell(resistance, means[zone], covariance[(zone, zone)].sqrt());
        assert_follows(&study.draws(&format!("r{zone}")), EMULATED, (0.0, 2.5), exact);
    }
    assert_eq!(inference.summary().warnings, []);
}
