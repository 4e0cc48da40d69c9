//! A failure counts against θ only if it repeats.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{RngExt, SeedableRng};
use simfer::{Run, Status, Workflow};

use crate::exact::{assert_follows, assert_follows_trials, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::study::{STREAM, Study, most_extra};

fn down(study: Study, from: usize, until: usize) -> Study {
    study.env("DOWN_FROM", &from.to_string()).env("DOWN_UNTIL", &until.to_string())
}

#[test]
fn an_outage_leaves_the_draws_of_a_run_that_had_none() {
    let expected = Study::toy().posterior(&[]);
    // Within a round, across the end of one, and up to the end of the run.
    for (from, until) in [(30, 70), (80, 125), (190, 215)] {
        for (options, how) in [(&[][..], "exit"), (&STREAM, "exit"), (&STREAM, "fail")] {
            let study = down(Study::toy(), from, until).env("DOWN_AS", how);
            assert!(study.posterior(options) == expected, "{from} to {until}, {options:?}, {how}");
            assert_eq!(study.summary()["failures"]["count"], 0);
        }
    }
}

#[test]
fn a_program_that_stays_down_stops_the_run_and_no_failure_counts() {
    for options in [&[][..], &STREAM] {
        let study = down(Study::toy(), 60, 999_999);
        let options = [options, &["--set", "simulator.patience=4"]].concat();
        for _ in 0..2 {
            study.run(&options).is(1, &["the program is down", "no licence", "resumes the run", "patience"]);
            let status = Status::of(study.path("out")).unwrap();
            assert!(status.failures.is_empty() && status.simulations < 60, "{status:?}");
        }
        assert!(study.env("DOWN_UNTIL", "0").posterior(&options) == Study::toy().posterior(&[]));
    }
}

#[test]
fn an_outage_is_waited_for_as_long_as_patience_says() {
    down(Study::toy(), 60, 999_999)
        .run(&["--set", "simulator.patience=300ms"])
        .is(1, &["the program is down"]);
    down(Study::toy(), 190, 225)
        .run(&["--set", "simulator.patience=1h"])
        .is(0, &["waiting for it", "were repeated"]);
}

#[test]
fn accidents_are_repeated_and_failures_that_repeat_stay() {
    assert!(Study::faulty("crash_once", 7).posterior(&[]) == Study::toy().posterior(&[]));
    let steady = || Study::faulty("declared_above_zero", 1);
    assert!(down(steady(), 120, 130).posterior(&STREAM) == steady().posterior(&STREAM));
    let believed = Study::faulty("crash_once", 7);
    believed.run(&["--set", "inference.failures=informative"]).is(0, &["by crash"]);
}

#[test]
fn repeats_and_replays_stay_under_five_percent_and_five_runs() {
    for (budget, noise) in [(20, "{normal: {sd: 1}}"), (60, "{normal: {sd: 1}}"), (800, "null")] {
        for fails_above in [9.0, 0.5] {
            let text = format!(
                "parameters: {{a: {{uniform: {{min: -2, max: 2}}}}}}\noutputs: {{x: {{noise: {noise}}}}}\nobserved: {{x: 0}}\n\
                 inference: {{simulations: {budget}, draws: 200, members: 2}}"
            );
            let (calls, folder) = (Arc::new(AtomicUsize::new(0)), tempfile::tempdir().unwrap());
            for reused in [0, budget] {
                let counted = calls.clone();
                let simulator = move |theta: &[f64], seed: u32| {
                    counted.fetch_add(1, Ordering::Relaxed);
                    let error = if budget < 100 { 0.0 } else { normal(&mut Rng::seed_from_u64(seed.into())) };
                    if theta[0] > fails_above { Err("dry".to_owned()) } else { Ok(vec![theta[0] + error]) }
                };
                Run::new(Workflow::from_yaml(&text).unwrap())
                    .simulator(simulator)
                    .out(folder.path())
                    .execute()
                    .unwrap();
                let extra = calls.swap(0, Ordering::Relaxed) + reused - budget;
                assert!((1..most_extra(budget)).contains(&extra), "{extra} beside {budget}");
            }
        }
    }
}

/// 200 trials of N(a, 1), whose exact posterior is normal about their mean.
fn many_trials(simulator: impl simfer::Simulator) -> simfer::Inference {
    let study = Study::new(
        "parameters: {a: {uniform: {min: -3, max: 3}}}\nobserved: trials.csv\ninference: {simulations: 24000, draws: 4000}",
    );
    let mut rng = Rng::seed_from_u64(5);
    let errors: Vec<f64> = (0..100).map(|_| normal(&mut rng)).collect();
    study.write(
        "trials.csv",
        errors.iter().map(|error| format!("{}\n{}\n", 0.5 + error, 0.5 - error)).collect::<String>(),
    );
    Run::new(Workflow::from_file(study.path("workflow.yaml")).unwrap())
        .simulator(simulator)
        .out(study.path("out"))
        .execute()
        .unwrap()
}

#[track_caller]
fn assert_exact_over_trials(inference: &simfer::Inference) {
    let (draws, sd) = (inference.draws("a").unwrap(), 200_f64.powf(-0.5));
    assert_follows_trials(&draws, 12_000, 50, (0.0, 1.0), |a| bell(a, 0.5, sd));
}

#[test]
fn an_outage_of_a_whole_round_does_not_move_a_posterior_of_many_trials() {
    // It begins with the last runs of the first round, so that few are left to show it.
    let calls = AtomicUsize::new(0);
    let inference =
        many_trials(move |theta: &[f64], seed: u32| match calls.fetch_add(1, Ordering::Relaxed) {
            4310..7100 => Err("no licence".to_owned()),
            _ => Ok(vec![theta[0] + normal(&mut Rng::seed_from_u64(seed.into()))]),
        });
    assert_exact_over_trials(&inference);
    assert_eq!((inference.summary().failures.count, codes(inference.summary())), (0, vec![]));
}

#[test]
fn the_noise_of_the_chance_of_success_is_not_multiplied_by_the_trials() {
    // Three runs in ten fail wherever θ is, and all in a region far from the data.
    let inference = many_trials(|theta: &[f64], seed: u32| {
        let mut rng = Rng::seed_from_u64(seed.into());
        if theta[0] < -2.0 || rng.random::<f64>() < 0.3 {
            Err("extinct".to_owned())
        } else {
            Ok(vec![theta[0] + normal(&mut rng)])
        }
    });
    assert_exact_over_trials(&inference);
}

#[test]
fn a_failure_that_no_seed_can_repeat_is_still_part_of_the_model() {
    let (calls, folder) = (AtomicUsize::new(0), tempfile::tempdir().unwrap());
    let unseeded = move |theta: &[f64], _: u32| {
        let mut rng = Rng::seed_from_u64(calls.fetch_add(1, Ordering::Relaxed) as u64);
        if theta[0] > 0.0 && rng.random::<f64>() < 0.7 {
            Err("extinct".to_owned())
        } else {
            Ok(vec![theta[0] + normal(&mut rng)])
        }
    };
    let text = "parameters: {a: {uniform: {min: -2, max: 2}}}\nobserved: {x: 0}\ninference: {simulations: 4000, draws: 4000}";
    let run = Run::new(Workflow::from_yaml(text).unwrap()).simulator(unseeded).workers(1);
    let inference = run.out(folder.path()).execute().unwrap();
    assert!(inference.summary().to_string().contains("The same seed gave other values"));
    assert_follows(&inference.draws("a").unwrap(), 3000, (-2.0, 2.0), |a| {
        bell(0.0, a, 1.0) * if a > 0.0 { 0.3 } else { 1.0 }
    });
}

#[test]
fn an_outage_does_not_leave_gaps_in_a_forecast() {
    let study = Study::toy();
    study.posterior(&["--set", "predictions.again={from: stdout}"]);
    study.line("predict out -n 60 --out calm").is(0, &[]);
    let study = down(study, 20, 45);
    study.line("predict out -n 60 --out rough").is(0, &[]);
    assert!(study.read("calm/predictions.csv") == study.read("rough/predictions.csv"));
}
