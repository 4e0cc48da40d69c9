//! Hand-made summaries of outputs that are empty, long, or observed with gaps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, normal};
use crate::study::{Study, most_extra};

#[test]
fn a_program_that_often_prints_no_events_has_a_count_of_zero() {
    let events = "BEGIN { srand(seed); rand(); for (t = -log(1 - rand()) / rate; t < 1; t -= log(1 - rand()) / rate) print t }";
    let study = Study::new(&format!(
        "parameters: {{rate: {{gamma: {{shape: 2, rate: 0.5}}}}}}\n\
         simulator: {{command: [awk, -v, 'rate={{{{rate}}}}', -v, 'seed={{{{seed}}}}', '{events}']}}\n\
         outputs: {{times: }}\nsummaries: {{n: count(times)}}\nobserved: {{n: 0}}\ninference: {{simulations: 4000, draws: 4000}}"
    ));
    let given_count = study.posterior(&[]);
    assert_follows(&study.draws("rate"), 4000, (0.0, 15.0), |rate| rate * (-1.5 * rate).exp());
    assert_eq!(study.summary()["failures"]["count"], 0);
    assert!(study.posterior(&["--set", "observed={times: []}"]) == given_count);
}

#[test]
fn runs_that_failed_for_having_no_events_are_made_again_once_that_is_a_result() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: 0, max: 1}}}\noutputs: {times: }\nsummaries: {n: mean(times)}\nobserved: {n: 0.5}\n\
         inference: {simulations: 100, draws: 100, members: 1}",
    );
    let events =
        |theta: &[f64], rng: &mut Rng| Vec::from_iter(Some(normal(rng)).filter(|time| *time < theta[0]));
    assert!(study.run_in_rust(events).summary().failures.count > 10);
    study.write(
        "workflow.yaml",
        String::from_utf8(study.read("workflow.yaml")).unwrap().replace("mean", "sum"),
    );
    assert_eq!(study.run_in_rust(events).summary().failures.count, 0);
}

#[test]
fn no_output_is_still_a_failure_where_a_summary_needs_some() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: 0, max: 1}}}\nsimulator: {command: ['true', '{{a}}']}\noutputs: {times: }\n\
         summaries: {n: count(times), middle: mean(times)}\nobserved: {n: 1, middle: 0.5}\ninference: {simulations: 50}",
    );
    assert!(study.run(&[]).text.contains("there are no numbers"));
}

#[test]
fn simulations_get_the_gaps_of_the_data_before_their_summaries() {
    let study = Study::new(
        "parameters: {theta: {uniform: {min: -5, max: 5}}}\noutputs: {flow: }\nsummaries: {level: mean(flow)}\n\
         observed: {flow: [1.5, 1.5, NA, NA, NA, 6]}\ninference: {simulations: 3000, draws: 4000}",
    );
    // The values rise by 1 a day, so a mean of all six would put θ half a unit lower, with a smaller sd.
    study.run_in_rust(|theta, rng| (0..6).map(|day| theta[0] + f64::from(day) + normal(rng)).collect());
    let exact = |centre: f64| move |theta: f64| bell(theta, centre, 3_f64.powf(-0.5));
    assert_follows(&study.draws("theta"), 3000, (-5.0, 5.0), exact(1.0));

    // New data are read with the same gaps, and cannot have others.
    study.write("whole.csv", "1,1,50,50,50,5.5\n");
    study.line("infer out --observed whole.csv --out new").is(0, &[]);
    assert_follows(&study.column("new/posterior.csv", "theta"), 3000, (-5.0, 5.0), exact(0.5));
    study.write("other.csv", "NA,1,2,3,4,5\n");
    study.line("infer out --observed other.csv --out other").is(2, &["every value is missing"]);
}

#[test]
fn a_long_output_that_memory_does_not_keep_serves_other_summaries_later() {
    let (length, calls) = (1600, Arc::new(AtomicUsize::new(0)));
    let study = Study::new("");
    study.write(
        "x.csv",
        (0..length).map(|place| if place < 400 { "0.5\n" } else { "0\n" }).collect::<String>(),
    );
    let run = |summary: &str| {
        study.write(
            "workflow.yaml",
            format!(
                "parameters: {{theta: {{uniform: {{min: -1, max: 1}}}}}}\noutputs: {{x: }}\nsummaries: {{level: '{summary}'}}\n\
                 observed: x.csv\ninference: {{simulations: 2000, draws: 2000}}"
            ),
        );
        let counted = calls.clone();
        study.run_in_rust(move |theta, rng| {
            counted.fetch_add(1, Ordering::Relaxed);
            (0..length).map(|_| theta[0] + 4.0 * normal(rng)).collect()
        });
        study.draws("theta")
    };
    let of_all = run("mean(x)");
    assert_follows(&of_all, 2000, (-1.0, 1.0), |theta| bell(theta, 0.125, 0.1));
    let made = calls.load(Ordering::Relaxed);
    std::fs::remove_dir_all(study.path("out/models")).unwrap();
    assert!(run("mean(x)") == of_all);
    assert_follows(&run("mean(x[401:1600])"), 2000, (-1.0, 1.0), |theta| {
        bell(theta, 0.0, 4.0 / 1200_f64.sqrt())
    });
    assert!(calls.load(Ordering::Relaxed) - made < 2 * most_extra(2000));
}

#[test]
fn a_summary_of_censored_values_cuts_the_simulations_at_the_same_limit() {
    // The mean of 100 values of max(0, θ + z) is all but normal. At θ = 0 it is 0.4, and its slope is a half.
    let values = ["'<0'", "0.8"].repeat(50).join(", ");
    let workflow = |values: &str| {
        format!(
            "parameters: {{theta: {{uniform: {{min: -0.6, max: 0.6}}}}}}\noutputs: {{x: {{}}}}\nsummaries: {{m: mean(x)}}\n\
             observed: {{x: [{values}]}}\ninference: {{simulations: 2000, draws: 2000, rounds: 2}}"
        )
    };
    let study = Study::new(&workflow(&values));
    study.run_in_rust(|theta, rng| (0..100).map(|_| theta[0] + normal(rng)).collect());
    assert_follows(&study.draws("theta"), 2000, (-0.6, 0.6), |theta| {
        let (below, height) =
            (0.5 * libm::erfc(-theta / 2_f64.sqrt()), bell(theta, 0.0, 1.0) / std::f64::consts::TAU.sqrt());
        let (mean, square) = (theta * below + height, (1.0 + theta * theta) * below + theta * height);
        bell(0.4, mean, ((square - mean * mean) / 100.0).sqrt())
    });

    for other in ["-0.3", "'<-0.3'"] {
        let run =
            simfer::Run::new(simfer::Workflow::from_yaml(&workflow(&format!("{values}, {other}"))).unwrap());
        let error = run.simulator(|_: &[f64], _: u32| Ok(vec![0.5; 101])).check().err().unwrap().to_string();
        assert!(error.contains("`x` is censored at 0, and also has -0.3"), "{error}");
    }
}
