//! Folders of format 3 open whole.

use crate::golden::{assert_golden_numbers, assert_opens_whole, fixture};

const FINISHED: [&str; 4] = ["edge", "gaps", "replicates", "sequence"];

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        assert_golden_numbers(&fixture(3, name), name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        assert_opens_whole(&fixture(3, name), name);
    }
}

#[test]
fn a_folder_keeps_the_gaps_that_its_summaries_pass_over() {
    let study = fixture(3, "gaps");
    for (name, second) in [("missing", "NA"), ("wild", "50")] {
        study.write("new.csv", format!("1,{second},1.5\n"));
        study.line(&format!("infer out --observed new.csv --out {name}")).is(0, &[]);
    }
    assert!(study.read("missing/posterior.csv") == study.read("wild/posterior.csv"));
}
