//! Old simulations are used only if the program still gives them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{RngExt, SeedableRng};
use simfer::{Error, Inference, Run, Status, Workflow};

use crate::in_rust::{Rng, codes, normal};
use crate::study::{Study, TOY};

const MORE: [&str; 2] = ["--set", "inference.simulations=300"];

/// The toy behind a script, whose θ is moved by a file that no checksum is pointed at.
fn shifted_by_a_file(script: &str) -> Study {
    let study = Study::toy();
    study.write("workflow.yaml", TOY.replace("[./toy,", "[sh, run.sh,"));
    study.write("run.sh", format!("{script}\nexec \"$TRACES/toy\" \"$(awk \"BEGIN {{ print $1 + $(cat \"$TRACES/shift\") }}\")\" \"$2\"\n"));
    study.write("shift", "0");
    study
}

#[test]
fn a_change_that_no_checksum_sees_is_refused_and_nothing_is_changed() {
    let study = shifted_by_a_file("");
    let (expected, journal) = (study.posterior(&[]), study.read("out/journal.bin"));
    study.write("shift", "0.01");
    for options in [&[][..], &MORE] {
        study.run(options).is(2, &["the simulator has changed", "`x` had", "and now has", "--out"]);
    }
    study.line("diagnose out -n 60").is(2, &["the simulator has changed"]);
    assert!(
        study.read("out/journal.bin") == journal && study.read("out/posterior.csv") == expected.as_bytes()
    );
    study.write("shift", "0");
    study.run(&MORE).is(0, &["(200 reused)"]);
}

/// The toy, whose file changes after so many calls.
fn edited_after(calls: usize) -> Study {
    let edit = r#"[ -z "$EDIT" ] || echo 1 >"$TRACES/shift""#;
    shifted_by_a_file(&format!(r#"[ "$(cat "$TRACES/calls" | wc -l)" -lt {calls} ] || {edit}"#))
        .env("EDIT", "yes")
}

#[test]
fn a_change_is_noticed_even_in_a_round_that_could_spare_no_replay() {
    for calls in [40, 90, 150] {
        edited_after(calls).run(&["--workers", "1"]).is(2, &["the simulator has changed", "do not count"]);
    }
}

#[test]
fn a_change_in_mid_run_stops_it_and_the_runs_since_do_not_count() {
    let (study, in_two) = (edited_after(150), ["--set", "inference.rounds=2"]);
    study
        .run(&[&in_two[..], &["--workers", "1"]].concat())
        .is(2, &["the simulator has changed", "do not count"]);
    study.write("shift", "0");
    assert!(study.env("EDIT", "").posterior(&in_two) == shifted_by_a_file("").posterior(&in_two));
}

#[test]
fn an_edit_to_the_program_stops_the_run_at_once() {
    let study = shifted_by_a_file(r#"[ "$(cat "$TRACES/calls" | wc -l)" -lt 50 ] || echo >>"$0""#);
    study.run(&["--workers", "1"]).is(1, &["the file `run.sh` has changed during the run"]);
    assert!(Status::of(study.path("out")).unwrap().simulations <= 50);
}

#[test]
fn a_program_that_now_fails_in_a_region_has_changed_and_one_that_cannot_run_is_unverified() {
    let study = shifted_by_a_file(r#"case $1 in $FAILING) exit 1;; esac"#).env("FAILING", "none");
    let expected = study.posterior(&[]);
    let study = study.env("FAILING", "-*");
    study.run(&[]).is(2, &["succeeded, and now fails"]);
    let study = study.env("FAILING", "*");
    study.run(&[]).is(0, &["unverified", "could not be replayed"]);
    assert!(study.read("out/posterior.csv") == expected.as_bytes());
}

#[test]
fn failures_are_run_again_once_the_program_is_mended() {
    let study = shifted_by_a_file(r#"case $1 in $FAILING) exit 1;; esac"#).env("FAILING", "-*");
    study.run(&[]).is(0, &["cut_off"]);
    let study = study.env("FAILING", "none");
    study.run(&[]).is(0, &["were repeated"]);
    assert_eq!(study.summary()["failures"]["count"], 0);
}

#[test]
fn an_expensive_program_is_replayed_beside_its_new_runs() {
    let study = shifted_by_a_file("sleep 1.2");
    let budget = |count: &'static str| ["--workers", "40", "--set", "inference.rounds=1", "--set", count];
    study.posterior(&budget("inference.simulations=20"));
    study.write("shift", "1");
    study.run(&budget("inference.simulations=30")).is(2, &["The 10 latest runs may be of the changed one"]);
    assert_eq!(Status::of(study.path("out")).unwrap().simulations, 20);
}

const UNIFORM: &str = "parameters: {a: {uniform: {min: -6, max: 6}}}\nobserved: {x: 1.2}\n";

fn run(study: &Study, simulator: impl simfer::Simulator) -> simfer::Result<Inference> {
    Run::new(Workflow::from_file(study.path("workflow.yaml"))?)
        .simulator(simulator)
        .out(study.path("out"))
        .execute()
}

#[test]
fn where_no_seed_repeats_a_run_that_is_said_and_only_a_large_shift_is_seen() {
    let study =
        Study::new(&format!("{UNIFORM}inference: {{simulations: 2000, rounds: 1, draws: 200, members: 2}}"));
    let calls = Arc::new(AtomicUsize::new(0));
    let unseeded = |shift: f64| {
        let calls = calls.clone();
        move |theta: &[f64], _: u32| {
            Ok(vec![
                theta[0]
                    + shift
                    + normal(&mut Rng::seed_from_u64(calls.fetch_add(1, Ordering::Relaxed) as u64)),
            ])
        }
    };
    assert_eq!(codes(run(&study, unseeded(0.0)).unwrap().summary()), ["unseeded"]);
    assert_eq!(codes(run(&study, unseeded(0.0)).unwrap().summary()), ["unseeded", "unverified"]);
    assert!(matches!(run(&study, unseeded(3.0)), Err(Error::Changed { .. })));
}

#[test]
fn a_worker_that_seeds_itself_once_is_named() {
    let study = Study::toy();
    study.write(
        "worker.sh",
        "n=0\nwhile read -r seed theta; do n=$((n + 1)); \"$TRACES/toy\" \"$theta\" $n; done\n",
    );
    let worker =
        ["--set", "simulator.command=[sh, worker.sh]", "--set", "simulator.mode=stream", "--workers", "1"];
    study.run(&worker).is(2, &["Other seeds now give those same values", "use the seed"]);
}

fn with_table(rest: &str, digits: usize, row: impl Fn(f64, &mut Rng) -> f64) -> Study {
    let (study, mut rng) = (Study::new(&format!("{UNIFORM}table: made.csv\n{rest}")), Rng::seed_from_u64(9));
    let line = |_| {
        let a = rng.random_range(-2.0..2.0);
        format!("{a:.digits$},{:.digits$}\n", row(a, &mut rng))
    };
    study.write("made.csv", format!("a,x\n{}", (0..100).map(line).collect::<String>()));
    study
}

#[test]
fn a_table_of_another_deterministic_program_is_refused_and_a_rounded_one_is_not() {
    let rest = "outputs: {x: {noise: {normal: {sd: 50}}}}\ninference: {simulations: 30, draws: 200}";
    let pumping = |rate: f64| move |theta: &[f64], _: u32| Ok(vec![rate * theta[0]]);
    let error = run(&with_table(rest, 6, |a, _| 600.0 * a), pumping(603.0)).err().unwrap();
    assert!(error.is_bad_input() && error.to_string().contains("its rows are not this program's"), "{error}");
    for digits in [3, 17] {
        let inference = run(&with_table(rest, digits, |a, _| 600.0 * a), pumping(600.0)).unwrap();
        assert!(!codes(inference.summary()).contains(&"unverified"));
    }
}

#[test]
fn a_table_of_a_random_program_is_compared_in_distribution() {
    let rest = "inference: {simulations: 2000, rounds: 1, draws: 200, members: 2}";
    let program =
        |theta: &[f64], seed: u32| Ok(vec![theta[0] + normal(&mut Rng::seed_from_u64(seed.into()))]);
    let own = run(&with_table(rest, 6, |a, rng| a + normal(rng)), program).unwrap();
    assert_eq!(codes(own.summary()), ["unverified"]);
    let error = run(&with_table(rest, 6, |a, rng| a + 3.0 + normal(rng)), program).err().unwrap();
    assert!(error.to_string().contains("its rows are not this program's"), "{error}");
}

#[test]
fn a_proportion_under_declared_noise_is_random_whatever_ties_by_chance() {
    let text = "parameters: {p: {uniform: {min: 0.2, max: 0.4}}}\noutputs: {x: {noise: {normal: {sd: 0.02}}}}\nobserved: {x: 0.3}\n\
                inference: {simulations: 40, draws: 100, members: 1}";
    let proportion = |theta: &[f64], seed: u32| {
        let mut rng = Rng::seed_from_u64(seed.into());
        Ok(vec![(0..20).filter(|_| rng.random::<f64>() < theta[0]).count() as f64 / 20.0])
    };
    // One seed in seven has a tie in its first pair.
    for seed in 1..=20 {
        let folder = tempfile::tempdir().unwrap();
        let run = Run::new(Workflow::from_yaml(text).unwrap()).simulator(proportion).seed(seed);
        assert_eq!(run.out(folder.path()).execute().unwrap().summary().likelihood, "flow", "seed {seed}");
    }
}
