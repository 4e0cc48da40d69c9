//! Programs that leave their process group, are suspended or use the terminal; and projects that move.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};

use crate::golden::text;
use crate::study::{Ended, SIMFER, Study, eventually};

/// Holds a lock until it is killed outright.
const STUBBORN: &str = r#"trap 'touch "$TRACES/warned"' TERM
exec 9>>"$TRACES/hanging"
flock -s 9
touch "$TRACES/forked"
while :; do sleep 0.1; done
"#;

/// The toy, of which one run first starts that script through `launcher`.
fn launching(launcher: &str) -> Study {
    let study = Study::toy();
    study.write("stubborn.sh", STUBBORN);
    let launch = launcher.replace("STUBBORN", r#"sh "$TRACES/stubborn.sh""#);
    let once = r#"[ -e "$TRACES/calls" ] && [ "$(wc -l <"$TRACES/calls")" -gt 30 ] && mkdir "$TRACES/once" 2>/dev/null"#;
    study.write("model.sh", format!("if {once}; then\n{launch}\nfi\nexec \"$TRACES/toy\" \"$@\"\n"));
    // Under `auto`, a run that fails only once would be repeated, and leave no trace.
    let workflow = text(&study, "workflow.yaml").replace("./toy", "sh, model.sh");
    study.write("workflow.yaml", workflow + "  failures: informative\n");
    study
}

/// At once, since simfer waits for them before it exits.
#[track_caller]
fn assert_all_ended(study: &Study) {
    assert!(File::open(study.path("hanging")).expect("no run ever hung").try_lock().is_ok());
}

fn assert_ends_at_a_timeout_and_a_signal(launcher: &str) {
    let study = launching(launcher);
    study.run(&["--set", "simulator.timeout=3s"]).is(0, &["1 by timeout"]);
    assert_all_ended(&study);
    assert!(study.path("warned").exists(), "{launcher}");
    for signal in [Signal::INT, Signal::KILL] {
        let study = launching(launcher);
        let mut child = study.start(&[]);
        study.wait_for_a_hang();
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        if signal == Signal::KILL { study.assert_nothing_hangs() } else { assert_all_ended(&study) }
    }
}

#[test]
fn descendants_in_other_groups_end_at_a_timeout_and_a_signal() {
    std::thread::scope(|scope| {
        for launcher in ["timeout 500 STUBBORN", "(setsid STUBBORN &); sleep 500"] {
            scope.spawn(move || assert_ends_at_a_timeout_and_a_signal(launcher));
        }
    });
}

#[test]
#[ignore = "needs Open MPI"]
fn the_ranks_of_open_mpi_end_at_a_timeout_and_a_signal() {
    assert_ends_at_a_timeout_and_a_signal(
        "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 2 STUBBORN",
    );
}

#[test]
fn a_daemon_ends_when_simfer_does() {
    let study =
        launching(r#"setsid STUBBORN >/dev/null 2>&1 & until [ -e "$TRACES/forked" ]; do sleep 0.1; done"#);
    assert!(study.posterior(&[]) == Study::toy().posterior(&[]));
    assert_all_ended(&study);
}

#[test]
fn suspended_time_does_not_count_towards_the_timeout() {
    // It stops simfer for longer than the timeout, and ends a little after simfer goes on.
    let study = launching("kill -s STOP $PPID; sleep 4; kill -s CONT $PPID; sleep 0.3");
    study.run(&["--set", "simulator.timeout=3s"]).is(0, &[]);
    assert!(study.path("once").exists() && study.summary()["failures"]["count"] == 0);
}

#[test]
fn a_program_that_reads_the_terminal_fails_and_is_told_why() {
    let study = launching("read -r answer </dev/tty");
    let command = format!("'{SIMFER}' run workflow.yaml --out out");
    let mut script = study.command("script", &["-qec", &command, "/dev/null"]);
    let mut child = script.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _keyboard = child.stdin.take();
    eventually("the run ends", || study.path("out/summary.json").exists());
    Ended::from(child.wait_with_output().unwrap()).is(0, &["1 by crash", "the terminal"]);
}

#[test]
fn srun_tells_a_lack_of_memory_and_of_cpus_from_a_programs_own_abort() {
    for (ending, expected) in [
        ("echo 'srun: error: n1: task 0: Out Of Memory' >&2; exit 1", "will run again"),
        ("echo 'srun: Job 7 step creation temporarily disabled, retrying' >&2; sleep 500", "will run again"),
        (
            "echo 'application called MPI_Abort(MPI_COMM_WORLD, 1) - process 0' >&2; exit 137",
            "1 by exit code",
        ),
    ] {
        let study = launching(ending);
        study.run(&["--set", "simulator.timeout=2s"]).is(0, &[expected]);
        assert_eq!(study.summary()["failures"]["count"], u64::from(expected != "will run again"));
    }
}

#[test]
fn a_project_that_has_moved_is_diagnosed() {
    let study = Study::toy();
    study.write("here/models/workflow.yaml", study.read("workflow.yaml"));
    std::fs::copy(study.path("toy"), study.path("here/models/toy")).unwrap();
    study.line("run here/models/workflow.yaml --out here/runs/first").is(0, &[]);
    std::fs::rename(study.path("here"), study.path("there")).unwrap();
    std::fs::remove_file(study.path("toy")).unwrap();
    study.line("diagnose there/runs/first --simulations 60").is(0, &[]);
    assert_eq!(study.jobs(), 260);
}

#[test]
fn a_simfer_on_another_node_holds_the_folder_where_locks_are_local() {
    let study = Study::toy();
    study.posterior(&[]);
    study.write("out/lock", "1 another-node\n");
    study.line("status out").is(0, &["running"]);
    let mut child = study.start(&[]);
    for beat in 2.. {
        study.write("out/lock", format!("{beat} another-node\n"));
        if child.try_wait().unwrap().is_some() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    Ended::from(child.wait_with_output().unwrap()).is(2, &["running in this folder, on another-node"]);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    File::options().write(true).open(study.path("out/lock")).unwrap().set_modified(long_ago).unwrap();
    study.run(&[]).is(0, &["reused"]);
}
