//! Folders of format 4 open whole.

use crate::golden::{assert_golden_numbers, assert_opens_whole, fixture};

const FINISHED: [&str; 2] = ["hierarchy", "kinds"];

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        assert_golden_numbers(&fixture(4, name), name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        assert_opens_whole(&fixture(4, name), name);
    }
}
