//! What users expect of any command line.

use std::fs::File;

use serde_json::Value;

use crate::study::{Ended, SIMFER, Study};

fn json(study: &Study, line: &str) -> Value {
    let ended = study.line(&format!("{line} --json --quiet")).is(0, &[]);
    serde_json::from_str(&ended.text).unwrap_or_else(|error| panic!("{line}: {error}\n{}", ended.text))
}

#[test]
fn with_json_and_quiet_there_is_only_json() {
    let study = Study::toy();
    study.write("rows.csv", "x\n0.1\n0.2\n");
    assert_eq!(json(&study, "check workflow.yaml")["ready"], true);
    let run = json(&study, "run workflow.yaml --out out");
    assert_eq!(run["parameters"], study.summary()["parameters"]);
    assert_eq!(run["verdict"], study.summary()["verdict"]);
    assert_eq!(json(&study, "status out")["state"], "finished");
    assert_eq!(json(&study, "infer out --observed rows.csv --each --out each")[1]["draws"], 1000);
    assert_eq!(json(&study, "export out")["rows"].as_array().unwrap().len(), 200);
    assert_eq!(json(&study, "sample out -n 3")["columns"][0], "theta");
    assert_eq!(json(&study, "report out")["path"], "out/report.html");
    assert!(json(&study, "diagnose out -n 60")["warnings"].is_array());
    assert_eq!(json(&study, "init flu new")["files"][0], "new/workflow.yaml");
}

#[test]
fn a_closed_pipe_is_a_clean_exit_and_a_full_disk_is_not() {
    let study = Study::toy();
    let run = ["run", "workflow.yaml", "--out", "out", "-q"];
    for arguments in [&run[..], &["sample", "out"], &["schema"], &["completions", "bash"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = Ended::from(study.command(SIMFER, arguments).stdout(writer).output().unwrap());
        assert_eq!(ended.is(0, &[]).text, "");
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    Ended::from(study.command(SIMFER, &["sample", "out"]).stdout(full).output().unwrap())
        .is(1, &["cannot write to stdout"]);
}

#[test]
fn every_command_has_examples_and_completion() {
    let study = Study::new("");
    let help = study.line("--help").is(0, &["Examples:"]).text;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> =
        listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"run"));
    for command in &commands {
        study.simfer(&[command, "--help"]).is(0, &[&format!("Examples:\n  simfer {command} ")]);
    }
    for shell in ["bash", "zsh", "fish"] {
        study.simfer(&["completions", shell]).is(0, &commands);
    }
}

#[test]
fn init_overwrites_nothing() {
    let study = Study::new("");
    study.write("mine/sir.cpp", "mine");
    study.line("init flu mine").is(2, &["mine/sir.cpp", "exists already"]);
    assert_eq!(study.read("mine/sir.cpp"), b"mine");
    assert!(!study.path("mine/workflow.yaml").exists());
    study.line("init absent other").is(2, &["flu", "fortran"]);
}

#[test]
#[ignore = "needs the programs that the examples wrap"]
fn each_example_is_ready_after_init() {
    let study = Study::new("");
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/workflows")).unwrap().flatten() {
        if let Some(name) = file.file_name().to_str().unwrap().strip_suffix(".yaml") {
            study.simfer(&["init", name, name]).is(0, &[]);
            if name != "aquifer" || which::which("mf6").is_ok() {
                study.line(&format!("check {name}/workflow.yaml")).is(0, &["ready to run"]);
            }
        }
    }
}
