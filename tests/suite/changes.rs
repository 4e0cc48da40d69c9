//! A study that changes goes on from every run that is still a run of its program.

use std::fs;

use crate::exact::{EMULATED, assert_follows, bell};
use crate::golden::fixture;
use crate::study::{STREAM, Study};
use crate::wells::{self, BUDGET, SD, assert_slope, likelihood};

const FREE_BASE: [&str; 4] =
    ["--set", "constants.base=null", "--set", "parameters.base={normal: {mean: 1, sd: 1}}"];

/// The mean of `term` over a grid.
fn averaged(from: f64, to: f64, term: impl Fn(f64) -> f64) -> f64 {
    (0..100).map(|cell| term(from + (to - from) * (f64::from(cell) + 0.5) / 100.0)).sum::<f64>() / 100.0
}

#[test]
fn another_prior_constraint_or_seed_takes_no_run_and_says_why() {
    let study = wells::study();
    let first = study.posterior(&[]);
    study
        .run(&["--set", "parameters.slope={uniform: {min: 0.5, max: 2}}"])
        .is(0, &["30 earlier simulations were reused", "`parameters.slope` was"]);
    let of_slope = |slope: f64| likelihood(slope, 1.0, SD, 1..=3);
    assert_follows(&study.draws("slope"), EMULATED, (0.5, 2.0), of_slope);
    assert!(study.read("out/earlier/1/posterior.csv") == first.as_bytes());

    study.posterior(&["--set", "constraints=[slope < 0.6]"]);
    assert_slope(&study.draws("slope"), |slope| if slope < 0.6 { of_slope(slope) } else { 0.0 });

    study.run(&["--seed", "2"]).is(0, &["the seed was 1"]);
    assert_slope(&study.draws("slope"), of_slope);
    assert!(study.read("out/posterior.csv") != first.as_bytes());
    assert_eq!((study.jobs(), study.warnings()), (BUDGET, vec![]));
}

#[test]
fn a_parameter_of_the_noise_comes_and_goes_for_nothing() {
    let study = wells::study();
    study.posterior(&[]);
    let free = [
        "--set",
        "parameters.sd={uniform: {min: 0.3, max: 0.8}}",
        "--set",
        "outputs.head.noise.normal.sd=sd",
    ];
    study.posterior(&free);
    assert_slope(&study.draws("slope"), |slope| averaged(0.3, 0.8, |sd| likelihood(slope, 1.0, sd, 1..=3)));
    study.posterior(&[]);
    assert_slope(&study.draws("slope"), |slope| likelihood(slope, 1.0, SD, 1..=3));
    assert_eq!(study.jobs(), BUDGET);
}

#[test]
fn a_parameter_that_is_fixed_or_made_a_constant_keeps_the_runs_at_its_other_values() {
    let study = wells::study();
    study.posterior(&FREE_BASE);
    for (options, base) in [
        (&["--set", "constants.base=null", "--set", "parameters.base={fixed: 0.5}"][..], 0.5),
        (&["--set", "constants.base=1.5"], 1.5),
    ] {
        study.run(options).is(0, &["30 earlier simulations were reused", "other values of `base`"]);
        assert_slope(&study.draws("slope"), |slope| likelihood(slope, base, SD, 1..=3));
    }
    assert_eq!(study.jobs(), BUDGET);
}

#[test]
fn a_constant_that_is_freed_is_not_trusted_until_new_runs_vary_it() {
    let study = wells::study();
    study.posterior(&[]);
    study.posterior(&FREE_BASE);
    assert_eq!(study.summary()["verdict"], "failed");

    study
        .run(&[&FREE_BASE[..], &["--set", "inference.simulations=50"]].concat())
        .is(0, &["new runs go first"]);
    assert_slope(&study.draws("slope"), |slope| {
        averaged(-4.0, 6.0, |base| bell(base, 1.0, 1.0) * likelihood(slope, base, SD, 1..=3))
    });
    assert_eq!((study.jobs(), study.warnings()), (50, vec![]));
}

#[test]
fn runs_at_another_value_of_a_constant_are_never_mixed_in() {
    let study = wells::study();
    let (expected, journal) = (study.posterior(&[]), study.read("out/journal.bin"));
    study.run(&["--set", "constants.base=2"]).is(2, &["base", "--out"]);
    assert!(study.read("out/journal.bin") == journal && study.posterior(&[]) == expected);
}

#[test]
fn a_flow_explores_a_wider_prior_and_is_not_trusted_without_the_runs_to_do_so() {
    let study = Study::toy();
    let run = |prior: &str, budget: usize| {
        let prior = format!("parameters.theta={{uniform: {prior}}}");
        let inference = format!("inference={{simulations: {budget}, draws: 4000}}");
        study.run(&[&STREAM[..], &["--set", "observed.x=[2]", "--set", &prior, "--set", &inference]].concat())
    };
    run("{min: -3, max: 1}", 2000).is(0, &[]);
    run("{min: -3, max: 8}", 2000).is(0, &["(unexplored)"]);
    run("{min: -3, max: 8}", 4500).is(0, &["2000 reused"]);
    assert_follows(&study.draws("theta"), 2500, (-3.0, 8.0), |theta| bell(2.0, theta, 1.0));
    assert_eq!(study.warnings(), [""; 0]);

    run("{min: 1, max: 4}", 4500).is(0, &["4500 earlier simulations were reused"]);
    assert_follows(&study.draws("theta"), 2500, (1.0, 4.0), |theta| bell(2.0, theta, 1.0));
    assert_eq!(study.jobs(), 4500);
}

#[test]
fn a_program_that_changed_beside_the_prior_is_found_out() {
    let study = wells::study();
    study.posterior(&["--set", "simulator.version=1"]);
    let program = String::from_utf8(study.read("wells.awk")).unwrap();
    study.write("wells.awk", program.replace("base + slope", "base - slope"));
    let journal = study.read("out/journal.bin");
    study.run(&["--set", "simulator.version=1", "--set", "parameters.slope.normal.sd=1"]).is(2, &["--out"]);
    assert!(study.read("out/journal.bin") == journal);
}

#[test]
fn a_change_that_is_cut_off_is_made_again() {
    let (study, change) = (wells::study(), ["--set", "parameters.slope.normal.sd=1"]);
    study.posterior(&[]);
    let expected = study.posterior(&change);
    fs::rename(study.path("out/journal.bin"), study.path("out/journal.next.bin")).unwrap();
    study.posterior(&change);
    let exact = |slope: f64| bell(slope, 0.0, 1.0) * likelihood(slope, 1.0, SD, 1..=3);
    assert_follows(&study.draws("slope"), EMULATED, (-2.0, 3.0), exact);
    assert!(study.read("out/posterior.csv") == expected.as_bytes());
    assert_eq!(study.jobs(), BUDGET);
}

#[test]
fn the_runs_of_every_older_format_serve_another_seed() {
    for (format, name) in [(1, "plain"), (2, "emulator"), (3, "gaps"), (4, "kinds"), (5, "line")] {
        let study = fixture(format, name);
        let made = simfer::Status::of(study.path("out")).unwrap().simulations;
        study.run(&["--seed", "77"]).is(0, &[&format!("{made} earlier simulations were reused")]);
    }
}
