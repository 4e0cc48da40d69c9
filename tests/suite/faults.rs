//! Simulators that fail: what is learnt from that, what is run again, and what stops the run.

use crate::exact::{assert_follows, bell, share, tolerance};
use crate::study::{STREAM, Study};

const LARGER: [&str; 2] = ["--set", "inference={simulations: 4000}"];

fn failures(study: &Study) -> u64 {
    study.summary()["failures"]["count"].as_u64().unwrap()
}

fn shell(script: &str) -> String {
    format!("simulator.command=[sh, -c, '{script}', sh, '{{{{theta}}}}', '{{{{seed}}}}']")
}

#[test]
fn failures_that_depend_on_theta_are_part_of_the_likelihood_unless_they_are_accidents() {
    let study = Study::faulty("fail_above_zero", 1);
    study.run(&LARGER).is(0, &["by exit code", "of those with theta from", "cut_off"]);
    study
        .run(&[&LARGER[..], &["--set", "inference.failures=informative"]].concat())
        .is(0, &["failures_overlap"]);
    let draws = study.draws("theta");
    assert!((share(&draws, |draw| draw > 0.0) - 1.0 / 6.0).abs() < tolerance(draws.len(), 4000));
    assert_follows(&draws, 4000, (-2.0, 2.0), |theta| {
        bell(0.0, theta, 1.0) * if theta > 0.0 { 0.2 } else { 1.0 }
    });
    assert_eq!(std::fs::read_dir(study.path("out/failed")).unwrap().count(), 3);

    study.run(&[&LARGER[..], &["--set", "inference.failures=accidental"]].concat()).is(0, &["4000 reused"]);
    // Few runs succeeded above zero, and those decide the error.
    assert_follows(&study.draws("theta"), 1000, (-2.0, 2.0), |theta| bell(0.0, theta, 1.0));
}

#[test]
fn later_rounds_avoid_a_region_that_always_fails() {
    let study = Study::toy();
    let script = shell(r#"case $1 in -*) exec "$TRACES/toy" "$@";; esac; exit 1"#);
    study.run(&["--set", &script, "--set", "inference.simulations=800"]).is(0, &[]);
    // Half would fail under the prior.
    assert!((40..200).contains(&failures(&study)), "{}", failures(&study));
    assert!(share(&study.draws("theta"), |draw| draw > 0.0) < tolerance(1000, 800));
}

#[test]
fn a_timeout_ends_a_hanging_run_and_its_child() {
    let study = Study::faulty("hang", 100);
    study
        .run(&["--set", "simulator.timeout=2s", "--set", "inference.simulations=400", "--workers", "4"])
        .is(0, &["by timeout"]);
    assert_eq!(failures(&study) as usize + study.jobs(), 400);
    study.assert_nothing_hangs();
}

#[test]
fn a_lost_run_is_repeated_with_its_seed_and_is_no_failure() {
    let expected = Study::toy().posterior(&[]);
    let retried = ["--set", "simulator.timeout=2s", "--set", "simulator.on_timeout=retry", "--workers", "4"];
    for (study, options) in
        [(Study::faulty("killed_once", 10), &[][..]), (Study::faulty("hang_once", 50), &retried)]
    {
        study.run(options).is(0, &["will run again with the same seed"]);
        assert_eq!(failures(&study), 0);
        assert!(study.read("out/posterior.csv") == expected.as_bytes());
    }
}

#[test]
fn too_many_open_files_cost_workers_and_no_simulation() {
    let study = Study::faulty("slow_above_zero", 1);
    let limited =
        ["-c", "ulimit -n 48; exec \"$0\" run workflow.yaml --out out --workers 64", crate::study::SIMFER];
    crate::study::Ended::from(study.command("sh", &limited).output().unwrap()).is(0, &[]);
    assert!(study.read("out/posterior.csv") == Study::toy().posterior(&[]).as_bytes());
}

#[test]
fn slow_runs_are_neither_dropped_nor_passed_over() {
    let study = Study::faulty("slow_above_zero", 1).env("MILLISECONDS", "2000");
    assert!(study.posterior(&["--workers", "100"]) == Study::toy().posterior(&[]));
    assert_eq!(study.jobs(), 200);
}

#[test]
fn a_faulty_stream_worker_is_replaced_and_no_answer_changes_its_theta() {
    // The same seeds fail in each case, so the draws must be the same.
    let declared = Study::faulty("declared", 25);
    let expected = declared.posterior(&STREAM);
    assert!(failures(&declared) > 0);
    for fault in ["crash", "garbage", "flood"] {
        assert!(Study::faulty(fault, 25).posterior(&STREAM) == expected, "{fault}");
    }
    let sound = Study::toy().posterior(&STREAM);
    for fault in ["extra_line_once", "killed_once"] {
        assert!(Study::faulty(fault, 25).posterior(&STREAM) == sound, "{fault}");
    }
    let hanging = Study::faulty("hang_once", 100);
    assert!(hanging.posterior(&[&STREAM[..], &["--set", "simulator.timeout=2s"]].concat()) == sound);
    hanging.assert_nothing_hangs();
}

#[test]
fn endless_output_is_cut_off_and_fails_that_run() {
    Study::faulty("flood", 20)
        .run(&["--set", "simulator.max_output=1MB"])
        .is(0, &["by too much output", "max_output"]);
}

#[test]
fn a_missing_program_is_named() {
    Study::toy()
        .run(&["--set", "simulator.command.1=./absent"])
        .is(1, &["there is no program `./absent`", "command: ./absent"]);
}

#[test]
fn a_failed_build_shows_the_compilers_words() {
    let study = Study::toy();
    study.write("broken.cpp", "int main() { return undeclared; }");
    study
        .run(&["--set", "simulator.build=[c++, broken.cpp]"])
        .is(1, &["the build failed", "c++ broken.cpp", "undeclared"]);
}

#[test]
fn a_wrong_length_stops_after_the_first_runs() {
    let study = Study::toy();
    study
        .run(&["--set", "observed.x=[0, 1]"])
        .is(1, &["1 values for `x`, and the observation has 2", "at theta = ", "command: ", "stdout ends"]);
    assert!(study.jobs() <= 8);
}

#[test]
fn a_simulator_that_always_fails_stops_early_and_can_be_mended() {
    let study = Study::toy();
    let failing = shell("echo step size underflow >&2; exit 7");
    study.run(&["--set", &failing]).is(
        1,
        &[
            "the first 64 simulations all failed",
            "code 7",
            "at theta = ",
            "command: ",
            "underflow",
            "kept in",
        ],
    );
    assert!(study.posterior(&[]) == Study::toy().posterior(&[]));
}

#[test]
fn a_simulator_that_repeats_itself_is_told_what_to_add() {
    let (study, echo) = (Study::toy(), shell("echo $1"));
    study.run(&["--set", &echo]).is(1, &["repeats itself", "noise: {normal"]);
    study.check(&["--set", &echo]).is(1, &["The seed has no effect"]);
    study.run(&["--set", &echo, "--set", "outputs.x.noise={normal: {sd: 1}}"]).is(0, &[]);
}
