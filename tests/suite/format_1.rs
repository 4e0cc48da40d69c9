//! Folders that the first release wrote open whole, and their models compute what they did then.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::golden::{self, assert_golden_numbers, assert_opens_whole, text};
use crate::study::Study;

const FINISHED: [&str; 8] = ["encodings", "focused", "trials", "pools", "table", "series", "maf", "nsf"];

fn fixture(name: &str) -> Study {
    golden::fixture(1, name)
}

fn contents(study: &Study) -> BTreeMap<PathBuf, Vec<u8>> {
    let files =
        walkdir::WalkDir::new(study.path("out")).into_iter().flatten().filter(|entry| entry.path().is_file());
    files.map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap())).collect()
}

#[test]
fn each_model_gives_its_golden_draws_densities_and_posterior() {
    for name in FINISHED {
        let study = fixture(name);
        assert_golden_numbers(&study, name);
    }
}

#[test]
fn each_folder_serves_every_command_and_runs_again_without_simulating() {
    for name in FINISHED {
        let study = fixture(name);
        assert_opens_whole(&study, name);
    }
}

#[test]
fn a_folder_with_every_file_opens_whole_and_grows() {
    let study = fixture("plain");
    let (journal, written) = (study.read("out/journal.bin"), study.summary());
    study.simfer(&["status", "out"]).is(0, &["finished", "200 of 200", "by exit code"]);
    study.line("sample out -n 2").is(0, &["theta,x,die"]);
    study.line("export out").is(0, &["theta,x,die"]);
    study.line("infer out --out again").is(0, &["The draws are in"]);
    std::fs::remove_file(study.path("out/report.html")).unwrap();
    study.line("report out").is(0, &[]);
    assert!(text(&study, "out/report.html").contains("TARP"));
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

#[test]
fn results_that_were_left_in_slurms_shards_are_not_made_again() {
    let study = fixture("slurm");
    study.write("model.awk", "BEGIN { exit 9 }");
    study.line("status out").is(0, &["stopped", "8 of 60"]);
    study.run(&["--set", "executor=local"]).is(0, &["60 simulations"]);
    study.line("export out --out simulations.csv").is(0, &[]);
    assert_eq!(text(&study, "simulations.csv"), text(&study, "golden/simulations.csv"));
}

fn frame(payload: &[u8]) -> Vec<u8> {
    [b"\xffSIM", &(payload.len() as u32).to_le_bytes(), &crc32fast::hash(payload).to_le_bytes(), payload]
        .concat()
}

#[track_caller]
fn assert_refused_untouched(study: &Study, lines: &[&str], file: &str) {
    let before = contents(study);
    for line in lines {
        study.line(line).is(2, &[file, "cannot decode", "nothing was changed"]);
        assert!(contents(study) == before, "{line}");
    }
}

const RUN: &str = "run workflow.yaml --out out --set inference.draws=200";

#[test]
fn an_intact_record_of_an_unknown_kind_or_layout_changes_nothing() {
    // A kind that does not exist, and a known one with one more field.
    for payload in [&[77_u8][..], &[2, 1]] {
        let study = fixture("plain");
        let journal = study.read("out/journal.bin");
        for changed in [[&journal[..], &frame(payload)].concat(), [&frame(payload), &journal[..]].concat()] {
            study.write("out/journal.bin", changed);
            assert_refused_untouched(&study, &[RUN, "status out", "export out"], "journal.bin");
        }
    }
}

#[test]
fn an_intact_result_in_a_shard_that_cannot_be_decoded_changes_nothing() {
    let study = fixture("slurm");
    let shard = contents(&study).into_keys().find(|path| path.ends_with("1.shard")).unwrap();
    std::fs::write(&shard, [std::fs::read(&shard).unwrap(), frame(&[77])].concat()).unwrap();
    assert_refused_untouched(&study, &[&format!("{RUN} --set executor=local")], "1.shard");
}

#[test]
fn an_intact_model_that_cannot_be_decoded_changes_nothing() {
    let study = fixture("table");
    let description = r#"{"likelihood": "of a later kind"}"#;
    let checksum = format!("{:08x}", crc32fast::hash(description.as_bytes()));
    let header = serde_json::json!({"__metadata__": {"model": description, "crc32": checksum}}).to_string();
    study.write(
        "out/models/round-1.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat(),
    );
    assert_refused_untouched(&study, &[RUN, "sample out", "report out"], "round-1.safetensors");
}
