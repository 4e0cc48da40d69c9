//! However a run ends, it leaves no process behind.

use rustix::process::{Pid, Signal, kill_process};

use crate::study::{Ended, STREAM, Study};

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
