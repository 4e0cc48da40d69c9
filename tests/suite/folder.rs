//! The run folder: one writer, its status, and its format.

use crate::study::Study;

#[test]
fn a_second_simfer_is_refused_and_a_dead_one_is_no_obstacle() {
    let study = Study::faulty("hang", 40);
    let mut first = study.start(&[]);
    study.wait_for_a_hang();
    study.run(&[]).is(2, &["another simfer is running"]);
    study.simfer(&["status", "out"]).is(0, &["out: running", "of 200"]);
    first.kill().unwrap();
    first.wait().unwrap();
    study.assert_nothing_hangs();
    study.simfer(&["status", "out"]).is(0, &["out: stopped"]);

    let study = study.env("FAULT", "crash");
    study.run(&[]).is(0, &[]);
    study.simfer(&["status", "out"]).is(0, &["out: finished", "200 of 200", "by crash"]);
}

#[test]
fn a_newer_format_and_a_strangers_folder_are_refused_untouched() {
    let study = Study::toy();
    study.write("out/posterior.csv", "mine");
    study.run(&[]).is(2, &["holds `posterior.csv` but no run.json"]);
    study.simfer(&["status", "out"]).is(2, &["not a run folder"]);
    study.write("out/run.json", r#"{"format": 99}"#);
    study.run(&[]).is(2, &["format version 99", "newer simfer"]);
    study.simfer(&["status", "out"]).is(2, &["format version 99"]);
    assert_eq!(std::fs::read_dir(study.path("out")).unwrap().count(), 2);
    assert_eq!(study.read("out/posterior.csv"), b"mine");
}
