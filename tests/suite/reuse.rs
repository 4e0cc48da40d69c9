//! A finished run reads new data as it read its own, and repeats its warnings.

use crate::in_rust::{normal, run_into};
use crate::study::Study;

const SERIES: &str = r#"parameters:
  theta: {uniform: {min: 1, max: 5}}
simulator:
  command: [echo, "{{theta}}", "{{theta}}", "{{theta}}"]
outputs:
  y: {noise: {lognormal: {sigma: 0.2}}}
observed:
  y: {file: survey.csv, column: Height}
inference: {simulations: 200, draws: 1000, members: 2, likelihood: flow}
"#;

fn surveyed(workflow: &str, heights: [&str; 3]) -> Study {
    let study = Study::new(workflow);
    let [a, b, c] = heights;
    study.write("survey.csv", format!("Day;Height\n1;{a}\n2;{b}\n3;{c}\n"));
    study.posterior(&[]);
    study
}

#[test]
fn new_data_may_have_the_layout_of_the_old_and_pass_through_the_same_summaries() {
    let study = surveyed(&format!("{SERIES}summaries: {{y: log(y)}}"), ["2,9", "3", "3,2"]);
    study.line("infer out --out own").is(0, &[]);
    study.write("plain.csv", "y\n2.9\n3\n3.2\n");
    for file in ["survey.csv", "plain.csv"] {
        study.line(&format!("infer out --observed {file} --out again")).is(0, &[]);
        assert!(study.read("again/posterior.csv") == study.read("own/posterior.csv"), "{file}");
    }
}

#[test]
fn values_that_the_model_was_trained_without_are_named() {
    let study = surveyed(SERIES, ["2,9", "NA", "3,2"]);
    study.write("whole.csv", "2.9,3,3.2\n");
    study.line("infer out --observed whole.csv --out whole").is(0, &["not_modelled", "`y[2]`"]);
}

#[test]
fn a_fault_of_the_run_is_a_fault_of_its_model() {
    let outputs = "outputs:\n  exact: {column: 2}\n  y: {column: 1, noise";
    let workflow = SERIES
        .replace("outputs:\n  y: {noise", outputs)
        .replace("y: {file: survey.csv, column: Height}", "{y: 3, exact: 3.1}");
    let study = Study::new(&workflow);
    study.check(&[]).is(1, &["`exact` has no noise"]);
    study.run(&[]).is(0, &["deterministic", "Do not trust"]);
    study.line("infer out --out again").is(0, &["deterministic", "Do not trust"]);
}

#[test]
fn a_diagnosis_refuses_other_summaries_than_the_models() {
    let study = surveyed(SERIES, ["2,9", "3", "3,2"]);
    study.write("changed.yaml", format!("{SERIES}summaries: {{top: max(y)}}"));
    study.line("diagnose out --workflow changed.yaml").is(2, &["other `outputs`, `summaries`"]);
}

#[test]
fn runs_whose_summary_failed_are_exported_whole() {
    let study = Study::toy();
    study.posterior(&["--set", "summaries={root: sqrt(x + 1)}"]);
    assert!(study.summary()["failures"]["count"].as_u64().unwrap() > 0);
    study.line("export out --out all.csv").is(0, &[]);
    assert!(study.column("all.csv", "x").iter().all(|x| x.is_finite()));
}

#[test]
fn a_diagnosis_outlives_a_change_of_executor_and_tests_the_model_as_it_was_trained() {
    let study = Study::toy();
    study.posterior(&[]);
    study.write("changed.yaml", format!("{}  rounds: 1\n", crate::study::TOY));
    study.line("diagnose out -n 60 --workflow changed.yaml").is(0, &["focused on one observation"]);
    study.posterior(&["--set", "executor={local: {workers: 1}}"]);
    assert!(study.path("out/diagnosis.json").exists());
}

#[test]
fn checks_that_could_not_be_made_are_named() {
    Study::toy().run(&["--set", "inference.members=1"]).is(0, &["not fully checked", "ensemble of two"]);
}

#[test]
fn new_data_are_read_with_the_runs_decimal_mark() {
    let study = Study::toy();
    study.write("old.csv", "x\n0,5\n");
    study.write("comma.csv", "x\n1,204\n");
    study.write("point.csv", "x\n1.204\n");
    study.posterior(&["--set", "observed={file: old.csv, decimal: comma}"]);
    study.line("infer out --observed comma.csv --out comma").is(0, &[]);
    study.line("infer out --observed point.csv --set observed.decimal=point --out point").is(0, &[]);
    assert!(study.read("comma/posterior.csv") == study.read("point/posterior.csv"));
}

#[test]
fn programs_that_print_other_digits_have_no_bayes_factor() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: -0.1, max: 0.1}}}\nobserved: {x: 0.1}\ninference: {simulations: 1000, draws: 200, members: 2}",
    );
    for (folder, steps) in [("coarse", 10.0), ("fine", 100.0), ("fine_too", 100.0)] {
        let workflow = simfer::Workflow::from_file(study.path("workflow.yaml")).unwrap();
        run_into(&study.path(folder), workflow, folder.len() as u64, move |theta, rng| {
            vec![((theta[0] + 0.2 * normal(rng)) * steps).round() / steps]
        });
    }
    study.line("compare coarse fine").is(2, &["in steps of 0.01", "in steps of 0.1"]);
    study.line("compare fine fine_too").is(0, &[]);
}
