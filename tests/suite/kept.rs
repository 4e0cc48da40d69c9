//! What a run gave is read again by other selectors, and a row that lacks some outputs teaches the others.

use rand::{RngExt, SeedableRng};

use crate::exact::{EMULATED, Learnt, assert_follows, assert_learnt, bell};
use crate::in_rust::{Rng, normal};
use crate::study::Study;
use crate::wells::{self, BUDGET, SD, assert_slope, likelihood};

const FLUX: [&str; 4] =
    ["--set", "outputs.flux={from: flux.txt, noise: {normal: {sd: 1}}}", "--set", "observed.flux=[4]"];

fn with_flux(slope: f64) -> f64 {
    likelihood(slope, 1.0, SD, 1..=3) * bell(4.0, 10.0 * slope, 1.0)
}

#[test]
fn more_wells_fewer_wells_and_a_prediction_take_no_run() {
    let study = wells::study();
    study.posterior(&[]);
    for wells in [1..=6, 2..=3] {
        study.write("wells.csv", wells::table(wells.clone()));
        study.run(&[]).is(0, &["30 were read again from what was kept"]);
        assert_slope(&study.draws("slope"), |slope| likelihood(slope, 1.0, SD, wells.clone()));
    }
    study.posterior(&["--set", "predictions.last={column: head, key: {column: well, values: [w6]}}"]);
    let slopes: Vec<f64> =
        study.column("out/predictions.csv", "last").iter().map(|head| (head - 1.0) / 6.0).collect();
    assert_slope(&slopes, |slope| likelihood(slope, 1.0, SD, 2..=3));
    assert_eq!(study.jobs(), BUDGET);
}

#[test]
fn a_file_that_no_selector_read_is_there_if_it_was_listed() {
    let study = wells::study();
    study.posterior(&["--set", "simulator.keep=[stdout, '*.txt']"]);
    study.posterior(&FLUX);
    assert_slope(&study.draws("slope"), with_flux);
    assert_eq!(study.jobs(), BUDGET);
}

#[test]
fn an_output_that_was_not_kept_comes_from_new_runs_alone() {
    let study = wells::study();
    let expected = study.posterior(&[]);
    study.run(&FLUX).is(2, &["lack values of `flux`", "Raise `inference.simulations`"]);
    assert!(study.read("out/posterior.csv") == expected.as_bytes());
    study
        .run(&[&FLUX[..], &["--set", "inference.simulations=50"]].concat())
        .is(0, &["30 lack values of `flux`, and teach the others"]);
    assert_slope(&study.draws("slope"), with_flux);
    assert_eq!((study.jobs(), &study.summary()["failures"]["count"]), (50, &0.into()));
}

#[test]
fn no_more_is_kept_than_the_total_and_nothing_if_that_is_asked() {
    let study = wells::study();
    study.run(&["--set", "simulator.max_kept=2KB"]).is(0, &["`simulator.max_kept` is reached"]);
    assert!((1500..=2048).contains(&study.read("out/kept.bin").len()));
    study.write("wells.csv", wells::table(1..=6));
    study.run(&[]).is(0, &["were read again", "teach the others"]);
    assert_slope(&study.draws("slope"), |slope| likelihood(slope, 1.0, SD, 1..=6));

    let study = wells::study();
    study.posterior(&["--set", "simulator.keep=[]"]);
    assert!(!study.path("out/kept.bin").exists());
}

#[test]
fn infer_serves_other_wells_and_other_places_without_a_run() {
    let by_place = "outputs.head={column: head, interpolate: {column: x, at: {file: wells.csv, column: x}}, noise: {normal: {sd: 0.5}}}";
    for options in [&[][..], &["--set", by_place]] {
        let study = wells::study();
        study.posterior(options);
        study.write("others.csv", wells::table(3..=6));
        study.line("infer out --observed others.csv --out others").is(0, &["read again from what was kept"]);
        assert_slope(&study.column("others/posterior.csv", "slope"), |slope| {
            likelihood(slope, 1.0, SD, 3..=6)
        });
        assert_eq!(study.jobs(), BUDGET);
    }
    let study = wells::study();
    study.posterior(&["--set", "simulator.keep=[]"]);
    study.write("others.csv", wells::table(3..=6));
    study.line("infer out --observed others.csv --out others").is(2, &["w4", "was not kept"]);
}

/// Only the last `whole` of the rows have `late`. The outputs are θ and twice θ, with noise of this sd.
fn table(rows: usize, whole: usize, sd: f64) -> String {
    let mut rng = Rng::seed_from_u64(3);
    let row = |row: usize| {
        let theta: f64 = rng.random_range(-3.0..3.0);
        let [early, late] = [theta, 2.0 * theta].map(|mean| mean + sd * normal(&mut rng));
        format!("{theta},{early},{}\n", if row + whole < rows { "NA".to_owned() } else { late.to_string() })
    };
    format!("theta,early,late\n{}", (0..rows).map(row).collect::<String>())
}

#[test]
fn rows_of_a_table_from_before_an_output_was_added_are_no_failures() {
    let exact = |theta: f64| bell(0.5, theta, 1.0) * bell(2.0, 2.0 * theta, 1.0);
    let run = |rows: String, output: &str, inference: &str| {
        let study = Study::new(&format!(
            "parameters: {{theta: {{uniform: {{min: -3, max: 3}}}}}}\ntable: runs.csv\noutputs: {{early: {output}, late: {output}}}\n\
             observed: {{early: 0.5, late: 2}}\ninference: {{draws: 4000, {inference}}}"
        ));
        study.write("runs.csv", rows);
        study.posterior(&[]);
        assert_eq!(study.summary()["failures"]["count"], 0);
        study.draws("theta")
    };
    assert_follows(&run(table(60, 15, 0.0), "{noise: {normal: {sd: 1}}}", ""), EMULATED, (-3.0, 3.0), exact);
    for form in ["flow", "sequence"] {
        let draws = run(table(6000, 2500, 1.0), "{}", &format!("likelihood: {form}"));
        assert_learnt(&draws, Learnt { simulations: 2500, outputs: 2, trials: 1 }, (-3.0, 3.0), exact);
    }
}
