//! `until: settled`: when a run stops, and that no interruption changes that.

use simfer::Status;

use crate::exact::{assert_follows, bell};
use crate::study::{STREAM, Study};

const SETTLED: [&str; 2] =
    ["--set", "inference={simulations: 20000, until: settled, draws: 2000, members: 2}"];

#[test]
fn a_run_stops_once_it_has_settled_wherever_it_was_interrupted() {
    let (study, options) = (Study::toy(), [&STREAM[..], &SETTLED].concat());
    let (expected, summary) = (study.posterior(&options), study.summary());
    let made = summary["simulations"].as_u64().unwrap() as usize;
    assert!(
        made < 5000
            && summary["stopping"]["settled"] == true
            && summary["stopping"]["saved"] == 20_000 - made
    );
    assert_follows(&study.draws("theta"), made, (-2.0, 2.0), |theta| bell(theta, 0.0, 1.0));

    let journal = study.read("out/journal.bin");
    for (eighths, keeps_models) in [(1, true), (3, false), (5, true), (6, false), (7, true), (8, false)] {
        study.write("out/journal.bin", &journal[..eighths * journal.len() / 8]);
        if !keeps_models {
            std::fs::remove_dir_all(study.path("out/models")).unwrap();
        }
        assert!(study.posterior(&options) == expected, "cut at {eighths} eighths");
        assert_eq!(Status::of(study.path("out")).unwrap().simulations, made);
    }
}
