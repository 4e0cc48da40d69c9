//! Folders of format 6 open whole.

use crate::golden::{assert_golden_numbers, assert_opens_whole, fixture, text};

const FINISHED: [&str; 8] =
    ["emulator", "flow", "replicates", "sequence", "image", "map", "catalogue", "summaries"];

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        assert_golden_numbers(&fixture(6, name), name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        assert_opens_whole(&fixture(6, name), name);
    }
}

#[test]
fn what_the_runs_kept_serves_another_well() {
    let study = fixture(6, "emulator");
    study.write("wells.csv", text(&study, "wells.csv") + "w6,3,3,3.05\n");
    study.run(&[]).is(0, &["(24 reused)"]);
    assert!(text(&study, "out/bands.csv").contains("w6"));
}
