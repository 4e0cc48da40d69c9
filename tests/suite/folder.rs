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
    study.write("out/run.json", r#"{"format": 2}"#);
    study.run(&[]).is(2, &["format version 2", "newer simfer"]);
    study.simfer(&["status", "out"]).is(2, &["format version 2"]);
    assert_eq!(std::fs::read_dir(study.path("out")).unwrap().count(), 2);
    assert_eq!(study.read("out/posterior.csv"), b"mine");
}

/// The fixture was written by the first release of its format, and must never be made again.
#[test]
fn a_folder_of_format_1_opens_whole() {
    let study = Study::new("");
    study.copy("tests/data/format-1", "");
    let (journal, written) = (study.read("out/journal.bin"), study.summary());
    study.simfer(&["status", "out"]).is(0, &["finished", "200 of 200", "by exit code"]);
    study.line("sample out -n 2").is(0, &["theta,x,die"]);
    study.line("export out").is(0, &["theta,x,die"]);
    study.line("infer out --out again").is(0, &["The draws are in"]);
    std::fs::remove_file(study.path("out/report.html")).unwrap();
    study.line("report out").is(0, &[]);
    assert!(String::from_utf8(study.read("out/report.html")).unwrap().contains("TARP"));
    let resumed = study.run(&[]).is(0, &["200 simulations (200 reused)"]);
    assert!(!resumed.text.contains("damaged"), "{}", resumed.text);
    assert!(study.read("out/journal.bin") == journal);
    assert_eq!(study.summary()["failures"]["count"], written["failures"]["count"]);
    let estimate = |summary: &serde_json::Value, key: &str| summary["parameters"][0][key].as_f64().unwrap();
    // Another processor or release may train again, and then differs by the error of learning from 200 runs.
    assert!(
        (estimate(&study.summary(), "mean") - estimate(&written, "mean")).abs()
            < 0.5 * estimate(&written, "sd")
    );
    study.run(&["--set", "inference.simulations=240"]).is(0, &["240 simulations (200 reused)"]);
}
