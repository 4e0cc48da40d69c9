//! No worker waits for a model or a slow run, and the draws owe nothing to who finishes first.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::SeedableRng;
use simfer::{Run, Workflow};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, normal};
use crate::study::{STREAM, Study, eventually};

fn workflow(inference: &str) -> Workflow {
    let problem = "parameters: {theta: {uniform: {min: -4, max: 4}}}\nobserved: {x: 0}";
    Workflow::from_yaml(&format!("{problem}\ninference: {{{inference}}}")).unwrap()
}

fn noisy(theta: &[f64], seed: u32) -> f64 {
    theta[0] + normal(&mut Rng::seed_from_u64(seed.into()))
}

#[test]
fn a_run_time_that_depends_on_the_outcome_leaves_the_posterior_exact() {
    let draws = |slow: Duration, workers: usize| {
        let simulator = move |theta: &[f64], seed: u32| {
            let x = noisy(theta, seed);
            // A model of the runs that end first would put x too low, and so θ too high.
            std::thread::sleep(if x > theta[0] { slow } else { Duration::ZERO });
            Ok(vec![x])
        };
        let folder = tempfile::tempdir().unwrap();
        let run = Run::new(workflow("simulations: 3000, draws: 4000, concurrency: 256")).simulator(simulator);
        run.workers(workers).out(folder.path()).execute().unwrap().draws("theta").unwrap()
    };
    let uneven = draws(Duration::from_millis(200), 256);
    assert_follows(&uneven, 3000, (-4.0, 4.0), |theta| bell(0.0, theta, 1.0));
    assert!(uneven == draws(Duration::ZERO, 1));
}

#[test]
fn later_rounds_are_simulated_beside_a_slow_run() {
    // With no lag the rounds would end at each hundred. A barrier there would keep the slow run waiting for ever.
    let (calls, folder) = (AtomicUsize::new(0), tempfile::tempdir().unwrap());
    let simulator = move |theta: &[f64], seed: u32| {
        if calls.fetch_add(1, Ordering::SeqCst) == 195 {
            eventually("the next round is under way", || calls.load(Ordering::SeqCst) > 270);
        }
        Ok(vec![noisy(theta, seed)])
    };
    let run = Run::new(workflow("simulations: 400, rounds: 4, draws: 200, members: 2, concurrency: 100"));
    let inference = run.simulator(simulator).workers(4).out(folder.path()).execute().unwrap();
    assert_eq!((inference.summary().simulations, inference.summary().failures.count), (400, 0));
}

#[test]
fn no_more_run_at_once_than_the_concurrency() {
    #[derive(Default)]
    struct Running {
        now: usize,
        most: usize,
    }
    let (running, folder) = (Arc::new(Mutex::new(Running::default())), tempfile::tempdir().unwrap());
    let seen = running.clone();
    let simulator = move |theta: &[f64], seed: u32| {
        let change = |by: isize| {
            let mut running = running.lock().unwrap();
            running.now = running.now.strict_add_signed(by);
            running.most = running.most.max(running.now);
        };
        change(1);
        std::thread::sleep(Duration::from_millis(3));
        change(-1);
        Ok(vec![noisy(theta, seed)])
    };
    let run = Run::new(workflow("simulations: 200, draws: 200, members: 2, concurrency: 3"));
    run.simulator(simulator).workers(12).out(folder.path()).execute().unwrap();
    assert_eq!(seen.lock().unwrap().most, 3);
}

#[test]
fn a_run_that_many_workers_began_gives_its_draws_to_few() {
    let (study, many) = (Study::toy(), [&STREAM[..], &["--workers", "120"]].concat());
    let (expected, journal) = (study.posterior(&many), study.read("out/journal.bin"));
    assert!(expected != Study::toy().posterior(&STREAM));
    study.write("out/journal.bin", &journal[..journal.len() / 4]);
    assert!(study.posterior(&[&STREAM[..], &["--workers", "1"]].concat()) == expected);

    study.write("again.yaml", study.read("out/resolved.yaml"));
    study.line("run again.yaml --out again --workers 2").is(0, &[]);
    assert!(study.read("again/posterior.csv") == expected.as_bytes());
}
