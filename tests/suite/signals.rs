//! However a run ends, it leaves no process behind.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::study::{Ended, SIMFER, STREAM, Study};

#[test]
fn a_signal_saves_ends_every_process_and_says_how_to_resume() {
    for (signal, mode) in [
        (Signal::INT, &[][..]),
        (Signal::TERM, &[]),
        (Signal::INT, &STREAM),
        (Signal::KILL, &[]),
        (Signal::KILL, &STREAM),
    ] {
        let study = Study::faulty("hang", 40);
        let child = study.start(mode);
        study.wait_for_a_hang();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ended = Ended::from(child.wait_with_output().unwrap());
        if signal != Signal::KILL {
            ended.is(128 + signal.as_raw(), &["To resume, run the same command again"]);
        }
        study.assert_nothing_hangs();
        assert!(study.env("FAULT", "").posterior(mode) == Study::toy().posterior(mode));
    }
}

#[test]
fn an_error_ends_the_other_workers_processes() {
    let study = Study::faulty("hang", 1);
    // The first worker hangs; every other run is lost for good once it does.
    let script = r#"mkdir "$TRACES/first" && exec "$TRACES/toy" 0 1; until [ -e "$TRACES/forked" ]; do sleep 0.1; done; kill -9 $$"#;
    study
        .run(&["--workers", "2", "--set", &format!("simulator.command=[sh, -c, '{script}']")])
        .is(1, &["killed from outside", "resumes"]);
    study.assert_nothing_hangs();
}

#[test]
fn a_command_with_nothing_to_save_ends_at_a_signal() {
    let study = Study::toy();
    study.posterior(&[]);
    // Nobody reads its stdout, so it waits once the pipe is full.
    let mut child = study.command(SIMFER, &["sample", "out", "-n", "100000"]).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
}
