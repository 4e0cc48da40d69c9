//! Folders of format 5 open whole.

use crate::golden::{assert_golden_numbers, assert_opens_whole, fixture, text};

const FINISHED: [&str; 2] = ["line", "walk"];

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        assert_golden_numbers(&fixture(5, name), name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        let study = fixture(5, name);
        assert_opens_whole(&study, name);
        assert!(text(&study, "again/bands.csv").contains("later[2]"), "{name}");
    }
}

#[test]
fn a_forecast_resumes_and_is_a_baseline() {
    let study = fixture(5, "line");
    study
        .line("predict out -n 10 --set constants.gain=2 --baseline today --out twice")
        .is(0, &["less the baseline"]);
    study.line("predict out -n 12 --out today").is(0, &["10 reused"]);
}
