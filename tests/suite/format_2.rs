//! Folders of format 2 open whole, and one of format 1 is migrated safely.

use crate::golden::{assert_golden_numbers, assert_opens_whole, fixture};
use crate::study::Study;

const FINISHED: [&str; 2] = ["emulator", "flow"];

fn format(study: &Study) -> u64 {
    serde_json::from_slice::<serde_json::Value>(&study.read("out/run.json")).unwrap()["format"]
        .as_u64()
        .unwrap()
}

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        assert_golden_numbers(&fixture(2, name), name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        assert_opens_whole(&fixture(2, name), name);
    }
}

#[test]
fn a_folder_of_format_1_changes_only_when_it_is_run_and_keeps_its_old_results() {
    let study = fixture(1, "plain");
    let old = study.read("out/posterior.csv");
    study.line("infer out --out again").is(0, &[]);
    assert_eq!(format(&study), 1);
    study.run(&[]).is(0, &["(200 reused)"]);
    assert_eq!(format(&study), 6);
    assert!(study.read("out/earlier/1/posterior.csv") == old);
}

/// A directory in the place of a file stops the migration where that file is written, as a kill would.
#[test]
fn a_migration_that_is_cut_off_at_any_step_goes_on_to_the_same_draws() {
    let whole = fixture(1, "plain").posterior(&[]);
    for obstacle in ["out/lists.bin", "out/observation.bin", "out/models/round-2.safetensors"] {
        let study = fixture(1, "plain");
        let (journal, old) = (study.read("out/journal.bin"), study.read("out/posterior.csv"));
        std::fs::remove_file(study.path(obstacle)).ok();
        study.write(&format!("{obstacle}/in the way"), "");
        assert_ne!(study.run(&[]).code, Some(0), "{obstacle}");
        std::fs::remove_dir_all(study.path(obstacle)).unwrap();
        study.line("status out").is(0, &["200 of 200"]);
        assert!(study.posterior(&[]) == whole, "{obstacle}");
        assert!(study.read("out/journal.bin") == journal);
        assert!(study.read("out/earlier/1/posterior.csv") == old);
    }

    // The first step is to move summary.json aside.
    let study = fixture(1, "plain");
    study.write("out/earlier/1/summary.json", study.read("out/summary.json"));
    std::fs::remove_file(study.path("out/summary.json")).unwrap();
    assert!(study.posterior(&[]) == whole);
}
