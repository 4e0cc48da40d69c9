//! Whatever happens on the way, the draws are those of an unbroken run.

use std::collections::HashSet;
use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::exact::{assert_follows, bell};
use crate::study::{Ended, SIMFER, STREAM, Study, most_extra};

#[test]
fn a_linear_gaussian_posterior_is_exact_with_one_worker_or_eight() {
    let problem = [
        "--set",
        "parameters.theta={normal: {mean: 1, sd: 2}}",
        "--set",
        "observed.x=[3]",
        "--set",
        "inference={simulations: 2000}",
    ];
    let (alone, crowded) = (Study::toy(), Study::toy());
    let expected = alone.posterior(&[&problem[..], &["--workers", "1", "--threads", "1"]].concat());
    assert!(crowded.posterior(&[&problem[..], &["--workers", "8", "--threads", "5"]].concat()) == expected);
    assert_follows(&alone.draws("theta"), 2000, (-5.0, 10.0), |theta| bell(theta, 2.6, 0.8_f64.sqrt()));
    assert_eq!(alone.calls().iter().map(|call| call.0).collect::<HashSet<_>>().len(), 2000, "a seed repeats");
}

#[test]
fn fifty_kills_at_random_moments_change_nothing() {
    let options = ["--set", "inference={simulations: 600, members: 4, draws: 20000}"];
    let started = Instant::now();
    let expected = Study::faulty("slow_above_zero", 1).posterior(&options);
    // Long enough for any stage to finish sometimes, whatever the machine's speed.
    let (longest, mut rng, mut kills) = (started.elapsed() / 3, ChaCha8Rng::seed_from_u64(1), 0);
    while kills < 50 {
        let (study, mut in_flight) = (Study::faulty("slow_above_zero", 1), 0);
        while kills < 50 && !study.path("out/summary.json").exists() {
            let workers = rng.random_range(1..=8);
            let mut child = study.start(&[&options[..], &["--workers", &workers.to_string()]].concat());
            std::thread::sleep(longest.mul_f64(rng.random::<f64>().powi(2)));
            child.kill().unwrap();
            let ended = Ended::from(child.wait_with_output().unwrap());
            assert!(matches!(ended.code, None | Some(0)), "{}", ended.text);
            kills += usize::from(ended.code.is_none());
            in_flight += workers + most_extra(600);
        }
        assert!(study.posterior(&options) == expected);
        assert!(
            study.calls().len() <= 600 + most_extra(600) + in_flight,
            "finished simulations were repeated"
        );
    }
}

#[test]
fn a_journal_cut_at_any_byte_resumes() {
    let whole = Study::toy();
    let (expected, journal) = (whole.posterior(&STREAM), whole.read("out/journal.bin"));
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for cut in
        [0, 1, journal.len() - 1].into_iter().chain((0..12).map(|_| rng.random_range(0..journal.len())))
    {
        whole.write("out/journal.bin", &journal[..cut]);
        whole.write("calls", "");
        let kept = simfer::Status::of(whole.path("out")).unwrap().simulations;
        assert!(whole.posterior(&STREAM) == expected, "cut at {cut}");
        assert!((200..200 + most_extra(200)).contains(&(kept + whole.calls().len())));
        assert!(cut < journal.len() - 1 || kept == 199);
    }
}

#[test]
fn a_flipped_byte_is_reported_and_costs_one_record() {
    let study = Study::toy();
    let (expected, journal) = (study.posterior(&[]), study.read("out/journal.bin"));
    // Among these are records of simulations and of proposals.
    for tenth in 0..10 {
        let mut damaged = journal.clone();
        damaged[20 + tenth * journal.len() / 10] ^= 4;
        study.write("out/journal.bin", damaged);
        study.write("calls", "");
        assert!(study.posterior(&[]) == expected, "damage in tenth {tenth}");
        assert!(study.calls().len() <= most_extra(200));
        assert_eq!(study.warnings(), ["journal_damaged"]);
    }
}

#[test]
fn a_damaged_model_is_trained_again() {
    let study = Study::toy();
    let expected = study.posterior(&[]);
    let mut model = study.read("out/models/round-2.safetensors");
    *model.last_mut().unwrap() ^= 1;
    study.write("out/models/round-2.safetensors", model);
    study.write("out/models/round-1.safetensors", "");
    study.run(&[]).is(0, &["round-1.safetensors is damaged", "round-2.safetensors is damaged"]);
    assert!(study.read("out/posterior.csv") == expected.as_bytes());
    assert_eq!(study.jobs(), 200);
}

#[test]
fn a_write_that_finds_no_room_is_an_error_and_the_run_resumes() {
    let study = Study::toy();
    // Room for part of the journal, and then for all but the draws. The toy's own traces go nowhere.
    for (blocks, file) in [(8, "journal.bin"), (120, "posterior.csv")] {
        let script = format!(
            "ulimit -f {blocks}; TRACES=/nowhere exec \"$0\" run workflow.yaml --out out --set inference.draws=4000 --set inference.rounds=2"
        );
        Ended::from(study.command("sh", &["-c", &script, SIMFER]).output().unwrap())
            .is(1, &["cannot write", file, "To resume"]);
    }
    let in_two = ["--set", "inference.rounds=2"];
    assert!(study.posterior(&in_two) == Study::toy().posterior(&in_two));
    assert!(study.calls().len() < most_extra(200));
}

#[test]
fn a_larger_budget_extends_a_finished_run_and_keeps_its_results() {
    let study = Study::toy();
    let first = study.posterior(&[]);
    study.run(&["--set", "inference.simulations=500"]).is(0, &["500 simulations (200 reused)"]);
    assert_eq!(study.jobs(), 500);
    assert!(study.read("out/earlier/1/posterior.csv") == first.as_bytes());
}

#[test]
fn a_change_that_leaves_the_simulator_alone_reuses_every_simulation() {
    let study = Study::toy();
    let mut posteriors = HashSet::from([study.posterior(&[])]);
    for change in [
        "observed.x=[1]",
        "outputs.x.kind=heavy_tailed",
        "inference.draws=500",
        "outputs.x.noise={normal: {sd: 1}}",
        "summaries.y=abs(x - 1)",
        "derived.twice=2 * theta",
    ] {
        assert!(posteriors.insert(study.posterior(&["--set", change])), "{change} had no effect");
    }
    assert_eq!(study.jobs(), 200);
}

#[test]
fn a_change_to_the_simulator_is_named_and_nothing_is_mixed() {
    let study = Study::toy();
    study.write("deck.tpl", "first {{theta}}");
    let base = ["--set", "simulator.templates=[deck.tpl]"];
    let (expected, journal) = (study.posterior(&base), study.read("out/journal.bin"));
    let refuses =
        |options: &[&str], what: &str| _ = study.run(&[&base, options].concat()).is(2, &[what, "--out"]);
    refuses(&["--set", "simulator.command.2='{{theta * 2}}'"], "`simulator.command` was");
    study.write("deck.tpl", "second {{theta}}");
    refuses(&[], "the template `deck.tpl` has changed");
    std::fs::remove_file(study.path("toy")).unwrap();
    std::os::unix::fs::symlink("/bin/echo", study.path("toy")).unwrap();
    refuses(&[], "the file `./toy` has changed");
    assert!(
        study.read("out/journal.bin") == journal && study.read("out/posterior.csv") == expected.as_bytes()
    );
}

#[test]
fn a_script_that_is_named_by_an_absolute_path_is_watched_too() {
    let study = Study::toy();
    let command =
        format!("simulator.command=[sh, {:?}, '{{{{theta}}}}', '{{{{seed}}}}']", study.path("model.sh"));
    study.write("model.sh", "echo $1");
    let options = ["--set", &command, "--set", "outputs.x.noise={normal: {sd: 1}}"];
    study.posterior(&options);
    study.write("model.sh", "echo 3");
    study.run(&options).is(2, &["model.sh` has changed"]);
}

#[test]
fn failures_that_a_limit_caused_are_repeated_when_it_is_raised() {
    let study = Study::toy();
    let command = "simulator.command=[sh, -c, 'echo $0; [ $(($1 % 4)) != 0 ] || printf %2000s', '{{theta}}', '{{seed}}']";
    let options = ["--set", command, "--set", "outputs.x.noise={normal: {sd: 1}}"];
    study
        .run(&[&options[..], &["--set", "simulator.max_output=1KB"]].concat())
        .is(0, &["by too much output"]);
    study.posterior(&options);
    assert_eq!(study.summary()["failures"]["count"], 0);
}

#[test]
fn one_round_on_top_of_several_is_not_called_amortized() {
    let study = Study::toy();
    study.posterior(&["--set", "inference.rounds=2"]);
    study.run(&["--set", "inference.rounds=1"]).is(0, &["not_amortized", "75 of the 200"]);
}

#[test]
fn the_resolved_workflow_gives_the_same_draws_when_the_rounds_were_shortened() {
    let study = Study::toy();
    let expected = study.posterior(&[&STREAM[..], &["--set", "inference.simulations=6000"]].concat());
    assert!(study.summary()["rounds"].as_u64().unwrap() < 8);
    study.write("again.yaml", study.read("out/resolved.yaml"));
    study.line("run again.yaml --out again").is(0, &[]);
    assert!(study.read("again/posterior.csv") == expected.as_bytes());
}
