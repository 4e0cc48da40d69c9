//! Crashes that cut off a part of the posterior are a fault, and declared failures are part of the model.

use rand::SeedableRng;
use simfer::{Data, Inference, Model, Run, Verdict, Workflow};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const RANDOM: &str = "observed: {x: [1.3, 0]}\ninference: {simulations: 2000, draws: 2000}";
const EMULATED: &str = "outputs: {x: {noise: {normal: {sd: 0.5}}}}\nobserved: {x: [1.3, 0]}\ninference: {simulations: 100, draws: 2000}";

/// x is θ, with an error of 0.5. `beyond` is what a run gives where `a` is above the edge.
fn run(study: &Study, edge: f64, beyond: Result<Vec<f64>, String>) -> Inference {
    let is_random = !String::from_utf8(study.read("workflow.yaml")).unwrap().contains("noise");
    let simulator = move |theta: &[f64], seed: u32| {
        let mut rng = Rng::seed_from_u64(seed.into());
        let x = theta.iter().map(|value| value + if is_random { 0.5 * normal(&mut rng) } else { 0.0 });
        if theta[0] > edge { beyond.clone() } else { Ok(x.collect()) }
    };
    Run::new(Workflow::from_file(study.path("workflow.yaml")).unwrap())
        .simulator(simulator)
        .out(study.path("out"))
        .execute()
        .unwrap()
}

fn study(rest: &str) -> Study {
    Study::new(&format!(
        "parameters: {{a: {{uniform: {{min: -4, max: 6}}}}, b: {{uniform: {{min: -3, max: 3}}}}}}\n{rest}"
    ))
}

fn blown_up() -> Result<Vec<f64>, String> {
    Ok(vec![f64::NAN; 2])
}

#[test]
fn a_region_of_crashes_is_a_fault_only_if_it_would_hold_mass() {
    for rest in [RANDOM, EMULATED] {
        for edge in [-0.5, 1.0, 1.7] {
            let inference = run(&study(rest), edge, blown_up());
            let fault = inference.summary().warnings.iter().find(|warning| warning.code == "cut_off");
            let message = &fault.unwrap_or_else(|| panic!("{edge}: {}", inference.summary())).message;
            assert!(
                message.contains("with a from")
                    && !message.contains("b from")
                    && message.contains("not finite"),
                "{message}"
            );
        }
        let far = run(&study(rest), 3.2, blown_up());
        assert_ne!(far.summary().verdict(), Verdict::Failed, "{}", far.summary());
        assert_follows(&far.draws("a").unwrap(), 1000, (-2.0, 4.0), |a| bell(1.3, a, 0.5));
    }
}

#[test]
fn a_declared_failure_cuts_the_posterior_off_with_no_fault() {
    let inference =
        run(&study(&RANDOM.replace("simulations: 2000", "simulations: 4000")), 1.3, Err("dry".to_owned()));
    assert_ne!(inference.summary().verdict(), Verdict::Failed, "{}", inference.summary());
    assert_follows(&inference.draws("a").unwrap(), 1500, (-2.0, 1.3), |a| bell(1.3, a, 0.5));
}

#[test]
fn new_data_that_point_into_the_region_have_the_fault_too() {
    let study = study(&RANDOM.replace("inference: {", "inference: {rounds: 1, "));
    assert!(!codes(run(&study, 3.2, blown_up()).summary()).contains(&"cut_off"));
    study.write("new.csv", "3.3,0\n");
    let data = Data::from_file(study.path("new.csv")).unwrap();
    let again = Model::open(study.path("out")).unwrap().infer(Some(&data), study.path("again")).unwrap();
    assert!(codes(again.summary()).contains(&"cut_off"), "{}", again.summary());
    study.line("infer out --observed new.csv --out again").is(0, &["cut_off"]);
    study.line("infer out --observed new.csv --out again --strict").is(3, &["Do not trust"]);
    study.line("infer out --observed new.csv --each --out each --strict").is(3, &["cut_off"]);
    study.line("infer out --out again --strict").is(0, &[]);
}

#[test]
fn timeouts_name_their_region_and_a_longer_timeout_mends_it() {
    let study = Study::faulty("slow_above_zero", 1).env("MILLISECONDS", "2500");
    let options = ["--workers", "100", "--strict", "--set", "observed.x=[0.5]"];
    study
        .run(&[&options[..], &["--set", "simulator.timeout=1500ms"]].concat())
        .is(3, &["cut_off", "with theta from", "by timeout", "Raise `simulator.timeout`"]);
    study.run(&options);
    assert!(study.summary()["failures"]["count"] == 0 && !study.warnings().contains(&"cut_off".to_owned()));
}
