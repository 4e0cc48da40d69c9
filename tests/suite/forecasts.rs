//! `predict` and `compare`.

use rand::SeedableRng;
use serde_json::Value;
use simfer::Comparison;

use crate::exact::EMULATED;
use crate::golden::text;
use crate::in_rust::{Rng, normal};
use crate::predictions::{LINE, SLOPE, SLOPE_SD, assert_normal, line};
use crate::study::{Ended, ROOT, STREAM, Study};

fn summary(study: &Study, folder: &str) -> Value {
    serde_json::from_slice(&study.read(&format!("{folder}/summary.json"))).unwrap()
}

#[test]
fn scenarios_are_paired_resume_and_leave_the_run_alone() {
    let study = line();
    let (before, calls) = (study.read("out/journal.bin"), || study.jobs() - 40);
    study.line("predict out -n 100 --out today").is(0, &["100 runs"]);
    let first = text(&study, "today/predictions.csv");
    study.line("predict out -n 1000 --out today").is(0, &["100 reused"]);
    assert!(calls() == 1000 && text(&study, "today/predictions.csv").starts_with(&first));
    assert_normal(&study.column("today/predictions.csv", "later[3]"), EMULATED, 6.0 * SLOPE, 6.0 * SLOPE_SD);

    study
        .line("predict out -n 50 --set constants.gain=2 --out today")
        .is(2, &["another scenario", "constants.gain"]);
    study
        .line("predict out -n 50 --set constants.gain=2 --baseline today --out twice")
        .is(0, &["less the baseline"]);
    let slopes = study.column("twice/predictions.csv", "slope");
    assert_eq!(slopes, study.column("today/predictions.csv", "slope")[..50]);
    let differences = study.column("twice/differences.csv", "later[1]");
    assert!(
        differences.iter().zip(&slopes).all(|(difference, slope)| (difference - 4.0 * slope).abs() < 1e-8)
    );

    study.write(
        "other.yaml",
        LINE.replace("t <= 6", "t <= 9")
            .replace("constants: {gain: 1}", "")
            .replace("{slope: {", "{gain: {fixed: 3}, slope: {"),
    );
    study.line("predict out -n 20 --workflow other.yaml --out longer").is(0, &[]);
    assert!((study.column("longer/predictions.csv", "later[6]")[7] - 27.0 * slopes[7]).abs() < 1e-8);
    assert!(study.read("out/journal.bin") == before && study.line("status twice").text.contains("finished"));

    study
        .line("predict out --set parameters.slope.normal.sd=2 --out wider")
        .is(2, &["`slope` has another prior"]);
    study.line("predict out -n 20 --seed 9 --baseline today --out reseeded").is(2, &["not paired"]);
    study.line("predict out --out out").is(2, &["this is a run folder"]);
    study.line("predict out -n 2000000 --out many").is(2, &["limit"]);
    study.line("infer today --out again").is(2, &["simfer predict"]);
    study.line("run workflow.yaml --out today").is(2, &["simfer predict"]);
}

#[test]
fn failed_runs_keep_their_rows_and_a_broken_scenario_stops_at_once() {
    let study = line();
    study
        .line("predict out -n 200 --set outputs.y.max=3.2 --out some")
        .is(0, &["runs failed", "value out of range"]);
    let (slopes, sizes) =
        (study.column("some/predictions.csv", "slope"), study.column("some/predictions.csv", "size"));
    assert!(
        slopes.len() == 200
            && slopes.iter().zip(&sizes).all(|(slope, size)| (3.0 * slope > 3.2) == size.is_nan())
    );
    assert_eq!(
        summary(&study, "some")["failures"]["count"],
        sizes.iter().filter(|size| size.is_nan()).count()
    );

    let (calls, lines) = (study.jobs(), text(&study, "calls").lines().count());
    study
        .line("predict out --set predictions.later.column=z --out mended")
        .is(1, &["the first 8 runs", "prediction `later`"]);
    // They have the seeds of the forecast before.
    assert!(study.jobs() == calls && text(&study, "calls").lines().count() <= lines + 8 + 1);
    study.line("predict out -n 20 --out mended").is(0, &[]);
}

#[test]
fn held_back_values_are_scored_and_fitted_ones_are_not() {
    let study = line();
    // One value at its forecast's mean, and one at 1.2 sd.
    let sds = [4.0, 6.0].map(|time: f64| (time * SLOPE_SD).hypot(0.5));
    let values = format!("{}\nNA\n{}\n", 4.0 * SLOPE, 6.0 * SLOPE + 1.2 * sds[1]);
    study.write("later.csv", format!("Later\n{values}"));
    study.line("predict out --observed later.csv --out scored").is(0, &["CRPS"]);
    let (score, exact) =
        (summary(&study, "scored")["scores"][0].clone(), (0.2337 * sds[0] + 0.748 * sds[1]) / 2.0);
    assert!(score["values"] == 2 && score["coverage_50"] == 0.5 && score["coverage_90"] == 1.0, "{score}");
    assert!(
        (score["crps"].as_f64().unwrap() - exact).abs() < 4.0 * sds[1] / 1000_f64.sqrt() / 2.0,
        "{score} against {exact}"
    );
    study.line("predict out --set observed.later.file=later.csv --out scored").is(0, &[]);
    assert_eq!(summary(&study, "scored")["scores"][0], score);
    study
        .line("predict out --set observed.later=[1,2] --out scored")
        .is(2, &["2 values of `later`, and the program gives 3"]);
    study.line("predict out --observed y.csv --out scored").is(0, &["Nothing was scored"]);

    study.write("all.csv", format!("y\n1\n2.1\n2.9\n{values}"));
    study.line("predict out -n 200 --set outputs.y.rows=6 --observed all.csv --out whole").is(0, &[]);
    assert_eq!(summary(&study, "whole")["scores"][0]["values"], 2);
}

#[test]
fn a_stream_worker_gives_the_rows_that_a_process_does() {
    let study = Study::toy();
    study.run(&[]).is(0, &[]);
    assert!(!study.path("out/predictions.csv").exists());
    study.line("predict out -n 60 --out process").is(0, &[]);
    study.simfer(&[&["predict", "out", "-n", "60", "--out", "stream"][..], &STREAM].concat()).is(0, &[]);
    assert_eq!(text(&study, "process/predictions.csv"), text(&study, "stream/predictions.csv"));
}

#[test]
#[ignore = "needs ArviZ"]
fn arviz_reads_the_predictions() {
    let study = line();
    study.line("predict out -n 30 --out real").is(0, &[]);
    for folder in ["out", "real"] {
        let output = study
            .command("python3", &[&format!("{ROOT}/tests/data/read_predictions.py"), folder])
            .output()
            .unwrap();
        let read: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", Ended::from(output).text));
        assert_eq!(read["dimensions"], serde_json::json!(["chain", "draw", "date"]));
        assert!(read["mismatch"].as_f64().unwrap() < 0.01 && read["first_time"] == "2001-03-04", "{read}");
    }
}

/// Trials of unit noise, whose mean is 0 or is a parameter. The second parameter is their sd in both.
#[test]
fn a_bayes_factor_of_many_trials_is_right_within_an_error_that_is_small() {
    let mut rng = Rng::seed_from_u64(5);
    let trials: Vec<f64> = (0..298).map(|_| 0.12 + normal(&mut rng)).collect();
    let studies = ["{fixed: 0}", "{normal: {mean: 0, sd: 0.5}}"].map(|prior| {
        let study = Study::new(&format!(
            "parameters: {{mean: {prior}, sd: {{uniform: {{min: 0.5, max: 2}}}}}}\nobserved: trials.csv\ninference: {{simulations: 10000, rounds: 3, draws: 1000}}"
        ));
        study.write("trials.csv", trials.iter().map(|trial| format!("{trial}\n")).collect::<String>());
        study.run_in_rust(|theta, rng| vec![theta[0] + theta[1] * normal(rng)]);
        study
    });
    let (mean, squares) =
        (trials.iter().sum::<f64>() / 298.0, trials.iter().map(|trial| trial * trial).sum::<f64>());
    let evidence = |variance: f64| {
        let given = |sd: f64| {
            let widening = 1.0 + 298.0 * variance / (sd * sd);
            let explained = 298.0 * mean * mean * (1.0 - widening.recip());
            (150.0 - 0.5 * (squares - explained) / (sd * sd) - 298.0 * sd.ln()).exp() / widening.sqrt()
        };
        (500..2000).map(|step| given(f64::from(step) / 1000.0)).sum::<f64>().ln()
    };
    let folders = studies.each_ref().map(|study| study.path("out"));
    let comparison = Comparison::of(&folders).unwrap();
    let other = &comparison.models[1];
    let exact = (evidence(0.25) - evidence(0.0)) * if other.folder == folders[0] { -1.0 } else { 1.0 };
    assert!(
        (other.log_bayes_factor - exact).abs() < 3.0 * other.error && other.error < 1.5,
        "{comparison}against {exact}"
    );
}

#[test]
fn only_evidences_of_the_same_data_are_compared() {
    let study = line();
    study.line("infer out --set parameters.slope.normal.sd=0.5 --out narrow").is(0, &[]);
    let found: Value =
        serde_json::from_str(&study.line("compare narrow out --json").is(0, &[]).text).unwrap();
    let evidence = |precision: f64| {
        0.5 * ((57.0 * SLOPE).powi(2) / (56.0 + precision) + (precision / (56.0 + precision)).ln())
    };
    let (second, exact) = (&found["models"][1], evidence(4.0) - evidence(1.0));
    assert!(
        second["folder"] == "narrow"
            && (second["log_bayes_factor"].as_f64().unwrap() - exact).abs()
                < 4.0 * second["error"].as_f64().unwrap()
    );
    study.write("new.csv", "y\n1.1\n2.1\n2.9\n");
    study.line("infer out --observed new.csv --out new").is(0, &[]);
    study.line("compare out new").is(2, &["not of the same data"]);
    study.line("compare out absent").is(2, &["absent", "no finished run"]);
}

#[test]
fn values_are_matched_by_their_times_and_a_shifted_difference_is_named() {
    let study = line();
    study.write("some.csv", "date,later\n2001-03-06,6\n");
    study.write("late.csv", "date,later\n2001-03-05,5\n2001-03-06,6\n2001-03-07,7\n");
    study.write("gap.csv", "y\n1\nNA\n2.9\n");
    study.line("predict out -n 100 --observed some.csv --out today").is(0, &[]);
    assert_eq!(summary(&study, "today")["scores"][0]["coverage_90"], 1.0);
    study
        .line("predict out -n 100 --observed late.csv --out today")
        .is(2, &["no value for its rows `2001-03-07`"]);
    study.line("predict out -n 100 --observed gap.csv --out today").is(0, &["Nothing was scored"]);
    study
        .line("predict out -n 20 --set predictions.later.offset=3 --set predictions.later.rows=3 --set outputs.y.rows=2 --baseline today --out early")
        .is(0, &["`y` has no difference", "has 2001-03-03 here, where the baseline has 2001-03-04"]);
}

#[test]
fn words_keep_their_numbers_in_a_scenario() {
    let study = Study::new(
        r#"parameters: {m: {normal: {mean: 1, sd: 0.1}}, soil: {categorical: {values: [sand, clay]}}}
simulator: {command: [echo, "{{m * (1 + 9 * (soil == 2)) * load}}"]}
outputs: {x: {noise: {normal: {sd: 1}}}}
observed: {file: trials.csv, conditions: [load]}
inference: {simulations: 80, draws: 400}
"#,
    );
    study.write("trials.csv", "load,x\nheavy,10\nlight,20\n");
    study.write("light.csv", "load,x\nlight,20\n");
    study.run(&[]).is(0, &[]);
    let set = ["--set", "parameters.soil={fixed: clay}", "--set", "observed.file=light.csv"];
    study.simfer(&[&["predict", "out", "-n", "10", "--out", "clay"][..], &set].concat()).is(0, &[]);
    let [m, x] = ["m", "x"].map(|name| study.column("clay/predictions.csv", name));
    assert!(m.iter().zip(x).all(|(m, x)| (x - 20.0 * m).abs() < 1e-6));
}
