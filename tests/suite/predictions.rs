//! What `run` learns of outputs that were not observed, against exact answers.

use rand::RngExt;
use simfer::{Forecast, Run, Workflow};

use crate::exact::{EMULATED, assert_follows, assert_probabilities, bell};
use crate::golden::text;
use crate::in_rust::{codes, normal};
use crate::study::Study;

/// A line through 0, at the times 1 to 6. The slope's posterior is normal, with a precision of 1 + 14 / 0.25.
pub const LINE: &str = r#"parameters: {slope: {normal: {mean: 0, sd: 1}}}
constants: {gain: 1}
simulator:
  command: [awk, 'BEGIN { print "t y"; for (t = 1; t <= 6; t++) printf "%d %.10f\n", t, {{gain}} * {{slope}} * t; print {{seed}} >> (ENVIRON["TRACES"] "/calls") }']
outputs: {y: {column: y, rows: 3, noise: {normal: {sd: 0.5}}}}
predictions:
  later: {column: y, offset: 4, noise: {normal: {sd: 0.5}}}
  size: exp(last(later) / 6)
observed: {y: {file: y.csv, column: y}}
inference: {simulations: 40, draws: 4000}
"#;
pub const SLOPE: f64 = 4.0 * (1.0 + 2.0 * 2.1 + 3.0 * 2.9) / 57.0;
pub const SLOPE_SD: f64 = 0.132_453;

pub fn line() -> Study {
    let study = Study::new(LINE);
    study.write("y.csv", "date,y\n2001-03-01,1\n2001-03-02,2.1\n2001-03-03,2.9\n");
    study.run(&[]).is(0, &["predictions.csv"]);
    study
}

#[track_caller]
pub fn assert_normal(draws: &[f64], worth: usize, mean: f64, sd: f64) {
    assert_follows(draws, worth, (mean - 7.0 * sd, mean + 7.0 * sd), |value| bell(value, mean, sd));
}

pub fn band(study: &Study, folder: &str, name: &str, heading: &str) -> String {
    let mut table = csv::Reader::from_path(study.path(&format!("{folder}/bands.csv"))).unwrap();
    let column = table.headers().unwrap().iter().position(|own| own == heading).unwrap();
    table.records().flatten().find(|row| &row[0] == name).unwrap()[column].to_owned()
}

#[test]
fn a_deterministic_forecast_is_exact_and_dated_and_serves_new_data() {
    let study = line();
    let column = |name| study.column("out/predictions.csv", name);
    assert!(
        text(&study, "out/predictions.csv")
            .starts_with("slope,y[1],y[2],y[3],later[1],later[2],later[3],size\n")
    );
    assert_eq!(column("slope"), study.draws("slope"));
    assert_normal(&column("later[3]"), EMULATED, 6.0 * SLOPE, 6.0 * SLOPE_SD);
    assert!(
        column("size")
            .iter()
            .zip(column("slope"))
            .all(|(size, slope)| (size.ln() - slope).abs() < 0.02 * SLOPE_SD)
    );
    let noisy: f64 = band(&study, "out", "later[1]", "noisy_sd").parse().unwrap();
    assert!((noisy / (4.0 * SLOPE_SD).hypot(0.5) - 1.0).abs() < 0.05, "{noisy}");
    assert_eq!(band(&study, "out", "later[3]", "time"), "2001-03-06");
    assert!(
        study.summary()["predictions"][0]["error"].as_f64().unwrap() < 0.02 && study.warnings().is_empty()
    );

    let report = study.read("out/report.html");
    study.line("report out").is(0, &[]);
    assert!(
        study.read("out/report.html") == report
            && text(&study, "out/plots/predictive.svg").contains("2001-03-0")
    );
    study.write("new.csv", "y\n1.1\n2.2\n3.3\n");
    study.line("infer out --observed new.csv --out new").is(0, &[]);
    assert_normal(
        &study.column("new/predictions.csv", "later[1]"),
        EMULATED,
        4.0 * 61.6 / 57.0,
        4.0 * SLOPE_SD,
    );

    study.line("export out --out runs.csv").is(0, &[]);
    let table = "run workflow.yaml --out table --set simulator=null --set table=runs.csv --set inference.simulations=null";
    study.line(table).is(0, &[]);
    assert_normal(&study.column("table/predictions.csv", "later[3]"), EMULATED, 6.0 * SLOPE, 6.0 * SLOPE_SD);
}

#[test]
fn a_new_expression_or_selector_costs_no_run() {
    let study = line();
    let posterior = study.read("out/posterior.csv");
    study.run(&["--set", "predictions.total=sum(y) + sum(later)"]).is(0, &["total"]);
    assert!(study.jobs() == 40 && study.read("out/posterior.csv") == posterior);
    assert_normal(&study.column("out/predictions.csv", "total"), EMULATED, 21.0 * SLOPE, 21.0 * SLOPE_SD);
    study.run(&["--set", "predictions.later.offset=5"]).is(0, &["40 were read again"]);
    assert_normal(&study.column("out/predictions.csv", "later[2]"), EMULATED, 6.0 * SLOPE, 6.0 * SLOPE_SD);
    assert_eq!(study.jobs(), 40);
}

#[test]
fn a_mistake_in_a_prediction_is_named_before_the_budget_is_spent() {
    let study = Study::new(LINE);
    study.write("y.csv", "y\n1\n2\n3\n");
    study.run(&["--set", "observed.later=[1, 2, 3]"]).is(2, &["never compared", "simfer predict"]);
    study.run(&["--set", "predictions.slope=y"]).is(2, &["`slope` is taken"]);
    study.run(&["--set", "predictions.size=lter"]).is(2, &["did you mean `later`"]);
    study.check(&["--set", "predictions.size=later[9]"]).is(1, &["the prediction `size`"]);
    study.run(&["--set", "predictions.later.column=z"]).is(1, &["prediction `later`"]);
    assert!(text(&study, "calls").lines().count() < 25);
    study.run(&[]).is(0, &[]);
}

#[test]
fn a_run_that_lacks_a_prediction_has_not_failed() {
    let study = Study::new(LINE);
    study.write("y.csv", "y\n1\n2.1\n2.9\n");
    study
        .run(&["--set", "predictions.later.max=6.6"])
        .is(0, &["prediction_lacking", "gave no value of `later`"]);
    assert_eq!(study.summary()["failures"]["count"], 0);
    assert_normal(&study.draws("slope"), EMULATED, SLOPE, SLOPE_SD);
}

/// A walk of 12 steps of unit sd. Its fifth value is missing, and the last two are predicted.
#[test]
fn a_random_forecast_goes_on_from_the_data_and_fills_their_gaps() {
    let study = Study::new(
        "parameters: {drift: {normal: {mean: 0, sd: 1}}}\noutputs: {x: {column: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}}\n\
         predictions: {later: {column: [11, 12]}, step: 'later[2] - later[1]', rises: {column: 13}}\n\
         observed: {x: [1, 0.5, 2, 3, NA, 3.6, 3, 4.5, 4, 5.5]}\ninference: {simulations: 6000, rounds: 2, draws: 4000}",
    );
    let walk = |theta: &[f64], rng: &mut crate::in_rust::Rng| {
        let mut path = vec![0.0];
        (0..12).for_each(|at| path.push(path[at] + theta[0] + normal(rng)));
        [&path[1..], &[f64::from(path[11] > path[10])]].concat()
    };
    let inference = study.run_in_rust(walk);
    let (column, worth) = (|name| study.column("out/predictions.csv", name), 2000);
    // The drift's posterior has a mean of 0.5 and a variance of 1/11.
    let step_sd = (1.0_f64 + 1.0 / 11.0).sqrt();
    assert_normal(&column("x[5]"), worth, 3.3, 0.5_f64.sqrt());
    assert_normal(&column("later[2]"), worth, 6.5, (2.0_f64 + 4.0 / 11.0).sqrt());
    assert_normal(&column("step"), worth, 0.5, step_sd);
    assert_probabilities(&column("rises"), worth, [(0.0, 0.316), (1.0, 0.684)].into_iter());
    assert!(column("x[4]").iter().all(|value| *value == 3.0) && codes(inference.summary()).is_empty());

    let simulator =
        move |theta: &[f64], seed: u32| Ok(walk(theta, &mut rand::SeedableRng::seed_from_u64(seed.into())));
    let run =
        Run::new(Workflow::of_run(study.path("out")).unwrap()).simulator(simulator).out(study.path("fresh"));
    let summary = run.predict(&Forecast::of(study.path("out")).runs(3000)).unwrap();
    assert_normal(&study.column("fresh/predictions.csv", "step"), 6000, 0.5, step_sd);
    assert!(summary.notes[0].message.contains("a new history"));
}

#[test]
fn a_hidden_value_is_learnt_from_all_the_data_that_share_it() {
    let columns: Vec<usize> = (1..=16).collect();
    let observed: Vec<f64> = (0..16).map(|at| 1.0 + f64::from(at % 5 - 2) / 2.0).collect();
    let study = Study::new(&format!(
        "parameters: {{centre: {{normal: {{mean: 0, sd: 1}}}}}}\noutputs: {{x: {{column: {columns:?}}}}}\npredictions: {{level: {{column: 17}}}}\n\
         observed: {{x: {observed:?}}}\ninference: {{simulations: 5000, rounds: 1, draws: 4000, members: 2, likelihood: flow}}"
    ));
    study.run_in_rust(|theta, rng| {
        let level = theta[0] + normal(rng);
        (0..16).map(|_| level + normal(rng)).chain([level]).collect()
    });
    let precision = 16.5_f64;
    let mean = observed.iter().sum::<f64>() / precision;
    assert_normal(&study.column("out/predictions.csv", "level"), 2000, mean, precision.sqrt().recip());
}

#[test]
fn a_random_prediction_leaves_a_deterministic_program_its_emulator() {
    let study = Study::new(
        "parameters: {level: {normal: {mean: 0, sd: 1}}}\noutputs: {x: {column: 1, noise: {normal: {sd: 1}}}}\n\
         predictions: {storm: {column: 2}}\nobserved: {x: 1}\ninference: {simulations: 30, draws: 1000}",
    );
    let inference = study.run_in_rust(|theta, rng| vec![theta[0], theta[0] + rng.random::<f64>()]);
    let (summary, storm) = (inference.summary(), &inference.summary().predictions[0]);
    assert_eq!((&*summary.likelihood, &*storm.method), ("emulator", "flow"));
    assert!(storm.error.unwrap() > 0.15 && (storm.mean - 1.0).abs() < 0.2, "{summary}");
}

#[test]
fn what_cannot_be_predicted_is_named_and_new_data_bring_their_dates() {
    let study = line();
    let set = [
        "predictions.list=range(1, round(20 * slope))",
        "predictions.n=count(list)",
        "predictions.later.noise.normal.sd=[1, 2]",
    ];
    study
        .run(&set.map(|one| ["--set", one]).concat())
        .is(0, &["`list` could not be learnt", "The noise of `later`"]);
    let sd: f64 = band(&study, "out", "n", "sd").parse().unwrap();
    assert!((sd / (20.0 * SLOPE_SD) - 1.0).abs() < 0.2, "{sd}");

    study.write("other.csv", "date,y\n2023-01-31,1\n2023-02-28,2.1\n2023-03-31,2.9\n");
    study.line("infer out --observed other.csv --out other --set observed.key=[]").is(0, &[]);
    assert_eq!(band(&study, "other", "y[3]", "time"), "2023-03-31");
    study
        .run(&["--set", "observed.y.file=other.csv"])
        .is(2, &["`2023-01-31`", "`2001-03-01`", "a new folder"]);
    study.run(&["--set", "observed.y.file=other.csv", "--set", "observed.y.key=[]"]).is(0, &[]);
    assert_eq!(
        ["later[1]", "later[2]"].map(|name| band(&study, "out", name, "time")),
        ["2023-04-30", "2023-05-31"]
    );
}
